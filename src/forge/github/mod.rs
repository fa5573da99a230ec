//! GitHub.com and Enterprise Server.

mod access;
mod api;
mod checks;
mod client;
mod event;
mod merge_queue;
mod merge_rules;
mod past;
mod review;
mod threads;
mod timeline;
mod wire;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use http::Method;
use itertools::Itertools;
use serde_json::{Value, json};

pub use self::client::GitHub;
use self::{
    api::{READ, WRITE, purpose},
    client::Source,
};
use super::{
    Access, Account, Branch, Comment, CommentKind, Conversation, Dialect, Forge, ForgeError, Issue,
    IssueSyntax, LabelEvent, MergeGroup, MergeRules, NativeReview, NativeVerdict, PastPulls, Pull,
    PushTime, RepoLabel, Result, ReviewDraft, Role, Status, StatusTarget, Suggestions, Thread,
    transport::{escaped, found, optional, path_of},
};
use crate::{git::Remote, record::CiCheck};

impl Dialect {
    pub const GITHUB: Self = Self {
        max_comment_bytes: 65_000,
        suggestions: Suggestions::ForRange,
        status_is_job: false,
        unplaced_notes: false,
        reviews_in_parts: false,
        replaces_verdicts: true,
        moves_approvals: true,
        findings_in_change_request: true,
        issue_syntax: IssueSyntax::GitHub,
        links_issues_in_title: false,
        files_route: "blob",
        source_query: "plain=1",
    };
}

#[async_trait]
impl Forge for GitHub {
    fn dialect(&self) -> Dialect {
        Dialect::GITHUB
    }

    fn project(&self) -> &str {
        &self.project
    }

    fn remote(&self) -> Remote {
        self.site.remote(&self.project, "x-access-token")
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let action = format!("read pull request #{number}");
        let pull: wire::Pull = self
            .api
            .get(purpose(&action, READ), &format!("pulls/{number}"))
            .await?;
        if let Some(repo) = &pull.head.repo {
            let source = Source {
                project: repo.full_name.clone(),
                branch: pull.head.branch.clone(),
            };
            self.sources.lock().await.insert(number, source);
        }
        Ok(pull.into())
    }

    async fn branch(&self, name: &str) -> Result<Branch> {
        let action = format!("read the branch `{name}`");
        let path = format!("branches/{}", path_of(name));
        let branch: wire::Branch = self
            .api
            .get(purpose(&action, "contents: read"), &path)
            .await?;
        Ok(Branch {
            tip: branch.commit.sha,
            protected: branch.protected,
        })
    }

    async fn role(&self, account: &Account) -> Result<Role> {
        let action = format!("look up the permission of {}", account.login);
        let path = format!("collaborators/{}/permission", escaped(&account.login));
        let permission = found(
            self.api
                .get::<wire::Permission>(purpose(&action, "contents: read"), &path)
                .await,
        )?;
        Ok(permission
            .map(|permission| permission.role())
            .unwrap_or_default())
    }

    async fn conversation(&self, pull: &Pull) -> Result<Conversation> {
        let (comments, reviews, (identity, threads)) = tokio::try_join!(
            self.general_comments(pull.number),
            self.reviews(pull.number),
            self.identity_and_threads(pull),
        )?;
        let (reviews, texts): (Vec<_>, Vec<_>) = reviews
            .into_iter()
            .filter_map(wire::Review::submitted)
            .unzip();
        let by_people = texts
            .into_iter()
            .filter(|text| !(text.body.is_empty() || text.author.bot || text.author.is(&identity)));
        let comments = comments
            .into_iter()
            .chain(by_people)
            .sorted_by_key(|comment| comment.created)
            .collect();
        Ok(Conversation {
            requires_our_approval: false,
            identity,
            comments,
            threads,
            reviews,
        })
    }

    async fn head_pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>> {
        self.pushed_at(pull).await
    }

