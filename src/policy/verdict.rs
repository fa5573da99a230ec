//! The verdict and its reasons. The status, comment, labels, native review and exit code only display it.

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
    /// The project and the number. Missing for a local change.
    pub pull: Option<(String, u64)>,
    pub review: Review,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub conclusion: Conclusion,
    pub reasons: Vec<Reason>,
    /// The open findings that are shown, the most severe first.
    pub shown: Vec<Finding>,
    pub hidden: Vec<(Finding, Filter)>,
    /// The ids of the shown findings that block.
    pub blocking: BTreeSet<String>,
    /// How many of those are listed first.
    pub listed_first: usize,
    /// The ids of the open and the unlocated findings that the settings count, whether or not they block.
    pub withholding: BTreeSet<String>,
    /// Why the conclusion is `Passed`, and not `Approved`.
    pub no_approval: Option<NoApproval>,
    /// Set for a green status under a rule that only our approval satisfies.
    pub required_approval: Option<RequiredApproval>,
    pub cleared_by: Option<Clearance>,
    /// The teammate who has approved the present diff, whether or not that was needed.
    pub approved_by: Option<String>,
    pub shared_head: Option<SharedHead>,
    pub advisory: bool,
    /// The pull request is to be closed.
    pub close: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Approved,
    /// The change is clean, and the settings leave its approval to a person.
    Passed,
    /// Every changed file was skipped, as a lockfile is.
    NothingToReview,
    /// The repository's rules want no review.
    Skipped,
    NeedsPerson,
    OutOfDate,
    Incomplete,
    ChangesRequested,
    Rejected,
}

/// Something that keeps a change from being clean. Numbers count findings, or files for `Unread`.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Skipped(String),
    OutOfDate(Outdated, Option<Waiting>),
    Incomplete(Gap),
    Blocking(usize),
    /// Questions and unverified issues.
    NeedJudgement(usize),
    HiddenByThreshold(usize),
    Unlocated(usize),
    ProtectedPaths(Vec<String>),
    Unread(usize),
    /// Findings were lost because they did not fit in the comment.
    Overflowed,
    /// Another reviewer's result has this action.
    Imported(Action),
    Draft,
}

/// Why no review is of the present revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outdated {
    NotReviewed,
    NewCommit,
    Target,
    Rules,
    Intent,
}

/// What there is to base a verdict on.
#[derive(Clone, Debug)]
pub enum Basis<'a> {
    /// A review of the present revision.
    Reviewed(&'a Review),
    Skipped(String),
    Failed(Gap),
    OutOfDate(Outdated, Option<Waiting>),
}

/// Decides the verdict.
pub fn decide(basis: Basis, facts: &Facts, settings: &Settings) -> Verdict {
    let review = match basis {
        Basis::Reviewed(review) => Some(review),
        _ => None,
    };
    let protected = review.and(protected_finding(&facts.protected_paths));
    let (mut shown, mut hidden) =
        split_by_visibility(facts.findings.iter().chain(&protected), settings);
    let imported = review.and_then(|review| review.imported);
    let blocks = |finding: &Finding| match (facts.hook_categories, imported) {
        (Some(categories), _) => blocks_commit(finding, categories),
        (_, Some(Action::Approve | Action::Comment)) if finding.is_imported() => false,
        _ => blocks_merge(finding, settings),
    };
    let unhidden = hidden.extract_if(.., |(finding, _)| {
        facts.hook_categories.is_some() && blocks(finding)
    });
    shown.extend(unhidden.map(|(finding, _)| finding));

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
    let clears = |decision: &&Clearance| match decision {
        Clearance::Override { .. } => verdict.own_status() != StatusState::Success,
        Clearance::Approval { .. } => verdict.conclusion == Conclusion::NeedsPerson,
    };
    verdict.cleared_by = facts.decisions.iter().find(clears).cloned();
    let worst = facts
        .shared_heads
        .iter()
        .max_by_key(|other| badness(other.status));
    verdict.shared_head = worst
        .filter(|other| badness(other.status) > badness(verdict.own_status()))
        .copied();
    if facts.requires_our_approval && !verdict.advisory && verdict.status() == StatusState::Success
    {
        let is_settled = verdict.conclusion == Conclusion::Approved || verdict.cleared_by.is_some();
        verdict.required_approval = Some(if is_settled {
            RequiredApproval::Given
        } else {
            required_approval(facts, settings)
        });
    }
    let was_reopened = verdict
        .rejected_for()
        .all(|id| facts.reopened_despite.contains(id));
    verdict.close = settings.close_rejected
        && !settings.advisory
        && verdict.cleared_by.is_none()
        && !was_reopened;
    verdict
}

/// Concludes from a review of the present revision.
fn conclude(
    review: &Review,
    verdict: &Verdict,
    facts: &Facts,
    settings: &Settings,
) -> (Conclusion, Vec<Reason>) {
    let reasons = reasons(review, verdict, facts, settings);
    let has = |wanted: fn(&Reason) -> bool| reasons.iter().any(wanted);
    let is_beyond_repair = verdict
        .shown
        .iter()
        .any(|it| verdict.blocks(it) && is_beyond_repair(it));
    let has_source =
        review.imported.is_some() || review.tally.count(Outcome::Skipped) < review.tally.total();
    let conclusion = if is_beyond_repair || has(|it| *it == Reason::Imported(Action::Reject)) {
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

fn reasons(review: &Review, verdict: &Verdict, facts: &Facts, settings: &Settings) -> Vec<Reason> {
    // Another reviewer's action already accounts for its findings.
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

/// Another reviewer's action, unless it approves. It is lowered if all its findings are hidden or dismissed.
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

fn is_beyond_repair(finding: &Finding) -> bool {
    finding.unrepairable
        && finding.severity == Severity::Critical
        && finding.verification == Verification::Confirmed
}

fn badness(status: StatusState) -> u8 {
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

    /// The conclusion in fullsend's terms. A person's decision does not change it.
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

    /// The status for this pull request alone.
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

    /// The status for the commit: the worst of the pull requests that have it as their head.
    pub fn status(&self) -> StatusState {
        self.shared_head
            .map_or(self.own_status(), |other| other.status)
    }

    /// Whether the other checks decide about our approval, so that a job has to look them up.
    pub fn depends_on_checks(&self, settings: &Settings) -> bool {
        match self.no_approval {
            None => settings.approve == Approve::LowRisk && self.conclusion == Conclusion::Approved,
            Some(NoApproval::FailedCheck(_) | NoApproval::UnknownChecks) => true,
            Some(_) => false,
        }
    }

    /// Why the review is incomplete.
    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.reasons.iter().filter_map(|reason| match reason {
            Reason::Incomplete(gap) => Some(gap),
            _ => None,
        })
    }

    /// Whether the present revision was reviewed in full.
    pub fn is_complete(&self) -> bool {
        self.conclusion != Conclusion::OutOfDate && self.gaps().next().is_none()
    }

    /// Why the rules want no review.
    pub fn skipped(&self) -> Option<&str> {
        match self.reasons.first()? {
            Reason::Skipped(why) => Some(why),
            _ => None,
        }
    }

    /// The ids of the findings for which the change is rejected.
    pub fn rejected_for(&self) -> impl Iterator<Item = &String> {
        let grounds = self
            .shown
            .iter()
            .filter(|it| it.is_imported() || is_beyond_repair(it));
        grounds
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
    fn findings_and_coverage_decide(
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
    fn a_clean_change_can_still_need_a_person(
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
    fn only_what_the_settings_let_block_keeps_the_status_from_green() {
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
