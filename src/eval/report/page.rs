//! The report as one HTML page.

use std::iter::zip;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Report, bug_note,
    measures::{Measure, Topic, measures},
};
use crate::{
    eval::{
        compare::Comparison,
        figures::Figures,
        score::{CaseScore, Catch},
    },
    render::page::{Bar, Plot, Tone, page},
};

impl Report {
    pub fn html(&self) -> String {
        let cases = &self.scores.cases;
        let all = measures(&self.scores.figures);
        let by_tokens = cases
            .iter()
            .sorted_by_key(|case| std::cmp::Reverse(case.tokens));
        let data = json!({
            "headline": self.headline(),
            "subtitle": self.subtitle(),
            "warnings": self.warnings(),
            "failures": self.failures,
            "judgements": self.judgements,
            "tiles": all.iter().filter(|each| each.is_key).map(|each| (each.name, each.value())).collect_vec(),
            "shares": Plot::up_to(1.0, self.bars(Topic::Catches)),
            "verdicts": Plot::up_to(1.0, self.bars(Topic::Verdicts)),
            "approved_bugs": self.approved_bugs().collect_vec(),
            "rates": Plot::fitted(self.bars(Topic::Noise)),
            "spending": measures_of(Topic::Cost, &self.scores.figures).map(|each| (each.name, each.value(), each.interval())).collect_vec(),
            "tokens": Plot::fitted(by_tokens.map(token_bar)),
            "comparison": self.comparison.as_ref().map(compared),
            "cases": cases.iter().map(card).collect_vec(),
        });
        page(include_str!("page.html"), data)
    }

    /// The bars for one topic. With a baseline, each measure has two, which cover only the shared cases.
    fn bars(&self, topic: Topic) -> Vec<Bar> {
        let Some(comparison) = &self.comparison else {
            return measures_of(topic, &self.scores.figures)
                .map(|measure| bar(&measure, ""))
                .collect();
        };
        let pairs = zip(
            measures_of(topic, &comparison.before),
            measures_of(topic, &comparison.after),
        );
        pairs
            .flat_map(|(before, after)| {
                [
                    bar(&before, ", baseline").toned(Tone::Warn),
                    bar(&after, ""),
                ]
            })
            .collect()
    }
}

fn measures_of(topic: Topic, figures: &Figures) -> impl Iterator<Item = Measure> {
    measures(figures)
        .into_iter()
        .filter(move |measure| measure.topic == topic)
}

fn bar(measure: &Measure, suffix: &str) -> Bar {
    let interval = measure.estimate.and_then(|estimate| estimate.interval);
    let text = interval.map_or_else(
        || measure.value(),
        |_| format!("{} ({})", measure.value(), measure.interval()),
    );
    let value = measure.estimate.map_or(0.0, |estimate| estimate.value);
    Bar {
        interval,
        ..Bar::new(format!("{}{suffix}", measure.name), value, text)
    }
}

fn token_bar(case: &CaseScore) -> Bar {
    let cost = case
        .cost_usd
        .map(|cost| format!(", ${cost:.3}"))
        .unwrap_or_default();
    Bar::new(
        &case.id,
        case.tokens as f64,
        format!("{}{cost}", case.tokens),
    )
}

fn compared(comparison: &Comparison) -> Value {
    let pairs = zip(measures(&comparison.before), measures(&comparison.after));
    json!({
        "subtitle": comparison.subtitle(),
        "rows": pairs.map(|(before, after)| (before.name, before.value(), after.value())).collect_vec(),
        "differences": comparison.differences.iter().map(|case| (&case.id, case.describe())).collect_vec(),
    })
}

fn card(case: &CaseScore) -> Value {
    let caught = case.bugs_that_are(Catch::Caught);
    let unfounded = case.unfounded();
    let mut summary = if case.bugs.is_empty() {
        "clean".to_owned()
    } else {
        format!("caught {caught} of {}", case.bugs.len())
    };
    for (number, what) in [
        (case.bugs_that_are(Catch::Doubtful), "doubtful"),
        (unfounded, "unfounded"),
    ] {
        if number > 0 {
            summary += &format!(", {number} {what}");
        }
    }
    if case.is_blocked() == Some(true) {
        summary += ", blocked";
    } else if case.is_approved() == Some(true) {
        summary += ", approved";
    }
    let tone = match case.bugs_that_are(Catch::Missed) {
        0 if caught == case.bugs.len() && unfounded == 0 => Tone::Good,
        0 => Tone::Warn,
        _ => Tone::Bad,
    };
    json!({ "score": case, "summary": summary, "tone": tone, "notes": case.bugs.iter().map(bug_note).collect_vec() })
}