    async fn retargeted_at(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>> {
        self.last_base_change(pull).await
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let read = purpose("list the open pull requests", READ);
        let open: Vec<wire::Pull> = self.api.list(read, "pulls?state=open").await?;
        Ok(open
            .into_iter()
            .map(Pull::from)
            .unique_by(|pull| pull.number)
            .collect())
    }

    async fn own_approvals(&self, number: u64) -> Result<Vec<NativeReview>> {
        if self.site.token.is_none() {
            return Ok(Vec::new());
        }
        let (identity, reviews) = tokio::try_join!(self.identity(), self.reviews(number))?;
        let own = reviews
            .into_iter()
            .filter_map(wire::Review::submitted)
            .map(|(review, _)| review)
            .filter(|review| review.author.is(identity) && !review.withdrawn);
        let mut approvals = Vec::new();
        for review in own {
            match review.verdict {
                NativeVerdict::Approve => approvals.push(review),
                // It replaces the same account's earlier approvals.
                NativeVerdict::RequestChanges => approvals.clear(),
                NativeVerdict::Comment => {}
            }
        }
        Ok(approvals)
    }

    async fn statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>> {
        let read = purpose("read the commit's statuses", "statuses: write");
        let newest_first = self
            .api
            .list::<wire::Status>(read, &format!("commits/{}/statuses", target.commit))
            .await?;
        Ok(newest_first
            .into_iter()
            .map(Status::from)
            .unique_by(|status| status.name.clone())
            .collect())
    }

    async fn checks(&self, pull: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>> {
        self.ci_checks(pull, statuses).await
    }

    async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let action = format!("read issue #{number}");
        let path = format!("issues/{number}");
        let issue = found(
            self.api
                .get::<wire::Issue>(purpose(&action, "issues: read"), &path)
                .await,
        )?;
        let issue = issue.filter(|issue| issue.pull_request.is_none());
        Ok(issue.map(|issue| issue.into_issue(&self.project)))
    }

    async fn open_issues(&self) -> Result<Option<Vec<u64>>> {
        let read = purpose("list the open issues", "issues: read");
        let open = self.api.list::<wire::Listed>(read, "issues?state=open");
        Ok(optional(open.await)?.map(|open| open.iter().map(|issue| issue.number).collect()))
    }

    async fn past_pulls(&self, pull: &Pull) -> Result<PastPulls> {
        self.read_past_pulls(pull).await
    }

    async fn recent_pulls(&self, since: DateTime<Utc>) -> Result<Vec<Pull>> {
        let read = purpose("list the pull requests", READ);
        let path = "pulls?state=all&sort=updated&direction=desc";
        let pulls = self
            .api
            .list_while(read, path, |pull: &wire::Pull| pull.updated_at >= since)
            .await?;
        Ok(pulls
            .into_iter()
            .map(Pull::from)
            .unique_by(|pull| pull.number)
            .collect())
    }

    async fn labels(&self) -> Result<Vec<RepoLabel>> {
        let labels = self
            .api
            .list::<wire::Label>(purpose("list the labels", READ), "labels")
            .await?;
        let described = |it: wire::Label| RepoLabel {
            name: it.name,
            description: it.description.unwrap_or_default(),
        };
        Ok(labels.into_iter().map(described).collect())
    }

    async fn label_events(&self, pull: &Pull) -> Result<Vec<LabelEvent>> {
        let path = format!("issues/{}/events", pull.number);
        let events = self
            .api
            .list::<wire::IssueEvent>(purpose("read the label events", READ), &path);
        Ok(optional(events.await)?
            .into_iter()
            .flatten()
            .filter_map(wire::IssueEvent::into_label_event)
            .sorted_by_key(|event| event.at)
            .collect())
    }

    async fn queued_pulls(&self, group: &MergeGroup) -> Result<Vec<u64>> {
        self.pulls_in(group).await
    }

    async fn try_access(&self) -> Result<Vec<Access>> {
        self.try_token().await
    }

    async fn merge_rules(&self) -> Result<MergeRules> {
        self.read_merge_rules().await.map(MergeRules::Branch)
    }

    async fn post_comment(&self, pull: &Pull, body: &str) -> Result<Comment> {
        let post = purpose("post a comment", WRITE);
        let path = format!("issues/{}/comments", pull.number);
        let response = self
            .api
            .write(post, Method::POST, &path, json!({ "body": body }))
            .await?;
        Ok(response
            .json::<wire::Comment>(post.action)?
            .into_kind(CommentKind::General))
    }

    async fn edit_comment(&self, pull: &Pull, comment: &Comment, body: &str) -> Result<()> {
        let method = if comment.kind == CommentKind::Review {
            Method::PUT
        } else {
            Method::PATCH
        };
        self.write(
            "edit a comment",
            method,
            &comment_path(pull, comment),
            json!({ "body": body }),
        )
        .await
    }

    async fn delete_comment(&self, pull: &Pull, comment: &Comment) -> Result<()> {
        found(
            self.write(
                "delete a comment",
                Method::DELETE,
                &comment_path(pull, comment),
                Value::Null,
            )
            .await,
        )
        .map(drop)
    }

    async fn acknowledge(&self, pull: &Pull, comment: &Comment) -> Result<()> {
        if comment.kind == CommentKind::Review {
            return Ok(());
        }
        let path = format!("{}/reactions", comment_path(pull, comment));
        self.write(
            "react to a comment",
            Method::POST,
            &path,
            json!({ "content": "eyes" }),
        )
        .await
    }

    async fn acknowledged_by(&self, pull: &Pull, comment: &Comment) -> Result<Vec<Account>> {
        if comment.kind == CommentKind::Review {
            return Ok(Vec::new());
        }
        let path = format!("{}/reactions?content=eyes", comment_path(pull, comment));
        let reactions = self
            .api
            .list::<wire::Reaction>(purpose("read the reactions", READ), &path)
            .await?;
        Ok(reactions
            .into_iter()
            .map(|reaction| wire::account(reaction.user))
            .collect())
    }

    async fn submit_review(&self, pull: &Pull, review: &ReviewDraft) -> Result<Vec<Thread>> {
        let path = format!("pulls/{}/reviews", pull.number);
        match self
            .write(
                "submit the review",
                Method::POST,
                &path,
                review::request(review),
            )
            .await
        {
            Err(ForgeError::Refused(why)) if why.contains("not permitted to approve") => {
                Err(ForgeError::Refused(
                    "cannot approve: GitHub Actions is not permitted to approve pull requests\n\
                 help: allow that under Settings > Actions > General, or use a GitHub App's token"
                        .into(),
                ))
            }
            Err(error) => Err(error),
            Ok(()) if review.comments.is_empty() => Ok(Vec::new()),
            // The response does not include the comments. The review is already posted, so a failed read is ignored.
            Ok(()) => Ok(self.threads_by_rest(pull).await.unwrap_or_default()),
        }
    }

    async fn withdraw_review(&self, pull: &Pull, review: &NativeReview, why: &str) -> Result<()> {
        let path = format!("pulls/{}/reviews/{}/dismissals", pull.number, review.id);
        match self
            .write(
                "dismiss our review",
                Method::PUT,
                &path,
                json!({ "message": why }),
            )
            .await
        {
            Err(ForgeError::Refused(why)) if why.to_lowercase().contains("a dismissed") => Ok(()),
            Err(ForgeError::Denied(why)) if why.contains("do not permit dismissing") => {
                Err(ForgeError::Denied(format!(
                    "cannot dismiss our review: the protection of `{}` does not permit it\n\
                     help: dismiss it by hand, or add the token's account under \"Restrict who can dismiss pull \
                     request reviews\"",
                    pull.target
                )))
            }
            other => other,
        }
    }

    async fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let first = thread
            .comments
            .first()
            .map(|comment| comment.id)
            .unwrap_or_default();
        let path = format!("pulls/{}/comments/{first}/replies", pull.number);
        self.write(
            "reply in a thread",
            Method::POST,
            &path,
            json!({ "body": body }),
        )
        .await
    }

