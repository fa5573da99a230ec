//! The review mode, which decides what agents run, and the record of what each agent did.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    #[default]
    Agents,
    Verified,
    Single,
    Triage,
    Gate,
    Checks,
}

/// What one agent did in a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentRun {
    pub id: String,
    pub name: String,
    pub status: AgentStatus,
    /// Why it ran, or did not.
    pub why: String,
    pub model: String,
    /// A digest of its prompt.
    pub prompt_version: String,
    /// How many of its new findings were confirmed or published.
    pub valid: u32,
    /// How many of its claims were rejected, or quoted code that does not exist.
    pub invalid: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentStatus {
    Ran,
    /// It had already read all of its files in an earlier review.
    Carried,
    Failed,
    #[default]
    NotRun,
}

/// The totals of one agent on a pull request, with one model and one prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Score {
    pub agent: String,
    pub model: String,
    pub prompt_version: String,
    pub reviews: u32,
    pub valid: u32,
    pub invalid: u32,
    pub fixed: u32,
    pub dismissed: u32,
}
