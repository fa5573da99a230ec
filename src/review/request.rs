//! The inputs of a review, and the rules for when an earlier review can be reused.

use std::sync::{Arc, OnceLock};

use super::prompt::Progress;
use crate::{
    error::Result,
    findings::Finding,
    forge::Forge,
    git::Tree,
    model::Models,
    policy::Scope,
    record::Mode,
    snapshot::ForgeView,
    state::{Review, State},
    target::{Operator, ReviewTarget},
};

/// Everything that `run_review` needs.
#[derive(Clone, Copy)]
pub struct ReviewRequest<'a> {
    /// The change, with its rules and intent.
    pub target: &'a ReviewTarget,
    pub operator: &'a Operator,
    pub mode: Mode,
    /// The forge and the pull request. It is `None` for a local review.
    pub hosted: Option<(&'a Arc<dyn Forge>, &'a ForgeView)>,
    /// Whether this runs in CI, where a missing model makes the review incomplete. A local review only reports it.
    pub in_ci: bool,
    /// Whether the caller can use a summary. If not, none is written, regardless of the settings.
    pub may_summarise: bool,
    /// The results of earlier reviews, if there are any.
    pub previous: Option<PreviousReview<'a>>,
    /// Called when a model call starts and when it ends.
    pub progress: &'a (dyn Fn(Progress) + Sync),
    /// Receives the models once they are created, so that the caller can read their usage if it cancels the review.
    pub meter: Option<&'a OnceLock<Models>>,
}

/// The results of earlier reviews of the same pull request, or of the same local branch.
#[derive(Clone, Copy)]
pub struct PreviousReview<'a> {
    pub state: &'a State,
    /// Whether to read only what changed since then, or everything again.
    pub scope: Scope,
}

impl<'a> ReviewRequest<'a> {
    /// Returns a request for a first review of a local change.
    pub fn local(
        target: &'a ReviewTarget,
        operator: &'a Operator,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> Self {
        Self {
            target,
            operator,
            mode: target.rules.settings.mode,
            hosted: None,
            in_ci: false,
            may_summarise: !target.is_partial,
            previous: None,
            progress,
            meter: None,
        }
    }

    /// Returns whether there is source to read, or an earlier finding to verify. A change to only a lockfile has
    /// neither.
    pub(super) fn needs_model(&self) -> bool {
        let target = self.target;
        let is_from_agent = |it: &Finding| it.is_open() && !it.follows_check() && !it.is_imported();
        self.mode != Mode::Checks
            && (!target.selection.source(&target.change).is_empty()
                || self.known_findings().iter().any(is_from_agent))
    }

    /// Creates the models, with a fresh budget. Returns `None` if the mode uses none or none is configured.
    ///
    /// Invalid model settings are an error only if the review needs a model.
    pub(super) fn models(&self) -> Result<Option<Models>> {
        if self.mode == Mode::Checks {
            return Ok(None);
        }
        match self.operator.models() {
            Err(_) if !self.needs_model() => Ok(None),
            models => models,
        }
    }

    /// Returns the findings of earlier reviews, in every status.
    pub(super) fn known_findings(&self) -> &'a [Finding] {
        self.previous
            .map_or(&[], |previous| &previous.state.findings)
    }

    pub(super) fn last_review(&self) -> Option<&'a Review> {
        self.previous?.state.review.as_ref()
    }

    /// Returns the last review if what it read does not have to be read again.
    ///
    /// That is so if the rules are the same and no full review was requested.
    pub(super) fn reusable_review(&self) -> Option<&'a Review> {
        let last = self
            .last_review()
            .filter(|last| last.revision.rules == self.target.revision.rules)?;
        (self.previous?.scope == Scope::Changes).then_some(last)
    }

    /// Returns the last review if this one can concentrate on what was pushed since.
    ///
    /// The last review must be reusable and complete, and of another commit with the same target branch and mode. The
    /// gate never builds on an earlier review.
    pub(super) fn review_to_build_on(&self) -> Option<&'a Review> {
        let now = &self.target.revision.diff;
        self.reusable_review().filter(|last| {
            let is_earlier_commit = last.revision.diff.files() != now.files()
                && last.revision.diff.target == now.target;
            let has_read_all =
                last.is_complete() && last.imported.is_none() && !last.reading.is_empty();
            is_earlier_commit && has_read_all && last.mode == self.mode && self.mode != Mode::Gate
        })
    }

    /// Returns the files of the last review's head. Reading them fails if a force-push has removed that commit.
    pub(super) fn previous_head(&self) -> Option<Tree> {
        let commit = self.last_review()?.revision.diff.files()?;
        Some(self.target.change.head.as_ref()?.repo().tree(commit))
    }
}
