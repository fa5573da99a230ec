//! What a poll owes a merge request. No event says what happened, so it is told from our own note.

use strum::IntoEnumIterator;

use super::{Decision, description_digest};
use crate::{
    digest::digest,
    forge::{Comment, NativeVerdict, Pull, PullState, StatusState},
    git::Oid,
    policy::OutcomeLabel,
    publish::Shown,
    record::State,
};

pub const MAX_TRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Nothing,
    /// Not now, but by itself at a later poll.
    Later,
    /// What the forge shows must be brought up to date. The cap on reviews does not hold this back.
    Settle,
    Review,
}

/// What the forge's API can tell.
#[derive(Clone, Copy, Default)]
pub struct Glance {
    /// We never reviewed it, and nothing has happened since the start time.
    pub in_backlog: bool,
    pub closed: bool,
    pub review_asked: bool,
    /// There are other commands.
    pub commanded: bool,
    /// The last review was of this head, target and description.
    pub looks_reviewed: bool,
    pub complete: bool,
    pub given_up: bool,
    pub overridden: bool,
    /// It carries our approval or an outcome label.
    pub shows_a_verdict: bool,
    pub past_daily_limit: bool,
    pub status: Option<StatusState>,
}

/// What only the change and its rules can tell.
#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    SkippedByRule,
    Stands {
        is_shown: bool,
    },
    /// In advisory, no status tells that the daily limit was announced.
    Outdated {
        advisory: bool,
    },
}

impl Glance {
    /// `None` when it takes a `Comparison` to tell.
    pub fn due(&self, decision: &Decision) -> Option<Due> {
        Some(match decision {
            _ if self.in_backlog => Due::Nothing,
            Decision::Skip(_) if self.closed || self.looks_reviewed => Due::Nothing,
            Decision::Skip(_) => self.withdrawal(),
            _ if self.review_asked && !self.past_daily_limit => Due::Review,
            _ if self.commanded || self.closed => Due::Settle,
            _ if self.given_up && !self.review_asked => Due::Nothing,
            _ if (self.looks_reviewed && self.complete)
                || self.status == Some(StatusState::Success) =>
            {
                return None;
            }
            _ if self.past_daily_limit && self.status.is_none() => return None,
            _ => self.renewal(decision, false),
        })
    }

    pub fn due_after(&self, comparison: Comparison, decision: &Decision) -> Due {
        match comparison {
            Comparison::SkippedByRule if self.status == Some(StatusState::Success) => Due::Nothing,
            Comparison::Stands { is_shown: true } if self.review_asked => Due::Later,
            Comparison::Stands { is_shown: true } => Due::Nothing,
            Comparison::SkippedByRule | Comparison::Stands { is_shown: false } => Due::Settle,
            Comparison::Outdated { advisory } => self.renewal(decision, advisory),
        }
    }

    fn renewal(&self, decision: &Decision, advisory: bool) -> Due {
        let has_nothing_to_announce = self.status == Some(StatusState::Error)
            || (advisory || self.overridden) && !self.shows_a_verdict;
        match decision {
            Decision::Review if self.past_daily_limit && has_nothing_to_announce => Due::Later,
            Decision::Review => Due::Review,
            _ => self.withdrawal(),
        }
    }

    /// A change that we will not review must still lose the verdict on what it was before.
    fn withdrawal(&self) -> Due {
        if self.shows_a_verdict {
            Due::Settle
        } else {
            Due::Nothing
        }
    }

