//! What a review asks the forge to do: its overall action, and changes to labels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// The overall result of a review.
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
    Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Approve,
    Comment,
    #[default]
    Failure,
    RequestChanges,
    Reject,
}

impl Action {
    /// Returns whether it requests changes or rejects the change.
    pub fn blocks(self) -> bool {
        matches!(self, Self::RequestChanges | Self::Reject)
    }
}

/// The labels to add or remove, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelActions {
    pub reason: String,
    pub actions: Vec<LabelAction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", content = "label", rename_all = "kebab-case")]
pub enum LabelAction {
    Add(String),
    Remove(String),
}
