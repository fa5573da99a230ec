//! Decides which clean changes get our approval, under the settings `approve` and `low_risk`.

use super::{Clearance, Facts, OtherChecks, withholds_approval};
use crate::{
    config::{Approve, Settings},
    findings::Finding,
    record::{CiResult, Label, Risk},
    state::Review,
};

/// The reason why a clean change does not get our approval.
#[derive(Clone, Debug, PartialEq)]
pub enum NoApproval {
    /// The settings say `approve: never`.
    Never,
    SensitivePath(String),
    /// A changed file, such as a binary, has no lines to count.
    UnknownSize(String),
    TooLarge {
        lines: usize,
        max_lines: usize,
    },
    HighRisk,
    /// Triage failed, so the change has no rating.
    UnknownRisk,
    /// An issue is open that would block if `blocking.categories` covered it.
    OpenIssue,
    /// A finding that withheld approval was dismissed.
    Dismissal,
    /// A finding that withheld approval was withdrawn after an argument by someone who may not dismiss it.
    Rebuttal,
    /// The CI check with this name failed.
    FailedCheck(String),
    /// The results of the CI checks could not be read.
    UnknownChecks,
}

/// Whether we approve a green change in order to satisfy a forge's rule that requires our approval.
#[derive(Clone, Debug, PartialEq)]
pub enum RequiredApproval {
    /// We approve.
    Given,
    /// We approve because the named person approved the change or overrode the status.
    GivenFor(String),
    /// We approve only after a teammate does.
    AwaitsPerson,
}

/// Returns the first reason not to approve a clean change, or `None` if we approve it.
///
/// The CI checks come last, so that a job has to look them up only if nothing else decides.
pub(super) fn no_approval(
    review: &Review,
    facts: &Facts,
    settings: &Settings,
) -> Option<NoApproval> {
    match settings.approve {
        Approve::Never => Some(NoApproval::Never),
        _ if depends_on_rebuttal(facts, settings) => Some(NoApproval::Rebuttal),
        Approve::Always => None,
        Approve::LowRisk => risk_in_change(review, facts, settings)
            .or_else(|| risk_in_checks(review, &facts.other_checks)),
    }
}

/// Returns whether a finding that withholds approval was withdrawn after an argument by someone who may not dismiss it.
/// A teammate must then approve.
pub fn withdrawal_needs_approval(finding: &Finding, settings: &Settings) -> bool {
    finding.status.rebuttal().is_some_and(|it| !it.by_teammate)
        && withholds_approval(finding, settings)
}

fn depends_on_rebuttal(facts: &Facts, settings: &Settings) -> bool {
    facts
        .findings
        .iter()
        .any(|it| withdrawal_needs_approval(it, settings))
}

/// Returns the first reason why the change itself is not low-risk.
fn risk_in_change(review: &Review, facts: &Facts, settings: &Settings) -> Option<NoApproval> {
    let extent = &facts.extent;
    let max_lines = settings.low_risk.max_lines;
    let needed_dismissal = facts
        .findings
        .iter()
        .any(|it| it.status.dismissal().is_some() && withholds_approval(it, settings));
    let mut own = facts.findings.iter().filter(|it| !it.is_imported());
    let has_open_issue = own.any(|it| {
        it.is_open() && it.label == Label::Issue && it.severity >= settings.blocking.severity
    });
    let reasons = [
        has_open_issue.then_some(NoApproval::OpenIssue),
        extent
            .sensitive
            .map(|path| NoApproval::SensitivePath(path.to_owned())),
        (extent.lines > max_lines).then_some(NoApproval::TooLarge {
            lines: extent.lines,
            max_lines,
        }),
        extent
            .uncounted
            .map(|path| NoApproval::UnknownSize(path.to_owned())),
        (review.triage.risk == Some(Risk::High)).then_some(NoApproval::HighRisk),
        review.triage.failed.then_some(NoApproval::UnknownRisk),
        needed_dismissal.then_some(NoApproval::Dismissal),
    ];
    reasons.into_iter().flatten().next()
}

/// Returns the reason not to approve if a CI check failed, or if the checks could not be read.
fn risk_in_checks(review: &Review, checks: &OtherChecks) -> Option<NoApproval> {
    let checks = match checks {
        OtherChecks::Current(checks) => checks,
        OtherChecks::AsReviewed if !review.context.lacks_ci() => &review.context.ci,
        OtherChecks::AsReviewed | OtherChecks::LookupFailed => {
            return Some(NoApproval::UnknownChecks);
        }
    };
    let failed = checks.iter().filter(|it| it.result == CiResult::Failed);
    // Pick by name. The forge's order may vary, and that must not change our comment.
    let first = failed.map(|it| &it.name).min()?;
    Some(NoApproval::FailedCheck(first.clone()))
}

