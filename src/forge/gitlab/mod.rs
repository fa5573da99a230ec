//! GitLab.com and self-managed GitLab.

mod access;
mod activity;
mod api;
mod approval;
mod change_request;
pub mod ci_config;
mod client;
mod conversation;
mod endpoints;
mod jobs;
mod merge_rules;
mod past;
mod pipeline;
mod quick_actions;
mod review;
mod status;
mod variables;
mod wire;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use gitlab::api::projects::{
    self,
    labels::Labels,
    members::AllProjectMember,
    merge_requests::{
        MergeRequest, MergeRequestOrderBy, MergeRequestResourceLabelEvents, MergeRequestState,
        MergeRequestStateEvent, MergeRequests,
        notes::{
            CreateMergeRequestNote,
            awards::{CreateMergeRequestNoteAward, MergeRequestNoteAwards},
        },
    },
};
use itertools::Itertools;

use self::quick_actions::escape_commands;
pub use self::{client::GitLab, wire::Pipeline};
use super::{
    Access, Account, Branch, Comment, Conversation, Dialect, Forge, ForgeError, Issue, IssueSyntax,
    LabelEvent, MergeGroup, MergeRules, NativeReview, PastPulls, Pull, PushTime, RepoLabel, Result,
    ReviewDraft, Role, Status, StatusTarget, Suggestions, Thread,
    transport::{found, optional},
};
use crate::{git::Remote, record::CiCheck};

impl Dialect {
    pub const GITLAB: Self = Self {
        max_comment_bytes: 250_000,
        suggestions: Suggestions::WithOffsets,
        status_is_job: true,
        unplaced_notes: true,
        reviews_in_parts: true,
        replaces_verdicts: false,
        moves_approvals: false,
        findings_in_change_request: false,
        issue_syntax: IssueSyntax::GitLab,
        links_issues_in_title: true,
        files_route: "blob",
        source_query: "plain=1",
    };
}

#[async_trait]
impl Forge for GitLab {
    fn dialect(&self) -> Dialect {
        Dialect::GITLAB
    }

    fn project(&self) -> &str {
        &self.path
    }

    fn remote(&self) -> Remote {
        self.site.remote(&self.path, "oauth2")
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let action = format!("read merge request !{number}");
        let request = self.call(
            &action,
            MergeRequest::builder()
                .project(self.id())
                .merge_request(number)
                .build(),
        )?;
        let (request, project) =
            tokio::try_join!(request.json::<wire::MergeRequest>(), self.details())?;
        self.merge_requests
            .lock()
            .await
            .insert(number, request.clone());
        self.versions.lock().await.remove(&number);
        self.retargets.lock().await.remove(&number);
        request.into_pull(project).ok_or_else(|| {
            ForgeError::Unavailable(format!(
                "cannot {action}: it has no commit yet\nhelp: push one, or run again shortly"
            ))
        })
    }

    async fn branch(&self, name: &str) -> Result<Branch> {
        let endpoint = projects::repository::branches::Branch::builder()
            .project(self.id())
            .branch(name)
            .build();
        let branch: wire::Branch = self
            .call(&format!("read the branch `{name}`"), endpoint)?
            .json()
            .await?;
        Ok(Branch {
            tip: branch.commit.id,
            protected: branch.protected,
        })
    }

    async fn role(&self, account: &Account) -> Result<Role> {
        let action = format!("look up the role of {}", account.login);
        let Some(user) = account.id else {
            return Ok(Role::None);
        };
        let member = self.call(
            &action,
            AllProjectMember::builder()
                .project(self.id())
                .user(user)
                .build(),
        )?;
        Ok(found(member.json::<wire::Member>().await)?
            .map(|member| member.role())
            .unwrap_or_default())
    }

    async fn conversation(&self, pull: &Pull) -> Result<Conversation> {
        self.read_conversation(pull).await
    }

