//! GitHub, GitLab and Gitea behind one trait. Only the adapters know how they differ.

pub mod address;
mod dialect;
mod error;
mod event;
mod gitea;
mod github;
mod gitlab;
pub mod markers;
mod merge_rules;
mod site;
#[cfg(test)]
mod testing;
mod transport;
mod types;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
pub use types::*;

pub use self::{
    dialect::{Dialect, IssueSyntax, Suggestions},
    error::{ForgeError, Result},
    event::*,
    gitea::Gitea,
    github::GitHub,
    gitlab::{GitLab, Pipeline, ci_config},
    merge_rules::{BranchRules, MergeRules, PipelineRules, SamplePipeline},
    site::{Job, Site},
};
use crate::{git::Remote, record::CiCheck};

/// One repository on a forge.
///
/// Reads fetch every page and are retried. A write is retried only after a rate limit or a lock, because then it was
/// not applied. After `Unavailable`, the caller must check whether the write was applied before it tries again. A write
/// succeeds if its work is already done.
#[async_trait]
pub trait Forge: Send + Sync {
    fn dialect(&self) -> Dialect;
    /// `owner/name`, with any subgroups.
    fn project(&self) -> &str;
    fn remote(&self) -> Remote;

    async fn pull(&self, number: u64) -> Result<Pull>;
    async fn branch(&self, name: &str) -> Result<Branch>;
    /// The account's role in the repository. A non-member has `Role::None`, and only a failed lookup is an error.
    async fn role(&self, account: &Account) -> Result<Role>;
    async fn conversation(&self, pull: &Pull) -> Result<Conversation>;
    /// When the head was pushed, or the best known lower bound. It shows which commit a command was meant for.
    async fn head_pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>>;
    /// When the target branch last changed, whether a person or the forge changed it. `None` if it never did, or if
    /// there is no token to ask with.
    async fn retargeted_at(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>>;
    /// The open pull requests. Takes one request for every 50 or 100.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;
    /// The active approvals of the token's account. Reads no comments, so it works when they cannot be listed.
    async fn own_approvals(&self, number: u64) -> Result<Vec<NativeReview>>;
    /// The newest status of each name. Where jobs are statuses, they are included.
    async fn statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>>;
    /// The CI results for the head, given its statuses. Leaves out this job and the jobs that wait for it.
    async fn checks(&self, pull: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>>;
    /// Reads an issue. `None` if it does not exist, or if the number belongs to a pull request.
    async fn issue(&self, number: u64) -> Result<Option<Issue>>;
    /// The numbers of the open issues. Takes one request for every 50 or 100. `None` if the forge refuses to list them.
    async fn open_issues(&self) -> Result<Option<Vec<u64>>>;
    /// Threads and comments from other recent pull requests. Takes a small, bounded number of requests.
    async fn past_pulls(&self, pull: &Pull) -> Result<PastPulls>;
    /// Pull requests in any state that were updated since then, the latest first.
    async fn recent_pulls(&self, since: DateTime<Utc>) -> Result<Vec<Pull>>;
    async fn labels(&self) -> Result<Vec<RepoLabel>>;
    /// Who added and removed the pull request's labels, oldest first. Empty if the forge refuses the request.
    async fn label_events(&self, pull: &Pull) -> Result<Vec<LabelEvent>>;
    /// The pull requests whose changes are in a merge queue's commit.
    async fn queued_pulls(&self, group: &MergeGroup) -> Result<Vec<u64>>;
    /// Checks each permission that a review needs, without changing anything. Fails if the token cannot see the
    /// project.
    async fn try_access(&self) -> Result<Vec<Access>>;
    async fn merge_rules(&self) -> Result<MergeRules>;

    async fn post_comment(&self, pull: &Pull, body: &str) -> Result<Comment>;
    async fn edit_comment(&self, pull: &Pull, comment: &Comment, body: &str) -> Result<()>;
    async fn delete_comment(&self, pull: &Pull, comment: &Comment) -> Result<()>;
    /// Adds the eyes reaction to a comment.
    async fn acknowledge(&self, pull: &Pull, comment: &Comment) -> Result<()>;
    /// The accounts that added the eyes reaction to a comment.
    async fn acknowledged_by(&self, pull: &Pull, comment: &Comment) -> Result<Vec<Account>>;
    /// Posts inline comments and a verdict, with as few notifications as the forge allows.
    ///
    /// Returns the new threads that could be read back. Older threads may be included.
    async fn submit_review(&self, pull: &Pull, review: &ReviewDraft) -> Result<Vec<Thread>>;
    /// Withdraws our approval or change request.
    async fn withdraw_review(&self, pull: &Pull, review: &NativeReview, why: &str) -> Result<()>;
    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()>;
    async fn set_resolved(&self, pull: &Pull, thread: &Thread, resolved: bool) -> Result<()>;
    /// Adds a label. With a `colour` (`RRGGBB`), the label is first created if the repository lacks it.
    async fn add_label(&self, pull: &Pull, name: &str, colour: Option<&str>) -> Result<()>;
    async fn remove_label(&self, pull: &Pull, name: &str) -> Result<()>;
    async fn set_status(&self, target: StatusTarget<'_>, status: &Status) -> Result<()>;
    async fn close(&self, pull: &Pull) -> Result<()>;
}
