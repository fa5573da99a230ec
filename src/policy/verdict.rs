//! Decides the verdict and its reasons.
//!
//! This is the only place that decides it. The status, comment, labels, native review and exit code only display it.

use std::collections::BTreeSet;

use super::{
    Clearance, Facts, Filter, NoApproval, RequiredApproval, SharedHead, Waiting,
    approval::{no_approval, required_approval},
    blocking::{blocks_commit, blocks_merge},
    may_block,
    rule_findings::protected_finding,
    split_by_visibility, withholds_approval,
};
use crate::{
    config::{Approve, Settings},
    findings::{Finding, Status},
    forge::StatusState,
    record::{Action, Category, Gap, GapKind, Outcome, Severity, Verification},
    state::Review,
};

/// A review with its verdict.
#[derive(Clone, Debug)]
pub struct Report {
    /// The project and the pull request's number, or `None` for a local change.
    pub pull: Option<(String, u64)>,
    pub review: Review,
    pub verdict: Verdict,
}

/// The conclusion from a review, the findings and people's decisions, with its reasons.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub conclusion: Conclusion,
    pub reasons: Vec<Reason>,
    /// The open findings that are shown, the most severe first.
    pub shown: Vec<Finding>,
    /// The open findings that are not shown, each with the setting that hides it.
    pub hidden: Vec<(Finding, Filter)>,
    /// The ids of the shown findings that block.
    pub blocking: BTreeSet<String>,
    /// The number of blocking findings that the comment lists first (`blocking.max`). The rest go under "Also
    /// blocking".
    pub listed_first: usize,
    /// The ids of the open and unlocated findings for which `withholds_approval` is true, whether or not they block.
    pub withholding: BTreeSet<String>,
    /// The reason why the conclusion is `Passed` and not `Approved`.
    pub no_approval: Option<NoApproval>,
    /// Whether we approve to satisfy the forge. It is set only if the status is green and a rule requires our approval.
    pub required_approval: Option<RequiredApproval>,
    /// The person's decision that makes the status green despite the conclusion.
    pub cleared_by: Option<Clearance>,
    /// The teammate who approved the current diff, whether or not that was needed.
    pub approved_by: Option<String>,
    /// Another pull request with the same head and a worse status. The commit gets that status.
    pub shared_head: Option<SharedHead>,
    /// Whether the verdict is only advice, with no label and no native review.
    pub advisory: bool,
    /// Whether to close the pull request.
    pub close: bool,
}

/// The result for a change, before any override or approval by a person is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// The change is clean, and we approve it.
    Approved,
    /// The change is clean, but the settings leave its approval to a person.
    Passed,
    /// Every changed file is of a kind that is skipped, such as a lockfile.
    NothingToReview,
    /// The repository's rules skip the pull request.
    Skipped,
    /// No finding blocks, but something needs a teammate's approval.
    NeedsPerson,
    /// The current revision has no review.
    OutOfDate,
    /// The review failed or has gaps.
    Incomplete,
    /// A finding blocks, or an imported review requests changes.
    ChangesRequested,
    /// A confirmed critical finding cannot be fixed within this approach, or an imported review rejects the change.
    Rejected,
}

/// A reason why a change is not clean. Each number is a count of findings, except in `Unread`.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Skipped(String),
    OutOfDate(Outdated, Option<Waiting>),
    Incomplete(Gap),
    Blocking(usize),
    /// Questions and unverified issues.
    NeedJudgement(usize),
    /// Issues that may block, but that `severity_threshold` hides.
    HiddenByThreshold(usize),
    /// Issues that may block, but whose quote was not found in the code.
    Unlocated(usize),
    ProtectedPaths(Vec<String>),
    /// The number of files that no agent read.
    Unread(usize),
    /// Findings were lost because they did not fit in the comment.
    Overflowed,
    /// Another reviewer's result has this action, which is not an approval.
    Imported(Action),
    Draft,
}

/// The reason why the current revision has no review: there never was one, or the named part has changed since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outdated {
    NotReviewed,
    NewCommit,
    Target,
    Rules,
    Intent,
}

/// What a verdict is based on.
#[derive(Clone, Debug)]
pub enum Basis<'a> {
    /// A review of the current revision.
    Reviewed(&'a Review),
    /// The rules skip the pull request for this reason.
    Skipped(String),
    /// The review could not run or left no result.
    Failed(Gap),
    /// The current revision has no review yet.
    OutOfDate(Outdated, Option<Waiting>),
}