    async fn head_pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>> {
        let versions = self.versions(pull).await?;
        if let Some(at) = wire::pushed_at(&versions, &pull.head) {
            return Ok(Some(PushTime { at, exact: true }));
        }
        // A head that has no version yet was pushed after the newest one.
        Ok(versions.first().map(|newest| PushTime {
            at: newest.created_at,
            exact: false,
        }))
    }

    async fn retargeted_at(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>> {
        self.last_retarget(pull.number).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let mut open = MergeRequests::builder();
        open.project(self.id()).state(MergeRequestState::Opened);
        let open = self.call("list the open merge requests", open.build())?;
        let (open, project) = tokio::try_join!(open.all::<wire::MergeRequest>(), self.details())?;
        Ok(open
            .into_iter()
            .filter_map(|request| request.into_pull(project))
            .unique_by(|pull| pull.number)
            .collect())
    }

    async fn own_approvals(&self, number: u64) -> Result<Vec<NativeReview>> {
        self.read_own_approvals(number).await
    }

    async fn statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>> {
        self.read_statuses(target).await
    }

    async fn checks(&self, _: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>> {
        Ok(statuses
            .iter()
            .filter(|status| !self.job.is_reviewer(&status.name))
            .map(CiCheck::from)
            .collect())
    }

    /// A confidential issue counts as missing, since more people can read the merge request.
    async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let endpoint = projects::issues::Issue::builder()
            .project(self.id())
            .issue(number)
            .build();
        let issue = found(
            self.call(&format!("read issue #{number}"), endpoint)?
                .json::<wire::Issue>()
                .await,
        )?;
        let issue = issue.filter(|issue| issue.confidential != Some(true));
        let private = self.details().await?.hides_issues();
        Ok(issue.map(|issue| Issue {
            state: issue.state(),
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            private,
        }))
    }

    async fn open_issues(&self) -> Result<Option<Vec<u64>>> {
        let mut open = projects::issues::Issues::builder();
        open.project(self.id())
            .state(projects::issues::IssueState::Opened);
        let open = self.call("list the open issues", open.build())?;
        let open = optional(open.all::<wire::Listed>().await)?;
        Ok(open.map(|open| open.iter().map(|issue| issue.iid).collect()))
    }

    async fn past_pulls(&self, pull: &Pull) -> Result<PastPulls> {
        self.read_past_pulls(pull).await
    }

    async fn recent_pulls(&self, since: DateTime<Utc>) -> Result<Vec<Pull>> {
        let mut recent = MergeRequests::builder();
        recent
            .project(self.id())
            .updated_after(since)
            .order_by(MergeRequestOrderBy::UpdatedAt);
        let recent = self.call("list the merge requests", recent.build())?;
        let (recent, project) =
            tokio::try_join!(recent.all::<wire::MergeRequest>(), self.details())?;
        Ok(recent
            .into_iter()
            .filter_map(|request| request.into_pull(project))
            .unique_by(|pull| pull.number)
            .collect())
    }

    async fn labels(&self) -> Result<Vec<RepoLabel>> {
        let labels = self
            .call(
                "list the labels",
                Labels::builder().project(self.id()).build(),
            )?
            .all()
            .await?;
        let described = |it: wire::Label| RepoLabel {
            name: it.name,
            description: it.description.unwrap_or_default(),
        };
        Ok(labels.into_iter().map(described).collect())
    }

    async fn label_events(&self, pull: &Pull) -> Result<Vec<LabelEvent>> {
        let events = MergeRequestResourceLabelEvents::builder()
            .project(self.id())
            .merge_request(pull.number)
            .build();
        let events = self.call("read the label events", events)?;
        Ok(optional(events.all().await)?
            .into_iter()
            .flatten()
            .filter_map(wire::ResourceLabelEvent::into_label_event)
            .sorted_by_key(|event| event.at)
            .collect())
    }

    async fn queued_pulls(&self, _: &MergeGroup) -> Result<Vec<u64>> {
        Err(ForgeError::Refused(
            "cannot read a merge group: GitLab has none\nhelp: review in merge request pipelines, or with `poll`"
                .into(),
        ))
    }

    async fn try_access(&self) -> Result<Vec<Access>> {
        self.try_token().await
    }

    async fn merge_rules(&self) -> Result<MergeRules> {
        self.read_merge_rules().await.map(MergeRules::Pipeline)
    }

    async fn post_comment(&self, pull: &Pull, body: &str) -> Result<Comment> {
        let note = CreateMergeRequestNote::builder()
            .project(self.id())
            .merge_request(pull.number)
            .body(escape_commands(body))
            .build();
        Ok(self
            .call("post a note", note)?
            .json::<wire::Note>()
            .await?
            .to_comment(&pull.url))
    }

    async fn edit_comment(&self, pull: &Pull, comment: &Comment, body: &str) -> Result<()> {
        self.edit_note(pull, comment.id, body).await
    }

    async fn delete_comment(&self, pull: &Pull, comment: &Comment) -> Result<()> {
        found(
            self.call(
                "delete a note",
                endpoints::delete_note(self.id(), pull.number, comment.id),
            )?
            .send()
            .await,
        )
        .map(drop)
    }

    async fn acknowledge(&self, pull: &Pull, comment: &Comment) -> Result<()> {
        let mut award = CreateMergeRequestNoteAward::builder();
        award
            .project(self.id())
            .merge_request(pull.number)
            .note(comment.id)
            .name("eyes");
        // GitLab answers 404 if the reaction already exists.
        found(self.call("react to a note", award.build())?.send().await).map(drop)
    }

    async fn acknowledged_by(&self, pull: &Pull, comment: &Comment) -> Result<Vec<Account>> {
        let mut awards = MergeRequestNoteAwards::builder();
        awards
            .project(self.id())
            .merge_request(pull.number)
            .note(comment.id);
        let awards: Vec<wire::Award> = self
            .call("read the reactions", awards.build())?
            .all()
            .await?;
        Ok(awards
            .into_iter()
            .filter(|award| award.name == "eyes")
            .map(|award| award.user.into())
            .collect())
    }

    async fn submit_review(&self, pull: &Pull, review: &ReviewDraft) -> Result<Vec<Thread>> {
        self.post_review(pull, review).await
    }

    async fn withdraw_review(&self, pull: &Pull, review: &NativeReview, why: &str) -> Result<()> {
        self.dismiss_review(pull, review, why).await
    }

    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        self.call(
            "reply in a thread",
            endpoints::reply(self.id(), pull.number, &thread.id, escape_commands(body)),
        )?
        .send()
        .await
    }

