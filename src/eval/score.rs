//! Scores each case of a run: which bugs were caught, and which findings are unfounded. Pure.

use serde::Serialize;

use super::{
    corpus::{Bug, Case, Kind},
    judge::{self, Pair, is_claim},
    judgements::Judgements,
    opinion::Answer,
    run::{Trial, TrialVerdict},
};
use crate::store::result_v1::{Finding, WithheldReason};

#[derive(Debug, Serialize)]
pub struct CaseScore {
    #[serde(skip)]
    pub case: Case,
    pub id: String,
    pub kind: Kind,
    pub verdict: Option<TrialVerdict>,
    pub bugs: Vec<BugScore>,
    pub findings: Vec<FindingScore>,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct BugScore {
    pub place: String,
    pub what: String,
    pub result: Catch,
    /// Whether a finding that catches it blocks. `None` if the case's verdict is unknown.
    pub blocked: Option<bool>,
    /// For a missed bug, why a finding at its place was withheld.
    pub withheld: Option<WithheldReason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Catch {
    Missed,
    Doubtful,
    Caught,
}

#[derive(Debug, Serialize)]
pub struct FindingScore {
    pub place: String,
    pub description: String,
    pub standing: Standing,
}

/// How a finding counts in the figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    /// It is about a known bug.
    Catch,
    /// It is at a known bug's place, but it is not known whether it is about that bug.
    Doubtful,
    /// A person says that it is true.
    Founded,
    /// It matches no known bug, and no person has judged it. It counts as unfounded.
    Unmatched,
    /// A person says that it is false.
    Unfounded,
    /// A suggestion or a nitpick, which claims no defect.
    Advice,
}

impl CaseScore {
    pub fn of(trial: &Trial, judgements: &Judgements) -> Self {
        let pairs = judge::pairs(trial);
        let best =
            |among: &dyn Fn(&&Pair) -> bool| {
                let results = pairs.iter().filter(among).map(|pair| {
                    match judgements.same_defect(trial, pair) {
                        Answer::Yes => Catch::Caught,
                        Answer::Unsure => Catch::Doubtful,
                        Answer::No => Catch::Missed,
                    }
                });
                results.max().unwrap_or(Catch::Missed)
            };
        let bug_score = |bug: &Bug| {
            let result = best(&|pair| pair.bug == bug);
            let withheld = trial
                .withheld
                .iter()
                .find(|withheld| judge::is_at(&withheld.finding, bug));
            let withheld = withheld
                .filter(|_| result == Catch::Missed)
                .map(|withheld| withheld.reason);
            BugScore {
                place: bug.place(),
                what: bug.what.clone(),
                result,
                blocked: trial.verdict.map(|_| {
                    best(&|pair| pair.bug == bug && pair.finding.blocking) == Catch::Caught
                }),
                withheld,
            }
        };
        let finding_score = |finding: &Finding| FindingScore {
            place: finding.place(),
            description: finding.description.clone(),
            standing: match (
                best(&|pair| pair.finding == finding),
                judgements.founded(trial, finding),
            ) {
                (Catch::Caught, _) => Standing::Catch,
                (Catch::Doubtful, _) => Standing::Doubtful,
                _ if !is_claim(finding) => Standing::Advice,
                (_, Some(true)) => Standing::Founded,
                (_, Some(false)) => Standing::Unfounded,
                (_, None) => Standing::Unmatched,
            },
        };
        Self {
            case: trial.case.clone(),
            id: trial.case.id.clone(),
            kind: trial.case.kind,
            verdict: trial.verdict,
            bugs: trial.case.bugs.iter().map(bug_score).collect(),
            findings: trial.findings.iter().map(finding_score).collect(),
            tokens: trial
                .tokens
                .input_tokens
                .saturating_add(trial.tokens.output_tokens),
            cost_usd: trial.cost_usd,
            seconds: trial.seconds,
        }
    }

    pub fn is_approved_with_bug(&self) -> bool {
        self.is_approved() == Some(true) && !self.bugs.is_empty()
    }

    pub fn is_approved(&self) -> Option<bool> {
        self.verdict.map(|verdict| verdict.approved)
    }

    pub fn is_blocked(&self) -> Option<bool> {
        self.verdict.map(|verdict| verdict.action.blocks())
    }

    pub fn bugs_that_are(&self, result: Catch) -> usize {
        self.bugs.iter().filter(|bug| bug.result == result).count()
    }

    pub fn unfounded(&self) -> usize {
        self.findings_that_are([Standing::Unmatched, Standing::Unfounded])
    }

    pub fn findings_that_are(&self, standings: [Standing; 2]) -> usize {
        self.findings
            .iter()
            .filter(|finding| standings.contains(&finding.standing))
            .count()
    }
}
