//! Computes the totals and estimates of a run from the scores of its cases. Pure.

use itertools::Itertools;
use serde::Serialize;

use super::{
    corpus::Kind,
    interval::{self, Estimate},
    judgements::Judgements,
    run::{Run, Setup},
    score::{CaseScore, Catch, Standing},
};

/// The scores of a whole run.
#[derive(Debug, Serialize)]
pub struct Scores {
    pub setup: Setup,
    pub figures: Figures,
    /// The ids of the cases with a known bug that would have been approved. `None` if a verdict is unknown.
    pub approved_with_bug: Option<Vec<String>>,
    pub cases: Vec<CaseScore>,
    pub unfinished: Vec<Unfinished>,
}

#[derive(Debug, Serialize)]
pub struct Unfinished {
    pub id: String,
    pub problem: String,
}

#[derive(Debug, Serialize)]
pub struct Figures {
    pub bugs: usize,
    pub caught: usize,
    pub doubtful: usize,
    pub clean_changes: usize,
    pub caught_share: Option<Estimate>,
    /// This and the next three are `None` if the verdict of one of their cases is unknown.
    pub bugs_blocked_share: Option<Estimate>,
    pub clean_blocked_share: Option<Estimate>,
    pub approved_share: Option<Estimate>,
    pub clean_approved_share: Option<Estimate>,
    pub findings_per_clean_change: Option<Estimate>,
    pub unfounded_per_clean_change: Option<Estimate>,
    pub precision: Option<Estimate>,
    pub tokens_per_review: Option<Estimate>,
    /// `None` if a model has no known price.
    pub cost_usd_per_review: Option<Estimate>,
    /// `None` if the answers were played back, because that takes no time.
    pub seconds_per_review: Option<Estimate>,
}

impl Scores {
    pub fn of(run: &Run, judgements: &Judgements) -> Self {
        let mut cases = Vec::new();
        let mut unfinished = Vec::new();
        for trial in &run.trials {
            match &trial.problem {
                None => cases.push(CaseScore::of(trial, judgements)),
                Some(problem) => unfinished.push(Unfinished {
                    id: trial.case.id.clone(),
                    problem: problem.clone(),
                }),
            }
        }
        let figures = Figures::of(&cases.iter().collect_vec(), &run.setup);
        let approved_with_bug = cases.iter().filter(|case| case.is_approved_with_bug());
        Self {
            setup: run.setup.clone(),
            approved_with_bug: figures
                .approved_share
                .map(|_| approved_with_bug.map(|case| case.id.clone()).collect()),
            figures,
            cases,
            unfinished,
        }
    }
}

impl Figures {
    pub fn of(cases: &[&CaseScore], setup: &Setup) -> Self {
        let sum = |cases: &[&CaseScore], count: fn(&CaseScore) -> usize| {
            cases.iter().map(|case| count(case)).sum()
        };
        let mean = |value: fn(&CaseScore) -> Option<f64>| {
            interval::mean(
                &cases
                    .iter()
                    .map(|case| value(case))
                    .collect::<Option<Vec<_>>>()?,
            )
        };
        let clean = cases
            .iter()
            .copied()
            .filter(|case| case.kind == Kind::Clean)
            .collect_vec();
        let bugs = sum(cases, |case| case.bugs.len());
        let caught = sum(cases, |case| case.bugs_that_are(Catch::Caught));
        let right: usize = sum(cases, |case| {
            case.findings_that_are([Standing::Catch, Standing::Founded])
        });
        Self {
            bugs,
            caught,
            doubtful: sum(cases, |case| case.bugs_that_are(Catch::Doubtful)),
            clean_changes: clean.len(),
            caught_share: interval::share(caught, bugs),
            bugs_blocked_share: share_of(
                cases
                    .iter()
                    .flat_map(|case| &case.bugs)
                    .map(|bug| bug.blocked),
            ),
            clean_blocked_share: share_of(clean.iter().map(|case| case.is_blocked())),
            approved_share: share_of(cases.iter().map(|case| case.is_approved())),
            clean_approved_share: share_of(clean.iter().map(|case| case.is_approved())),
            findings_per_clean_change: interval::rate(
                sum(&clean, |case| case.findings.len()),
                clean.len(),
            ),
            unfounded_per_clean_change: interval::rate(
                sum(&clean, CaseScore::unfounded),
                clean.len(),
            ),
            precision: interval::share(right, right + sum(cases, CaseScore::unfounded)),
            tokens_per_review: mean(|case| Some(case.tokens as f64)),
            cost_usd_per_review: mean(|case| case.cost_usd),
            seconds_per_review: mean(|case| Some(case.seconds)).filter(|_| !setup.played_back),
        }
    }
}

/// The share of the answers that are yes, if all are known.
fn share_of(answers: impl Iterator<Item = Option<bool>>) -> Option<Estimate> {
    let answers: Vec<bool> = answers.collect::<Option<_>>()?;
    interval::share(answers.iter().filter(|yes| **yes).count(), answers.len())
}

#[cfg(test)]
mod tests {
    use crate::eval::{Judgements, Run, Scores};

    #[test]
    fn a_doubtful_finding_is_neither_a_catch_nor_noise() {
        let figures = Scores::of(&Run::stored(), &Judgements::default()).figures;
        assert_eq!((figures.bugs, figures.caught, figures.doubtful), (2, 1, 1));
        assert_eq!(figures.precision.unwrap().value, 0.5);
        assert_eq!(figures.findings_per_clean_change.unwrap().value, 2.0);
        assert_eq!(figures.unfounded_per_clean_change.unwrap().value, 1.0);
    }

    #[test]
    fn a_run_without_verdicts_has_no_figure_about_them() {
        let scores = Scores::of(&Run::stored(), &Judgements::default());
        let figures = scores.figures;
        let shares = [
            figures.bugs_blocked_share,
            figures.clean_blocked_share,
            figures.approved_share,
            figures.clean_approved_share,
        ];
        assert_eq!((shares, scores.approved_with_bug), ([None; 4], None));
    }

    #[test]
    fn one_unknown_price_leaves_the_cost_unknown() {
        let mut run = Run::stored();
        assert!(
            Scores::of(&run, &Judgements::default())
                .figures
                .cost_usd_per_review
                .is_some()
        );
        run.trials[0].cost_usd = None;
        assert_eq!(
            Scores::of(&run, &Judgements::default())
                .figures
                .cost_usd_per_review,
            None
        );
    }
}
