//! One line of `doctor`'s report.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Ok,
    Skipped,
    /// Advice, or a setting that the token cannot see.
    Note,
    Warning,
    Failed,
}

pub struct Diagnosis {
    pub topic: &'static str,
    pub health: Health,
    pub text: String,
}

impl Diagnosis {
    pub(super) fn new(topic: &'static str, health: Health, text: impl Display) -> Self {
        Self {
            topic,
            health,
            text: text.to_string(),
        }
    }

    pub(super) fn of(topic: &'static str, outcome: Result<impl Display, impl Display>) -> Self {
        outcome.map_or_else(
            |error| Self::new(topic, Health::Failed, error),
            |text| Self::new(topic, Health::Ok, text),
        )
    }
}
