//! The review before a commit: the checks always, and one reader if there is time.

use std::time::Duration;

use super::{Assessment, Operator, Result, Subject, assess};
use crate::{
    record::{Action, Category, Finding, Mode, Review},
    review::Progress,
};

const MAX_LINES: usize = 600;

/// Every finding in the `block` categories is blocking, and no other.
pub async fn review(
    subject: &Subject,
    operator: &Operator,
    budget: Duration,
    block: &[Category],
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Review> {
    let in_mode = |mode| {
        assess(Assessment {
            mode,
            ..Assessment::local(subject, operator, progress)
        })
    };
    let lines: usize = subject
        .selection
        .source(&subject.change)
        .iter()
        .map(|file| file.changed_lines())
        .sum();
    let read = match subject.rules.settings.mode {
        _ if matches!(operator.models, Ok(None)) => Ok(in_mode(Mode::Checks).await?),
        Mode::Checks => Ok(in_mode(Mode::Checks).await?),
        _ if lines > MAX_LINES => Err(format!(
            "it has {lines} changed lines, and the hook reads up to {MAX_LINES}"
        )),
        mode => match tokio::time::timeout(
            budget,
            in_mode(if mode == Mode::Single {
                mode
            } else {
                Mode::Verified
            }),
        )
        .await
        {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err(format!(
                "the time budget of {} ran out",
                humantime::format_duration(budget)
            )),
        },
    };
    let mut review = match read {
        Ok(review) => review,
        Err(why) => {
            let mut review = in_mode(Mode::Checks).await?;
            review
                .notes
                .push(format!("The model did not read this change: {why}."));
            review
        }
    };

    let blocks = |finding: &Finding| block.iter().any(|category| finding.is_in(*category));
    let filtered = review
        .withheld
        .extract_if(.., |held| held.reason.is_filter() && blocks(&held.finding));
    review.findings.extend(filtered.map(|held| held.finding));
    review
        .findings
        .iter_mut()
        .for_each(|finding| finding.blocking = blocks(finding));
    let otherwise = if review.complete {
        review.action.min(Action::Comment)
    } else {
        Action::Failure
    };
    review.action = if review.findings.iter().any(blocks) {
        Action::RequestChanges
    } else {
        otherwise
    };
    Ok(review)
}
