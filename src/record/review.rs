use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{FileCoverage, Finding, Gap, Outcome, Tally, Usage, Withheld, is_default};
use crate::git::Oid;

pub const REVIEW_VERSION: u32 = 1;

/// The result of a review: fullsend's result, with more fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "fs-review result", extend("required" = ["version", "action", "complete"]))]
pub struct Review {
    pub version: u32,
    pub action: Action,
    /// No filter or override changes this.
    pub complete: bool,
    /// fullsend's code for a failure. `gaps` says more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why there was no review at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_number: Option<u64>,
    /// Missing for a patch. For uncommitted work, the commit that it is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_sha: Option<Oid>,
    pub basis: Basis,
    pub mode: Mode,
    /// It came from a plain fullsend result, so its `action` is only ever lowered.
    #[serde(skip_serializing_if = "is_default")]
    pub imported: bool,
    /// The review as Markdown. Publishing writes it afresh from the other fields.
    pub body: String,
    pub findings: Vec<Finding>,
    pub withheld: Vec<Withheld>,
    /// Findings of an earlier review that this one found fixed.
    pub fixed: Vec<Finding>,
    pub criteria: Vec<Criterion>,
    /// Why the review is incomplete.
    pub gaps: Vec<Gap>,
    /// Every changed path, and what became of it.
    pub coverage: Vec<FileCoverage>,
    pub tally: Tally,
    /// Every enabled agent, whether or not it ran.
    pub agents: Vec<AgentRun>,
    /// What a reader should know about how the review went.
    pub notes: Vec<String>,
    pub context: ContextReport,
    pub triage: TriageReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_actions: Option<LabelActions>,
    /// What the next review need not read again.
    #[serde(skip_serializing_if = "is_default")]
    pub reading: Vec<Reading>,
    pub usage: Usage,
}

impl Review {
    pub fn has_gap(&self, kind: super::GapKind) -> bool {
        self.gaps.iter().any(|gap| gap.kind == kind)
    }

    /// Every changed file was skipped, as a lockfile is.
    pub fn has_nothing_to_review(&self) -> bool {
        self.action == Action::Approve
            && !self.imported
            && self.tally.count(Outcome::Skipped) == self.tally.total()
    }

    /// The findings that stand, also those that the settings or a dismissal keep from being shown.
    pub fn standing(&self) -> impl Iterator<Item = &Finding> {
        let filtered = self
            .withheld
            .iter()
            .filter(|withheld| withheld.reason.is_filter());
        self.findings
            .iter()
            .chain(filtered.map(|withheld| &withheld.finding))
    }
}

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

/// What a verdict belongs to, besides the head. When any of it changes, the verdict is withdrawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Basis {
    pub target: String,
    pub merge_bases: Vec<Oid>,
    /// A digest of the settings, agents, skills and guidance.
    pub rules: String,
    /// A digest of the title and the description.
    pub description: String,
    /// A digest of the linked issues.
    pub issues: String,
}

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
    /// Its new findings that were confirmed or published.
    pub valid: u32,
    /// Those that were rejected, or that cited no real code.
    pub invalid: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentStatus {
    Ran,
    /// Everything that it would read, it read in an earlier review.
    Carried,
    Failed,
    #[default]
    NotRun,
}

/// An acceptance criterion of a linked issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Criterion {
    /// `#12` or `ENG-12`.
    pub issue: String,
    pub text: String,
    /// Stands for the text where that is private, so that a dismissal stays with it.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: String,
    /// Whether it decides the verdict, or is only reported.
    pub binding: bool,
    pub judgement: Judgement,
    pub explanation: String,
    /// `file:line` of the code that shows it.
    pub place: Option<String>,
    pub quote: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    #[default]
    CannotTell,
    Met,
    Unmet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextReport {
    /// The issues that the description links.
    pub issues: Vec<String>,
    /// The guidance files that applied.
    pub guidance: Vec<String>,
    /// How many uses of changed symbols the agents were shown.
    pub callers: usize,
    /// Other checks on this commit. They are reported, and never a finding.
    pub ci: Vec<CiCheck>,
    /// Sources that failed or were cut short.
    pub problems: Vec<SourceProblem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceProblem {
    pub source: String,
    pub problem: String,
}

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TriageReport {
    pub risk: Option<Risk>,
    /// What the description claims, in mode `triage`.
    pub claims: Vec<String>,
    /// In mode `triage`, the highest score first.
    pub batches: Vec<ScoredBatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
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

/// Parts of the change that the same agents have finished reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub agents: Vec<String>,
    /// No other agent has to read them.
    pub settled: bool,
    pub digests: Vec<String>,
}
