//! Runs a local review that continues from the branch's last one.

use chrono::Utc;

use super::{
    Memory, dismissals,
    memory::ReadError,
    quotes::{ChangeQuotes, QuoteFinder},
    saved_reviews,
};
use crate::{
    change::Change,
    digest::digest,
    error::Result,
    findings::Finding,
    git::Tree,
    policy::{Report, Scope},
    record::{Category, Mode},
    review::{PreviousReview, ReviewRequest, prompts_digest, review_and_decide},
    state::{Review, State},
    store::{
        memory_v1::{Request, SavedReview},
        result_v1,
    },
    target::Operator,
};

/// How much of the branch's memory a review uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Recall {
    Everything,
    OnlyDismissals,
    /// For CI, where any earlier process on the machine could have written the files.
    Nothing,
}

/// Reviews what changed since the last review of the same request, and saves the result.
pub async fn review(
    request: ReviewRequest<'_>,
    memory: &Memory,
    options: Request,
    memory_use: Recall,
) -> Result<Report> {
    let target = request.target;
    let options = Request {
        checks_only: request.mode == Mode::Checks || matches!(request.operator.models, Ok(None)),
        ..options
    };
    let loaded = memory.reviews();
    let seen = loaded.as_deref().unwrap_or_default();
    let model_and_prompts = model_and_prompts(request.operator);
    let is_usable = |it: &&SavedReview| {
        memory_use == Recall::Everything
            && (options.checks_only || it.model_and_prompts == model_and_prompts)
    };
    let usable: Vec<&SavedReview> = seen.iter().filter(is_usable).collect();
    let quotes = ChangeQuotes::new(&target.change);
    let start = saved_reviews::starting_point(&usable, &options, target, &quotes);
    let mut state = start
        .as_ref()
        .map(|it| it.state.clone())
        .unwrap_or_default();
    saved_reviews::add_partial_findings(&mut state.findings, &usable, &options, target, &quotes);
    let earlier_files = start.as_ref().and_then(|start| memory.files_of(start));
    let scope = match memory_use {
        Recall::Nothing => Scope::Everything,
        _ => apply_dismissals(
            &mut state.findings,
            earlier_files,
            memory,
            &target.change,
            &quotes,
        ),
    };
    // Free the cached files before the review, which can take minutes.
    drop(quotes);
    let previous = PreviousReview {
        state: &state,
        scope,
    };
    let request = ReviewRequest {
        previous: Some(previous),
        ..request
    };
    let mut report = review_and_decide(request, None).await?;
    drop_stale_summary(&mut report.review, &state);

    let new = SavedReview {
        request: options,
        at: Utc::now(),
        base: target.change.base.as_ref().map(Tree::id).cloned(),
        model_and_prompts,
        state: state_after(&report.review),
        shown: result_v1::shown(&report.verdict),
    };
    if let Err(error) =
        memory.update_reviews(|stored| saved_reviews::with_review(stored, seen, new))
    {
        tracing::warn!("this review was not saved: {error}");
    }

    hide_old_dismissals(&mut report.review, &target.change);
    let note = match (memory_use, &loaded) {
        (Recall::Everything, Err(ReadError(why))) => Some(format!(
            "This is a fresh review, because the saved one cannot be used: {why}."
        )),
        (Recall::Nothing, _) if !seen.is_empty() => {
            Some("In CI, earlier local reviews and local dismissals are not used.".to_owned())
        }
        _ => start.map(|_| progress(&report)),
    };
    report.review.notes.extend(note);
    Ok(report)
}

/// Applies the branch's dismissals. Returns how much of the change must be read, which is all of it if a dismissal was
/// undone and its finding may not belong to the change.
fn apply_dismissals(
    findings: &mut Vec<Finding>,
    earlier_files: Option<Tree>,
    memory: &Memory,
    change: &Change,
    quotes: &ChangeQuotes,
) -> Scope {
    let mut dismissed = memory.dismissals();
    let reopened =
        dismissals::update_statuses(findings, &QuoteFinder::new(earlier_files), &mut dismissed);
    // Every dismissal is added to every review, so a reopened finding may be about another change. Unless this change
    // edits its code, drop it and let the agents find it again.
    let may_be_unrelated = |it: &mut Finding| {
        reopened.contains(&it.id) && !(change.file(&it.file).is_some() && quotes.is_edited(it))
    };
    let dropped = findings.extract_if(.., may_be_unrelated).count();
    dismissals::add(findings, &quotes.head, dismissed);
    if dropped > 0 {
        Scope::Everything
    } else {
        Scope::Changes
    }
}

/// Drops a summary that was carried over from the earlier review if a finding was fixed, since it may describe that
/// bug.
fn drop_stale_summary(review: &mut Review, earlier: &State) {
    let has_fixes = review.fixed().next().is_some();
    let earlier = earlier.review.as_ref().and_then(|it| it.summary.as_ref());
    review
        .summary
        .take_if(|summary| has_fixes && earlier.is_some_and(|it| it.text == summary.text));
}

/// Removes dismissed findings on code outside the change. Every review of a long-lived branch would otherwise count
/// them.
fn hide_old_dismissals(review: &mut Review, change: &Change) {
    let is_in_change = |it: &Finding| !it.tracking.quote_gone && change.file(&it.file).is_some();
    review
        .findings
        .retain(|it| it.status.dismissal().is_none() || is_in_change(it));
}

/// Returns a digest of the models, the other repositories that they can read and the built-in prompts. When it changes,
/// saved reviews are not continued.
fn model_and_prompts(operator: &Operator) -> String {
    let models = operator.models.iter().flatten();
    let model = models.map(|it| format!("{} {:?} {:?}", it.model, it.allowed, it.effort));
    digest(
        model
            .chain(operator.other_repos.clone())
            .chain([prompts_digest()]),
    )
}

/// Returns the state to save after a review.
fn state_after(review: &Review) -> State {
    // A dismissal whose code is gone need not be in the state. Its own file restores it if the code comes back.
    let is_needed = |it: &&Finding| it.status.dismissal().is_none() || !it.tracking.quote_gone;
    State {
        findings: review.findings.iter().filter(is_needed).cloned().collect(),
        review: Some(review.clone().into_stored()),
        ..State::default()
    }
}

/// Returns a sentence that counts the findings that are fixed, still open and new.
fn progress(report: &Report) -> String {
    // The finding about protected paths is created by every verdict, so it would always count as new.
    let shown = report.verdict.shown.iter();
    let (old, new): (Vec<_>, Vec<_>) = shown
        .filter(|it| !it.is_in(Category::ProtectedPath))
        .partition(|it| it.carried);
    format!(
        "Since the last review: {} fixed, {} still open, {} new.",
        report.review.fixed().count(),
        old.len(),
        new.len()
    )
}