    /// The part that our own notes, reviews and labels tell.
    pub fn of(shown: &Shown, state: &State) -> Self {
        let (pull, review) = (&shown.pull, &state.review);
        let is_of_head =
            review.head_sha.as_ref() == Some(&pull.head) && review.basis.target == pull.target;
        let marker = gave_up_marker(&pull.head, &shown.speaker.status_name());
        let said_so = |note: &Comment| shown.is_us(&note.author) && note.body.starts_with(&marker);
        let approves = shown
            .our_standing_reviews()
            .any(|given| given.verdict == NativeVerdict::Approve);
        let labelled = OutcomeLabel::iter().any(|label| shown.has_label(label.name()));
        let stands = is_of_head && review.complete && state.published;
        Self {
            closed: pull.state != PullState::Open,
            complete: review.complete,
            overridden: state
                .overridden
                .as_ref()
                .is_some_and(|given| given.head == pull.head && given.target == pull.target),
            given_up: failed_tries(pull, state) >= MAX_TRIES
                || (!stands && shown.conversation.comments.iter().any(said_so)),
            shows_a_verdict: shown.sticky().is_some()
                && shown.speaker.name.is_none()
                && (approves || labelled),
            status: shown.our_status().map(|status| status.state),
            ..Self::default()
        }
    }
}

/// How many reviews in a row of the merge request, as it is now, ended incomplete.
pub fn failed_tries(pull: &Pull, state: &State) -> u32 {
    let is_the_same = state.review.head_sha.as_ref() == Some(&pull.head)
        && state.failed_on == request_digest(pull);
    if is_the_same { state.failed_tries } else { 0 }
}

/// What the author can change without a push, and so perhaps mend a review that keeps failing.
pub fn request_digest(pull: &Pull) -> String {
    digest([&pull.target, &description_digest(pull)])
}

/// For failures that kept us from writing the sticky comment, where the others are counted and explained.
pub fn gave_up_note(head: &Oid, job: &str, reason: &str) -> String {
    let reason = reason
        .lines()
        .map(|line| format!("    {line}\n"))
        .collect::<String>();
    format!(
        "{}\nfs-review gave up on {} after {MAX_TRIES} tries. Push again, or comment `/fs-review`.\n\n{reason}",
        gave_up_marker(head, job),
        head.short()
    )
}

fn gave_up_marker(head: &Oid, job: &str) -> String {
    format!("<!-- {job}:gave-up {head} -->")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SKIP: Decision = Decision::Skip("a draft");

    #[test]
    fn only_a_command_goes_past_giving_up() {
        let given_up = Glance {
            given_up: true,
            ..Glance::default()
        };
        assert_eq!(given_up.due(&Decision::Review), Some(Due::Nothing));
        assert_eq!(
            Glance {
                commanded: true,
                ..given_up
            }
            .due(&Decision::Review),
            Some(Due::Settle)
        );
        assert_eq!(
            Glance {
                review_asked: true,
                ..given_up
            }
            .due(&Decision::Review),
            Some(Due::Review)
        );
    }

    #[test]
    fn a_push_that_is_not_reviewed_still_loses_its_approval() {
        assert_eq!(Glance::default().due(&SKIP), Some(Due::Nothing));
        assert_eq!(
            Glance {
                shows_a_verdict: true,
                ..Glance::default()
            }
            .due(&SKIP),
            Some(Due::Settle)
        );
    }

    #[test]
    fn a_green_status_is_never_taken_on_trust() {
        let green = Glance {
            status: Some(StatusState::Success),
            ..Glance::default()
        };
        assert_eq!(green.due(&Decision::Review), None);
        assert_eq!(
            green.due_after(Comparison::SkippedByRule, &Decision::Review),
            Due::Nothing
        );
        assert_eq!(
            green.due_after(Comparison::Outdated { advisory: false }, &Decision::Review),
            Due::Review
        );
    }

    #[test]
    fn the_daily_limit_is_announced_once_and_then_waited_out() {
        let limited = Glance {
            past_daily_limit: true,
            ..Glance::default()
        };
        let unannounced =
            |advisory| limited.due_after(Comparison::Outdated { advisory }, &Decision::Review);
        assert_eq!(
            (unannounced(false), unannounced(true)),
            (Due::Review, Due::Later)
        );
        assert_eq!(
            Glance {
                status: Some(StatusState::Error),
                ..limited
            }
            .due(&Decision::Review),
            Some(Due::Later)
        );
    }
}
