//! Gitea, and Forgejo, which has the same API.

mod access;
mod api;
mod client;
mod event;
mod labels;
mod merge_rules;
mod past;
mod pending;
mod reviews;
mod roles;
#[cfg(test)]
mod tests;
mod threads;
mod timeline;
mod wire;

use std::cmp::Reverse;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde_json::json;

pub use self::client::Gitea;
use self::timeline::Timeline;
use super::{
    Access, Account, Branch, Comment, CommentKind, Conversation, Dialect, Forge, ForgeError, Issue,
    IssueSyntax, LabelEvent, MergeGroup, MergeRules, NativeReview, NativeVerdict, PastPulls, Pull,
    PushTime, RepoLabel, Result, ReviewDraft, Role, Status, StatusState, StatusTarget, Suggestions,
    Thread,
    transport::{found, optional},
};
use crate::{git::Remote, record::CiCheck};

impl Dialect {
    pub const GITEA: Self = Self {
        // On MySQL, a review's text holds 64 KiB.
        max_comment_bytes: 65_000,
        suggestions: Suggestions::Unsupported,
        status_is_job: false,
        unplaced_notes: false,
        reviews_in_parts: true,
        replaces_verdicts: true,
        moves_approvals: false,
        findings_in_change_request: false,
        issue_syntax: IssueSyntax::GitHub,
        links_issues_in_title: true,
        files_route: "src/commit",
        source_query: "display=source",
    };
}

#[async_trait]
impl Forge for Gitea {
    fn dialect(&self) -> Dialect {
        Dialect::GITEA
    }

    fn project(&self) -> &str {
        &self.api.project
    }

    fn remote(&self) -> Remote {
        self.api.site.remote(self.project(), "x-access-token")
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let action = format!("read pull request #{number}");
        let pull: wire::Pull = self.api.get(&action, &format!("pulls/{number}")).await?;
        self.retargets.lock().await.remove(&number);
        if let Some(error) = pull.repository().and_then(|it| self.renamed(it)) {
            tracing::warn!("{error}");
        }
        pull.into_pull().ok_or_else(|| {
            ForgeError::Malformed(format!(
                "cannot {action}: Gitea reports no head commit\nhelp: push its branch again"
            ))
        })
    }

    async fn branch(&self, name: &str) -> Result<Branch> {
        let branch = self.read_branch(name).await?;
        Ok(Branch {
            tip: branch.commit.id,
            protected: branch.protected,
        })
    }

    async fn role(&self, account: &Account) -> Result<Role> {
        self.look_up_role(account).await
    }

    async fn conversation(&self, pull: &Pull) -> Result<Conversation> {
        self.read_conversation(pull.number).await
    }

    async fn head_pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>> {
        self.pushed_at(pull).await.map(Some)
    }

