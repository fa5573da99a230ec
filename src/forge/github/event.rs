//! Reads the event that started a GitHub Actions job.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{GitHub, wire};
use crate::{
    forge::{
        BrokenEvent, Comment, CommentKind, Event, EventKind, EventPull, FollowedJob, MergeGroup,
        REVIEW_LABEL, Trigger, event::PullAction,
    },
    git::Oid,
};

const NO_SECRETS: &str = "a fork's job gets no secrets, so nothing was reviewed; a maintainer can comment `/fs-review` to start a review";

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    pull_request: Option<PullPayload>,
    issue: Option<IssuePayload>,
    comment: Option<CommentPayload>,
    review: Option<CommentPayload>,
    label: Option<LabelPayload>,
    merge_group: Option<GroupPayload>,
    #[serde(default)]
    changes: serde_json::Value,
    before: Option<String>,
}

#[derive(Deserialize)]
struct PullPayload {
    number: u64,
    updated_at: Option<DateTime<Utc>>,
    title: Option<String>,
    body: Option<String>,
    draft: Option<bool>,
    #[serde(default)]
    head: serde_json::Value,
    #[serde(default)]
    base: serde_json::Value,
}

#[derive(Deserialize)]
struct IssuePayload {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct CommentPayload {
    id: u64,
    body: Option<String>,
    user: serde_json::Value,
    #[serde(alias = "submitted_at")]
    created_at: Option<DateTime<Utc>>,
    in_reply_to_id: Option<u64>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct LabelPayload {
    name: String,
}

#[derive(Deserialize)]
struct GroupPayload {
    head_sha: Oid,
    head_ref: String,
    base_ref: String,
}

impl GitHub {
    /// What started the job that a `workflow_run` event follows.
    pub fn followed_job(json: &str) -> FollowedJob {
        let payload: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
        match payload["workflow_run"]["event"].as_str() {
            Some("pull_request_review" | "pull_request_review_comment") => FollowedJob::Comment,
            _ => FollowedJob::Change,
        }
    }

    /// Parses the event with this name. `has_command` says whether a comment contains a command.
    pub fn read_event(
        name: &str,
        json: &str,
        has_command: fn(&str) -> bool,
    ) -> Result<Trigger, BrokenEvent> {
        let broken = |error: serde_json::Error| BrokenEvent::new(name, error);
        let lacks = |field| BrokenEvent::lacking(name, field);
        let Payload {
            action,
            pull_request,
            issue,
            comment,
            review,
            label,
            merge_group,
            changes,
            before,
        } = serde_json::from_str(json).map_err(broken)?;
        let event_pull = pull_request.as_ref().map(|pull| pull.read(before));
        let pull = pull_request.ok_or_else(|| lacks("pull_request"));
        let nothing = |reason| Ok(Trigger::nothing(reason));

        let event = match (name, action.as_str()) {
            ("merge_group", "checks_requested" | "") => {
                let GroupPayload {
                    head_sha,
                    head_ref,
                    base_ref,
                } = merge_group.ok_or_else(|| lacks("merge_group"))?;
                let target = base_ref.trim_start_matches("refs/heads/").to_owned();
                return Ok(Trigger::MergeGroup(MergeGroup {
                    head: head_sha,
                    head_ref,
                    target,
                }));
            }
            ("pull_request" | "pull_request_target", action) => {
                let pull = pull?;
                let has_review_label =
                    label.is_some_and(|label| label.name.eq_ignore_ascii_case(REVIEW_LABEL));
                let action = match action {
                    "opened" | "synchronize" => PullAction::OpenedOrPushed,
                    "reopened" => PullAction::Reopened,
                    "edited" => PullAction::Edited,
                    "ready_for_review" => PullAction::ReadyForReview,
                    "labeled" if has_review_label => PullAction::ReviewLabelAdded,
                    "labeled" => return Ok(Trigger::other_label()),
                    "" => return Err(lacks("action")),
                    other => return Ok(Trigger::other_action(other)),
                };
                Event {
                    former_description: changes["body"]["from"].as_str().map(str::to_owned),
                    ..action.into_event(pull.number, pull.updated_at)
                }
            }
            ("issue_comment" | "pull_request_review_comment", "created") => {
                let (number, kind) = match issue {
                    Some(IssuePayload {
                        pull_request: None, ..
                    }) => return nothing("the comment is on an issue, not a pull request"),
                    Some(issue) => (issue.number, CommentKind::General),
                    None => (pull?.number, CommentKind::Inline),
                };
                let payload = comment.ok_or_else(|| lacks("comment"))?;
                let in_reply_to = payload.in_reply_to_id;
                let comment = payload.into_comment(kind).map_err(broken)?;
                if comment.author.bot {
                    return nothing("the comment is from a bot or from us");
                }
                if in_reply_to.is_none() && !has_command(&comment.body) {
                    return nothing("the comment has no command");
                }
                Event::new(
                    number,
                    EventKind::Commented {
                        comment,
                        in_reply_to,
                    },
                )
            }
            ("pull_request_review", "submitted" | "dismissed") => {
                let review = review.ok_or_else(|| lacks("review"))?;
                // GitHub wraps each reply in a thread in such a review.
                let only_comments =
                    action == "submitted" && review.state.as_deref() == Some("commented");
                let comment = review.into_comment(CommentKind::Review).map_err(broken)?;
                if only_comments && !has_command(&comment.body) {
                    return nothing("the review has no verdict and no command");
                }
                if comment.author.bot {
                    return nothing("the review is from a bot or from us");
                }
                let kind = match only_comments {
                    true => EventKind::Commented {
                        comment,
                        in_reply_to: None,
                    },
                    false => EventKind::Reviewed {
                        comment: (action == "submitted").then_some(comment),
                    },
                };
                Event::new(pull?.number, kind)
            }
            ("issue_comment" | "pull_request_review_comment" | "pull_request_review", "") => {
                return Err(lacks("action"));
            }
            _ => return Ok(Trigger::unknown(name, &action)),
        };
        let has_secrets = matches!(name, "pull_request_target" | "issue_comment");
        Ok(Trigger::from(Event {
            fork_skip_reason: (!has_secrets).then_some(NO_SECRETS),
            follows_fork_pushes: matches!(name, "pull_request" | "pull_request_target"),
            pull: event_pull.unwrap_or_default(),
            ..event
        }))
    }
}

impl PullPayload {
    fn read(&self, former_head: Option<String>) -> EventPull {
        EventPull {
            head: self.head["sha"].as_str().and_then(|sha| sha.parse().ok()),
            former_head: former_head.and_then(|sha| sha.parse().ok()),
            target: self.base["ref"].as_str().map(str::to_owned),
            title: self.title.clone(),
            description: self.body.clone(),
            draft: self.draft,
            updated: self.updated_at,
        }
    }
}

impl CommentPayload {
    fn into_comment(self, kind: CommentKind) -> serde_json::Result<Comment> {
        let author = wire::account(serde_json::from_value(self.user)?);
        // Without a time it counts as written after the push.
        let created = self.created_at.unwrap_or(DateTime::<Utc>::MAX_UTC);
        Ok(Comment {
            id: self.id,
            kind,
            author,
            body: self.body.unwrap_or_default(),
            url: String::new(),
            created,
        })
    }
}
