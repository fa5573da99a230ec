//! Names and formats the figures of a report.

use crate::eval::{figures::Figures, interval::Estimate};

/// One figure, with its name and format.
pub struct Measure {
    pub topic: Topic,
    pub name: &'static str,
    pub estimate: Option<Estimate>,
    unit: fn(f64) -> String,
    /// Whether the page also shows it at the top.
    pub is_key: bool,
}

/// The part of the page that shows a measure.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Catches,
    Verdicts,
    Noise,
    Cost,
}

impl Measure {
    pub fn value(&self) -> String {
        self.estimate.map_or_else(
            || "unknown".to_owned(),
            |estimate| (self.unit)(estimate.value),
        )
    }

    pub fn interval(&self) -> String {
        let interval = self.estimate.and_then(|estimate| estimate.interval);
        interval
            .map(|(low, high)| format!("{} to {}", (self.unit)(low), (self.unit)(high)))
            .unwrap_or_default()
    }
}

pub fn measures(figures: &Figures) -> Vec<Measure> {
    use Topic::{Catches, Cost, Noise, Verdicts};
    let measure = |topic, name, estimate, unit| Measure {
        topic,
        name,
        estimate,
        unit,
        is_key: false,
    };
    let key = |measure| Measure {
        is_key: true,
        ..measure
    };
    let percent: fn(f64) -> String = |share| format!("{:.0}%", share * 100.0);
    let rate: fn(f64) -> String = |rate| format!("{rate:.2}");
    let tokens: fn(f64) -> String = |tokens| format!("{tokens:.0}");
    let dollars: fn(f64) -> String = |cost| format!("${cost:.3}");
    let seconds: fn(f64) -> String = |seconds| format!("{seconds:.1} s");
    vec![
        key(measure(
            Catches,
            "Bugs caught",
            figures.caught_share,
            percent,
        )),
        key(measure(
            Verdicts,
            "Bugs blocked",
            figures.bugs_blocked_share,
            percent,
        )),
        key(measure(
            Verdicts,
            "Clean changes blocked",
            figures.clean_blocked_share,
            percent,
        )),
        measure(
            Verdicts,
            "Changes approved",
            figures.approved_share,
            percent,
        ),
        measure(
            Verdicts,
            "Clean changes approved",
            figures.clean_approved_share,
            percent,
        ),
        key(measure(Catches, "Precision", figures.precision, percent)),
        measure(
            Noise,
            "Findings per clean change",
            figures.findings_per_clean_change,
            rate,
        ),
        key(measure(
            Noise,
            "Unfounded per clean change",
            figures.unfounded_per_clean_change,
            rate,
        )),
        measure(Cost, "Tokens per review", figures.tokens_per_review, tokens),
        key(measure(
            Cost,
            "Cost per review",
            figures.cost_usd_per_review,
            dollars,
        )),
        key(measure(
            Cost,
            "Time per review",
            figures.seconds_per_review,
            seconds,
        )),
    ]
}