    async fn retargeted_at(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>> {
        self.last_retarget(pull).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let open = self
            .api
            .all_pages("list the open pull requests", "pulls?state=open");
        Ok(unique_pulls(open.await?))
    }

    async fn own_approvals(&self, number: u64) -> Result<Vec<NativeReview>> {
        let own = self.own_reviews(number).await?;
        Ok(own
            .iter()
            .filter_map(wire::Review::submitted)
            .filter(|review| review.verdict == NativeVerdict::Approve && !review.withdrawn)
            .collect())
    }

    async fn statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>> {
        // By default they are ordered by whole seconds, so pages could overlap.
        let path = format!("statuses/{}?sort=highestindex", target.commit);
        let all: Vec<wire::Status> = self
            .api
            .all_pages("read the commit's statuses", &path)
            .await?;
        Ok(all
            .into_iter()
            .sorted_by_key(|status| Reverse(status.id))
            .unique_by(|status| status.context.clone())
            .filter_map(wire::Status::into_status)
            .collect())
    }

    /// Each job of Gitea Actions is a status, which links to its run.
    async fn checks(&self, _: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>> {
        let waits_for_us = |status: &Status| {
            let url = status.url.as_deref().unwrap_or_default();
            status.state == StatusState::Pending && self.job.is_in_run(url)
        };
        Ok(statuses
            .iter()
            .filter(|status| !self.job.is_reviewer(&status.name) && !waits_for_us(status))
            .map(CiCheck::from)
            .collect())
    }

    async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let action = format!("read issue #{number}");
        let path = format!("issues/{number}");
        let issue = found(self.api.get::<wire::Issue>(&action, &path).await)?;
        Ok(issue
            .filter(|issue| issue.pull_request.is_none())
            .map(Issue::from))
    }

    async fn open_issues(&self) -> Result<Option<Vec<u64>>> {
        let open = self
            .api
            .all_pages::<wire::Issue>("list the open issues", "issues?state=open&type=issues");
        Ok(optional(open.await)?.map(|open| open.iter().map(|issue| issue.number).collect()))
    }

    async fn past_pulls(&self, pull: &Pull) -> Result<PastPulls> {
        self.read_past_pulls(pull).await
    }

    async fn recent_pulls(&self, since: DateTime<Utc>) -> Result<Vec<Pull>> {
        let is_recent = |pull: &wire::Pull| pull.updated_at >= since;
        let recent = self
            .api
            .pages_while("list the pull requests", past::LATEST_FIRST, is_recent);
        Ok(unique_pulls(recent.await?))
    }

    async fn labels(&self) -> Result<Vec<RepoLabel>> {
        let labels = self.known_labels().await?.into_iter();
        Ok(labels
            .filter(|label| !label.is_archived)
            .unique_by(|label| label.name.clone())
            .map(|label| RepoLabel {
                name: label.name,
                description: label.description,
            })
            .collect())
    }

    async fn label_events(&self, pull: &Pull) -> Result<Vec<LabelEvent>> {
        let timeline = optional(self.timeline(pull).await)?;
        Ok(timeline.map(Timeline::label_events).unwrap_or_default())
    }

    /// Gitea has no merge queue.
    async fn queued_pulls(&self, _: &MergeGroup) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    async fn try_access(&self) -> Result<Vec<Access>> {
        self.try_token().await
    }

    async fn merge_rules(&self) -> Result<MergeRules> {
        self.read_merge_rules().await.map(MergeRules::Branch)
    }

    async fn post_comment(&self, pull: &Pull, body: &str) -> Result<Comment> {
        let action = "post a comment";
        let path = format!("issues/{}/comments", pull.number);
        let response = self.api.post(action, &path, json!({ "body": body }));
        let comment: wire::Comment = response.await?.json(action)?;
        Ok(comment.into_kind(CommentKind::General))
    }

    async fn edit_comment(&self, _: &Pull, comment: &Comment, body: &str) -> Result<()> {
        let edit = json!({ "body": body });
        self.api
            .patch("edit a comment", &comment_path(comment), edit)
            .await
    }

    async fn delete_comment(&self, pull: &Pull, comment: &Comment) -> Result<()> {
        let path = comment_path(comment);
        self.api.delete("delete a comment", &path).await?;
        match comment.kind {
            CommentKind::Inline => self.delete_empty_reviews(pull.number).await,
            _ => Ok(()),
        }
    }

    async fn acknowledge(&self, _: &Pull, comment: &Comment) -> Result<()> {
        let path = format!("{}/reactions", comment_path(comment));
        self.api
            .post("react to a comment", &path, json!({ "content": "eyes" }))
            .await
            .map(drop)
    }

    async fn acknowledged_by(&self, _: &Pull, comment: &Comment) -> Result<Vec<Account>> {
        let path = format!("{}/reactions", comment_path(comment));
        let reactions: Vec<wire::Reaction> = self.api.unpaged("read the reactions", &path).await?;
        Ok(reactions
            .into_iter()
            .filter(|reaction| reaction.content == "eyes")
            .map(|reaction| wire::account(reaction.user))
            .collect())
    }

    async fn submit_review(&self, pull: &Pull, review: &ReviewDraft) -> Result<Vec<Thread>> {
        self.post_review(pull, review).await
    }

    async fn withdraw_review(&self, pull: &Pull, review: &NativeReview, why: &str) -> Result<()> {
        self.withdraw(pull, review, why).await
    }

    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        self.post_reply(pull, thread, body).await
    }

    async fn set_resolved(&self, pull: &Pull, thread: &Thread, resolved: bool) -> Result<()> {
        let first = thread.comments.first().cloned().unwrap_or_default();
        let body = match resolved {
            true => threads::folded(&first.body),
            false => first.body.clone(),
        };
        self.edit_comment(pull, &first, &body).await
    }

    async fn add_label(&self, pull: &Pull, name: &str, colour: Option<&str>) -> Result<()> {
        self.put_label_on(pull, name, colour).await
    }

    async fn remove_label(&self, pull: &Pull, name: &str) -> Result<()> {
        self.take_label_off(pull, name).await
    }

    async fn set_status(&self, target: StatusTarget<'_>, status: &Status) -> Result<()> {
        let path = format!("statuses/{}", target.commit);
        let status = json!({
            "context": status.name,
            "state": status.state,
            "description": status.description,
            "target_url": status.url,
        });
        let set = self.api.post("set the commit status", &path, status);
        set.await.map(drop)
    }

    async fn close(&self, pull: &Pull) -> Result<()> {
        let path = format!("pulls/{}", pull.number);
        let closed = json!({ "state": "closed" });
        self.api
            .patch("close the pull request", &path, closed)
            .await
    }
}

/// Converts a listing, in which a pull request that was updated meanwhile can be on two pages.
fn unique_pulls(listed: Vec<wire::Pull>) -> Vec<Pull> {
    let pulls = listed.into_iter().filter_map(wire::Pull::into_pull);
    pulls.unique_by(|pull| pull.number).collect()
}

/// General comments, inline comments and reviews' texts all have this path.
fn comment_path(comment: &Comment) -> String {
    format!("issues/comments/{}", comment.id)
}