/// Decides the verdict from a review, the findings, people's decisions and the settings.
pub fn decide(basis: Basis, facts: &Facts, settings: &Settings) -> Verdict {
    let review = match basis {
        Basis::Reviewed(review) => Some(review),
        _ => None,
    };
    // Sort the open findings into shown, hidden and blocking ones.
    let protected = review.and(protected_finding(&facts.protected_paths));
    let (mut shown, mut hidden) =
        split_by_visibility(facts.findings.iter().chain(&protected), settings);
    let imported = review.and_then(|review| review.imported);
    let blocks = |finding: &Finding| match (facts.hook_categories, imported) {
        (Some(categories), _) => blocks_commit(finding, categories),
        (_, Some(Action::Approve | Action::Comment)) if finding.is_imported() => false,
        _ => blocks_merge(finding, settings),
    };
    // The commit hook always shows a finding that makes it fail.
    let failing = hidden.extract_if(.., |(finding, _)| {
        facts.hook_categories.is_some() && blocks(finding)
    });
    shown.extend(failing.map(|(finding, _)| finding));

    let mut verdict = Verdict {
        conclusion: Conclusion::OutOfDate,
        reasons: Vec::new(),
        blocking: shown
            .iter()
            .filter(|it| blocks(it))
            .map(|it| it.id.clone())
            .collect(),
        shown: shown.into_iter().cloned().collect(),
        hidden: hidden
            .into_iter()
            .map(|(finding, filter)| (finding.clone(), filter))
            .collect(),
        listed_first: settings.blocking.max,
        withholding: facts
            .findings
            .iter()
            .filter(|it| !it.status.is_closed() && withholds_approval(it, settings))
            .map(|it| it.id.clone())
            .collect(),
        no_approval: None,
        required_approval: None,
        cleared_by: None,
        approved_by: facts.decisions.iter().find_map(|decision| match decision {
            Clearance::Approval { by } => Some(by.clone()),
            Clearance::Override { .. } => None,
        }),
        shared_head: None,
        advisory: settings.advisory,
        close: false,
    };
    // Reach the conclusion. A clean change only passes if the settings do not let us approve it.
    (verdict.conclusion, verdict.reasons) = match basis {
        Basis::Reviewed(review) => conclude(review, &verdict, facts, settings),
        Basis::Skipped(why) => (Conclusion::Skipped, vec![Reason::Skipped(why)]),
        Basis::Failed(gap) => (Conclusion::Incomplete, vec![Reason::Incomplete(gap)]),
        Basis::OutOfDate(what, waiting) => (
            Conclusion::OutOfDate,
            vec![Reason::OutOfDate(what, waiting)],
        ),
    };
    verdict.no_approval = review
        .filter(|_| verdict.conclusion == Conclusion::Approved)
        .and_then(|review| no_approval(review, facts, settings));
    if verdict.no_approval.is_some() {
        verdict.conclusion = Conclusion::Passed;
    }
    // Apply people's decisions. An override clears anything, and an approval clears only `NeedsPerson`.
    let clears = |decision: &&Clearance| match decision {
        Clearance::Override { .. } => verdict.own_status() != StatusState::Success,
        Clearance::Approval { .. } => verdict.conclusion == Conclusion::NeedsPerson,
    };
    verdict.cleared_by = facts.decisions.iter().find(clears).cloned();
    // Pull requests with the same head share one status, so the worst one wins.
    let worst = facts
        .shared_heads
        .iter()
        .max_by_key(|other| status_rank(other.status));
    verdict.shared_head = worst
        .filter(|other| status_rank(other.status) > status_rank(verdict.own_status()))
        .copied();
    if facts.requires_our_approval && !verdict.advisory && verdict.status() == StatusState::Success
    {
        let is_approved_or_cleared =
            verdict.conclusion == Conclusion::Approved || verdict.cleared_by.is_some();
        verdict.required_approval = Some(if is_approved_or_cleared {
            RequiredApproval::Given
        } else {
            required_approval(facts, settings)
        });
    }
    // Close only for a finding for which we have not closed this pull request before.
    let was_reopened = verdict
        .rejected_for()
        .all(|id| facts.reopened_despite.contains(id));
    verdict.close = settings.close_rejected
        && !settings.advisory
        && verdict.cleared_by.is_none()
        && !was_reopened;
    verdict
}

