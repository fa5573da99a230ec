//! Runs one review: tests the preconditions of mode `gate`, collects the context, runs the stages and updates the findings.

use std::time::Instant;

use itertools::Itertools;

use super::{
    ReviewRequest,
    agents::keep_unmet,
    gate,
    gather::{Gathered, gather_context},
    history, privacy,
    stages::run_stages,
};
use crate::{
    error::Result,
    findings::{self, Finding},
    policy::{self, Basis, Facts, Report},
    record::{Category, Gap, GapKind, Tally},
    state::Review,
};

const NO_MODEL: &str = "No model is configured, so only the checks ran. \
    Set FS_REVIEW_MODEL and its key, or `mode: checks` in `.fs-review.yaml`.";

/// Reviews the change. The result includes the findings of earlier reviews, each with its new status.
pub async fn run_review(request: ReviewRequest<'_>) -> Result<Review> {
    let started = Instant::now();
    let target = request.target;
    let mut review = match gate::check_preconditions(&request)? {
        Some(review) => review,
        None => Box::pin(gather_and_run(&request)).await?,
    };
    review.revision = target.revision.clone();
    review.edits = target.edits();
    review.is_partial = target.is_partial;
    review.notes.extend(target.notes(request.mode));
    review.notes.splice(..0, target.local_notes.iter().cloned());
    if !target.left_out.is_empty() {
        review.coverage.extend(target.left_out.iter().cloned());
        review.tally = Tally::of(&review.coverage);
    }
    if let Some(last) = request.last_review() {
        keep_unmet(&mut review, last);
    }
    privacy::hide_criteria(&request, &mut review.criteria);

    // If the linked issues could not be fetched, the findings about their criteria keep their status.
    let is_tracked_by_id = |it: &Finding| {
        it.is_imported()
            || policy::is_rule_finding(it)
                && (target.intent_gap.is_none() || !it.is_in(Category::AcceptanceCriteria))
    };
    let reported = policy::criteria_findings(&review.criteria)
        .into_iter()
        .chain(target.broken_settings.clone());
    findings::track_by_id(
        &mut review.findings,
        is_tracked_by_id,
        reported.collect(),
        target.revision.diff.files(),
    );
    history::track(
        &mut review.findings,
        request.known_findings(),
        &target.in_history,
    );
    findings::stamp(
        &mut review.findings,
        request.known_findings(),
        &target.revision.key(),
    );
    review.usage.seconds = started.elapsed().as_secs_f64();
    Ok(review)
}

/// Reviews a change and decides its verdict, without publishing anything.
///
/// The commit hook passes `hook_categories`, the only categories that may block a commit.
pub async fn review_and_decide(
    request: ReviewRequest<'_>,
    hook_categories: Option<&[Category]>,
) -> Result<Report> {
    let review = run_review(request).await?;
    let view = request.hosted.map(|(_, view)| view);
    let facts = Facts {
        findings: &review.findings,
        draft: view.is_some_and(|view| view.pull.draft),
        overflowed: request
            .previous
            .is_some_and(|previous| previous.state.overflowed),
        hook_categories,
        ..request.target.facts()
    };
    let verdict = policy::decide(
        Basis::Reviewed(&review),
        &facts,
        &request.target.rules.settings,
    );
    Ok(Report {
        pull: view.map(|view| (view.project.clone(), view.pull.number)),
        review,
        verdict,
    })
}

/// Collects the context, runs the stages, and adds the models' usage and notes.
async fn gather_and_run(request: &ReviewRequest<'_>) -> Result<Review> {
    let gathered = match request.models()? {
        Some(_) => gather_context(request).await?,
        None => Gathered::without_model(request),
    };
    // Create the models again, so that the time spent waiting for CI does not count against their time budget.
    let models = request.models()?;
    if let Some((meter, models)) = request.meter.zip(models.as_ref()) {
        meter.get_or_init(|| models.clone());
    }
    let mut review = run_stages(request, gathered, models.as_ref()).await;
    review.gaps.extend(request.target.intent_gap.clone());
    if let Some(models) = &models {
        review.usage = models.usage();
        review.notes = review
            .notes
            .into_iter()
            .chain(models.notes())
            .unique()
            .collect();
    } else if request.in_ci && request.needs_model() {
        review.gaps.push(Gap::new(GapKind::NoModel, NO_MODEL));
    }
    Ok(review)
}
