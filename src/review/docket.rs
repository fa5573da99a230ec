//! The life of a finding: which need verifying, and what stays open once they have been. Pure.

use std::collections::BTreeMap;

use super::{
    code::put_with,
    merge::{credit, fold, gravity, is_check, only_checks_found, overlap, same_lines, similar},
    relocate::Remembered,
    sheet::normalise,
};
use crate::record::{
    Category, Dismissal, Finding, Label, Severity, Verification, Withheld, WithheldReason,
    finding_id,
};

/// A finding of an earlier review.
pub struct Open {
    pub remembered: Remembered,
    /// The code that it rests on is not what it was verified against.
    pub changed: bool,
}

pub struct Terms<'a> {
    pub has_model: bool,
    /// The mode does not verify what agents find.
    pub waived: bool,
    pub dismissals: &'a [Dismissal],
    /// Whether an earlier review, with a model, finished with this very edit of a file.
    pub is_settled: &'a (dyn Fn(&str) -> bool + Sync),
}

pub struct Case {
    pub finding: Finding,
    pub lost: bool,
    pub state: State,
    /// The index of the open finding on the same code.
    joins: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Stands,
    /// It adds nothing to the open finding that it joins, and shares its fate.
    Repeats,
    Due,
    Rejected(String),
    /// It was due, and verification failed.
    Undecided,
}

/// The open findings come first, and are the ones marked as carried.
pub struct Docket {
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Decided {
    pub findings: Vec<Finding>,
    pub withheld: Vec<Withheld>,
    pub fixed: Vec<Finding>,
    /// The ids of open findings that could not be verified again, and so keep their old digest.
    pub overdue: Vec<String>,
    /// Unverified claims that no finding carries to the next review, so their files have to be read again.
    pub unresolved: Vec<String>,
}

impl Docket {
    pub fn new(
        open: Vec<Open>,
        dismissed: &[Remembered],
        candidates: Vec<Finding>,
        terms: &Terms,
    ) -> Self {
        let remembered: Vec<&Remembered> = open.iter().map(|open| &open.remembered).collect();
        let dismissed: Vec<&Remembered> = dismissed.iter().collect();
        let fresh: Vec<Case> = candidates
            .into_iter()
            .map(|finding| identify(finding, &remembered, &dismissed))
            .collect();
        let mut cases: Vec<Case> = Vec::new();
        for (index, open) in open.into_iter().enumerate() {
            let raised = |case: &&Case| {
                case.joins == Some(index) && case.finding.found_by.iter().any(|by| is_check(by))
            };
            cases.push(reopen(
                open,
                fresh.iter().find(raised).map(|case| &case.finding),
                terms,
            ));
        }
        for mut case in fresh {
            case.state = first_state(&case.finding, case.joins.map(|index| &cases[index]), terms);
            if case.state == State::Due && terms.waived && !only_checks_found(&case.finding) {
                (case.state, case.finding.verification) = (State::Stands, Verification::Waived);
            }
            cases.push(case);
        }
        Self { cases }
    }

