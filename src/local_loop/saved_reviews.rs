//! Chooses the saved review that a local review continues, and which reviews stay saved. It reads git objects and
//! writes nothing.

use super::quotes::ChangeQuotes;
use crate::{
    findings::{Finding, Likeness, likeness, merge_findings},
    git::Tree,
    store::memory_v1::{Request, SavedReview},
    target::{ReviewTarget, paths::covers},
};

/// How many reviews of one branch are saved. Each is for a different request.
const REVIEWS_KEPT: usize = 8;

/// Returns the saved review that a request continues. `saved` is ordered latest first.
///
/// A review of some paths, or one without a model, may continue a full review. A full review never continues one of
/// those.
pub fn starting_point(
    saved: &[&SavedReview],
    request: &Request,
    target: &ReviewTarget,
    quotes: &ChangeQuotes,
) -> Option<SavedReview> {
    let full_review = request.full_review();
    let continued = |it: &SavedReview| match &it.request {
        own if own == request => Some(it.clone()),
        other if *other == full_review && !request.staged => narrowed(it, &request.paths, quotes),
        _ => None,
    };
    let mut candidates = saved.iter().copied().filter_map(continued);
    candidates.find(|it| is_about_this_change(it, target, quotes))
}

/// Returns a full review with only its findings in `paths`. Returns `None` if an open finding elsewhere may be caused
/// by the edits in those paths.
fn narrowed(
    full_review: &SavedReview,
    paths: &[String],
    quotes: &ChangeQuotes,
) -> Option<SavedReview> {
    let mut narrowed = full_review.clone();
    let others: Vec<Finding> = (narrowed.state.findings)
        .extract_if(.., |it| !covers(paths, &it.file))
        .collect();
    let mut open = others.iter().filter(|it| !it.status.is_closed());
    open.all(|it| quotes.is_edited(it)).then_some(narrowed)
}

/// Returns whether a saved review still applies to the change.
///
/// It does not if the base has moved and may now contain the cause of an open finding. That happens after a merge or,
/// for a review of the staged files, after a commit.
fn is_about_this_change(saved: &SavedReview, target: &ReviewTarget, quotes: &ChangeQuotes) -> bool {
    let change = &target.change;
    let has_same_edits = (saved.state.review.iter()).any(|it| it.edits == target.edits());
    let was_rewritten = |it: &Finding| {
        !it.removed && change.file(&it.file).is_some() && quotes.base.copies(it) == 0
    };
    let mut open = saved
        .state
        .findings
        .iter()
        .filter(|it| !it.status.is_closed());
    saved.base.as_ref() == change.base.as_ref().map(Tree::id)
        || has_same_edits
        || !saved.request.staged && open.all(|it| quotes.is_edited(it) || was_rewritten(it))
}

/// Adds the findings of the partial reviews that ran since the last full review.
pub fn add_partial_findings(
    findings: &mut Vec<Finding>,
    saved: &[&SavedReview],
    request: &Request,
    target: &ReviewTarget,
    quotes: &ChangeQuotes,
) {
    let change = &target.change;
    let since = saved.iter().take_while(|it| it.request != *request);
    for partial in since.filter(|it| it.request.full_review() == *request) {
        // If so, the base contains none of the code that the partial review treated as changed.
        let starts_after_base = (change.base.as_ref().zip(partial.base.as_ref()))
            .is_some_and(|(base, own)| base.id() == own || base.repo().is_ancestor(base.id(), own));
        let is_in_change =
            |it: &Finding| quotes.is_edited(it) || starts_after_base && quotes.head.copies(it) > 0;
        let is_known = |it: &Finding| {
            findings
                .iter()
                .any(|own| own.is_open() && is_same_defect(own, it))
        };
        let open = partial.state.findings.iter().filter(|it| it.is_open());
        let new_findings: Vec<Finding> = open
            .filter(|it| !it.follows_check() && !is_known(it) && is_in_change(it))
            .cloned()
            .collect();
        merge_findings(findings, new_findings, None);
    }
}

/// Returns whether findings of two reviews are the same defect. Their ids and lines differ if the code was edited or
/// moved between the reviews.
fn is_same_defect(one: &Finding, other: &Finding) -> bool {
    let in_same_place = Finding {
        file: one.file.clone(),
        line: one.line,
        end_line: one.end_line,
        ..other.clone()
    };
    one.id == other.id
        || match likeness(one, &in_same_place) {
            Likeness::Same => one.file == other.file || one.quote == other.quote,
            Likeness::Probable => one.quote == other.quote,
            Likeness::Different => false,
        }
}

/// Returns the `stored` reviews with a new one added first. `seen` are those that were stored when it began.
///
/// If another run of the same request finished in the meantime, its open findings are kept for the next review to
/// check.
pub fn with_review(
    mut stored: Vec<SavedReview>,
    seen: &[SavedReview],
    mut new: SavedReview,
) -> Vec<SavedReview> {
    let replaced = stored.extract_if(.., |it| it.request == new.request).next();
    let is_unseen = |it: &SavedReview| seen.iter().all(|old| old.at != it.at);
    if let Some(other) = replaced.filter(is_unseen) {
        let is_unknown = |id: &str| new.state.findings.iter().all(|own| own.id != id);
        let shown = other.shown.into_iter().filter(|it| is_unknown(&it.id));
        new.shown.extend(shown);
        let open = other.state.findings.into_iter().filter(Finding::is_open);
        merge_findings(&mut new.state.findings, open, None);
    }
    stored.insert(0, new);
    if stored.len() > REVIEWS_KEPT {
        let oldest_partial = stored.iter().rposition(|it| !it.request.is_full_review());
        stored.remove(
            oldest_partial
                .filter(|index| *index > 0)
                .unwrap_or(REVIEWS_KEPT),
        );
    }
    stored
}
