//! The acceptance criteria of linked issues, and whether the change meets them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// An acceptance criterion of a linked issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Criterion {
    /// The issue's reference, such as `#12` or `ENG-12`.
    pub issue: String,
    pub text: String,
    /// A digest of the text, set if the issue is private. A dismissal uses it to identify the criterion.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: String,
    /// Whether it affects the verdict. Otherwise it is only reported.
    pub binding: bool,
    pub judgement: Judgement,
    pub explanation: String,
    /// The `file:line` of the code that supports the judgement.
    pub place: Option<String>,
    pub quote: Option<String>,
}

// This is part of the schema of a model's answer. A doc comment on it would be sent to the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    #[default]
    CannotTell,
    Met,
    Unmet,
}