/// Returns the conclusion and its reasons for a review of the current revision. The most severe reason decides.
fn conclude(
    review: &Review,
    verdict: &Verdict,
    facts: &Facts,
    settings: &Settings,
) -> (Conclusion, Vec<Reason>) {
    let reasons = reasons(review, verdict, facts, settings);
    let has = |wanted: fn(&Reason) -> bool| reasons.iter().any(wanted);
    let must_reject = verdict
        .shown
        .iter()
        .any(|it| verdict.blocks(it) && is_reason_to_reject(it));
    let has_source =
        review.imported.is_some() || review.tally.count(Outcome::Skipped) < review.tally.total();
    let conclusion = if must_reject || has(|it| *it == Reason::Imported(Action::Reject)) {
        Conclusion::Rejected
    } else if has(|it| {
        matches!(
            it,
            Reason::Blocking(_) | Reason::Imported(Action::RequestChanges)
        )
    }) {
        Conclusion::ChangesRequested
    } else if has(|it| matches!(it, Reason::Incomplete(_))) {
        Conclusion::Incomplete
    } else if !reasons.is_empty() {
        Conclusion::NeedsPerson
    } else if has_source {
        Conclusion::Approved
    } else {
        Conclusion::NothingToReview
    };
    (conclusion, reasons)
}

/// Lists everything that keeps a reviewed change from being clean.
fn reasons(review: &Review, verdict: &Verdict, facts: &Facts, settings: &Settings) -> Vec<Reason> {
    // Imported findings and protected paths have their own reasons below, so they are not counted twice.
    let counts = |it: &&Finding| !it.is_imported() && !it.is_in(Category::ProtectedPath);
    let (blocking, others): (Vec<_>, Vec<_>) = verdict
        .shown
        .iter()
        .filter(counts)
        .partition(|it| verdict.blocks(it));
    let hidden = verdict
        .hidden
        .iter()
        .map(|(finding, _)| finding)
        .filter(counts);
    let counted = [
        (Reason::Blocking as fn(usize) -> Reason, blocking.len()),
        (
            Reason::NeedJudgement,
            others
                .iter()
                .filter(|it| withholds_approval(it, settings))
                .count(),
        ),
        (
            Reason::HiddenByThreshold,
            hidden.filter(|it| may_block(it, settings)).count(),
        ),
        (
            Reason::Unlocated,
            facts
                .findings
                .iter()
                .filter(|it| it.status == Status::Unlocated && may_block(it, settings))
                .count(),
        ),
        (Reason::Unread, review.tally.count(Outcome::Unread)),
    ];
    let mut reasons: Vec<Reason> = review
        .gaps
        .iter()
        .cloned()
        .map(Reason::Incomplete)
        .collect();
    if reasons.is_empty() && !review.is_complete() {
        reasons.push(Reason::Incomplete(Gap::new(
            GapKind::Failure,
            "Some files were not read.",
        )));
    }
    reasons.extend(
        counted
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(reason, count)| reason(count)),
    );
    if !facts.protected_paths.is_empty() {
        reasons.push(Reason::ProtectedPaths(
            facts
                .protected_paths
                .iter()
                .map(|path| path.to_string())
                .collect(),
        ));
    }
    reasons.extend(facts.overflowed.then_some(Reason::Overflowed));
    reasons.extend(imported_action(review, verdict, facts).map(Reason::Imported));
    reasons.extend(facts.draft.then_some(Reason::Draft));
    reasons
}

/// Returns the action of another reviewer's result, or `None` if there is none or it approves.
///
/// The action becomes `Comment` if all its findings are hidden or dismissed, or if it approves a change to a protected
/// path.
fn imported_action(review: &Review, verdict: &Verdict, facts: &Facts) -> Option<Action> {
    let had_findings = facts
        .findings
        .iter()
        .any(|it| it.is_imported() && (it.is_open() || it.status.dismissal().is_some()));
    match review.imported.filter(|_| review.is_complete())? {
        Action::Approve => verdict
            .shown
            .iter()
            .any(|it| it.is_imported() && it.is_in(Category::ProtectedPath))
            .then_some(Action::Comment),
        _ if had_findings && !verdict.shown.iter().any(Finding::is_imported) => {
            Some(Action::Comment)
        }
        action => Some(action),
    }
}

/// Returns whether a finding is a reason to reject the change.
fn is_reason_to_reject(finding: &Finding) -> bool {
    finding.unrepairable
        && finding.severity == Severity::Critical
        && finding.verification == Verification::Confirmed
}

/// Orders statuses from best (0) to worst.
fn status_rank(status: StatusState) -> u8 {
    match status {
        StatusState::Success => 0,
        StatusState::Pending => 1,
        StatusState::Error => 2,
        StatusState::Failure => 3,
    }
}

impl Verdict {
    pub fn blocks(&self, finding: &Finding) -> bool {
        self.blocking.contains(&finding.id)
    }

