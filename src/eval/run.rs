//! The saved form of a run. It has no figures: each report computes them again, using the latest judgements.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{EvalError, corpus::Case, jsonl, opinion::Opinion};
use crate::{
    policy::{Conclusion, Report},
    record::{Action, Mode, Tokens},
    save,
    store::result_v1::{Finding, Review, Withheld},
};

pub const RUN_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    pub setup: Setup,
    /// Sorted by case id.
    pub trials: Vec<Trial>,
}

/// The models, mode and rules of a run. A run can be resumed only with the same setup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub model: Option<String>,
    pub judge: Option<String>,
    /// `None` if each case's settings choose it.
    pub mode: Option<Mode>,
    pub played_back: bool,
    /// A digest of the prompts, of the operator's settings and of any rules that replace the cases' own.
    pub rules: String,
}

/// The review of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub case: Case,
    /// Why the review did not finish. The figures leave such a case out, and the next run tries it again.
    pub problem: Option<String>,
    /// `None` for an unfinished case, and in a run that 0.1.0 saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<TrialVerdict>,
    pub findings: Vec<Finding>,
    /// Kept so that a miss can be traced to grounding or to verification.
    pub withheld: Vec<Withheld>,
    /// The judging model's opinions, by pair id.
    pub opinions: BTreeMap<String, Opinion>,
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
}

/// What the review would have done to the change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialVerdict {
    pub action: Action,
    /// Whether it would have got our approval, and not only a green status.
    pub approved: bool,
}

impl Trial {
    pub fn of(case: &Case, report: &Report) -> Self {
        let verdict = &report.verdict;
        Self {
            verdict: verdict.is_complete().then(|| TrialVerdict {
                action: verdict.action(),
                approved: verdict.conclusion == Conclusion::Approved,
            }),
            ..Self::of_result(case, Review::of_report(report, String::new()))
        }
    }

    fn of_result(case: &Case, review: Review) -> Self {
        Self {
            case: case.clone(),
            verdict: None,
            problem: (!review.complete).then(|| {
                review
                    .gaps
                    .first()
                    .map(|gap| gap.message.clone())
                    .unwrap_or_default()
            }),
            // A finding that comes only from the rules, such as a protected path, says nothing about the code.
            findings: review
                .findings
                .into_iter()
                .filter(|finding| finding.found_by != ["policy"])
                .collect(),
            withheld: review.withheld,
            opinions: BTreeMap::new(),
            tokens: review.usage.tokens,
            cost_usd: if review.usage.calls.is_empty() {
                Some(0.0)
            } else {
                review.usage.cost_usd
            },
            seconds: review.usage.seconds,
        }
    }

    pub fn unfinished(case: &Case, problem: String) -> Self {
        Self {
            problem: Some(problem),
            ..Self::of_result(case, Review::default())
        }
    }
}

impl Run {
    pub fn new(setup: Setup) -> Self {
        Self {
            version: RUN_VERSION,
            setup,
            trials: Vec::new(),
        }
    }

    pub fn read(file: &str, text: &str) -> Result<Self, EvalError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bad = |problem| EvalError::BadRun {
            file: file.to_owned(),
            problem,
        };
        let Versioned { version } =
            serde_json::from_str(text).map_err(|error| bad(error.to_string()))?;
        jsonl::check_version(version, RUN_VERSION).map_err(bad)?;
        serde_json::from_str(text).map_err(|error| bad(error.to_string()))
    }

    /// Returns the run if it has this setup. Mixing two setups would give figures that describe neither.
    pub fn resumed(self, file: &str, setup: &Setup) -> Result<Self, EvalError> {
        let own = &self.setup;
        let differences = [
            ("model", own.model != setup.model),
            ("judge", own.judge != setup.judge),
            ("mode", own.mode != setup.mode),
            (
                "source of answers (live or played back)",
                own.played_back != setup.played_back,
            ),
            ("set of prompts and rules", own.rules != setup.rules),
        ];
        match differences.into_iter().find(|(_, differs)| *differs) {
            Some((what, _)) => Err(EvalError::DifferentSetup {
                file: file.to_owned(),
                what,
            }),
            None => Ok(self),
        }
    }

    /// The finished review of this case, if there is one, with the labels that the corpus has now.
    pub fn finished(&self, case: &Case) -> Option<Trial> {
        let trial = self
            .trials
            .iter()
            .find(|trial| trial.case.is_same_change(case) && trial.problem.is_none())?;
        Some(Trial {
            case: case.clone(),
            ..trial.clone()
        })
    }

    /// Adds a trial, replacing any earlier one for the same case.
    pub fn keep(&mut self, trial: Trial) {
        self.trials.retain(|old| old.case.id != trial.case.id);
        self.trials.push(trial);
        self.trials
            .sort_by(|one, other| one.case.id.cmp(&other.case.id));
    }

    /// Drops the trials of all other cases.
    pub fn only(mut self, cases: &[Case]) -> Self {
        self.trials
            .retain(|trial| cases.iter().any(|case| case.id == trial.case.id));
        self
    }

    pub fn save(&self, file: &Path) -> Result<(), EvalError> {
        save::as_json(file, self).map_err(|source| EvalError::CannotSave {
            file: file.display().to_string(),
            source,
        })
    }
}

#[cfg(test)]
impl Run {
    /// The fixture: one bug caught, one doubtful, and a clean change with one issue.
    pub fn stored() -> Self {
        Self::read("run", include_str!("../../tests/fixtures/eval/run-v1.json")).unwrap()
    }
}
