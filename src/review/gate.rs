//! Checks the preconditions of `mode: gate` before any model is called.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use itertools::Itertools;
use regex::Regex;

use super::ReviewRequest;
use crate::{
    error::Result,
    forge::{self, Forge},
    policy,
    record::{CiCheck, CiResult, FileCoverage, Gap, GapKind, Mode, Outcome, Tally},
    snapshot::ForgeView,
    state::Review,
    text::pattern,
};

const MAX_POLL_INTERVAL: Duration = Duration::from_secs(15);

/// Matches a line of the description that names the author's model, such as `Model: NAME`.
static DECLARED_MODEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)(?:^[\s*_>-]*(?:<!--\s*)?model|\bauthor[ _-]model)[*_]*\s*[:=][\s*_`]*([\w./:@-]*\w)",
    )
});

/// Returns a finished review if the gate cannot run on this pull request, and `None` if the review should go on.
///
/// The gate cannot run if the linked issues could not be fetched, if they have no criteria, or if the reviewer's model
/// also wrote the change. Earlier findings are kept unchanged.
pub fn check_preconditions(request: &ReviewRequest) -> Result<Option<Review>> {
    let ReviewRequest {
        target, operator, ..
    } = *request;
    let Some((_, view)) = request.hosted.filter(|_| request.mode == Mode::Gate) else {
        return Ok(None);
    };
    let failed = |gap| Review {
        gaps: vec![gap],
        ..review_without_reading(request, Outcome::Missed, "the gate could not start")
    };
    if let Some(gap) = &target.intent_gap {
        return Ok(Some(failed(gap.clone())));
    }
    let issues = &target.intent.issues;
    if issues.iter().all(|issue| issue.criteria.is_empty()) {
        let linked = issues
            .iter()
            .map(|issue| issue.reference.clone())
            .collect_vec();
        return Ok(Some(Review {
            criteria: vec![policy::no_criteria(&linked)],
            ..review_without_reading(request, Outcome::Unread, "there are no acceptance criteria")
        }));
    }
    let reviewer = request
        .models()?
        .map(|models| models.model_name(None))
        .filter(|_| !target.rules.settings.advisory);
    let declared = DECLARED_MODEL.captures_iter(&view.pull.description);
    let mut authors = declared
        .map(|found| found[1].to_owned())
        .chain(operator.author_model.clone());
    let Some(reviewer) =
        reviewer.filter(|reviewer| authors.any(|author| is_same_model(&author, reviewer)))
    else {
        return Ok(None);
    };
    let message = format!(
        "The reviewer's model, {reviewer}, is the author's too. Set FS_REVIEW_MODEL to another."
    );
    Ok(Some(failed(Gap::new(GapKind::Failure, message))))
}

/// Returns whether two names refer to the same model, ignoring the provider.
fn is_same_model(one: &str, other: &str) -> bool {
    one.rsplit('/')
        .next()
        .zip(other.rsplit('/').next())
        .is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// Returns a review in which no file was read, for this reason.
fn review_without_reading(request: &ReviewRequest, outcome: Outcome, reason: &str) -> Review {
    let files = request.target.change.files.iter();
    let coverage = files
        .map(|file| FileCoverage::not_read(file, outcome, reason))
        .collect_vec();
    Review {
        mode: Mode::Gate,
        findings: request.known_findings().to_vec(),
        tally: Tally::of(&coverage),
        coverage,
        ..Review::default()
    }
}

/// Fetches the CI results of the head, without our own statuses.
///
/// With `wait`, it polls until CI has finished or that time has passed.
pub async fn fetch_ci(
    forge: &dyn Forge,
    view: &ForgeView,
    wait: Option<Duration>,
) -> forge::Result<Vec<CiCheck>> {
    let started = Instant::now();
    let mut statuses = view.statuses.clone();
    let mut pause = Duration::from_secs(1);
    loop {
        let checks = forge.checks(&view.pull, &statuses).await?;
        let left = wait.unwrap_or_default().saturating_sub(started.elapsed());
        let running = checks
            .iter()
            .filter(|check| check.result == CiResult::Running)
            .map(|check| &check.name)
            .join(", ");
        if running.is_empty() || left.is_zero() {
            return Ok(checks);
        }
        tracing::info!("waiting for {running}");
        tokio::time::sleep(pause.min(left)).await;
        pause = (pause * 2).min(MAX_POLL_INTERVAL);
        statuses = forge.statuses((&view.pull).into()).await?;
    }
}
