//! The parts of GitLab's responses that we read.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use regex::Regex;
use serde::Deserialize;

use crate::{
    forge::{
        Account, Comment, CommentKind, IssueState, LabelChange, LabelEvent, Pull, PullState, Role,
        Thread,
    },
    git::Oid,
    text::pattern,
};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub id: u64,
    username: String,
    bot: Option<bool>,
}

impl From<User> for Account {
    /// Most responses lack `bot`, so the user name decides.
    fn from(user: User) -> Self {
        static BOT_NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^((project|group)_\d+_bot|service_account_)"));
        let bot = user
            .bot
            .unwrap_or_else(|| BOT_NAME.is_match(&user.username));
        Self {
            login: user.username,
            id: Some(user.id),
            bot,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Project {
    pub id: u64,
    pub path_with_namespace: String,
    default_branch: Option<String>,
    visibility: Option<String>,
    issues_access_level: Option<String>,
    ci_config_path: Option<String>,
    pub auto_devops_enabled: Option<bool>,
    pub only_allow_merge_if_pipeline_succeeds: Option<bool>,
    pub allow_merge_on_skipped_pipeline: Option<bool>,
    pub only_allow_merge_if_all_discussions_are_resolved: Option<bool>,
}

impl Project {
    /// The path of its CI file. `None` if that is in another project, or at a URL.
    pub fn local_ci_file(&self) -> Option<&str> {
        match self.ci_config_path.as_deref() {
            None | Some("") => Some(".gitlab-ci.yml"),
            Some(path) => (!path.contains(['@', ':'])).then_some(path),
        }
    }

    /// Whether it is public or internal, and keeps its issues to its members.
    pub fn hides_issues(&self) -> bool {
        self.issues_access_level.as_deref() == Some("private")
            && self.visibility.as_deref() != Some("private")
    }
}

#[derive(Clone, Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    #[serde(default)]
    pub web_url: String,
    #[serde(default)]
    title: String,
    description: Option<String>,
    pub author: Option<User>,
    state: String,
    draft: Option<bool>,
    work_in_progress: Option<bool>,
    source_project_id: Option<u64>,
    pub target_project_id: Option<u64>,
    #[serde(default)]
    labels: Vec<String>,
    /// Null for a moment after it is opened.
    pub sha: Option<Oid>,
    #[serde(default)]
    pub source_branch: String,
    pub target_branch: String,
    #[serde(default)]
    diff_refs: serde_json::Value,
    pub head_pipeline: Option<Pipeline>,
    pub user_notes_count: Option<u64>,
    #[serde(default)]
    created_at: DateTime<Utc>,
    #[serde(default)]
    updated_at: DateTime<Utc>,
}

impl MergeRequest {
    /// The ref of the head in the target project. A fork's branch may have the name of one of the project's own.
    pub fn source_ref(&self) -> String {
        if self.is_fork() {
            format!("refs/merge-requests/{}/head", self.iid)
        } else {
            self.source_branch.clone()
        }
    }

    pub fn is_merged(&self) -> bool {
        self.state == "merged"
    }

    fn is_fork(&self) -> bool {
        self.source_project_id != self.target_project_id
    }

    pub fn into_pull(self, project: &Project) -> Option<Pull> {
        let fork = self.is_fork();
        let author = Account::from(self.author.unwrap_or_default());
        Some(Pull {
            number: self.iid,
            url: self.web_url,
            title: self.title,
            description: self.description.unwrap_or_default(),
            // Anyone can take a name like a bot's and fork. Only a member can open one from the project's own branch.
            author: Account {
                bot: author.bot && !fork,
                ..author
            },
            state: match self.state.as_str() {
                "opened" => PullState::Open,
                "merged" | "locked" => PullState::Merged,
                _ => PullState::Closed,
            },
            draft: self.draft.or(self.work_in_progress).unwrap_or_default(),
            fork,
            labels: self.labels,
            head: self.sha?,
            default_branch: project
                .default_branch
                .clone()
                .unwrap_or_else(|| self.target_branch.clone()),
            target: self.target_branch,
            source: self.source_branch,
            base: self.diff_refs["start_sha"]
                .as_str()
                .and_then(|sha| sha.parse().ok()),
            // Without a token, only public projects can be read, and they leave this field out.
            public: project
                .visibility
                .as_deref()
                .is_none_or(|visibility| visibility == "public"),
            created: self.created_at,
            updated: self.updated_at,
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub sha: Oid,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub project_id: Option<u64>,
    pub source: Option<String>,
    pub status: Option<String>,
    pub created_at: Option<DateTime<Utc>>,
    pub updated_at: Option<DateTime<Utc>>,
}

impl Pipeline {
    /// The number and the last segment of a ref such as `refs/merge-requests/7/head`.
    pub fn merge_request_ref(&self) -> Option<(u64, &str)> {
        let rest = self.reference.as_deref()?;
        let (number, kind) = rest.strip_prefix("refs/merge-requests/")?.split_once('/')?;
        Some((number.parse().ok()?, kind))
    }

    /// The branch or tag, unless this is a merge request pipeline.
    pub fn branch(&self) -> Option<&str> {
        let reference = self.reference.as_deref();
        reference.filter(|_| self.merge_request_ref().is_none())
    }
}

/// The diff as of one push, or of one change of target.
#[derive(Clone, Deserialize)]
pub struct Version {
    pub head_commit_sha: Option<String>,
    pub base_commit_sha: Option<String>,
    pub start_commit_sha: Option<String>,
    pub created_at: DateTime<Utc>,
}

impl Version {
    pub fn is_of(&self, commit: &Oid) -> bool {
        self.head_commit_sha.as_deref() == Some(commit.as_str())
    }
}

/// When `head` last became the head, given the versions newest first.
pub fn pushed_at(versions: &[Version], head: &Oid) -> Option<DateTime<Utc>> {
    versions
        .iter()
        .take_while(|version| version.is_of(head))
        .last()
        .map(|version| version.created_at)
}

/// When the target last changed, according to the system notes. A person can change it, and GitLab does when the old
/// target is merged or deleted.
pub fn retargeted_at(discussions: &[Discussion]) -> Option<DateTime<Utc>> {
    static RETARGET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(changed (automatically )?target branch |deleted the `.+` branch\. This merge request now targets )",
        )
    });
    discussions
        .iter()
        .flat_map(|discussion| &discussion.notes)
        .filter(|note| note.system && RETARGET.is_match(note.body.as_deref().unwrap_or_default()))
        .map(|note| note.created_at)
        .max()
}

#[derive(Deserialize)]
pub struct Award {
    pub id: u64,
    #[serde(default)]
    pub created_at: DateTime<Utc>,
    pub name: String,
    pub user: User,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: Oid,
    pub parent_ids: Option<Vec<Oid>>,
}

#[derive(Deserialize)]
pub struct Branch {
    pub commit: Commit,
    #[serde(default)]
    pub protected: bool,
}

#[derive(Deserialize)]
pub struct Member {
    access_level: u32,
    state: Option<String>,
}

impl Member {
    pub fn role(&self) -> Role {
        match self.access_level {
            _ if self.state.as_deref().is_some_and(|state| state != "active") => Role::None,
            30.. => Role::Write,
            20.. => Role::Triage,
            10.. => Role::Read,
            _ => Role::None,
        }
    }
}

#[derive(Deserialize)]
pub struct Issue {
    pub title: String,
    pub description: Option<String>,
    pub confidential: Option<bool>,
    state: Option<String>,
    closed_at: Option<DateTime<Utc>>,
}

impl Issue {
    pub fn state(&self) -> IssueState {
        match self.state.as_deref() {
            Some("closed") => IssueState::Closed(self.closed_at),
            _ => IssueState::Open,
        }
    }
}

/// An entry in the list of issues.
#[derive(Deserialize)]
pub struct Listed {
    pub iid: u64,
}

#[derive(Deserialize)]
pub struct ResourceLabelEvent {
    action: String,
    user: Option<User>,
    /// Null once the label is deleted.
    label: Option<Label>,
    created_at: DateTime<Utc>,
}

impl ResourceLabelEvent {
    pub fn into_label_event(self) -> Option<LabelEvent> {
        Some(LabelEvent {
            change: match self.action.as_str() {
                "add" => LabelChange::Added,
                "remove" => LabelChange::Removed,
                _ => return None,
            },
            label: self.label?.name,
            by: self.user.unwrap_or_default().into(),
            at: self.created_at,
        })
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Deserialize)]
pub struct Event {
    pub id: Option<u64>,
    #[serde(default)]
    pub note: serde_json::Value,
    pub author_id: Option<u64>,
    pub target_iid: Option<u64>,
    pub created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub struct Discussion {
    id: String,
    #[serde(default)]
    individual_note: bool,
    pub notes: Vec<Note>,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    pub body: Option<String>,
    pub author: Option<User>,
    #[serde(default)]
    pub created_at: DateTime<Utc>,
    #[serde(default)]
    pub system: bool,
    internal: Option<bool>,
    resolvable: Option<bool>,
    resolved: Option<bool>,
    resolved_by: Option<User>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u32>,
}

impl Note {
    /// An internal note is for members only, so it must not reach a prompt and, from there, a comment.
    fn is_public_comment(&self) -> bool {
        !self.system && self.internal != Some(true)
    }

    pub fn to_comment(&self, pull_url: &str) -> Comment {
        Comment {
            id: self.id,
            kind: if self.position.is_some() {
                CommentKind::Inline
            } else {
                CommentKind::General
            },
            author: self.author.clone().unwrap_or_default().into(),
            body: self.body.clone().unwrap_or_default(),
            url: format!("{pull_url}#note_{}", self.id),
            created: self.created_at,
        }
    }
}

impl Discussion {
    pub fn comments(&self, pull_url: &str) -> Vec<Comment> {
        self.notes
            .iter()
            .filter(|note| note.is_public_comment())
            .map(|note| note.to_comment(pull_url))
            .collect()
    }

    /// Converts it to a thread. `None` for a single note without replies.
    pub fn thread(&self, pull_url: &str) -> Option<Thread> {
        let first = self
            .notes
            .iter()
            .find(|note| note.is_public_comment())
            .filter(|_| !self.individual_note)?;
        Some(Thread {
            id: self.id.clone(),
            path: first
                .position
                .as_ref()
                .and_then(|position| position.new_path.clone()),
            line: first
                .position
                .as_ref()
                .and_then(|position| position.new_line),
            resolved: first.resolved.unwrap_or_default(),
            resolution_unknown: false,
            shares_replies: false,
            resolved_by: first.resolved_by.clone().map(|user| user.username),
            can_resolve: first.resolvable.unwrap_or_default(),
            comments: self.comments(pull_url),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_author_of_a_fork_is_not_a_bot_whatever_the_name() {
        let from_project = |source: u64| {
            let response = json!({
                "iid": 1, "state": "opened", "sha": "a".repeat(40), "target_branch": "main",
                "author": {"id": 9, "username": "project_7_bot_1f"}, "source_project_id": source, "target_project_id": 7,
            });
            from_value::<MergeRequest>(response)
                .unwrap()
                .into_pull(&Project::default())
                .unwrap()
        };
        assert!(from_project(7).author.bot);
        assert!(!from_project(8).author.bot);
    }

    #[test]
    fn system_and_internal_notes_are_not_part_of_a_thread() {
        let notes =
            json!([{"id": 1}, {"id": 2, "system": true}, {"id": 3, "internal": true}, {"id": 4}]);
        let thread = from_value::<Discussion>(json!({"id": "d", "notes": notes}))
            .unwrap()
            .thread("")
            .unwrap();
        assert_eq!(
            thread
                .comments
                .iter()
                .map(|comment| comment.id)
                .collect::<Vec<_>>(),
            [1, 4]
        );
    }

    #[test]
    fn only_a_system_note_about_the_target_is_a_retarget() {
        let is_retarget = |system: bool, body: &str| {
            let notes = json!([{"id": 1, "system": system, "body": body}]);
            retargeted_at(&[from_value(json!({"id": "d", "notes": notes})).unwrap()]).is_some()
        };
        for body in [
            "changed target branch from `stack` to `main`",
            "changed automatically target branch to `main` because `stack` was deleted",
            "deleted the `stack` branch. This merge request now targets the `main` branch",
        ] {
            assert!(is_retarget(true, body));
            assert!(!is_retarget(false, body));
        }
        assert!(!is_retarget(true, "deleted the `stack` branch"));
        assert!(!is_retarget(
            true,
            "added 1 commit\n\nchanged target branch in CI"
        ));
    }

    #[test]
    fn the_push_time_ignores_a_retarget_and_counts_a_return_to_an_old_head() {
        let version = |head: &str, day: u32| json!({"head_commit_sha": head.repeat(40), "created_at": format!("2026-01-0{day}T00:00:00Z")});
        let versions: Vec<Version> = from_value(json!([
            version("a", 4),
            version("a", 3),
            version("b", 2),
            version("a", 1)
        ]))
        .unwrap();
        assert_eq!(
            pushed_at(&versions, &"a".repeat(40).parse().unwrap()),
            Some(versions[1].created_at)
        );
        assert_eq!(pushed_at(&versions, &"b".repeat(40).parse().unwrap()), None);
    }
}
