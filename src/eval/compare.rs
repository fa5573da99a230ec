//! Compares two runs case by case, and checks the goals that can fail a CI job. Pure.

use itertools::Itertools;
use serde::Serialize;

use super::{
    EvalError,
    figures::{Figures, Scores},
    interval,
    run::Setup,
    score::{CaseScore, Catch},
};

/// A comparison of two runs. It covers only the cases that both finished with the same labels.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub baseline: Setup,
    pub shared: usize,
    /// The ids of the cases that only one run finished, or whose labels differ.
    pub left_out: Vec<String>,
    pub before: Figures,
    pub after: Figures,
    pub differences: Vec<Difference>,
    /// The p-value of a sign test on the cases that gained catches and those that lost some.
    pub p_value: f64,
}

/// A case whose counts differ. Each pair is the baseline's count and then this run's.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub id: String,
    pub caught: (usize, usize),
    pub unfounded: (usize, usize),
}

impl Comparison {
    pub fn of(baseline: &Scores, scores: &Scores) -> Result<Self, EvalError> {
        let is_comparable = |(old, new): &(&CaseScore, &CaseScore)| {
            old.case.is_same_change(&new.case) && old.case.bugs == new.case.bugs
        };
        let (old, new): (Vec<_>, Vec<_>) = itertools::iproduct!(&baseline.cases, &scores.cases)
            .filter(is_comparable)
            .unzip();
        if new.is_empty() {
            return Err(EvalError::NoSharedCases);
        }
        let all = old.iter().zip(&new).map(|(old, new)| Difference {
            id: new.id.clone(),
            caught: (
                old.bugs_that_are(Catch::Caught),
                new.bugs_that_are(Catch::Caught),
            ),
            unfounded: (old.unfounded(), new.unfounded()),
        });
        let differences = all
            .filter(|case| case.caught.0 != case.caught.1 || case.unfounded.0 != case.unfounded.1)
            .collect_vec();
        let gained = differences
            .iter()
            .filter(|case| case.caught.1 > case.caught.0)
            .count();
        let lost = differences
            .iter()
            .filter(|case| case.caught.1 < case.caught.0)
            .count();
        let ids = baseline
            .cases
            .iter()
            .chain(&scores.cases)
            .map(|case| case.id.clone());
        Ok(Self {
            baseline: baseline.setup.clone(),
            shared: new.len(),
            left_out: ids
                .filter(|id| new.iter().all(|case| case.id != *id))
                .unique()
                .collect(),
            before: Figures::of(&old, &baseline.setup),
            after: Figures::of(&new, &scores.setup),
            differences,
            p_value: interval::sign_test(gained, lost),
        })
    }

    /// Describes each total that got worse by more than `tolerance`. A gain in one case cancels a loss in another.
    pub fn regressions(&self, tolerance: usize) -> Vec<String> {
        let lost = self.before.caught.saturating_sub(self.after.caught);
        let before: usize = self.differences.iter().map(|case| case.unfounded.0).sum();
        let after: usize = self.differences.iter().map(|case| case.unfounded.1).sum();
        let added = after.saturating_sub(before);
        let all = [
            (lost, "bugs caught fell"),
            (added, "unfounded findings rose"),
        ];
        all.into_iter()
            .filter(|(by, _)| *by > tolerance)
            .map(|(by, what)| format!("{what} by {by}"))
            .collect()
    }
}

/// The limits that `--min-caught` and `--max-unfounded` set.
#[derive(Clone, Copy, Debug, Default)]
pub struct Goals {
    pub min_caught_percent: Option<u8>,
    pub max_unfounded: Option<f64>,
}

impl Goals {
    /// Describes each goal that is not met. A goal also fails if there is no case to measure it on.
    pub fn missed_by(self, figures: &Figures) -> Vec<String> {
        let too_few = |goal: &u8| {
            figures.bugs == 0 || figures.caught * 100 < figures.bugs * usize::from(*goal)
        };
        let too_many = |goal: &f64| {
            !figures
                .unfounded_per_clean_change
                .is_some_and(|found| found.value <= *goal)
        };
        let caught = self
            .min_caught_percent
            .filter(too_few)
            .map(|goal| format!("{goal}% of bugs caught"));
        let noise = self
            .max_unfounded
            .filter(too_many)
            .map(|goal| format!("{goal} unfounded findings per clean change"));
        caught
            .into_iter()
            .chain(noise)
            .map(|goal| format!("the goal of {goal} is not met"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::{judgements::Judgements, run::Run};

    fn against_stored(edit: impl Fn(&mut Run)) -> Comparison {
        let mut run = Run::stored();
        edit(&mut run);
        let [baseline, scores] =
            [Run::stored(), run].map(|run| Scores::of(&run, &Judgements::default()));
        Comparison::of(&baseline, &scores).unwrap()
    }

    #[test]
    fn a_lost_catch_is_a_regression_unless_it_is_tolerated() {
        let comparison = against_stored(|run| run.trials[1].findings.clear());
        assert_eq!(comparison.regressions(0), ["bugs caught fell by 1"]);
        assert!(comparison.regressions(1).is_empty());
    }

    #[test]
    fn a_relabelled_case_is_left_out() {
        let comparison = against_stored(|run| run.trials[1].case.bugs[0].lines = (90, 91));
        assert_eq!(
            (comparison.shared, &comparison.left_out[..]),
            (2, &["shop-page".to_owned()][..])
        );
        assert!(comparison.regressions(0).is_empty());
    }

    #[test]
    fn goals_are_met_at_their_limits() {
        let figures = Scores::of(&Run::stored(), &Judgements::default()).figures;
        let missed = |caught, noise| {
            Goals {
                min_caught_percent: Some(caught),
                max_unfounded: Some(noise),
            }
            .missed_by(&figures)
        };
        assert_eq!(
            (
                missed(50, 1.0).len(),
                missed(51, 1.0).len(),
                missed(51, 0.9).len()
            ),
            (0, 1, 2)
        );
    }
}