    async fn set_resolved(&self, _: &Pull, thread: &Thread, resolved: bool) -> Result<()> {
        self.resolve(thread, resolved).await
    }

    async fn add_label(&self, pull: &Pull, name: &str, colour: Option<&str>) -> Result<()> {
        let action = format!("add the label `{name}`");
        let mut may_create = true;
        if let Some(colour) = colour {
            let label = json!({ "name": name, "color": colour });
            let create = purpose(&action, "issues: write");
            let created = self.api.write(create, Method::POST, "labels", label).await;
            may_create = !matches!(created, Err(ForgeError::Denied(_)));
            // Refused when it exists already.
            optional(created)?;
        }
        let path = format!("issues/{}/labels", pull.number);
        let added = self.write(&action, Method::POST, &path, json!({ "labels": [name] }));
        match added.await {
            Err(ForgeError::Denied(_) | ForgeError::Refused(_)) if !may_create => {
                Err(ForgeError::Denied(format!(
                    "cannot {action}: the token may not create labels\n\
                     help: add `issues: write` to the job's `permissions`, or create the label in the repository"
                )))
            }
            other => other,
        }
    }

    async fn remove_label(&self, pull: &Pull, name: &str) -> Result<()> {
        let path = format!("issues/{}/labels/{}", pull.number, escaped(name));
        found(
            self.write(
                &format!("remove the label `{name}`"),
                Method::DELETE,
                &path,
                Value::Null,
            )
            .await,
        )
        .map(drop)
    }

    async fn set_status(&self, target: StatusTarget<'_>, status: &Status) -> Result<()> {
        let body = json!({
            "context": status.name,
            "state": status.state.to_string(),
            "description": status.description,
            "target_url": status.url,
        });
        let set = purpose("set the commit status", "statuses: write");
        self.api
            .write(
                set,
                Method::POST,
                &format!("statuses/{}", target.commit),
                body,
            )
            .await
            .map(drop)
    }

    async fn close(&self, pull: &Pull) -> Result<()> {
        let path = format!("pulls/{}", pull.number);
        self.write(
            "close the pull request",
            Method::PATCH,
            &path,
            json!({ "state": "closed" }),
        )
        .await
    }
}

fn comment_path(pull: &Pull, comment: &Comment) -> String {
    match comment.kind {
        CommentKind::General => format!("issues/comments/{}", comment.id),
        CommentKind::Inline => format!("pulls/comments/{}", comment.id),
        CommentKind::Review => format!("pulls/{}/reviews/{}", pull.number, comment.id),
    }
}
