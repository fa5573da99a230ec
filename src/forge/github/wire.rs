//! The parts of GitHub's REST responses that we read.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::{
    forge::{
        self, Account, CommentKind, IssueState, LabelChange, LabelEvent, NativeReview,
        NativeVerdict, PullState, Role, StatusState,
    },
    git::Oid,
};

#[derive(Clone, Deserialize)]
pub struct User {
    login: String,
    id: Option<u64>,
    #[serde(rename = "type", alias = "__typename")]
    kind: Option<String>,
    html_url: Option<String>,
}

/// Converts a user from REST, GraphQL or an event. A deleted account is null.
///
/// A bot is always named `APP[bot]`. GraphQL leaves that suffix out. REST calls several of GitHub's own Apps `Copilot`,
/// and only the address of the App's page tells them apart.
pub fn account(user: Option<User>) -> Account {
    let Some(user) = user else {
        return Account {
            login: "ghost".into(),
            ..Account::default()
        };
    };
    let login = if user.kind.as_deref() == Some("Bot") && !user.login.ends_with("[bot]") {
        let page = user.html_url.unwrap_or_default();
        let app = page.rsplit_once("/apps/").map(|(_, app)| app);
        format!("{}[bot]", app.unwrap_or(&user.login))
    } else {
        user.login
    };
    Account {
        bot: login.ends_with("[bot]"),
        login,
        id: user.id,
    }
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    #[serde(default)]
    html_url: String,
    #[serde(default)]
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    merged_at: Option<String>,
    draft: Option<bool>,
    #[serde(default)]
    labels: Vec<Label>,
    pub head: Side,
    base: Side,
    #[serde(default)]
    created_at: DateTime<Utc>,
    #[serde(default)]
    pub updated_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Side {
    pub sha: Oid,
    #[serde(default, rename = "ref")]
    pub branch: String,
    /// Null once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    id: u64,
    pub full_name: String,
    default_branch: Option<String>,
    private: bool,
}

impl From<Pull> for forge::Pull {
    fn from(pull: Pull) -> Self {
        let home = pull.base.repo.unwrap_or_default();
        Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            description: pull.body.unwrap_or_default(),
            author: account(pull.user),
            state: match (pull.state.as_str(), pull.merged_at) {
                ("open", _) => PullState::Open,
                (_, Some(_)) => PullState::Merged,
                (_, None) => PullState::Closed,
            },
            draft: pull.draft.unwrap_or_default(),
            fork: pull
                .head
                .repo
                .is_none_or(|source| source.id != home.id || source.full_name != home.full_name),
            labels: pull.labels.into_iter().map(|label| label.name).collect(),
            head: pull.head.sha,
            default_branch: home
                .default_branch
                .unwrap_or_else(|| pull.base.branch.clone()),
            target: pull.base.branch,
            source: pull.head.branch,
            base: Some(pull.base.sha),
            public: !home.private,
            created: pull.created_at,
            updated: pull.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub sha: Oid,
}

#[derive(Deserialize)]
pub struct Branch {
    pub commit: Commit,
    #[serde(default)]
    pub protected: bool,
}

#[derive(Deserialize)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub pull_request: Option<serde::de::IgnoredAny>,
    repository_url: Option<String>,
    state: Option<String>,
    closed_at: Option<DateTime<Utc>>,
}

impl Issue {
    /// Converts an issue that was requested from `project`. If it was transferred, its new repository may be private,
    /// so it is treated as private.
    pub fn into_issue(self, project: &str) -> forge::Issue {
        let home = format!("/repos/{project}").to_lowercase();
        let private = self
            .repository_url
            .is_some_and(|url| !url.to_lowercase().ends_with(&home));
        forge::Issue {
            title: self.title,
            body: self.body.unwrap_or_default(),
            private,
            state: match self.state.as_deref() {
                Some("closed") => IssueState::Closed(self.closed_at),
                _ => IssueState::Open,
            },
        }
    }
}

/// An entry in the list of issues.
#[derive(Deserialize)]
pub struct Listed {
    pub number: u64,
}

#[derive(Deserialize)]
pub struct IssueEvent {
    #[serde(default)]
    event: String,
    actor: Option<User>,
    label: Option<Label>,
    #[serde(default)]
    created_at: DateTime<Utc>,
}

impl IssueEvent {
    pub fn into_label_event(self) -> Option<LabelEvent> {
        Some(LabelEvent {
            change: match self.event.as_str() {
                "labeled" => LabelChange::Added,
                "unlabeled" => LabelChange::Removed,
                _ => return None,
            },
            label: self.label?.name,
            by: account(self.actor),
            at: self.created_at,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Permission {
    permission: String,
    role_name: Option<String>,
    user: serde_json::Value,
}

impl Permission {
    /// Converts the permission. `permission` reports triage as read, and `role_name` may name a custom role.
    pub fn role(&self) -> Role {
        let can_triage = self.role_name.as_deref() == Some("triage")
            || self.user["permissions"]["triage"] == true;
        match self.permission.as_str() {
            "admin" | "maintain" | "write" => Role::Write,
            _ if can_triage => Role::Triage,
            "read" => Role::Read,
            _ => Role::None,
        }
    }
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    #[serde(default)]
    html_url: String,
    #[serde(alias = "submitted_at")]
    created_at: Option<DateTime<Utc>>,
}

impl Comment {
    pub fn into_kind(self, kind: CommentKind) -> forge::Comment {
        forge::Comment {
            id: self.id,
            kind,
            author: account(self.user),
            body: self.body.unwrap_or_default(),
            url: self.html_url,
            created: self.created_at.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct InlineComment {
    #[serde(flatten)]
    pub comment: Comment,
    pub in_reply_to_id: Option<u64>,
    pub path: Option<String>,
    pub line: Option<u32>,
    #[serde(default)]
    pub pull_request_url: String,
}

#[derive(Deserialize)]
pub struct Review {
    #[serde(flatten)]
    comment: Comment,
    state: String,
    commit_id: Option<String>,
}

impl Review {
    /// The review and its text, unless it is still pending.
    pub fn submitted(self) -> Option<(NativeReview, forge::Comment)> {
        let verdict = match self.state.as_str() {
            // GitHub does not keep a dismissed review's verdict. Either kind replaces its author's earlier verdict.
            "CHANGES_REQUESTED" | "DISMISSED" => NativeVerdict::RequestChanges,
            "APPROVED" => NativeVerdict::Approve,
            "COMMENTED" => NativeVerdict::Comment,
            _ => return None,
        };
        let submitted = self.comment.created_at;
        let text = self.comment.into_kind(CommentKind::Review);
        let review = NativeReview {
            id: text.id,
            author: text.author.clone(),
            verdict,
            is_official: false,
            withdrawn: self.state == "DISMISSED",
            commit: self.commit_id.and_then(|commit| commit.parse().ok()),
            body: Some(text.body.clone()),
            submitted,
        };
        Some((review, text))
    }
}

#[derive(Deserialize)]
pub struct Reaction {
    pub user: Option<User>,
}

#[derive(Deserialize)]
pub struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for forge::Status {
    fn from(status: Status) -> Self {
        let state = match status.state.as_str() {
            "success" => StatusState::Success,
            "pending" => StatusState::Pending,
            "failure" => StatusState::Failure,
            _ => StatusState::Error,
        };
        Self {
            name: status.context,
            state,
            description: status.description.unwrap_or_default(),
            url: status.target_url,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_bot_differs_from_a_person_with_the_same_login() {
        let named =
            |kind| account(from_value(json!({"login": "reviewer", "__typename": kind})).unwrap());
        assert_eq!(named("Bot").login, "reviewer[bot]");
        assert!(!named("Bot").is(&named("User")));
    }

    #[test]
    fn a_custom_role_is_judged_by_its_permissions() {
        let role = |response| from_value::<Permission>(response).unwrap().role();
        let triager = json!({"permissions": {"triage": true}});
        assert_eq!(
            role(json!({"permission": "read", "role_name": "gardener", "user": triager})),
            Role::Triage
        );
        assert_eq!(
            role(json!({"permission": "read", "role_name": "admin-in-name", "user": null})),
            Role::Read
        );
        assert_eq!(
            role(json!({"permission": "write", "role_name": "maintain"})),
            Role::Write
        );
        assert_eq!(role(json!({"permission": "none"})), Role::None);
    }

    #[test]
    fn a_pull_request_from_a_deleted_fork_by_a_deleted_account_is_parsed() {
        let sha = "a".repeat(40);
        let base = json!({"sha": sha, "ref": "main", "repo": {"id": 1, "full_name": "acme/shop"}});
        let response = json!({"number": 7, "state": "open", "user": null, "head": {"sha": sha, "repo": null}, "base": base});
        let pull = forge::Pull::from(from_value::<Pull>(response).unwrap());
        assert!(pull.fork);
        assert_eq!(pull.author.login, "ghost");
    }
}
