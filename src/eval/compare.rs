//! Two runs, case by case, and the limits that fail a CI job. Pure.

use itertools::Itertools;
use serde::Serialize;

use super::{
    EvalError, interval,
    run::Setup,
    score::{CaseScore, Catch, Figures, Scores},
};

/// Over the cases that both runs finished under the same labels.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub baseline: Setup,
    pub shared: usize,
    /// Finished in only one of the runs, or labelled differently.
    pub left_out: Vec<String>,
    pub before: Figures,
    pub after: Figures,
    pub differences: Vec<Difference>,
    /// How often chance alone would split the cases with more and with fewer catches this unevenly.
    pub p_value: f64,
}

/// Each pair is the baseline's count and then this run's.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub id: String,
    pub caught: (usize, usize),
    pub unfounded: (usize, usize),
}

impl Comparison {
    pub fn of(baseline: &Scores, scores: &Scores) -> Result<Self, EvalError> {
        let is_alike = |(old, new): &(&CaseScore, &CaseScore)| {
            old.case.is_same_change(&new.case) && old.case.bugs == new.case.bugs
        };
        let (old, new): (Vec<_>, Vec<_>) = itertools::iproduct!(&baseline.cases, &scores.cases)
            .filter(is_alike)
            .unzip();
        if new.is_empty() {
            return Err(EvalError::NothingShared);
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

    /// Net of gains, so that one bug lost and another won is no regression.
    pub fn regressions(&self, tolerance: usize) -> Vec<String> {
        let lost = self.before.caught.saturating_sub(self.after.caught);
        let unfounded = self.differences.iter().map(|case| case.unfounded);
        let (before, after) = unfounded.fold((0, 0), |sum, case| (sum.0 + case.0, sum.1 + case.1));
        let added = usize::saturating_sub(after, before);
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Goals {
    pub min_caught_percent: Option<u8>,
    pub max_unfounded: Option<f64>,
}

impl Goals {
    /// A goal that the cases cannot show is missed.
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
