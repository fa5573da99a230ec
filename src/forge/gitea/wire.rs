//! The parts of Gitea's responses and events that we read.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    forge::{
        self, Account, CommentKind, IssueState, NativeReview, NativeVerdict, PullState, StatusState,
    },
    git::Oid,
};

/// The id of the account that a job's own token posts as: `gitea-actions`, or `forgejo-actions`.
const ACTIONS_USER: i64 = -2;

#[derive(Clone, Deserialize)]
pub struct User {
    pub login: String,
    id: i64,
}

/// Converts a user, which is null for a team or a deleted account. The API marks no account as a bot, so only the job
/// token's account counts as one.
pub fn account(user: Option<User>) -> Account {
    match user {
        Some(user) => Account {
            login: user.login,
            id: None,
            bot: user.id == ACTIONS_USER,
        },
        None => Account {
            login: "Ghost".into(),
            ..Account::default()
        },
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub full_name: String,
    pub archived: bool,
    pub default_branch: String,
    pub private: bool,
    pub created_at: DateTime<Utc>,
    /// The token's permissions. In a comment's event, they are the commenter's.
    pub permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    pub name: String,
    /// The team's access to each part of a repository.
    units_map: Option<HashMap<String, String>>,
}

impl Team {
    pub fn may_push(&self) -> bool {
        let mut units = self.units_map.iter().flatten();
        units.any(|(unit, access)| {
            unit == "repo.code" && matches!(access.as_str(), "write" | "admin" | "owner")
        })
    }
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    html_url: String,
    title: String,
    body: String,
    user: Option<User>,
    state: String,
    merged: bool,
    #[serde(default)]
    draft: bool,
    pub labels: Option<Vec<Label>>,
    head: Side,
    base: Side,
    merge_base: String,
    /// How many general comments it has.
    pub comments: u64,
    created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Side {
    /// The branch's name. It is empty for a head that was pushed to `refs/for/`, which needs only read permission.
    label: String,
    sha: String,
    repo_id: i64,
    repo: Option<Repository>,
}

impl Pull {
    pub fn repository(&self) -> Option<&Repository> {
        self.base.repo.as_ref()
    }

    /// Converts it, unless Gitea has lost its head commit.
    pub fn into_pull(self) -> Option<forge::Pull> {
        let home = self.base.repo.unwrap_or_default();
        let labels = self.labels.into_iter().flatten();
        Some(forge::Pull {
            number: self.number,
            url: self.html_url,
            title: self.title,
            description: self.body,
            author: account(self.user),
            state: match self.state.as_str() {
                "open" => PullState::Open,
                _ if self.merged => PullState::Merged,
                _ => PullState::Closed,
            },
            draft: self.draft,
            fork: self.head.repo_id != self.base.repo_id || self.head.label.is_empty(),
            labels: labels.map(|label| label.name).collect(),
            head: self.head.sha.parse().ok()?,
            target: self.base.label,
            source: self.head.label,
            // `base.sha` follows the target, also after the merge.
            base: self.merge_base.parse().ok(),
            default_branch: home.default_branch,
            public: !home.private,
            created: self.created_at,
            updated: self.updated_at,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Label {
    pub id: u64,
    pub name: String,
    pub description: String,
    /// Adding it removes the other exclusive labels of its scope.
    pub exclusive: bool,
    pub is_archived: bool,
}

#[derive(Deserialize)]
pub struct Branch {
    pub commit: Commit,
    pub protected: bool,
    pub required_approvals: u64,
    pub enable_status_check: bool,
    /// Glob patterns of the required statuses.
    pub status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: Oid,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    title: String,
    body: String,
    state: String,
    closed_at: Option<DateTime<Utc>>,
    pub pull_request: Option<IgnoredAny>,
}

impl From<Issue> for forge::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            title: issue.title,
            body: issue.body,
            private: false,
            state: match issue.state.as_str() {
                "closed" => IssueState::Closed(issue.closed_at),
                _ => IssueState::Open,
            },
        }
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    pub body: String,
    html_url: String,
    created_at: DateTime<Utc>,
}

impl Comment {
    pub fn into_kind(self, kind: CommentKind) -> forge::Comment {
        forge::Comment {
            id: self.id,
            kind,
            author: account(self.user),
            body: self.body,
            url: self.html_url,
            created: self.created_at,
        }
    }
}

#[derive(Deserialize)]
pub struct InlineComment {
    #[serde(flatten)]
    pub comment: Comment,
    pub pull_request_review_id: u64,
    pub path: String,
    /// The line in the new file when the comment was written, or 0.
    pub position: u32,
    /// The line in the old file, or 0.
    pub original_position: u32,
    /// The commit that last changed the line.
    pub commit_id: String,
    pub resolver: Option<User>,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    user: Option<User>,
    state: String,
    body: String,
    commit_id: String,
    official: bool,
    dismissed: bool,
    pub comments_count: u64,
    /// When it was begun, which may be long before it was submitted.
    submitted_at: DateTime<Utc>,
    /// When it was submitted or dismissed.
    updated_at: DateTime<Utc>,
    html_url: String,
}

impl Review {
    pub fn author(&self) -> Account {
        account(self.user.clone())
    }

    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    pub fn is_empty(&self) -> bool {
        self.state == "COMMENT" && self.body.is_empty() && self.comments_count == 0
    }

    pub fn is_request(&self) -> bool {
        self.state == "REQUEST_REVIEW"
    }

    /// When it was submitted, or a lower bound if it was dismissed.
    fn time(&self) -> DateTime<Utc> {
        if self.dismissed {
            self.submitted_at
        } else {
            self.updated_at
        }
    }

    /// Converts it, unless it is pending or only a request for a review.
    pub fn submitted(&self) -> Option<NativeReview> {
        Some(NativeReview {
            id: self.id,
            author: self.author(),
            verdict: match self.state.as_str() {
                "APPROVED" => NativeVerdict::Approve,
                "REQUEST_CHANGES" => NativeVerdict::RequestChanges,
                "COMMENT" => NativeVerdict::Comment,
                _ => return None,
            },
            withdrawn: self.dismissed,
            is_official: self.official,
            commit: self.commit_id.parse().ok(),
            body: Some(self.body.clone()),
            submitted: Some(self.time()),
        })
    }

    /// The review's text as a comment, if it has any. Reviews and comments have separate ids, and only `html_url` has
    /// the comment's id.
    pub fn text(&self) -> Option<forge::Comment> {
        let (_, id) = self.html_url.rsplit_once("#issuecomment-")?;
        (!self.body.is_empty()).then_some(forge::Comment {
            id: id.parse().ok()?,
            kind: CommentKind::Review,
            author: self.author(),
            body: self.body.clone(),
            url: self.html_url.clone(),
            created: self.time(),
        })
    }
}

#[derive(Deserialize)]
pub struct Reaction {
    pub user: Option<User>,
    pub content: String,
}

#[derive(Deserialize)]
pub struct Status {
    /// It increases with each status of a commit.
    pub id: u64,
    pub context: String,
    status: String,
    description: String,
    target_url: String,
}

impl Status {
    /// Converts it, unless it belongs to a skipped job.
    pub fn into_status(self) -> Option<forge::Status> {
        Some(forge::Status {
            state: match self.status.as_str() {
                "skipped" => return None,
                "success" => StatusState::Success,
                "pending" => StatusState::Pending,
                "failure" => StatusState::Failure,
                _ => StatusState::Error,
            },
            name: self.context,
            description: self.description,
            url: Some(self.target_url).filter(|url| !url.is_empty()),
        })
    }
}
