//! Decides which lines a job adds to the ledger.

use std::mem;

use chrono::{DateTime, Utc};

use super::Inputs;
use crate::{
    policy::Report,
    record::GapKind,
    state::JobResult,
    store::ledger::{LedgerEntry, Statuses},
};

impl Inputs {
    /// Returns the ledger entries for what has happened since the last call. Call it after publishing.
    ///
    /// A new review gets a review entry. Replies get an update entry, and so do statuses or overrides that changed
    /// without a review.
    pub(super) fn take_ledger_entries(
        &mut self,
        report: &Report,
        at: DateTime<Utc>,
        push_to_status_seconds: Option<u64>,
    ) -> Vec<LedgerEntry> {
        // Compare with the saved state, not the job's own. If publishing failed before it saved the state, a rerun
        // makes the same change and reports it.
        let view = &self.snapshot.view;
        let saved = view.stored_state().ok().flatten();
        let saved = saved.map(|state| Statuses::of(&view.recover(state)));
        let has_changed = saved.as_ref().is_some_and(|it| *it != self.reported);
        if let Some(saved) = saved {
            self.reported = saved;
        }
        let usage = mem::take(&mut self.reply_usage);
        let is_review = self.has_new_review();
        let review = is_review.then(|| LedgerEntry::of(report, at, push_to_status_seconds));
        let needs_update = has_changed && !is_review || usage != Default::default();
        let update = needs_update.then(|| LedgerEntry::update(report, at, &usage));
        let entries = review.into_iter().chain(update);
        entries.map(|it| it.with_overrides(&self.state)).collect()
    }

    /// Returns whether the job reviewed or tried to, with a new result. Waiting for the daily limit does not count.
    fn has_new_review(&self) -> bool {
        match &self.result {
            Some(JobResult::Failed(failure)) if failure.gap.kind == GapKind::DailyLimit => false,
            result => result.is_some() && self.result_is_new,
        }
    }
}
