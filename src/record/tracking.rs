//! The data that later jobs need to follow a finding across commits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Data for following a finding from one review to the next. Only fs-review needs to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tracking {
    /// A digest of its first description. It distinguishes two defects to which overlapping jobs gave the same id.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// Counts the reviews that changed or confirmed it. Of two copies, the one with the higher version is newer.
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
    /// Whether a person reopened it. If so, only a fix or a teammate can close it again.
    #[serde(skip_serializing_if = "is_default")]
    pub reopened: bool,
    /// Whether its quote was missing from the code when it was last checked.
    #[serde(skip_serializing_if = "is_default")]
    pub quote_gone: bool,
    /// The line count and the digest of its quote, if the quote was dropped to make the state smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_quote: Option<(usize, String)>,
}
