//! What is kept with a finding so that later jobs can follow it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Data for following a finding from one review to the next. Only fs-review needs to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tracking {
    /// A digest of its first description. It tells apart two defects that overlapping jobs gave one id.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// Counts the reviews that changed it or confirmed it. Of two copies, the higher is the later.
    pub version: u32,
    /// A digest of the revision at which its status was last decided.
    pub checked: String,
    /// A digest of the rules under which it was last verified.
    pub rules: String,
    /// How often it was partly fixed, and so moved to a new thread.
    #[serde(skip_serializing_if = "is_default")]
    pub moves: u32,
    /// How often a person's argument withdrew it, or a person reopened it.
    #[serde(skip_serializing_if = "is_default")]
    pub reversals: u32,
    /// A person reopened it, so only a fix or a teammate closes it again.
    #[serde(skip_serializing_if = "is_default")]
    pub reopened: bool,
    /// Its quote was not in the code when it was last checked.
    #[serde(skip_serializing_if = "is_default")]
    pub quote_gone: bool,
    /// The number of lines and the digest of a quote that was dropped to save room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_quote: Option<(usize, String)>,
}
