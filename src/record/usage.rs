//! The tokens, money and time that model calls used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a review spent. It is never posted on a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// In US dollars at list prices. Null when a model that was called has no known price.
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tokens {
    /// All input tokens, including the cached ones.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

/// One request to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Call {
    pub stage: Stage,
    /// What the call was for, such as an agent's id or the id of the finding that was verified.
    pub name: String,
    pub model: String,
    /// When the call started, in milliseconds since the start of the review.
    pub start_ms: u64,
    pub duration_ms: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Triage,
    #[default]
    Agent,
    Verification,
    Criteria,
    Labels,
    Summary,
    Reply,
}

impl Usage {
    /// Adds up the tokens and the cost of these calls.
    pub fn of(calls: Vec<Call>, seconds: f64) -> Self {
        let total = |count: fn(&Tokens) -> u64| {
            calls
                .iter()
                .fold(0, |sum: u64, call| sum.saturating_add(count(&call.tokens)))
        };
        Self {
            tokens: Tokens {
                input_tokens: total(|tokens| tokens.input_tokens),
                cached_tokens: total(|tokens| tokens.cached_tokens),
                output_tokens: total(|tokens| tokens.output_tokens),
            },
            cost_usd: calls
                .iter()
                .try_fold(0.0, |sum, call| Some(sum + call.cost_usd?)),
            seconds,
            calls,
        }
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self::of(
            [&self.calls[..], &other.calls].concat(),
            self.seconds + other.seconds,
        );
    }
}
