//! What a change does, for the person who reviews it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A short summary of the change, written by a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChangeSummary {
    /// About three sentences.
    pub text: String,
    /// The few places that a person should read first.
    pub read_first: Vec<KeyPlace>,
}

/// A place in a changed file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KeyPlace {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Why it matters, in a few words.
    pub why: String,
}
