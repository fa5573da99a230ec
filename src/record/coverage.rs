//! The record of which changed files were read, and by which agents.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::change::{FileChange, Status};

/// Whether one changed file was read, and by which agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    pub change: Status,
    pub outcome: Outcome,
    /// The agents that read it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_by: Vec<String>,
    /// Why it was not read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

#[derive(
    Clone,
    Copy,
    Debug,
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
pub enum Outcome {
    Read,
    /// An earlier review read the same edit.
    Carried,
    /// Not source: a lockfile, a binary, data, or a generated, vendored or ignored file.
    Skipped,
    /// Source that the mode does not read, or that no model can read. A person has to review it.
    Unread,
    /// A failure or a limit prevented reading it, so the review is incomplete.
    Missed,
}

/// How many paths had each outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally(BTreeMap<Outcome, usize>);

impl FileCoverage {
    /// Returns the entry for a changed file that no agent read.
    pub fn not_read(file: &FileChange, outcome: Outcome, reason: &str) -> Self {
        Self {
            path: file.path.clone(),
            renamed_from: file.renamed_from.clone(),
            change: file.status,
            outcome,
            read_by: Vec::new(),
            reason: reason.to_owned(),
        }
    }
}

impl Tally {
    pub fn of(coverage: &[FileCoverage]) -> Self {
        let mut counts = BTreeMap::new();
        for file in coverage {
            *counts.entry(file.outcome).or_default() += 1;
        }
        Self(counts)
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.0.get(&outcome).copied().unwrap_or_default()
    }

    pub fn total(&self) -> usize {
        self.0
            .values()
            .fold(0, |total, count| total.saturating_add(*count))
    }
}

/// Parts of the change that the same agents have finished reading. The next review does not read them again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub agents: Vec<String>,
    /// Whether every agent that had to read these parts has done so.
    pub settled: bool,
    /// A digest of each part.
    pub digests: Vec<String>,
}
