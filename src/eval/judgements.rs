//! The judgements file, in which a person overrules the judging model.
//!
//! Each line is a question with an `answer` to fill in.

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    EvalError, jsonl,
    judge::{self, Pair, is_claim},
    opinion::Answer,
    run::{Run, Trial},
};
use crate::store::result_v1::Finding;

const JUDGEMENTS_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    answer: Option<bool>,
    question: Topic,
    case: String,
    finding: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    known: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model_says: Option<Answer>,
    id: String,
    version: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Topic {
    /// Is the finding about the known bug?
    SameDefect,
    /// Is the finding true, although the corpus does not list it?
    Founded,
}

/// The answers by question id. `None` means that the question is in the file and has no answer yet.
#[derive(Debug, Default)]
pub struct Judgements(HashMap<String, Option<bool>>);

impl Judgements {
    pub fn read(file: &str, text: &str) -> Result<Self, EvalError> {
        let mut answers = HashMap::new();
        jsonl::read(file, text, |question: &Question| {
            jsonl::check_version(question.version, JUDGEMENTS_VERSION)?;
            let kept: &mut Option<bool> = answers.entry(question.id.clone()).or_default();
            if kept
                .zip(question.answer)
                .is_some_and(|(earlier, now)| earlier != now)
            {
                return Err("an earlier line gives the opposite answer to this question".to_owned());
            }
            *kept = kept.or(question.answer);
            Ok(())
        })?;
        Ok(Self(answers))
    }

    /// Whether the finding is about the bug. A person's answer takes priority over the model's.
    pub fn same_defect(&self, trial: &Trial, pair: &Pair) -> Answer {
        match self.answer(&pair.id) {
            Some(true) => Answer::Yes,
            Some(false) => Answer::No,
            None => trial
                .opinions
                .get(&pair.id)
                .map_or(Answer::Unsure, |opinion| opinion.same_defect),
        }
    }

    /// Whether a person said that the finding is true.
    pub fn founded(&self, trial: &Trial, finding: &Finding) -> Option<bool> {
        self.answer(&judge::claim_id(trial, finding))
    }

    fn answer(&self, id: &str) -> Option<bool> {
        self.0.get(id).copied().flatten()
    }

    /// The questions that are not in the file yet. They are appended to it, so no answer is lost.
    pub fn new_questions(&self, run: &Run) -> Vec<Question> {
        let all = run
            .trials
            .iter()
            .filter(|trial| trial.problem.is_none())
            .flat_map(|trial| self.questions(trial));
        all.filter(|question| !self.0.contains_key(&question.id))
            .unique_by(|question| question.id.clone())
            .collect()
    }

    fn questions(&self, trial: &Trial) -> Vec<Question> {
        let about = |finding: &Finding| Question {
            answer: None,
            question: Topic::Founded,
            case: trial.case.id.clone(),
            finding: format!("{}: {}", finding.place(), finding.description),
            known: None,
            model_says: None,
            id: judge::claim_id(trial, finding),
            version: JUDGEMENTS_VERSION,
        };
        let pairs = judge::pairs(trial);
        let same_defect = pairs.iter().map(|pair| Question {
            question: Topic::SameDefect,
            known: Some(format!("{}: {}", pair.bug.place(), pair.bug.what)),
            model_says: trial
                .opinions
                .get(&pair.id)
                .map(|opinion| opinion.same_defect),
            id: pair.id.clone(),
            ..about(pair.finding)
        });
        let may_catch = |finding: &Finding| {
            pairs
                .iter()
                .any(|pair| pair.finding == finding && self.same_defect(trial, pair) != Answer::No)
        };
        let unmatched = trial
            .findings
            .iter()
            .filter(|finding| is_claim(finding) && !may_catch(finding));
        same_defect.chain(unmatched.map(about)).collect()
    }
}
