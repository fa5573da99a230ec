//! The figures of a run as people read them. The text and the page say the same things in the same words.

mod page;
mod text;

use serde::Serialize;

use super::{
    compare::{Comparison, Difference},
    interval::Estimate,
    run::Setup,
    score::{BugScore, Figures, Scores},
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
    /// The file in which a person can settle what is in doubt.
    pub judgements: String,
}

struct Measure {
    name: &'static str,
    estimate: Option<Estimate>,
    unit: fn(f64) -> String,
}

impl Measure {
    fn value(&self) -> String {
        self.estimate.map_or_else(
            || "unknown".to_owned(),
            |estimate| (self.unit)(estimate.value),
        )
    }

    fn interval(&self) -> String {
        let interval = self.estimate.and_then(|estimate| estimate.interval);
        interval
            .map(|(low, high)| format!("{} to {}", (self.unit)(low), (self.unit)(high)))
            .unwrap_or_default()
    }
}

fn measures(figures: &Figures) -> [Measure; 7] {
    let measure = |name, estimate, unit| Measure {
        name,
        estimate,
        unit,
    };
    let percent: fn(f64) -> String = |share| format!("{:.0}%", share * 100.0);
    [
        measure("Bugs caught", figures.caught_share, percent),
        measure("Precision", figures.precision, percent),
        measure(
            "Findings per clean change",
            figures.findings_per_clean_change,
            |rate| format!("{rate:.2}"),
        ),
        measure(
            "Unfounded per clean change",
            figures.unfounded_per_clean_change,
            |rate| format!("{rate:.2}"),
        ),
        measure("Tokens per review", figures.tokens_per_review, |tokens| {
            format!("{tokens:.0}")
        }),
        measure("Cost per review", figures.cost_usd_per_review, |cost| {
            format!("${cost:.3}")
        }),
        measure("Time per review", figures.seconds_per_review, |seconds| {
            format!("{seconds:.1} s")
        }),
    ]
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

    fn byline(&self) -> String {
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
            described(setup)
        )
    }

    fn warnings(&self) -> Vec<String> {
        let played = "Played back: no model was called, and tokens and cost are as recorded.";
        let played = self.scores.setup.played_back.then(|| played.to_owned());
        let unfinished = self.scores.unfinished.iter();
        let unfinished = unfinished.map(|case| {
            format!(
                "{} is unfinished, and in no figure: {}",
                case.id, case.problem
            )
        });
        played.into_iter().chain(unfinished).collect()
    }
}

fn described(setup: &Setup) -> String {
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

fn bug_note(bug: &BugScore) -> &'static str {
    match bug.withheld {
        None => "",
        Some(WithheldReason::Rejected) => " (verification rejected a finding there)",
        Some(WithheldReason::Ungrounded) => " (a finding there quoted no real code)",
        Some(_) => " (the settings withheld a finding there)",
    }
}

impl Comparison {
    fn byline(&self) -> String {
        let mut text = format!(
            "{} in common. The baseline was {}.",
            count(self.shared, "case"),
            described(&self.baseline)
        );
        if !self.left_out.is_empty() {
            text += &format!(" Not compared: {}.", self.left_out.join(", "));
        }
        if self.before.caught != self.after.caught {
            text += &format!(
                " Chance alone would give such a difference in catches with p = {:.2}.",
                self.p_value
            );
        }
        text
    }
}

impl Difference {
    fn described(&self) -> String {
        let counts = [("caught", self.caught), ("unfounded", self.unfounded)].into_iter();
        let changed = counts
            .filter(|(_, (old, new))| old != new)
            .map(|(what, (old, new))| format!("{what} {old} → {new}"));
        changed.collect::<Vec<_>>().join(", ")
    }
}
