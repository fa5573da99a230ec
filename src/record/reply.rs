//! What came of people's questions and arguments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A person's argument that verification accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rebuttal {
    pub by: String,
    /// The person could also have dismissed the finding, so the change may still be approved.
    pub by_teammate: bool,
    /// The person's words.
    pub argument: String,
    /// Why verification agreed.
    pub reasoning: String,
}
