//! Merges a job's state with the state on the forge, which another job may have written in the meantime.

use std::mem;

use super::{Revision, State};
use crate::findings::merge_findings;

impl State {
    /// Merges this job's state with the one `found` on the forge. All findings and decisions of both are kept.
    ///
    /// `now` is the pull request's current revision, as far as it is known.
    pub fn merge(mut self, mut found: Self, now: &Revision) -> Self {
        // The findings on the forge come first, so that ids which people have seen never change.
        let mut findings = mem::take(&mut found.findings);
        merge_findings(
            &mut findings,
            mem::take(&mut self.findings),
            Some(&now.key()),
        );
        let ended = [&found.ended_overrides[..], &self.ended_overrides].concat();
        let is_same_result = self.result == found.result;
        let (mut state, other) = if self.is_later_than(&found, now) {
            (self, found)
        } else {
            (found, self)
        };
        state.findings = findings;

        let has_current_failure = |it: &Self| {
            it.failure
                .as_ref()
                .is_some_and(|failure| failure.request == now.pull_key())
        };
        if has_current_failure(&other) && !has_current_failure(&state) {
            state.failure.clone_from(&other.failure);
        }
        if other.failed_tries(now) > state.failed_tries(now) && is_same_result {
            state.failed_tries = other.failed_tries;
        }
        if other.admitted == now.diff.head {
            state.admitted = other.admitted;
        }
        if is_same_result {
            state.refused_writes.extend(other.refused_writes);
        }
        state.merge_overrides(other.overridden, ended, &now.diff);
        state.overflowed |= other.overflowed;
        state.by_agent |= other.by_agent;
        state.void_approvals.extend(other.void_approvals);
        state.handled.extend(other.handled);
        state.closed_for.extend(other.closed_for);
        state.commanded_at = state.commanded_at.max(other.commanded_at);
        state.questions.add(other.questions.0);
        for answer in other.answers {
            state.add_answer(answer);
        }
        for run in other.runs {
            if !state
                .runs
                .iter()
                .any(|known| known.id == run.id && (known.at == run.at || !run.id.is_empty()))
            {
                state.runs.push(run);
            }
        }
        state.drop_old_runs();
        state.spending.merge(other.spending);
        state.combine_scores(other.scores, u32::max);
        state
    }

    /// Returns whether this state's review should be kept in place of the other's.
    fn is_later_than(&self, other: &Self, now: &Revision) -> bool {
        let order = |one: &Self, other: &Self| {
            let is_current = one.review_of(now).is_some();
            let knows_other = one.has_run(&other.result) || other.result.is_empty();
            let is_complete = one.review.as_ref().map(|review| review.is_complete());
            (
                is_current,
                one.looks_reviewed(now),
                knows_other,
                is_complete,
            )
        };
        order(self, other) > order(other, self)
    }
}
