//! What `mode: gate` does before its reader is called.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use itertools::Itertools;
use regex::Regex;

use super::{Operator, Result, Subject};
use crate::{
    forge::{self, Forge, Pull},
    policy,
    publish::Shown,
    record::{
        CiCheck, CiResult, Criterion, FileCoverage, Finding, Gap, GapKind, Mode, Outcome, Review,
        Tally,
    },
    text::pattern,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(15);

static DECLARED_MODEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)(?:^[\s*_>-]*(?:<!--\s*)?model|\bauthor[ _-]model)[*_]*\s*[:=][\s*_`]*([\w./:@-]*\w)",
    )
});

pub enum Refusal {
    NoCriteria(Criterion),
    Error(Gap),
}

/// Why the gate calls no model for this pull request.
pub fn refusal(
    subject: &Subject,
    mode: Mode,
    pull: Option<&Pull>,
    operator: &Operator,
) -> Result<Option<Refusal>> {
    let Some(pull) = pull.filter(|_| mode == Mode::Gate) else {
        return Ok(None);
    };
    let issues = &subject.intent.issues;
    if let Some(gap) = &subject.intent_gap {
        return Ok(Some(Refusal::Error(gap.clone())));
    }
    if issues.iter().all(|issue| issue.criteria.is_empty()) {
        let linked = issues
            .iter()
            .map(|issue| issue.reference.clone())
            .collect_vec();
        return Ok(Some(Refusal::NoCriteria(policy::no_criteria(&linked))));
    }
    let reviewer = operator
        .models()?
        .map(|models| models.model_name(None))
        .filter(|_| !subject.rules.settings.advisory);
    let declared = DECLARED_MODEL.captures_iter(&pull.description);
    let mut authors = declared
        .map(|found| found[1].to_owned())
        .chain(operator.author_model.clone());
    Ok(reviewer.filter(|reviewer| authors.any(|author| is_same_model(&author, reviewer))).map(|reviewer| {
        let message = format!("The reviewer's model, {reviewer}, is the author's too. Set FS_REVIEW_MODEL to another.");
        Refusal::Error(Gap::new(GapKind::Failure, message))
    }))
}

/// Through whichever provider.
fn is_same_model(one: &str, other: &str) -> bool {
    one.rsplit('/')
        .next()
        .zip(other.rsplit('/').next())
        .is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// Nothing was read, so what was open stays open.
pub fn review_of(refusal: Refusal, subject: &Subject, open: &[Finding]) -> Review {
    let findings = open
        .iter()
        .map(|finding| Finding {
            carried: true,
            ..finding.clone()
        })
        .collect();
    let review = Review {
        mode: Mode::Gate,
        findings,
        ..Review::default()
    };
    let (outcome, reason, review) = match refusal {
        Refusal::Error(gap) => (
            Outcome::Missed,
            "the gate could not start",
            Review {
                gaps: vec![gap],
                ..review
            },
        ),
        Refusal::NoCriteria(unmet) => (
            Outcome::Unread,
            "there are no criteria to hold it to",
            Review {
                criteria: vec![unmet],
                ..review
            },
        ),
    };
    let coverage = (subject.change.files.iter())
        .map(|file| FileCoverage {
            path: file.path.clone(),
            renamed_from: file.renamed_from.clone(),
            change: file.status,
            outcome,
            read_by: Vec::new(),
            reason: reason.into(),
        })
        .collect_vec();
    Review {
        tally: Tally::of(&coverage),
        coverage,
        ..review
    }
}

/// CI on the head without our own reviews. With `wait`, once it has finished or that time has passed.
pub async fn other_checks(
    forge: &dyn Forge,
    shown: &Shown,
    wait: Option<Duration>,
) -> forge::Result<Vec<CiCheck>> {
    let started = Instant::now();
    let mut statuses = shown.statuses.clone();
    let mut pause = Duration::from_secs(1);
    loop {
        let checks = forge.checks(&shown.pull, &statuses).await?;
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
        pause = (pause * 2).min(LONGEST_PAUSE);
        statuses = forge.statuses(&shown.pull.head).await?;
    }
}
