//! Reads our state from a pull request. Pure.
//!
//! Any job can overwrite the sticky comment, and people can edit or delete it. Threads and reviews are never
//! overwritten, so the copies of findings in them are merged into the state on every read.

use std::collections::HashSet;

use itertools::Itertools;

use super::{ForgeView, OurThread, StatusReply};
use crate::{
    findings::{Finding, Status, merge_findings},
    state::{Revision, State},
    store::{Untrusted, restore_text},
};

impl ForgeView {
    /// Returns the state in our sticky comment, or `Ok(None)` if there is no such comment.
    ///
    /// If overlapping jobs left several sticky comments, their states are merged.
    pub fn stored_state(&self) -> Result<Option<State>, Untrusted> {
        let codec = self.codec();
        let mut states = self
            .our_stickies()
            .map(|(_, sticky)| codec.decode(&sticky.hidden.unwrap_or_default()));
        let Some(first) = states.next() else {
            return match self.stickies().find(|(_, sticky)| sticky.hidden.is_some()) {
                Some((comment, _)) => Err(Untrusted::Foreign(comment.author.login.clone())),
                None => Ok(None),
            };
        };
        let now = Revision::of_pull(&self.pull);
        Ok(Some(
            states
                .flatten()
                .fold(first?, |first, later| later.merge(first, &now)),
        ))
    }

    /// Merges the copies of findings in our threads and reviews into a stored state.
    pub fn recover(&self, mut state: State) -> State {
        let threads = self.our_threads();
        let latest = threads
            .iter()
            .into_grouping_map_by(|ours| &ours.finding.id)
            .max_by_key(|_, ours| ours.finding.tracking.moves);
        // A copy that was checked at the present revision wins, as it does when states are merged.
        let current = state
            .review
            .as_ref()
            .filter(|_| state.looks_reviewed(&Revision::of_pull(&self.pull)));
        let revision = current.map(|review| review.revision.key());
        let mut findings = Vec::new();
        let copies = threads
            .iter()
            .map(|ours| ours.finding.clone())
            .chain(self.findings_in_reviews())
            // We never post a copy of a closed finding. Copies are not signed, so such a copy is not trusted.
            .filter(|copy| !copy.status.is_closed());
        merge_findings(&mut findings, copies, revision.as_deref());
        let posted = findings.clone();

        // Drop the stored findings that contradict their threads, because someone may have edited the state. A signed
        // state cannot have been edited.
        let is_contradicted = |it: &Finding| {
            self.bot.key.is_none()
                && latest
                    .get(&it.id)
                    .is_some_and(|ours| contradicts_thread(it, ours, &state))
        };
        let (contradicted, stored): (Vec<_>, Vec<_>) =
            state.findings.iter().cloned().partition(is_contradicted);
        // Mark the related comments as unhandled, so that a real dismissal is read from its comment again.
        for finding in contradicted
            .iter()
            .filter(|finding| finding.status.dismissal().is_some())
        {
            let naming = self
                .comments()
                .filter(|comment| comment.body.to_lowercase().contains(&finding.id));
            let replies = latest
                .get(&finding.id)
                .into_iter()
                .flat_map(|ours| &ours.thread.comments);
            naming.chain(replies).for_each(|comment| {
                state.handled.remove(&comment.id);
            });
        }

        let stored_ids: HashSet<&String> = stored.iter().map(|finding| &finding.id).collect();
        for finding in findings
            .iter_mut()
            .filter(|it| latest.get(&it.id).is_some_and(|ours| ours.shows_closed()))
        {
            // A closed thread counts as fixed, unless an argument withdrew the finding. "Fixed" would allow our
            // approval, so only the state can record such a withdrawal.
            if latest
                .get(&finding.id)
                .is_some_and(|ours| ours.status_reply != Some(StatusReply::Rebutted))
            {
                finding.status = Status::Fixed(None);
            }
            finding.carried = true;
            // If the state has this finding, version 0 makes the state's copy win the merge.
            let version = finding.tracking.version.saturating_add(1);
            finding.tracking.version = if stored_ids.contains(&finding.id) {
                0
            } else {
                version
            };
            finding.tracking.checked.clear();
        }
        merge_findings(&mut findings, stored, revision.as_deref());
        findings
            .iter_mut()
            .zip(&posted)
            .for_each(|(finding, copy)| restore_text(finding, copy));
        State { findings, ..state }
    }
}

/// Returns whether the state has a finding as closed or less severe, while its thread does not.
///
/// This counts only if publishing finished and could write to the thread, so that the two should agree.
fn contradicts_thread(stored: &Finding, ours: &OurThread, state: &State) -> bool {
    let was_published = state.published
        && state
            .posted
            .as_ref()
            .is_some_and(|posted| posted.digest.is_some());
    let could_write = !state.refused_writes.iter().any(|write| {
        write
            .split_once(':')
            .is_some_and(|(_, id)| id == ours.thread.id)
    });
    let is_lowered = stored.rank() < ours.finding.rank() && !ours.finding.follows_check();
    was_published && could_write && !ours.shows_closed() && (!stored.is_open() || is_lowered)
}
