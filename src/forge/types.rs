//! The data types that all forges share. A merge request is a pull request here.

use chrono::{DateTime, Utc};

use crate::{
    git::Oid,
    record::{CiCheck, CiResult},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Account {
    /// The user name. On GitHub, a bot's always ends in `[bot]`, whichever API returned it.
    pub login: String,
    /// The numeric id. GitLab needs it to look up a member.
    pub id: Option<u64>,
    pub bot: bool,
}

impl Account {
    pub fn is(&self, other: &Self) -> bool {
        self.login.eq_ignore_ascii_case(&other.login)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    None,
    Read,
    Triage,
    /// Write permission or higher.
    Write,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub description: String,
    pub author: Account,
    pub state: PullState,
    pub draft: bool,
    pub fork: bool,
    pub labels: Vec<String>,
    pub head: Oid,
    pub target: String,
    /// The source branch, which may be in a fork.
    pub source: String,
    /// A commit of the target from before the merge. A merged change is diffed against it.
    pub base: Option<Oid>,
    pub default_branch: String,
    /// Anyone can read what is posted on it.
    pub public: bool,
    pub created: DateTime<Utc>,
    pub updated: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

/// When a commit became the head of a pull request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PushTime {
    pub at: DateTime<Utc>,
    /// False if `at` is only a lower bound, such as the commit's date.
    pub exact: bool,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub tip: Oid,
    pub protected: bool,
}

/// The comments, threads and reviews of a pull request, oldest first, without system notes.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// The token's own account.
    pub identity: Account,
    /// General comments, replies to them included.
    pub comments: Vec<Comment>,
    /// Inline threads and, on a forge where general comments can be resolved, those threads too.
    pub threads: Vec<Thread>,
    pub reviews: Vec<NativeReview>,
    /// An approval rule is satisfied only by our approval.
    pub requires_our_approval: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub kind: CommentKind,
    pub author: Account,
    pub body: String,
    pub url: String,
    pub created: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommentKind {
    #[default]
    General,
    Inline,
    /// The text of a native review. It cannot have reactions.
    Review,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    pub id: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub resolved: bool,
    /// The forge did not say whether it is resolved, so a false `resolved` does not mean open.
    pub resolution_unknown: bool,
    /// The login of the account that resolved it, spelled as in `Account`.
    pub resolved_by: Option<String>,
    pub can_resolve: bool,
    /// The forge shows it as one conversation with another thread, so a reply may be meant for either.
    pub shares_replies: bool,
    /// Never empty.
    pub comments: Vec<Comment>,
}

/// Threads and comments from other recent pull requests, the latest first.
#[derive(Clone, Debug, Default)]
pub struct PastPulls {
    /// Inline threads, from pull requests in any state.
    pub threads: Vec<PastThread>,
    pub merged: Vec<MergedPull>,
}

#[derive(Clone, Debug)]
pub struct MergedPull {
    pub number: u64,
    pub author: Account,
    /// Its first general comments.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct PastThread {
    pub pull: u64,
    /// Its pull request is known to be merged.
    pub merged: bool,
    pub thread: Thread,
}

/// An approval, a change request or a comment review. Pending ones are left out.
#[derive(Clone, Debug, PartialEq)]
pub struct NativeReview {
    pub id: u64,
    pub author: Account,
    pub verdict: NativeVerdict,
    pub withdrawn: bool,
    /// The forge says that its author may approve into the target branch. False where it does not say.
    pub is_official: bool,
    /// The reviewed commit. `None` if it could not be determined.
    pub commit: Option<Oid>,
    /// The review's text. `None` if the forge stores no text with it.
    pub body: Option<String>,
    /// `None` if the forge did not say.
    pub submitted: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeVerdict {
    Approve,
    RequestChanges,
    Comment,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReviewDraft {
    pub commit: Oid,
    pub verdict: NativeVerdict,
    pub body: String,
    /// A change request may start a fix agent.
    pub hand_off: bool,
    /// Posts the body as a general comment where the forge keeps no text with an approval or a comment review.
    pub keep_body: bool,
    pub comments: Vec<InlineComment>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InlineComment {
    /// The id of its finding.
    pub finding: String,
    /// The position in the diff. `None` only with `Dialect::unplaced_notes`.
    pub anchor: Option<Anchor>,
    pub body: String,
    /// The text to post as a general comment instead. It names the file and line, and has no suggestion.
    pub unplaced_body: String,
}

/// A place inside one hunk.
#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    pub path: String,
    pub old_path: String,
    /// The last line's numbers. An added line has only `new_line`, a removed one only `old_line`, and context both.
    pub old_line: Option<u32>,
    pub new_line: Option<u32>,
    /// The first of several lines, on the new side if there is a `new_line` and else on the old.
    pub start_line: Option<u32>,
}

/// A permission that a review needs, and the result of checking it.
pub struct Access {
    pub what: &'static str,
    pub outcome: super::Result<()>,
    /// A review works without it.
    pub is_optional: bool,
}

impl Access {
    pub(super) fn required(what: &'static str, outcome: super::Result<()>) -> Self {
        Self {
            what,
            outcome,
            is_optional: false,
        }
    }

    pub(super) fn optional(what: &'static str, outcome: super::Result<()>) -> Self {
        Self {
            what,
            outcome,
            is_optional: true,
        }
    }
}

/// The label that starts a review.
pub const REVIEW_LABEL: &str = "ready-for-review";

/// The name of our status, and the start of the names of our other ones.
pub const STATUS_NAME: &str = "fs-review";

/// The name of the manual GitLab job that blocks a pipeline until this status is in it.
pub fn hold_job_name(status_name: &str) -> String {
    format!("{status_name}-hold")
}

/// The status that `fs-review tests` sets. Unlike our others, it is evidence about the change.
pub const TESTS_STATUS: &str = "fs-review/tests";

/// The commit that a status is about. On GitLab, each merge request with this head has statuses of its own.
#[derive(Clone, Copy)]
pub struct StatusTarget<'a> {
    pub commit: &'a Oid,
    /// The pull request whose head it is.
    pub pull: Option<u64>,
}

impl<'a> From<&'a Pull> for StatusTarget<'a> {
    fn from(pull: &'a Pull) -> Self {
        Self {
            commit: &pull.head,
            pull: Some(pull.number),
        }
    }
}

impl<'a> From<&'a Oid> for StatusTarget<'a> {
    fn from(commit: &'a Oid) -> Self {
        Self { commit, pull: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub name: String,
    pub state: StatusState,
    /// At most 140 characters. It reads back as it was set.
    pub description: String,
    pub url: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, serde::Serialize, serde::Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum StatusState {
    Pending,
    Success,
    Failure,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    pub title: String,
    pub body: String,
    /// Some who can read the pull request may have no access to it.
    pub private: bool,
    pub state: IssueState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IssueState {
    Open,
    /// With the time, if the service gives it.
    Closed(Option<DateTime<Utc>>),
}

/// A label was added to a pull request, or removed from it.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelEvent {
    pub label: String,
    pub change: LabelChange,
    pub by: Account,
    pub at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelChange {
    Added,
    Removed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepoLabel {
    pub name: String,
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergeGroup {
    pub head: Oid,
    /// The queue's own branch, such as `refs/heads/gh-readonly-queue/main/pr-7-SHA`.
    pub head_ref: String,
    pub target: String,
}

/// A hint for the poll that a pull request may have changed.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub number: u64,
    pub at: DateTime<Utc>,
    /// A digest that stays the same until something else happens.
    pub fingerprint: String,
    pub open: bool,
    pub has_comments: bool,
    pub labels: Vec<String>,
    /// The source branch in the listing.
    pub branch: Option<String>,
    /// The head in the listing. An entry made from an event has none.
    pub head: Option<Oid>,
    /// The entry was made from a command, an approval or a pipeline, so it lacks the listing's fields.
    pub is_unlisted: bool,
    /// Its pipeline was updated. Setting one of our own statuses also does that.
    pub is_pipeline_update: bool,
}

impl From<&Status> for CiCheck {
    fn from(status: &Status) -> Self {
        let result = match status.state {
            StatusState::Pending => CiResult::Running,
            StatusState::Success => CiResult::Passed,
            StatusState::Failure | StatusState::Error => CiResult::Failed,
        };
        Self {
            name: status.name.clone(),
            result,
            detail: status.description.clone(),
        }
    }
}
