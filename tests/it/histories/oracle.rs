//! What a pull request must show, worked out from its code and from what people did. It never reads the hidden state.

use std::collections::BTreeSet;

use super::code::{Code, Defect};
use crate::support::*;

/// A maintainer's overrides, or a maintainer's approvals.
#[derive(Default)]
pub struct Decisions {
    /// The head and the target of each decision. Only these revisions may be green.
    given_for: BTreeSet<(String, String)>,
    /// Neither the head, the target nor the rules have changed since the last decision, so it must apply.
    is_current: bool,
}

impl Decisions {
    pub fn given(&mut self, pr: &Scenario) {
        self.given_for.insert((pr.head(), pr.pull().target));
        self.is_current = true;
    }

    fn may_apply(&self, pr: &Scenario) -> bool {
        self.given_for.contains(&(pr.head(), pr.pull().target))
    }
}

#[derive(Default)]
pub struct Oracle {
    /// Defects that were shown as open, and have been in the code ever since.
    published: BTreeSet<Defect>,
    dismissed: BTreeSet<Defect>,
    /// Their line has not changed since the dismissal, so they must not be raised again.
    still_dismissed: BTreeSet<Defect>,
    /// Their line changed after the last complete review, so a dismissal is still of the old line.
    rewritten: BTreeSet<Defect>,
    /// The settings say `approve: low-risk`. Every change of a history is small, so only a dismissal matters.
    pub only_low_risk: bool,
    pub overrides: Decisions,
    pub approvals: Decisions,
}

impl Oracle {
    pub fn dismissed(&mut self, defect: Defect) {
        self.dismissed.insert(defect);
        if !self.rewritten.contains(&defect) {
            self.still_dismissed.insert(defect);
        }
    }

    pub fn change_moved(&mut self) {
        self.overrides.is_current = false;
        self.approvals.is_current = false;
    }

    pub fn pushed(&mut self, before: &Code, after: &Code) {
        self.change_moved();
        self.published.retain(|defect| after.has(*defect));
        let is_rewritten =
            |defect: &Defect| before.has(*defect) && before.line(*defect) != after.line(*defect);
        self.rewritten
            .extend(Defect::ALL.into_iter().filter(is_rewritten));
        self.still_dismissed
            .retain(|defect| before.line(*defect) == after.line(*defect));
    }

    pub fn observe(&mut self, pr: &Scenario, code: &Code) {
        let shown = code
            .defects()
            .into_iter()
            .filter(|defect| is_shown_open(pr, *defect));
        self.published.extend(shown);
    }

    /// Expects that a published defect is green only after a person's decision, and that all parts of the outcome agree.
    pub fn expect_safe(&self, pr: &Scenario) {
        let standing = pr.standing();
        for defect in self.published.difference(&self.dismissed) {
            let is_decided = self.overrides.may_apply(pr)
                || (*defect == Defect::Question && self.approvals.may_apply(pr));
            assert!(
                is_decided || standing.status != Some("success"),
                "green with {defect:?} in the code"
            );
            assert!(!standing.approved, "approved with {defect:?} in the code");
        }
        let headline = pr.headline();
        assert!(
            pr.agrees_with_headline(),
            "the headline {headline:?} disagrees with {standing:?}"
        );
    }

    /// Expects the summary, the threads and the verdict of a complete review to show exactly the open defects.
    pub fn expect_exact(&mut self, pr: &Scenario, code: &Code) {
        let headline = pr.headline();
        // An override needs no review, so the findings under it may be those of an earlier commit.
        if headline == "Overridden" {
            assert!(
                self.overrides.may_apply(pr),
                "overridden, but not for this head and target"
            );
            return;
        }
        self.rewritten.clear();
        let open: Vec<_> = Defect::ALL
            .into_iter()
            .filter(|defect| is_shown_open(pr, *defect))
            .collect();
        for defect in Defect::ALL {
            if open.contains(&defect) {
                assert!(
                    code.has(defect),
                    "{defect:?} is open, but is not in the code"
                );
                assert!(
                    !self.still_dismissed.contains(&defect),
                    "{defect:?} is open, but was dismissed"
                );
                assert!(
                    listed_id(pr, defect).is_some(),
                    "{defect:?} has an open thread, but is not in the summary"
                );
                let threads = open_threads(pr, defect).len();
                let expected = usize::from(defect != Defect::Caller);
                assert!(threads == expected, "{defect:?} has {threads} open threads");
            } else {
                let is_owed = self.published.contains(&defect) && !self.dismissed.contains(&defect);
                assert!(
                    !is_owed,
                    "{defect:?} is still in the code, but no longer open"
                );
            }
        }
        let needs_dismissal = self.still_dismissed.iter().any(|defect| code.has(*defect));
        let allowed: &[_] = match open[..] {
            [] if self.only_low_risk && needs_dismissal => &["Passed"],
            // The code may have been fixed before a job saw the dismissal.
            [] if self.only_low_risk && !self.dismissed.is_empty() => &["Passed", "Approved"],
            [] => &["Approved"],
            _ if self.overrides.is_current => &["Overridden"],
            [Defect::Question] if self.approvals.is_current => &["Approved by a person"],
            [Defect::Question] if self.approvals.may_apply(pr) => {
                &["Approved by a person", "Needs a person's review"]
            }
            [Defect::Question] => &["Needs a person's review"],
            _ => &["Changes requested"],
        };
        assert!(
            allowed.contains(&headline.as_str()),
            "the headline is {headline:?}, not one of {allowed:?}"
        );
    }
}

fn is_shown_open(pr: &Scenario, defect: Defect) -> bool {
    listed_id(pr, defect).is_some() || !open_threads(pr, defect).is_empty()
}

pub fn open_threads(pr: &Scenario, defect: Defect) -> Vec<Thread> {
    let mut threads = pr.open_threads();
    threads.retain(|thread| thread.body().contains(defect.description()));
    threads
}

/// Returns the defect's id, if a summary lists it under `Findings`. Overlapping jobs may leave several summaries, or none.
pub fn listed_id(pr: &Scenario, defect: Defect) -> Option<String> {
    let notes = pr.notes();
    let mut summaries = notes
        .iter()
        .filter(|note| note.body().contains(STICKY_MARKER));
    summaries.find_map(|summary| {
        let text = readable(summary.body());
        let (_, rest) = text.split_once("### Findings")?;
        let findings = rest.split("\n### ").next()?.split("\n---").next()?;
        let (_, after) = findings.split_once(defect.description())?;
        Some(first_finding_id(after))
    })
}
