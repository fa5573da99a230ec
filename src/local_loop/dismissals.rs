//! Applies a branch's saved dismissals to findings. It reads git objects and writes nothing.

use super::quotes::QuoteFinder;
use crate::{
    findings::{Evidence, Finding, merge_findings, next_status},
    store::memory_v1::SavedDismissal,
};

/// Marks the findings that have a saved dismissal as dismissed, and reopens those whose dismissal was undone. Returns
/// the ids of the reopened ones.
///
/// The dismissals that were applied are removed from `dismissals`. `files` are those that the findings were made in.
pub fn update_statuses(
    findings: &mut [Finding],
    files: &QuoteFinder,
    dismissals: &mut Vec<SavedDismissal>,
) -> Vec<String> {
    let mut take = |matches: &dyn Fn(&SavedDismissal) -> bool| {
        let index = dismissals.iter().position(matches)?;
        Some(dismissals.remove(index).finding.status)
    };
    let mut reopened = Vec::new();
    for finding in findings
        .iter_mut()
        .filter(|it| it.status.dismissal().is_some())
    {
        finding.status = take(&|it| is_dismissal_of(it, &finding.id)).unwrap_or_else(|| {
            reopened.push(finding.id.clone());
            next_status(&finding.status, &Evidence::Reopened)
        });
    }
    for finding in findings.iter_mut().filter(|it| !it.status.is_closed()) {
        let is_same = |it: &SavedDismissal| {
            (&it.finding.id, &it.finding.tracking.claim) == (&finding.id, &finding.tracking.claim)
                && !finding.exceeds(&it.finding)
                && is_unambiguous(it, files)
        };
        if let Some(status) = take(&is_same) {
            finding.status = status;
        }
    }
    reopened
}

/// Adds the remaining dismissals to `findings`, so that a review of `files` does not report them again.
pub fn add(findings: &mut Vec<Finding>, files: &QuoteFinder, dismissals: Vec<SavedDismissal>) {
    let usable = dismissals
        .into_iter()
        .filter(|it| is_unambiguous(it, files));
    merge_findings(findings, usable.map(|it| it.finding), None);
}

/// Returns whether a dismissal is for the finding with this id. The next id matches too, because a finding is
/// renumbered when another one already has its id.
pub fn is_dismissal_of(dismissed: &SavedDismissal, id: &str) -> bool {
    dismissed.finding.id == id || dismissed.finding.next_id() == id
}

/// Returns whether a dismissal can only refer to the code that was dismissed.
///
/// An id identifies only the file, the quote and which copy of the quote is meant. So if the copies have changed, the
/// same id may refer to other code.
fn is_unambiguous(dismissed: &SavedDismissal, files: &QuoteFinder) -> bool {
    let now = files.blocks(&dismissed.finding);
    now.is_empty() || now == dismissed.blocks
}
