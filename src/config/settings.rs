//! The types of `.fs-review.yaml`, and their defaults.
//!
//! The doc comment of each field is shown to users, in an editor's tooltip and in `docs/reference/settings.md`. After
//! changing one, run `UPDATE_SCHEMAS=1 cargo test schema`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    Approve, Globs, Labels, LowRisk, branches::BranchPattern, names_login, protected, values,
};
use crate::record::{Category, Mode, Severity};

/// The settings of fs-review for one repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "fs-review settings")]
pub struct Settings {
    /// A settings file to inherit from: a relative path, or a URL that the operator allows.
    pub base: Option<String>,
    /// `agents`, `verified`, `single`, `triage`, `gate` or `checks`.
    #[serde(deserialize_with = "values::choice")]
    pub mode: Mode,
    /// Report only: never approve, request changes, set an outcome label or close.
    #[serde(deserialize_with = "values::or_default")]
    pub advisory: bool,
    /// Files that are not reviewed.
    pub ignore: Globs,
    /// Review only pull requests that touch one of these paths. Empty means all.
    pub paths: Globs,
    /// Logins whose pull requests are skipped.
    #[serde(deserialize_with = "values::list")]
    pub skip_authors: Vec<String>,
    /// Patterns of protected source branches whose pull requests are skipped.
    #[serde(deserialize_with = "values::list")]
    #[schemars(with = "Vec<String>")]
    pub skip_branches: Vec<BranchPattern>,
    /// Path prefixes where a change needs a person's approval.
    #[serde(deserialize_with = "values::prefixes")]
    pub protected_paths: Vec<String>,
    /// Files where a change is never low-risk.
    pub sensitive_paths: Globs,
    /// Withhold findings below this severity.
    #[serde(deserialize_with = "values::choice")]
    pub severity_threshold: Severity,
    /// Which findings block a pull request.
    #[serde(deserialize_with = "values::or_default")]
    pub blocking: Blocking,
    /// Which clean changes are approved.
    #[serde(deserialize_with = "Approve::read")]
    pub approve: Approve,
    /// The limits for `approve: low-risk`.
    #[serde(deserialize_with = "values::or_default")]
    pub low_risk: LowRisk,
    /// How many suggestions, nitpicks and questions are posted: 0, 3, 10 or 50.
    #[serde(deserialize_with = "values::choice")]
    pub comment_level: CommentLevel,
    /// Summarise a change of more than ten lines, and say what to read first.
    #[serde(deserialize_with = "values::or_default")]
    pub summary: bool,
    /// Answer `/fs-ask` and replies in fs-review's threads.
    #[serde(deserialize_with = "values::or_default")]
    pub replies: bool,
    /// The language that models write in, as a name or a code. English if not set.
    #[serde(deserialize_with = "values::language")]
    pub language: Option<String>,
    /// Close a pull request whose verdict is `reject`.
    #[serde(deserialize_with = "values::or_default")]
    pub close_rejected: bool,
    /// Let the author dismiss findings and override the status.
    #[serde(deserialize_with = "values::or_default")]
    pub author_may_clear: bool,
    /// The path of an extra guidance file, from the repository root.
    #[serde(deserialize_with = "values::path")]
    pub conventions: Option<String>,
    /// Short review rules, for some or all files.
    #[serde(deserialize_with = "path_rules")]
    pub rules: Vec<PathRule>,
    /// Which labels a model may add.
    pub labels: Labels,
    /// Extra headings that start an issue's acceptance criteria.
    #[serde(deserialize_with = "values::list")]
    pub criteria_headings: Vec<String>,
    /// The ids of the agents that may run. Empty means all enabled agents.
    #[serde(deserialize_with = "values::list")]
    pub agents: Vec<String>,
    /// Folders of skills. Each replaces any skill of the same name.
    #[serde(deserialize_with = "values::list")]
    pub skills: Vec<String>,
    /// Settings for triage, which picks agents or, in mode `triage`, scores batches of hunks.
    #[serde(deserialize_with = "values::or_default")]
    pub triage: TriageSettings,
    /// Settings for verification, which confirms or rejects each claim.
    #[serde(deserialize_with = "values::or_default")]
    pub verification: VerificationSettings,
    /// Settings for mode `gate`.
    #[serde(deserialize_with = "values::or_default")]
    pub gate: GateSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Blocking {
    /// The lowest severity that blocks.
    #[serde(deserialize_with = "values::choice")]
    pub severity: Severity,
    /// The categories that block. Empty means all.
    #[serde(deserialize_with = "values::choices")]
    pub categories: Vec<Category>,
    /// How many blocking findings are listed first.
    #[serde(deserialize_with = "values::at_least_one")]
    #[schemars(range(min = 1))]
    pub max: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommentLevel {
    /// No suggestions, nitpicks or questions.
    Whisper,
    /// Up to 3.
    Quiet,
    /// Up to 10.
    #[default]
    Normal,
    /// Up to 50.
    Thorough,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PathRule {
    /// The files that the rule applies to.
    #[serde(default = "every_file")]
    pub paths: Globs,
    /// The rule, in a sentence or two.
    #[serde(deserialize_with = "values::or_default")]
    pub rule: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriageSettings {
    /// The model for triage, as `PROVIDER/NAME`.
    #[serde(deserialize_with = "values::model")]
    pub model: Option<String>,
    /// How many flagged batches are reviewed in mode `triage`.
    #[serde(deserialize_with = "values::at_least_one")]
    #[schemars(range(min = 1))]
    pub max_batches: usize,
    /// The score for a likely defect that flags a batch.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub concern: f64,
    /// The score for differing from the description that flags a batch.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub drift: f64,
    /// The score for risk that flags a batch.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub risk: f64,
    /// The score for breaking the repository's rules that flags a batch.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub rules: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerificationSettings {
    /// The model for verification, as `PROVIDER/NAME`.
    #[serde(deserialize_with = "values::model")]
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// Logins of coding agents, whose pull requests are gated.
    #[serde(deserialize_with = "values::list")]
    pub accounts: Vec<String>,
    /// Text in a description that marks a coding agent's pull request.
    pub signature: Option<String>,
    /// The mode for pull requests that are not gated.
    #[serde(deserialize_with = "values::other_mode")]
    pub others: Option<Mode>,
    /// How long the gate waits for other checks, such as `90s`. At most `6h`.
    #[serde(
        serialize_with = "values::wait::serialize",
        deserialize_with = "values::wait::deserialize"
    )]
    #[schemars(with = "String")]
    pub wait: Duration,
}

/// The operator's settings, which override the repository's.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub mode: Option<Mode>,
    pub advisory: Option<bool>,
    pub severity_threshold: Option<Severity>,
    pub protected_paths: Option<Vec<String>>,
    pub skip_authors: Option<Vec<String>>,
    /// The URL prefixes that a `base:` may start with.
    pub remote_bases: Vec<String>,
}

impl Settings {
    /// Returns whether a model may answer people's questions.
    pub fn allows_replies(&self) -> bool {
        self.replies && self.mode != Mode::Checks
    }