    pub fn decide(self, dismissals: &[Dismissal], blocking: &[Category]) -> Decided {
        let mut decided = Decided::default();
        let mut open: BTreeMap<usize, Case> = BTreeMap::new();
        let mut fresh: BTreeMap<String, Vec<Finding>> = BTreeMap::new();
        for (index, case) in self.cases.into_iter().enumerate() {
            match (
                case.state.clone(),
                case.joins.and_then(|index| open.get_mut(&index)),
            ) {
                (State::Rejected(_), _) if case.finding.carried => decided.fixed.push(case.finding),
                (State::Rejected(detail), _) => {
                    decided.withheld.push(Withheld {
                        finding: case.finding,
                        reason: WithheldReason::Rejected,
                        detail,
                    });
                }
                _ if case.finding.carried => drop(open.insert(index, case)),
                (_, Some(earlier)) => join(earlier, case, &mut decided.unresolved),
                (State::Repeats, None) => {}
                (_, None) => fresh
                    .entry(case.finding.id.clone())
                    .or_default()
                    .push(case.finding),
            }
        }
        for mut case in open.into_values() {
            // Its quote is gone, and nobody has said that the defect is not.
            if case.lost && case.state == State::Undecided && case.finding.label == Label::Issue {
                case.finding.verification = Verification::Unverified;
            }
            decided
                .overdue
                .extend((case.state != State::Stands).then(|| case.finding.id.clone()));
            decided.findings.push(case.finding);
        }
        for same_code in fresh.into_values() {
            decided.add(same_code, dismissals, blocking);
        }
        decided
            .findings
            .iter_mut()
            .for_each(|finding| finding.unrepairable &= may_reject(finding));
        decided
    }
}

impl Decided {
    fn add(
        &mut self,
        mut same_code: Vec<Finding>,
        dismissals: &[Dismissal],
        blocking: &[Category],
    ) {
        if !same_code
            .iter()
            .all(|finding| is_dismissed(finding, dismissals))
        {
            same_code.retain(|finding| !is_dismissed(finding, dismissals));
        }
        let unverified = |finding: &Finding| finding.verification == Verification::Unverified;
        let had_unverified = same_code
            .iter()
            .any(|finding| unverified(finding) && !is_dismissed(finding, dismissals));
        let Some(mut finding) = fold(same_code, blocking) else {
            return;
        };
        if had_unverified && !unverified(&finding) {
            self.unresolved.push(finding.file.clone());
        }
        // Another defect on the very same code keeps its thread open.
        finding.carried = self
            .fixed
            .extract_if(.., |fixed| fixed.id == finding.id)
            .count()
            > 0;
        self.findings.push(finding);
    }
}

fn may_reject(finding: &Finding) -> bool {
    finding.verification == Verification::Confirmed && finding.severity == Severity::Critical
}

fn is_dismissed(finding: &Finding, dismissals: &[Dismissal]) -> bool {
    dismissals.iter().any(|dismissal| dismissal.covers(finding))
}

/// Which of the remembered findings is about the same code.
fn recognise(finding: &Finding, remembered: &[&Remembered]) -> Option<usize> {
    let exactly = |known: &Remembered| !known.lost && same_lines(&known.finding, finding);
    let nearly = |Remembered {
                      finding: known,
                      lost,
                  }: &Remembered| {
        let in_place = overlap(known, finding)
            && (known.category == finding.category || similar(known, finding));
        // A check words all its findings alike.
        let alike = normalise(&known.quote) == normalise(&finding.quote)
            || similar(known, finding) && !only_checks_found(known);
        in_place || *lost && known.file == finding.file && alike
    };
    let is_its_kind = |known: &Remembered| {
        known.finding.is_in(Category::Exemption) == finding.is_in(Category::Exemption)
    };
    let first = |fits: &dyn Fn(&Remembered) -> bool| {
        remembered
            .iter()
            .position(|known| is_its_kind(known) && fits(known))
    };
    first(&exactly).or_else(|| first(&nearly))
}

fn identify(mut finding: Finding, open: &[&Remembered], dismissed: &[&Remembered]) -> Case {
    let joins = recognise(&finding, open);
    // A dismissal is of the code that it quotes, and does not pass to what replaced that code.
    let in_force: Vec<&Remembered> = dismissed
        .iter()
        .copied()
        .filter(|known| !known.lost || known.finding.id == finding.id)
        .collect();
    if let Some(index) = recognise(&finding, &in_force) {
        finding.id.clone_from(&in_force[index].finding.id);
    } else {
        // A copy of the same lines, added above, would otherwise take over an id.
        let own = joins.map(|index| &open[index].finding.id);
        while own != Some(&finding.id)
            && open
                .iter()
                .chain(dismissed)
                .any(|known| known.finding.id == finding.id)
        {
            finding.id = finding_id([finding.id.as_str()]);
        }
    }
    let joins = joins.or_else(|| open.iter().position(|known| known.finding.id == finding.id));
    Case {
        finding,
        lost: false,
        state: State::Stands,
        joins,
    }
}

fn reopen(open: Open, raised_again: Option<&Finding>, terms: &Terms) -> Case {
    let Remembered {
        mut finding,
        mut lost,
    } = open.remembered;
    finding.carried = true;
    let certain = finding.verification == Verification::Certain;
    let from_check = certain || only_checks_found(&finding);
    if let Some(raised) = raised_again.filter(|_| from_check && lost) {
        put_with(&mut finding, raised);
        finding.description.clone_from(&raised.description);
        lost = false;
    }
    let unverified = match finding.verification {
        Verification::Unverified => finding.label == Label::Issue,
        Verification::Waived => !terms.waived,
        _ => false,
    };
    let state = if from_check && raised_again.is_none() {
        State::Rejected(String::new())
    } else if certain || is_dismissed(&finding, terms.dismissals) || !(open.changed || unverified) {
        State::Stands
    } else if terms.has_model {
        State::Due
    } else {
        State::Undecided
    };
    Case {
        finding,
        lost,
        state,
        joins: None,
    }
}

fn first_state(finding: &Finding, earlier: Option<&Case>, terms: &Terms) -> State {
    let repeats = earlier.is_some_and(|earlier| {
        let same_claim =
            !earlier.lost && (similar(&earlier.finding, finding) || only_checks_found(finding));
        let shares_fate = match earlier.state {
            State::Rejected(_) => false,
            State::Due => same_claim,
            _ => true,
        };
        shares_fate && gravity(finding) <= gravity(&earlier.finding)
    });
    if finding.verification == Verification::Certain {
        State::Stands
    } else if repeats {
        State::Repeats
    } else if finding.verification != Verification::Unverified
        || !terms.has_model
        || is_dismissed(finding, terms.dismissals)
    {
        State::Stands
    } else if earlier.is_none() && only_checks_found(finding) && (terms.is_settled)(&finding.file) {
        State::Rejected("An earlier review of the same edit did not keep it.".to_owned())
    } else {
        State::Due
    }
}

/// The open finding keeps its id, and its wording unless the new one is graver and verified.
fn join(open: &mut Case, new: Case, unresolved: &mut Vec<String>) {
    let (earlier, mut finding) = (&mut open.finding, new.finding);
    credit(earlier, &finding);
    let verified = finding.verification != Verification::Unverified;
    let graver = gravity(&finding) > gravity(earlier);
    let firmer =
        earlier.verification == Verification::Unverified && gravity(&finding) == gravity(earlier);
    if verified && (graver || firmer) {
        (finding.id, finding.found_by, finding.carried) =
            (earlier.id.clone(), earlier.found_by.clone(), true);
        (*earlier, open.state) = (finding, State::Stands);
    } else {
        if open.lost {
            put_with(earlier, &finding);
        }
        unresolved.extend((graver && new.state == State::Undecided).then_some(finding.file));
    }
    open.lost = false;
}
