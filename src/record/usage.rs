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
    /// Cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

/// One request to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Call {
    pub stage: Stage,
    /// Who asked: an agent's id, or the id of the finding being verified.
    pub name: String,
    pub model: String,
    /// Since the review began.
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
