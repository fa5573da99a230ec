//! The reasons why a review can be incomplete.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The first line of the gap's message when the rules are invalid. The details follow on the next lines.
pub const INVALID_SETTINGS: &str = "The review settings are invalid.";

/// One reason why a review is incomplete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub kind: GapKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// An agent, a verification or the run itself failed.
    Failure,
    NoModel,
    Budget,
    Time,
    /// The pull request has reached its daily limit of reviews.
    DailyLimit,
    /// Something was too large to read.
    Limit,
    /// Something that the verdict depends on, such as the linked issue, could not be fetched.
    Context,
    /// The review phase left no result.
    NoOutput,
    /// The pull request changed while it was being reviewed.
    Stale,
}

impl Gap {
    pub fn new(kind: GapKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }
}

impl GapKind {
    /// Returns the failure reason that fullsend uses for this kind.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Failure | Self::NoModel => "tool-failure",
            Self::Budget | Self::DailyLimit | Self::Limit => "token-limit",
            Self::Time => "time-budget",
            Self::Context => "missing-context",
            Self::NoOutput => "agent-no-output",
            Self::Stale => "stale-head",
        }
    }
}
