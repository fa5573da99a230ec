//! The report on a run. This file has the wording that the text and the HTML page share.

mod measures;
mod page;
mod text;

use serde::Serialize;

use super::{
    compare::{Comparison, Difference},
    figures::{Figures, Scores},
    run::Setup,
    score::{BugScore, Catch},
};
use crate::{render::count, store::result_v1::WithheldReason};

pub const REPORT_VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub version: u32,
    #[serde(flatten)]
    pub scores: Scores,
    pub comparison: Option<Comparison>,
    /// Regressions and missed goals.
    pub failures: Vec<String>,
    /// The path of the judgements file, in which a person answers the open questions.
    pub judgements: String,
}

impl Report {
    fn headline(&self) -> String {
        let Figures {
            caught,
            bugs,
            doubtful,
            ..
        } = self.scores.figures;
        let doubt = if doubtful > 0 {
            format!(", and {doubtful} doubtful")
        } else {
            String::new()
        };
        format!("Caught {caught} of {}{doubt}", count(bugs, "known bug"))
    }

    fn subtitle(&self) -> String {
        let Scores {
            setup,
            figures,
            cases,
            ..
        } = &self.scores;
        format!(
            "{}, {} clean; {}",
            count(cases.len(), "case"),
            figures.clean_changes,
            describe(setup)
        )
    }

    fn warnings(&self) -> Vec<String> {
        let played = "Played back: no model was called, and tokens and cost are as recorded.";
        let played = self.scores.setup.played_back.then(|| played.to_owned());
        let unfinished = self.scores.unfinished.iter();
        let unfinished = unfinished.map(|case| {
            format!(
                "{} is unfinished, so the figures leave it out: {}",
                case.id, case.problem
            )
        });
        let no_verdicts = "The run was saved without verdicts, so what it blocked and approved is unknown. \
            To measure that, run it again with `--restart`.";
        let lacks_verdicts = self.scores.cases.iter().any(|case| case.verdict.is_none());
        let no_verdicts = lacks_verdicts.then(|| no_verdicts.to_owned());
        played
            .into_iter()
            .chain(no_verdicts)
            .chain(unfinished)
            .collect()
    }

    /// The known bugs in the changes that would have been approved, each with its case's id.
    fn approved_bugs(&self) -> impl Iterator<Item = (&str, &BugScore)> {
        let cases = self
            .scores
            .cases
            .iter()
            .filter(|case| case.is_approved_with_bug());
        cases.flat_map(|case| case.bugs.iter().map(|bug| (case.id.as_str(), bug)))
    }
}

fn describe(setup: &Setup) -> String {
    let mode = setup
        .mode
        .map(|mode| format!(", mode {mode}"))
        .unwrap_or_default();
    let played = if setup.played_back {
        ", played back"
    } else {
        ""
    };
    let judge = setup.judge.as_deref().unwrap_or("no model");
    format!(
        "reviewed by {}{mode}{played}; judged by {judge}",
        setup.model.as_deref().unwrap_or("no model")
    )
}

/// Explains why a bug was missed or not blocked, if the reason is known.
fn bug_note(bug: &BugScore) -> &'static str {
    match bug.withheld {
        None if bug.result == Catch::Caught && bug.blocked == Some(false) => {
            " (its finding does not block)"
        }
        None => "",
        Some(WithheldReason::Rejected) => " (verification rejected a finding there)",
        Some(WithheldReason::Ungrounded) => " (a finding there quoted code that does not exist)",
        Some(_) => " (the settings withheld a finding there)",
    }
}

impl Comparison {
    fn subtitle(&self) -> String {
        let mut text = format!(
            "{} in common. The baseline was {}.",
            count(self.shared, "case"),
            describe(&self.baseline)
        );
        if !self.left_out.is_empty() {
            text += &format!(" Not compared: {}.", self.left_out.join(", "));
        }
        if self.before.caught != self.after.caught {
            text += &format!(
                " Sign test on the difference in catches: p = {:.2}.",
                self.p_value
            );
        }
        text
    }
}

impl Difference {
    fn describe(&self) -> String {
        let counts = [("caught", self.caught), ("unfounded", self.unfounded)].into_iter();
        let changed = counts
            .filter(|(_, (old, new))| old != new)
            .map(|(what, (old, new))| format!("{what} {old} → {new}"));
        changed.collect::<Vec<_>>().join(", ")
    }
}