/// Decides whether to satisfy a forge's rule that requires our approval.
///
/// It is for a green change whose conclusion is not `Approved`, and that no person's decision cleared.
pub(super) fn required_approval(facts: &Facts, settings: &Settings) -> RequiredApproval {
    match facts.decisions.first() {
        _ if settings.approve == Approve::Always && !depends_on_rebuttal(facts, settings) => {
            RequiredApproval::Given
        }
        Some(Clearance::Approval { by } | Clearance::Override { by, .. }) => {
            RequiredApproval::GivenFor(by.clone())
        }
        None => RequiredApproval::AwaitsPerson,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        change::{Change, Content, FileChange, Hunk, Line, LineKind},
        config::Rules,
        findings::{Dismissal, Finding, Status},
        policy::Extent,
        record::{CI_SOURCE, CiCheck, Severity, SourceProblem, Verification},
    };

    fn file(path: &str, lines: usize, bytes: usize) -> FileChange {
        let line = |kind| Line {
            kind,
            old: 1,
            new: 1,
            text: "x".repeat(bytes),
        };
        let changed = [LineKind::Added, LineKind::Removed]
            .into_iter()
            .cycle()
            .take(lines);
        FileChange {
            path: path.into(),
            hunks: vec![Hunk {
                lines: changed.chain([LineKind::Context]).map(line).collect(),
                ..Hunk::default()
            }],
            ..FileChange::default()
        }
    }

    fn under_low_risk(review: &Review, facts: &Facts) -> Option<NoApproval> {
        let settings = Settings {
            approve: Approve::LowRisk,
            ..Settings::default()
        };
        no_approval(review, facts, &settings)
    }

    fn too_large(lines: usize) -> Option<NoApproval> {
        Some(NoApproval::TooLarge {
            lines,
            max_lines: 300,
        })
    }

    #[rstest]
    #[case(vec![file("a.py", 300, 200)], None)]
    #[case(vec![file("a.py", 300, 0), file("b.lock", 1, 9)], too_large(301))]
    #[case(vec![file("a.min.js", 1, 100_000)], too_large(500))]
    #[case(vec![file("a.py", 0, 0); 301], too_large(301))]
    #[case(vec![FileChange { forge_hunks: Some(file("", 400, 9).hunks), ..file("a.ipynb", 2, 9) }], too_large(400))]
    #[case(vec![FileChange { content: Content::Binary, ..file("a.pkl", 0, 0) }], Some(NoApproval::UnknownSize("a.pkl".into())))]
    #[case(vec![FileChange { renamed_from: Some("auth/a.py".into()), ..file("a.py", 0, 0) }], Some(NoApproval::SensitivePath("auth/a.py".into())))]
    fn every_kind_of_file_counts_towards_the_low_risk_limits(
        #[case] files: Vec<FileChange>,
        #[case] expected: Option<NoApproval>,
    ) {
        let change = Change {
            files,
            ..Change::default()
        };
        let facts = Facts {
            extent: Extent::of(&change, &Rules::default()),
            ..Facts::default()
        };
        assert_eq!(under_low_risk(&Review::default(), &facts), expected);
    }

    #[rstest]
    #[case(Severity::Medium, Some(NoApproval::Dismissal))]
    #[case(Severity::Low, None)]
    fn dismissing_a_blocking_finding_prevents_a_low_risk_approval(
        #[case] severity: Severity,
        #[case] expected: Option<NoApproval>,
    ) {
        let findings = [Finding {
            status: Status::Dismissed(Dismissal::default()),
            severity,
            verification: Verification::Confirmed,
            ..Finding::default()
        }];
        let facts = Facts {
            findings: &findings,
            ..Facts::default()
        };
        assert_eq!(under_low_risk(&Review::default(), &facts), expected);
    }

    #[test]
    fn the_current_checks_replace_those_that_the_review_saw() {
        let check = |result| CiCheck {
            name: "tests".into(),
            result,
            detail: String::new(),
        };
        let with = |review: &Review, other_checks| {
            under_low_risk(
                review,
                &Facts {
                    other_checks,
                    ..Facts::default()
                },
            )
        };
        let mut review = Review::default();
        review.context.ci = vec![check(CiResult::Failed)];
        assert_eq!(
            with(&review, OtherChecks::AsReviewed),
            Some(NoApproval::FailedCheck("tests".into()))
        );
        assert_eq!(
            with(
                &review,
                OtherChecks::Current(vec![check(CiResult::Running)])
            ),
            None
        );

        review.context.ci.clear();
        assert_eq!(
            with(&review, OtherChecks::LookupFailed),
            Some(NoApproval::UnknownChecks)
        );
        review.context.problems.push(SourceProblem {
            source: CI_SOURCE.into(),
            problem: String::new(),
        });
        assert_eq!(
            with(&review, OtherChecks::AsReviewed),
            Some(NoApproval::UnknownChecks)
        );
    }
}
