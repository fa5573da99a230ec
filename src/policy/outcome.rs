//! What a verdict means on the forge.

use strum::{EnumIter, IntoEnumIterator};

use crate::{
    config::Settings,
    forge::{Dialect, NativeVerdict, StatusState},
    record::{Action, Review},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub label: Option<OutcomeLabel>,
    /// Never `Comment`: a comment review only carries inline comments.
    pub native: Option<NativeVerdict>,
    /// An earlier change request stands until a complete review or an override lifts it.
    pub lifts_change_request: bool,
    pub status: Option<StatusState>,
    pub close: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum OutcomeLabel {
    ReadyForMerge,
    RequiresManualReview,
    Rejected,
}

/// What bears on the outcome besides the verdict.
#[derive(Clone, Copy)]
pub struct Standing<'a> {
    pub settings: &'a Settings,
    pub dialect: Dialect,
    pub overridden: bool,
    pub approved_by_a_person: bool,
}

impl Outcome {
    pub fn of(review: &Review, standing: Standing) -> Self {
        use {NativeVerdict as Native, OutcomeLabel as Label, StatusState as Status};
        let (label, native, status) = match review.action {
            _ if review.skipped.is_some() => (None, None, Status::Success),
            Action::Reject => (
                Some(Label::Rejected),
                Some(Native::RequestChanges),
                Status::Failure,
            ),
            Action::RequestChanges => (None, Some(Native::RequestChanges), Status::Failure),
            Action::Failure => (None, None, Status::Error),
            Action::Comment if standing.approved_by_a_person => (None, None, Status::Success),
            Action::Comment => (Some(Label::RequiresManualReview), None, Status::Pending),
            Action::Approve if review.has_nothing_to_review() => (None, None, Status::Success),
            Action::Approve => (
                Some(Label::ReadyForMerge),
                Some(Native::Approve),
                Status::Success,
            ),
        };
        let advisory = standing.settings.advisory;
        // A change request would hold up the merge that an override allows.
        let is_overruled = standing.overridden && native == Some(Native::RequestChanges);
        Self {
            label,
            native: native.filter(|_| !advisory && !is_overruled),
            lifts_change_request: advisory
                || standing.overridden
                || review.action <= Action::Comment,
            status: standing.status(status),
            close: review.action == Action::Reject
                && standing.settings.close_rejected
                && !advisory
                && !standing.overridden,
        }
    }

    /// While there is no verdict for this commit.
    pub fn undecided(status: Option<StatusState>, standing: Standing) -> Self {
        let status = status.or(standing.overridden.then_some(StatusState::Success));
        Self {
            status: status.and_then(|status| standing.status(status)),
            lifts_change_request: standing.overridden,
            ..Self::default()
        }
    }
}

impl Standing<'_> {
    fn status(self, status: StatusState) -> Option<StatusState> {
        let status = if self.overridden {
            StatusState::Success
        } else {
            status
        };
        let would_block_in_advisory = self.settings.advisory && self.dialect.status_is_job;
        (status == StatusState::Success || !would_block_in_advisory).then_some(status)
    }
}

impl OutcomeLabel {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadyForMerge => "ready-for-merge",
            Self::RequiresManualReview => "requires-manual-review",
            Self::Rejected => "rejected",
        }
    }

    pub fn colour(self) -> &'static str {
        match self {
            Self::ReadyForMerge => "0E8A16",
            Self::RequiresManualReview => "FBCA04",
            Self::Rejected => "B60205",
        }
    }
}

/// Starts a review.
pub const REVIEW_LABEL: &str = "ready-for-review";

/// A label that steers a bot or a merge. No model may add or remove one.
pub fn is_control_label(name: &str) -> bool {
    let others = [
        REVIEW_LABEL,
        "ready-to-code",
        "fullsend-fix",
        "fullsend-no-fix",
    ];
    OutcomeLabel::iter()
        .map(OutcomeLabel::name)
        .chain(others)
        .any(|control| control.eq_ignore_ascii_case(name.trim()))
}
