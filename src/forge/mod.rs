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
mod transport;
mod types;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
pub use types::*;

pub use self::{
    dialect::{Dialect, Suggestions},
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
/// Reads follow every page and retry by themselves. A write is sent again only after a rate limit or a lock, which is
/// known not to have applied it: after `Unavailable` the caller looks before it tries again. A write that finds its
/// work already done succeeds.
#[async_trait]
pub trait Forge: Send + Sync {
    fn dialect(&self) -> Dialect;
    /// `owner/name`, with any subgroups.
    fn project(&self) -> &str;
    fn remote(&self) -> Remote;

    async fn pull(&self, number: u64) -> Result<Pull>;
    async fn branch(&self, name: &str) -> Result<Branch>;
    /// A person who is no member has `Role::None`; only a failed lookup is an error.
    async fn role(&self, account: &Account) -> Result<Role>;
    async fn conversation(&self, pull: &Pull) -> Result<Conversation>;
    /// The latest time known to be no later than the push of the head, to tell which commit a command was meant for.
    async fn head_pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>>;
    /// When the target branch last changed, whether a person or the forge changed it. `None` if it never did, or if
    /// there is no token to ask with.
    async fn retargeted_at(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>>;
    /// The open pull requests. Takes one request for every 50 or 100.
    async fn open_pulls(&self) -> Result<Vec<Pull>>;
    /// The approvals by the token's own account that still stand. Reads no comments, so it works when they cannot be
    /// listed.
    async fn own_approvals(&self, number: u64) -> Result<Vec<NativeReview>>;
    /// The newest status of each name. Where jobs are statuses, they are included.
    async fn statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>>;
    /// CI on the head, given its statuses, without this job and whatever waits for it.
    async fn checks(&self, pull: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>>;
    /// `None` if there is no such issue, or the number is a pull request's.
    async fn issue(&self, number: u64) -> Result<Option<Issue>>;
    /// The numbers of the open issues. Takes one request for every 50 or 100. `None` if the forge refuses to list them.
    async fn open_issues(&self) -> Result<Option<Vec<u64>>>;
    /// What was said on other recent pull requests, from a small and fixed number of requests.
    async fn past_pulls(&self, pull: &Pull) -> Result<PastPulls>;
    /// Pull requests in any state that were updated since then, the latest first.
    async fn recent_pulls(&self, since: DateTime<Utc>) -> Result<Vec<Pull>>;
    async fn labels(&self) -> Result<Vec<RepoLabel>>;
    /// Who added and removed the pull request's labels, oldest first. Empty if the forge refuses to tell.
    async fn label_events(&self, pull: &Pull) -> Result<Vec<LabelEvent>>;
    /// The pull requests whose changes are in a merge queue's commit.
    async fn queued_pulls(&self, group: &MergeGroup) -> Result<Vec<u64>>;
    /// Tries each thing that a review needs of the token, and changes nothing. An error means that it sees no project.
    async fn try_access(&self) -> Result<Vec<Access>>;
    async fn merge_rules(&self) -> Result<MergeRules>;

    async fn post_comment(&self, pull: &Pull, body: &str) -> Result<Comment>;
    async fn edit_comment(&self, pull: &Pull, comment: &Comment, body: &str) -> Result<()>;
    async fn delete_comment(&self, pull: &Pull, comment: &Comment) -> Result<()>;
    /// Reacts with eyes.
    async fn acknowledge(&self, pull: &Pull, comment: &Comment) -> Result<()>;
    /// Who has reacted to a comment with eyes.
    async fn acknowledged_by(&self, pull: &Pull, comment: &Comment) -> Result<Vec<Account>>;
    /// Posts inline comments and a verdict, with as few notifications as the forge allows.
    ///
    /// Returns the new threads as far as they could be read, and perhaps older ones too.
    async fn submit_review(&self, pull: &Pull, review: &ReviewDraft) -> Result<Vec<Thread>>;
    /// Takes back our approval or change request.
    async fn withdraw_review(&self, pull: &Pull, review: &NativeReview, why: &str) -> Result<()>;
    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()>;
    async fn set_resolved(&self, pull: &Pull, thread: &Thread, resolved: bool) -> Result<()>;
    /// With a `colour` (`RRGGBB`), the label is first created if the repository lacks it.
    async fn add_label(&self, pull: &Pull, name: &str, colour: Option<&str>) -> Result<()>;
    async fn remove_label(&self, pull: &Pull, name: &str) -> Result<()>;
    async fn set_status(&self, target: StatusTarget<'_>, status: &Status) -> Result<()>;
    async fn close(&self, pull: &Pull) -> Result<()>;
}
