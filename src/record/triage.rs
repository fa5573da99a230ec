//! The results of triage: the risk of the change, and in mode `triage` the scores of its hunks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// The results of triage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TriageReport {
    pub risk: Option<Risk>,
    /// Whether triage failed for some of the change. If so, the real risk may be higher.
    #[serde(skip_serializing_if = "super::is_default")]
    pub failed: bool,
    /// What the description claims, in mode `triage`.
    pub claims: Vec<String>,
    /// The scored hunks in mode `triage`, the highest score first.
    pub batches: Vec<ScoredBatch>,
}

// This is part of the schema of a model's answer. A doc comment on it would be sent to the model.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Risk {
    Low,
    Medium,
    High,
}

/// The hunks of one category, with scores from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScoredBatch {
    pub category: String,
    pub files: Vec<String>,
    pub concern: f64,
    pub drift: f64,
    pub risk: f64,
    pub rules: f64,
    pub flagged: bool,
    pub read: bool,
}
