//! Reads the event that started a Gitea Actions job.

use serde::Deserialize;

use super::{Gitea, wire};
use crate::forge::{
    AlsoAnswers, BrokenEvent, CommentKind, Event, EventKind, EventPull, REVIEW_LABEL, Trigger,
    event::PullAction, markers::has_marker,
};

const NO_SECRETS: &str = "a fork's job gets no secrets; add the label `ready-for-review` to start a job that runs the earlier commands";

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    pull_request: Option<wire::Pull>,
    issue: Option<wire::Issue>,
    comment: Option<wire::Comment>,
    review: Option<Review>,
    changes: Option<Changes>,
    repository: Option<wire::Repository>,
    sender: Option<wire::User>,
}

/// A review in a payload. It has no id for the review or for its inline comments.
#[derive(Deserialize)]
struct Review {
    #[serde(rename = "type")]
    kind: String,
    content: String,
}

#[derive(Deserialize)]
struct Changes {
    added_labels: Option<Vec<wire::Label>>,
}

impl Gitea {
    /// Parses the event with this name.
    pub fn read_event(name: &str, json: &str) -> Result<Trigger, BrokenEvent> {
        let payload: Payload =
            serde_json::from_str(json).map_err(|error| BrokenEvent::new(name, error))?;
        let trigger = match (name, payload.action.as_str()) {
            ("pull_request" | "pull_request_target", _) => payload.pull_action(name),
            ("issue_comment", "created") => payload.comment(),
            ("pull_request_review" | "pull_request_review_comment", _) => payload.review(),
            (_, action) => Ok(Trigger::unknown(name, action)),
        };
        trigger.map_err(|field| BrokenEvent::lacking(name, field))
    }
}

/// Each method's error is the name of a field that the payload lacks.
impl Payload {
    fn pull_action(self, name: &str) -> Result<Trigger, &'static str> {
        let pull = self.pull_request.ok_or("pull_request")?;
        // Where the event does not say what was added, any label that is there may be new.
        let added = self.changes.as_ref().map(|it| &it.added_labels);
        let mut added = added.unwrap_or(&pull.labels).iter().flatten();
        let has_review_label = added.any(|it| it.name.eq_ignore_ascii_case(REVIEW_LABEL));
        let action = match self.action.as_str() {
            "opened" | "synchronized" => PullAction::OpenedOrPushed,
            "reopened" => PullAction::Reopened,
            "edited" => PullAction::Edited,
            "review_requested" => PullAction::ReadyForReview,
            "label_updated" if has_review_label => PullAction::ReviewLabelAdded,
            "label_updated" => return Ok(Trigger::other_label()),
            "" => return Err("action"),
            other => return Ok(Trigger::other_action(other)),
        };
        let pull = pull.into_pull().ok_or("pull_request.head.sha")?;
        let has_secrets = name == "pull_request_target";
        Ok(Trigger::from(Event {
            fork_skip_reason: (!has_secrets).then_some(NO_SECRETS),
            also_answers: match has_secrets {
                true => AlsoAnswers::AllOnForks,
                false => AlsoAnswers::Nothing,
            },
            // The API shows a change before its event is sent, so there is nothing else to wait for.
            pull: EventPull {
                head: Some(pull.head),
                ..EventPull::default()
            },
            ..action.into_event(pull.number, Some(pull.updated))
        }))
    }

    /// Converts a comment's event. A reply in a thread has the same event as a general comment.
    fn comment(self) -> Result<Trigger, &'static str> {
        let issue = self.issue.ok_or("issue")?;
        let comment = self.comment.ok_or("comment")?;
        let comment = comment.into_kind(CommentKind::General);
        if issue.pull_request.is_none() {
            return Ok(Trigger::nothing(
                "the comment is on an issue, not a pull request",
            ));
        }
        if has_marker(&comment.body) {
            return Ok(Trigger::nothing("the comment is our own"));
        }
        let may_push = self.repository.is_some_and(|it| it.permissions.push);
        let known_writer = may_push.then(|| comment.author.clone());
        let kind = EventKind::Commented {
            comment,
            in_reply_to: None,
        };
        Ok(Trigger::from(Event {
            fork_skip_reason: Some(NO_SECRETS),
            follows_fork_pushes: false,
            known_writer,
            ..Event::new(issue.number, kind)
        }))
    }

    fn review(self) -> Result<Trigger, &'static str> {
        let review = self.review.ok_or("review")?;
        if has_marker(&review.content) {
            return Ok(Trigger::nothing("the review is our own"));
        }
        let kind = match review.kind.as_str() {
            "pull_request_review_comment" => EventKind::CommentedInReview,
            _ => EventKind::Reviewed { comment: None },
        };
        Ok(Trigger::from(Event {
            fork_skip_reason: Some(NO_SECRETS),
            follows_fork_pushes: false,
            also_answers: AlsoAnswers::ReviewsBy(wire::account(self.sender)),
            ..Event::new(self.pull_request.ok_or("pull_request")?.number, kind)
        }))
    }
}