    async fn set_resolved(&self, pull: &Pull, thread: &Thread, resolved: bool) -> Result<()> {
        let action = if resolved {
            "resolve a thread"
        } else {
            "reopen a thread"
        };
        self.call(
            action,
            endpoints::resolve(self.id(), pull.number, &thread.id, resolved),
        )?
        .send()
        .await
    }

    async fn add_label(&self, pull: &Pull, name: &str, colour: Option<&str>) -> Result<()> {
        if let Some(colour) = colour {
            self.create_label(name, colour).await?;
        }
        self.call(
            &format!("add the label `{name}`"),
            self.edit(pull).add_label(name).build(),
        )?
        .send()
        .await
    }

    async fn remove_label(&self, pull: &Pull, name: &str) -> Result<()> {
        self.call(
            &format!("remove the label `{name}`"),
            self.edit(pull).remove_label(name).build(),
        )?
        .send()
        .await
    }

    async fn set_status(&self, target: StatusTarget<'_>, status: &Status) -> Result<()> {
        self.write_status(target, status).await
    }

    async fn close(&self, pull: &Pull) -> Result<()> {
        let closing = self
            .edit(pull)
            .state_event(MergeRequestStateEvent::Close)
            .build();
        self.call("close the merge request", closing)?.send().await
    }
}
