//! Maps a verdict to its commit status, label and native review, and says which labels are reserved.

use std::sync::LazyLock;

use regex::Regex;
use strum::{EnumIter, IntoEnumIterator};

use super::{Conclusion, RequiredApproval, Verdict};
use crate::{
    config::Settings,
    forge::{NativeVerdict, REVIEW_LABEL, StatusState},
    text::pattern,
};

/// The commit status, label and native review that show a verdict.
///
/// The default withdraws our approval and outcome labels. It leaves the status and any change request as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub label: Option<OutcomeLabel>,
    /// The native review to give. It is never `Comment`, because a comment review only carries inline comments.
    pub native: Option<NativeVerdict>,
    /// Whether to withdraw our earlier change request. It stays until a complete review or an override clears it.
    pub lifts_change_request: bool,
    /// The status to set, or `None` to leave it as it is.
    pub status: Option<StatusState>,
    /// Whether the job must fail if merging depends on the status and the status cannot be set.
    pub needs_status: bool,
    /// Whether to close the pull request.
    pub close: bool,
}

/// A label that shows the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum OutcomeLabel {
    ReadyForMerge,
    RequiresManualReview,
    Rejected,
}

impl Outcome {
    pub fn of(verdict: &Verdict) -> Self {
        let is_cleared = verdict.cleared_by.is_some();
        let (label, native) = match verdict.conclusion {
            _ if is_cleared => (None, None),
            Conclusion::Approved => (
                Some(OutcomeLabel::ReadyForMerge),
                Some(NativeVerdict::Approve),
            ),
            Conclusion::NeedsPerson => (Some(OutcomeLabel::RequiresManualReview), None),
            Conclusion::ChangesRequested => (None, Some(NativeVerdict::RequestChanges)),
            Conclusion::Rejected => (
                Some(OutcomeLabel::Rejected),
                Some(NativeVerdict::RequestChanges),
            ),
            Conclusion::Passed
            | Conclusion::NothingToReview
            | Conclusion::Skipped
            | Conclusion::OutOfDate
            | Conclusion::Incomplete => (None, None),
        };
        let native = match verdict.required_approval {
            Some(RequiredApproval::Given | RequiredApproval::GivenFor(_)) => {
                Some(NativeVerdict::Approve)
            }
            Some(RequiredApproval::AwaitsPerson) | None => native,
        };
        let nothing_blocks = verdict.own_status() == StatusState::Success
            || verdict.conclusion == Conclusion::NeedsPerson;
        Self {
            label: label.filter(|_| !verdict.advisory),
            native: native.filter(|_| !verdict.advisory),
            lifts_change_request: verdict.advisory || nothing_blocks,
            status: Some(verdict.status()),
            needs_status: !verdict.advisory,
            close: verdict.close,
        }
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

/// Returns whether a label says that the pull request must not be merged yet.
pub fn is_hold_label(name: &str) -> bool {
    static HOLD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:do.?not|don'?t|no).?merge\b|(?:^|[:/] ?)(?:(?:on.)?hold|blocked|wip|requires-manual-review|rejected)$",
        )
    });
    HOLD.is_match(&name.trim().to_lowercase())
}

/// Returns whether a model, or another reviewer's result, may add or remove a label.
pub fn may_choose_label(name: &str, settings: &Settings) -> bool {
    settings.labels.allows(name) && !is_control_label(name)
}

/// Returns whether a label shows a verdict, or controls fs-review or fullsend.
fn is_control_label(name: &str) -> bool {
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
