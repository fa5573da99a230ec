//! The review in the pre-commit hook. It always runs the checks, and one agent if there is enough time.

use std::time::Duration;

use super::{Progress, ReviewRequest, review_and_decide};
use crate::{
    error::Result,
    policy::Report,
    record::{Category, Mode},
    target::{Operator, ReviewTarget},
};

/// A commit with more changed lines than this gets only the checks.
const MAX_LINES: usize = 600;

/// Reviews a commit within the time `budget`. Only findings in the `block` categories can block it.
///
/// If the model fails or takes too long, the result has only the checks' findings, and a note that says why.
pub async fn review(
    target: &ReviewTarget,
    operator: &Operator,
    budget: Duration,
    block: &[Category],
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Report> {
    let in_mode = |mode| {
        review_and_decide(
            ReviewRequest {
                mode,
                may_summarise: false,
                ..ReviewRequest::local(target, operator, progress)
            },
            Some(block),
        )
    };
    let mode = match target.rules.settings.mode {
        Mode::Checks => return in_mode(Mode::Checks).await,
        _ if matches!(operator.models, Ok(None)) => return in_mode(Mode::Checks).await,
        Mode::Single => Mode::Single,
        _ => Mode::Verified,
    };
    let lines: usize = target
        .selection
        .source(&target.change)
        .iter()
        .map(|file| file.changed_lines())
        .sum();
    let why = if lines > MAX_LINES {
        format!("it has {lines} changed lines, and the hook's limit is {MAX_LINES}")
    } else {
        match tokio::time::timeout(budget, in_mode(mode)).await {
            Ok(Ok(report)) => return Ok(report),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!(
                "the time budget of {} ran out",
                humantime::format_duration(budget)
            ),
        }
    };
    let mut report = in_mode(Mode::Checks).await?;
    report
        .review
        .notes
        .push(format!("The model did not read this change: {why}."));
    Ok(report)
}
