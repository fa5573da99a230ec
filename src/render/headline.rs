//! Summarises the verdict in one line of unescaped text.

use itertools::Itertools;

use super::{
    problem::Problem,
    summary::{count, names, no_model_read},
};
use crate::{
    findings::Finding,
    policy::{Clearance, Conclusion, Outdated, Reason, Report, Verdict},
    record::Action,
};

/// The verdict's title, such as "Approved", and a short reason.
pub struct Headline {
    pub title: &'static str,
    pub why: String,
}

impl Headline {
    pub fn of(report: &Report) -> Self {
        let verdict = &report.verdict;
        let title = match (&verdict.cleared_by, verdict.conclusion, verdict.advisory) {
            (Some(Clearance::Override { by, reason }), ..) => {
                return Self {
                    title: "Overridden",
                    why: format!("by {by}: {reason}"),
                };
            }
            (Some(Clearance::Approval { by }), ..) => {
                return Self {
                    title: "Approved by a person",
                    why: format!("{by} approved this commit"),
                };
            }
            (_, Conclusion::Approved, false) => "Approved",
            (_, Conclusion::Approved, true) => "Would approve",
            (_, Conclusion::Passed, _) => "Passed",
            (_, Conclusion::ChangesRequested, false) => "Changes requested",
            (_, Conclusion::ChangesRequested, true) => "Would request changes",
            (_, Conclusion::Rejected, false) => "Rejected",
            (_, Conclusion::Rejected, true) => "Would reject",
            (_, Conclusion::NothingToReview, _) => "Nothing to review",
            (_, Conclusion::Skipped, _) => "Skipped",
            (_, Conclusion::NeedsPerson, _) => "Needs a person's review",
            (_, Conclusion::OutOfDate, _) => "Out of date",
            (_, Conclusion::Incomplete, _) => "Review incomplete",
        };
        let mut why = why(report);
        if report.review.is_partial {
            why += " (partial review)";
        }
        Self { title, why }
    }
}

/// Returns the reasons for the conclusion, ignoring any override or approval by a person.
pub fn why(report: &Report) -> String {
    let verdict = &report.verdict;
    match verdict.conclusion {
        Conclusion::Approved | Conclusion::Passed => why_clean(report),
        Conclusion::NothingToReview => "no source file changed".to_owned(),
        Conclusion::Rejected => "the approach cannot be repaired".to_owned(),
        Conclusion::ChangesRequested if verdict.blocking.is_empty() => {
            count(verdict.shown.len(), "finding")
        }
        Conclusion::ChangesRequested => why_blocked(verdict),
        Conclusion::NeedsPerson => verdict
            .reasons
            .iter()
            .map(|reason| describe(reason, report))
            .join(", "),
        Conclusion::Skipped | Conclusion::OutOfDate | Conclusion::Incomplete => verdict
            .reasons
            .first()
            .map(|reason| describe(reason, report))
            .unwrap_or_default(),
    }
}

/// Counts the findings that block, and those that would still need a person after these are fixed.
fn why_blocked(verdict: &Verdict) -> String {
    let blocking = count(verdict.blocking.len(), "blocking finding");
    let needs_person =
        |finding: &&Finding| !verdict.blocks(finding) && verdict.withholding.contains(&finding.id);
    match verdict.shown.iter().filter(needs_person).count() {
        0 => blocking,
        others => format!("{blocking}, and {others} for a person to judge"),
    }
}

fn why_clean(report: &Report) -> String {
    let dismissals = report
        .review
        .findings
        .iter()
        .filter_map(|finding| finding.status.dismissal())
        .collect_vec();
    let by = names(
        dismissals
            .iter()
            .map(|dismissal| dismissal.by.clone())
            .unique(),
    );
    let dismissed = (!dismissals.is_empty())
        .then(|| format!("{} dismissed by {by}", count(dismissals.len(), "finding")));
    let shown = report.verdict.shown.len();
    let open = (shown > 0).then(|| format!("{}, none blocking", count(shown, "finding")));
    let rebutted = report
        .review
        .findings
        .iter()
        .filter_map(|it| it.status.rebuttal())
        .count();
    let withdrawn = (rebutted > 0).then(|| format!("{} withdrawn", count(rebutted, "finding")));
    open.into_iter()
        .chain(dismissed)
        .chain(withdrawn)
        .reduce(|all, next| format!("{all}; {next}"))
        .unwrap_or("no findings".to_owned())
}

fn describe(reason: &Reason, report: &Report) -> String {
    let text = match reason {
        Reason::Skipped(why) => why.trim_end_matches('.'),
        Reason::OutOfDate(Outdated::NotReviewed, _) => "this commit has not been reviewed",
        Reason::OutOfDate(Outdated::NewCommit, _) => "a commit was pushed after the last review",
        Reason::OutOfDate(Outdated::Target, _) => "the target branch changed after the last review",
        Reason::OutOfDate(Outdated::Rules, _) => "the review rules changed after the last review",
        Reason::OutOfDate(Outdated::Intent, _) => {
            "the description or a linked issue changed after the last review"
        }
        Reason::Incomplete(gap) => return Problem::of(gap).cause,
        Reason::Blocking(findings) => return count(*findings, "blocking finding"),
        Reason::NeedJudgement(findings) => {
            return format!("{} to judge", count(*findings, "finding"));
        }
        Reason::HiddenByThreshold(issues) => {
            return format!("{} below the severity threshold", count(*issues, "issue"));
        }
        Reason::Unlocated(issues) => {
            return format!("{} could not be located", count(*issues, "reported issue"));
        }
        Reason::ProtectedPaths(paths) => {
            return format!("{} changed", count(paths.len(), "protected path"));
        }
        Reason::Unread(_) if no_model_read(&report.review) => "only the built-in checks ran",
        Reason::Unread(files) => return format!("{} not read", count(*files, "file")),
        Reason::Overflowed => "too many findings to keep track of",
        Reason::Imported(Action::Comment) => "the imported review does not approve",
        Reason::Imported(_) => "the imported review asks for changes",
        Reason::Draft => "the pull request is a draft",
    };
    text.to_owned()
}
