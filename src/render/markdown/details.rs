//! The folded "Details" block, with the errors, the agents that ran and the files that were read.

use itertools::Itertools;

use crate::{
    policy::{Conclusion, Report},
    record::Outcome,
    render::{
        audience::Audience,
        blocks::{folded, line, list, paragraphs},
        inert::{self, code},
        problem::{self, Problem, Remedy, first_line},
        summary::{self, count},
    },
    state::Review,
};

pub fn details(report: &Report, audience: Audience) -> Option<String> {
    let Report {
        review, verdict, ..
    } = report;
    let reason = verdict
        .gaps()
        .next()
        .filter(|_| verdict.conclusion == Conclusion::Incomplete)
        .map(|gap| format!("**Reason:** {}", gap.kind.reason()));
    let facts = review.imported.is_none().then(|| facts(report));
    let body = paragraphs([Some(list(errors(report))), reason, facts.map(list)]);
    folded(&title(report, audience), &body)
}

/// Returns the block's title, which has no untrusted text. It names the commit, because the comment stays after a push.
fn title(report: &Report, audience: Audience) -> String {
    let Review {
        revision, tally, ..
    } = &report.review;
    let head = revision
        .diff
        .head
        .as_ref()
        .filter(|_| audience.pull().is_some());
    let read = summary::files_read_count(tally);
    let skipped = tally.count(Outcome::Skipped);
    let parts = [
        (!errors(report).is_empty()).then(|| "the error and how to fix it".to_owned()),
        head.map(|head| format!("commit {}", head.short())),
        (tally.total() > 0)
            .then(|| format!("{read} of {} read in full", count(tally.total(), "file"))),
        (skipped > 0).then(|| format!("{skipped} skipped")),
    ];
    match parts.into_iter().flatten().join(", ") {
        parts if parts.is_empty() => "Details".to_owned(),
        parts => format!("Details: {parts}"),
    }
}

/// Returns each distinct error with its help, without the parts that the comment already shows above.
fn errors(report: &Report) -> Vec<String> {
    let gaps = report.verdict.gaps().unique_by(|gap| problem::message(gap));
    let describe = |gap| {
        let problem = Problem::of(gap);
        let message = problem::message(gap);
        let is_already_shown = problem.cause == first_line(message);
        let rest = message
            .lines()
            .skip(usize::from(is_already_shown))
            .map(line)
            .join("; ");
        (problem.remedy != Remedy::FixSettings && !rest.is_empty()).then_some(rest)
    };
    gaps.filter_map(describe).collect()
}

fn facts(report: &Report) -> Vec<String> {
    let review = &report.review;
    let mut facts = Vec::from_iter(summary::agents(review));
    facts.extend(summary::files_read(review));
    facts.extend(summary::files_not_read(
        review,
        &[Outcome::Skipped],
        code,
        |reason| inert::line(reason, 120),
    ));
    facts.extend(summary::ci(review, code));
    let problems = review.context.problems.iter();
    facts.extend(problems.map(|it| line(&format!("{}: {}", it.source, it.problem))));
    let without_error = |note: &str| {
        let mut errors = report
            .verdict
            .gaps()
            .map(|gap| first_line(problem::message(gap)));
        let start =
            errors.find_map(|error| first_line(note).strip_suffix(error)?.strip_suffix(": "));
        start.map_or_else(|| line(note), |start| format!("{}.", line(start)))
    };
    facts.extend(review.notes.iter().map(|note| without_error(note)));
    facts
}
