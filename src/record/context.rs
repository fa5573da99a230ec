//! The record of the context that agents were given besides the diff.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::is_default;

/// The context that agents were given besides the diff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextReport {
    /// The issues that the description links.
    pub issues: Vec<String>,
    /// The guidance files that applied.
    pub guidance: Vec<String>,
    /// How many uses of changed symbols the agents were shown.
    pub callers: usize,
    /// The other CI checks on this commit. They are reported, but never become findings.
    pub ci: Vec<CiCheck>,
    /// The sources of context that failed or were truncated.
    pub problems: Vec<SourceProblem>,
}

/// The `source` of a problem with fetching CI results.
pub const CI_SOURCE: &str = "ci";

impl ContextReport {
    /// Returns whether CI results could not be fetched.
    pub fn lacks_ci(&self) -> bool {
        self.problems.iter().any(|it| it.source == CI_SOURCE)
    }
}

/// A source of context that failed or was truncated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceProblem {
    pub source: String,
    pub problem: String,
}

/// One CI job or commit status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CiCheck {
    pub name: String,
    pub result: CiResult,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CiResult {
    Failed,
    Running,
    Passed,
    Skipped,
}