    pub fn skips_author(&self, login: &str) -> bool {
        self.skip_authors
            .iter()
            .any(|author| names_login(author, login))
    }

    pub(super) fn overridden_by(self, operator: &Overrides) -> Self {
        Self {
            mode: operator.mode.unwrap_or(self.mode),
            advisory: operator.advisory.unwrap_or(self.advisory),
            severity_threshold: operator
                .severity_threshold
                .unwrap_or(self.severity_threshold),
            protected_paths: operator
                .protected_paths
                .clone()
                .unwrap_or(self.protected_paths),
            skip_authors: operator.skip_authors.clone().unwrap_or(self.skip_authors),
            ..self
        }
    }
}

impl CommentLevel {
    /// Returns the maximum number of suggestions, nitpicks and questions to post.
    pub fn cap(self) -> usize {
        match self {
            Self::Whisper => 0,
            Self::Quiet => 3,
            Self::Normal => 10,
            Self::Thorough => 50,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            base: None,
            mode: Mode::default(),
            advisory: false,
            ignore: Globs::default(),
            paths: Globs::default(),
            skip_authors: Vec::new(),
            skip_branches: Vec::new(),
            protected_paths: protected::PREFIXES
                .iter()
                .map(ToString::to_string)
                .collect(),
            sensitive_paths: protected::SENSITIVE.clone(),
            severity_threshold: Severity::Low,
            blocking: Blocking::default(),
            approve: Approve::default(),
            low_risk: LowRisk::default(),
            comment_level: CommentLevel::default(),
            summary: true,
            replies: true,
            language: None,
            close_rejected: true,
            author_may_clear: false,
            conventions: None,
            rules: Vec::new(),
            labels: Labels::default(),
            criteria_headings: Vec::new(),
            agents: Vec::new(),
            skills: Vec::new(),
            triage: TriageSettings::default(),
            verification: VerificationSettings::default(),
            gate: GateSettings::default(),
        }
    }
}

impl Default for Blocking {
    fn default() -> Self {
        Self {
            severity: Severity::Medium,
            categories: Vec::new(),
            max: 5,
        }
    }
}

impl Default for TriageSettings {
    fn default() -> Self {
        Self {
            model: None,
            max_batches: 2,
            concern: 0.6,
            drift: 0.6,
            risk: 0.5,
            rules: 0.5,
        }
    }
}

impl Default for GateSettings {
    fn default() -> Self {
        Self {
            accounts: Vec::new(),
            signature: None,
            others: None,
            wait: Duration::from_secs(5 * 60),
        }
    }
}

fn every_file() -> Globs {
    Globs::new(["*"]).unwrap_or_default()
}

/// Deserializes `rules`, skipping empty items and rules without text.
fn path_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathRule>, D::Error> {
    let rules: Vec<Option<PathRule>> = values::or_default(deserializer)?;
    Ok(rules
        .into_iter()
        .flatten()
        .filter(|rule| !rule.rule.is_empty())
        .collect())
}
