//! Whether an event calls for a review.

use super::{Event, EventKind, Voices};
use crate::{
    forge::{Pull, PullState, Role},
    record::{Action, State},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// No status is set, so a required check keeps waiting.
    Skip(&'static str),
    /// Work the verdict out again from the state and from what people said. It needs no model.
    Settle,
    Review,
}

pub struct Facts<'a> {
    pub event: &'a Event,
    pub pull: &'a Pull,
    pub state: &'a State,
    pub voices: &'a Voices,
    pub has_secrets: bool,
}

pub fn description_digest(pull: &Pull) -> String {
    crate::digest::digest([pull.title.trim(), pull.description.replace('\r', "").trim()])
}

/// Closed, and not by a job of ours that was stopped before it could record that.
pub fn is_over(pull: &Pull, state: &State) -> bool {
    let is_rejected =
        state.review.head_sha.as_ref() == Some(&pull.head) && state.review.action == Action::Reject;
    pull.state != PullState::Open && (state.published || !is_rejected)
}

pub fn decide(
    &Facts {
        event,
        pull,
        state,
        voices,
        has_secrets,
    }: &Facts,
) -> Decision {
    let head_was_reviewed =
        state.review.head_sha.as_ref() == Some(&pull.head) && !state.placeholder;
    let has_commands = voices.accepted().next().is_some();
    if pull.state != PullState::Open {
        return if is_over(pull, state) {
            Decision::Skip("the pull request is closed")
        } else {
            Decision::Settle
        };
    }
    if pull.fork && event.restricted_for_forks && !has_secrets {
        return Decision::Skip(
            "a fork's job gets no secrets, so nothing was reviewed; a maintainer's `/fs-review` does that",
        );
    }
    if voices.review_asked_by().is_some() {
        return Decision::Review;
    }
    let skip_unless_commanded = |reason| {
        if has_commands {
            Decision::Settle
        } else {
            Decision::Skip(reason)
        }
    };
    match &event.kind {
        EventKind::Commented { comment, .. } if state.handled.contains(&comment.id) => {
            let was_review_request =
                super::command::parse(&comment.body).contains(&super::command::Command::Review);
            if was_review_request && head_was_reviewed {
                Decision::Review
            } else {
                Decision::Settle
            }
        }
        EventKind::Commented { .. } if voices.has_requests() => skip_unless_commanded(
            "the commenter lacks the permission: triage for `/fs-review`, write for the others",
        ),
        EventKind::Commented { .. } => Decision::Skip("the comment holds no command from a person"),
        EventKind::Reviewed { .. } if head_was_reviewed => Decision::Settle,
        EventKind::Reviewed { .. } => skip_unless_commanded("this commit has no review to settle"),
        _ if pull.draft && !matches!(event.kind, EventKind::Labelled) => {
            let reason = "the pull request is a draft; `/fs-review` reviews it all the same";
            if head_was_reviewed {
                Decision::Settle
            } else {
                skip_unless_commanded(reason)
            }
        }
        _ if pull.author.bot || voices.role(&pull.author) >= Role::Triage || head_was_reviewed => {
            Decision::Review
        }
        _ => skip_unless_commanded(
            "the author lacks triage permission; a maintainer's `/fs-review` reviews this commit",
        ),
    }
}