    /// Returns the conclusion as one of fullsend's actions. A person's decision does not change it.
    pub fn action(&self) -> Action {
        match self.conclusion {
            Conclusion::Approved
            | Conclusion::Passed
            | Conclusion::NothingToReview
            | Conclusion::Skipped => Action::Approve,
            Conclusion::NeedsPerson => Action::Comment,
            Conclusion::OutOfDate | Conclusion::Incomplete => Action::Failure,
            Conclusion::ChangesRequested => Action::RequestChanges,
            Conclusion::Rejected => Action::Reject,
        }
    }

    /// Returns the status of this pull request, ignoring others with the same head.
    pub fn own_status(&self) -> StatusState {
        match self.conclusion {
            _ if self.cleared_by.is_some() => StatusState::Success,
            Conclusion::Approved
            | Conclusion::Passed
            | Conclusion::NothingToReview
            | Conclusion::Skipped => StatusState::Success,
            Conclusion::NeedsPerson | Conclusion::OutOfDate => StatusState::Pending,
            Conclusion::Incomplete => StatusState::Error,
            Conclusion::ChangesRequested | Conclusion::Rejected => StatusState::Failure,
        }
    }

    /// Returns the status of the commit, which is the worst among the pull requests that have it as their head.
    pub fn status(&self) -> StatusState {
        self.shared_head
            .map_or(self.own_status(), |other| other.status)
    }

    /// Returns whether our approval depends on the other CI checks, so that a job has to look them up.
    pub fn depends_on_checks(&self, settings: &Settings) -> bool {
        match self.no_approval {
            None => settings.approve == Approve::LowRisk && self.conclusion == Conclusion::Approved,
            Some(NoApproval::FailedCheck(_) | NoApproval::UnknownChecks) => true,
            Some(_) => false,
        }
    }

    /// Returns the reasons why the review is incomplete.
    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.reasons.iter().filter_map(|reason| match reason {
            Reason::Incomplete(gap) => Some(gap),
            _ => None,
        })
    }

    /// Returns whether the verdict is up to date and has no gaps.
    pub fn is_complete(&self) -> bool {
        self.conclusion != Conclusion::OutOfDate && self.gaps().next().is_none()
    }

    /// Returns the reason why the rules skip the pull request, if they do.
    pub fn skipped(&self) -> Option<&str> {
        match self.reasons.first()? {
            Reason::Skipped(why) => Some(why),
            _ => None,
        }
    }

    /// Returns the ids of the findings for which the change is rejected.
    pub fn rejected_for(&self) -> impl Iterator<Item = &String> {
        let findings = self
            .shown
            .iter()
            .filter(|it| it.is_imported() || is_reason_to_reject(it));
        findings
            .filter(|_| self.conclusion == Conclusion::Rejected)
            .map(|finding| &finding.id)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Conclusion::*, *};
    use crate::{
        findings::Dismissal,
        policy::testing::finding,
        record::{FileCoverage, Label, Tally},
    };

    fn bug(severity: Severity) -> Finding {
        finding(Label::Issue, severity, Verification::Confirmed)
    }

    fn bug_that_is(status: Status) -> Finding {
        Finding {
            status,
            ..bug(Severity::High)
        }
    }

    fn question() -> Finding {
        finding(Label::Question, Severity::Medium, Verification::NotNeeded)
    }

    fn review(outcome: Outcome) -> Review {
        let file = FileCoverage {
            path: String::new(),
            renamed_from: None,
            change: crate::change::Status::Added,
            outcome,
            read_by: Vec::new(),
            reason: String::new(),
        };
        Review {
            tally: Tally::of(&[file]),
            ..Review::default()
        }
    }

    fn verdict(findings: &[Finding], facts: Facts, settings: &Settings) -> Verdict {
        decide(
            Basis::Reviewed(&review(Outcome::Read)),
            &Facts { findings, ..facts },
            settings,
        )
    }

    #[rstest]
    #[case(vec![Finding { unrepairable: true, ..bug(Severity::Critical) }], Outcome::Missed, Rejected)]
    #[case(vec![Finding { unrepairable: true, ..bug(Severity::High) }], Outcome::Read, ChangesRequested)]
    #[case(vec![bug(Severity::Medium)], Outcome::Missed, ChangesRequested)]
    #[case(vec![question()], Outcome::Missed, Incomplete)]
    #[case(vec![], Outcome::Unread, NeedsPerson)]
    #[case(vec![finding(Label::Issue, Severity::High, Verification::Unverified)], Outcome::Read, NeedsPerson)]
    #[case(vec![question()], Outcome::Read, NeedsPerson)]
    #[case(vec![bug_that_is(Status::Unlocated)], Outcome::Read, NeedsPerson)]
    #[case(vec![finding(Label::Suggestion, Severity::Medium, Verification::NotNeeded)], Outcome::Read, Approved)]
    #[case(vec![bug(Severity::Low)], Outcome::Carried, Approved)]
    #[case(vec![bug_that_is(Status::Fixed(None))], Outcome::Read, Approved)]
    #[case(vec![bug_that_is(Status::Dismissed(Dismissal::default()))], Outcome::Read, Approved)]
    #[case(vec![], Outcome::Skipped, NothingToReview)]
    fn the_conclusion_follows_from_findings_and_coverage(
        #[case] findings: Vec<Finding>,
        #[case] outcome: Outcome,
        #[case] expected: Conclusion,
    ) {
        let facts = Facts {
            findings: &findings,
            ..Facts::default()
        };
        assert_eq!(
            decide(
                Basis::Reviewed(&review(outcome)),
                &facts,
                &Settings::default()
            )
            .conclusion,
            expected
        );
    }

    #[rstest]
    #[case(Facts { draft: true, ..Facts::default() }, Reason::Draft)]
    #[case(Facts { overflowed: true, ..Facts::default() }, Reason::Overflowed)]
    #[case(Facts { protected_paths: vec!["a", "b"], ..Facts::default() }, Reason::ProtectedPaths(vec!["a".into(), "b".into()]))]
    fn a_change_without_findings_can_still_need_a_person(
        #[case] facts: Facts<'static>,
        #[case] reason: Reason,
    ) {
        let verdict = verdict(&[], facts, &Settings::default());
        assert_eq!(
            (verdict.conclusion, verdict.reasons),
            (NeedsPerson, vec![reason])
        );
    }

    #[rstest]
    #[case(Some(question()), StatusState::Success)]
    #[case(Some(bug(Severity::High)), StatusState::Failure)]
    #[case(None, StatusState::Pending)]
    fn an_override_clears_anything_and_an_approval_only_what_needs_a_person(
        #[case] found: Option<Finding>,
        #[case] after_approval: StatusState,
    ) {
        let review = review(Outcome::Read);
        let status = |decision| {
            let basis = if found.is_some() {
                Basis::Reviewed(&review)
            } else {
                Basis::OutOfDate(Outdated::Rules, None)
            };
            let facts = Facts {
                findings: found.as_slice(),
                decisions: vec![decision],
                ..Facts::default()
            };
            decide(basis, &facts, &Settings::default()).status()
        };
        assert_eq!(
            status(Clearance::Approval { by: "a".into() }),
            after_approval
        );
        assert_eq!(
            status(Clearance::Override {
                by: "a".into(),
                reason: "b".into()
            }),
            StatusState::Success
        );
    }

    #[rstest]
    #[case(vec![], StatusState::Failure, StatusState::Failure)]
    #[case(vec![], StatusState::Success, StatusState::Success)]
    #[case(vec![bug(Severity::High)], StatusState::Pending, StatusState::Failure)]
    fn a_shared_head_gets_the_worse_status(
        #[case] findings: Vec<Finding>,
        #[case] status: StatusState,
        #[case] expected: StatusState,
    ) {
        let facts = Facts {
            shared_heads: vec![SharedHead { number: 8, status }],
            ..Facts::default()
        };
        assert_eq!(
            verdict(&findings, facts, &Settings::default()).status(),
            expected
        );
    }

    #[test]
    fn findings_that_the_settings_exclude_do_not_block() {
        let bugs: Vec<_> = (0..7)
            .map(|id| Finding {
                id: id.to_string(),
                ..bug(Severity::High)
            })
            .collect();
        let reasons = |settings: &Settings| verdict(&bugs, Facts::default(), settings).reasons;
        let mut settings = Settings::default();
        assert_eq!(reasons(&settings), [Reason::Blocking(7)]);
        settings.severity_threshold = Severity::Critical;
        assert_eq!(reasons(&settings), [Reason::HiddenByThreshold(7)]);
        settings.blocking.categories = vec![Category::Secret];
        assert_eq!(reasons(&settings), []);

        let lesser = [
            bug(Severity::High),
            bug_that_is(Status::Unlocated),
            question(),
        ];
        let mut settings = Settings::default();
        settings.blocking.severity = Severity::Critical;
        let verdict = verdict(&lesser, Facts::default(), &settings);
        assert_eq!((verdict.conclusion, verdict.shown.len()), (Approved, 2));
    }
}
