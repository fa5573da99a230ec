//! `.fs-review.yaml` as types. Their doc comments are what editors show, through the schema.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Approve, Globs, Labels, LowRisk, branches::BranchPattern, protected, values};
use crate::record::{Category, Mode, Severity};

/// How fs-review reviews a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "fs-review settings")]
pub struct Settings {
    /// A settings file that this one builds on: a path from this file's folder, or a URL that the operator allows.
    pub base: Option<String>,
    /// Who reads the change, and whether their issues are verified.
    #[serde(deserialize_with = "values::choice")]
    pub mode: Mode,
    /// Report only: never approve, request changes, set an outcome label or close.
    #[serde(deserialize_with = "values::or_default")]
    pub advisory: bool,
    /// Files that are not reviewed.
    pub ignore: Globs,
    /// Review only pull requests that touch one of these. Empty means all.
    pub paths: Globs,
    /// Logins whose pull requests are skipped, in any letter case.
    #[serde(deserialize_with = "values::list")]
    pub skip_authors: Vec<String>,
    /// Patterns of source branches whose pull requests are skipped. Only a protected branch of the same repository counts.
    #[serde(deserialize_with = "values::list")]
    #[schemars(with = "Vec<String>")]
    pub skip_branches: Vec<BranchPattern>,
    /// Path prefixes whose change needs a person's approval. Setting this replaces the defaults.
    #[serde(deserialize_with = "values::prefixes")]
    pub protected_paths: Vec<String>,
    /// Files whose change is never low-risk, and goes through triage even at ten lines or fewer. Protected paths count too.
    pub sensitive_paths: Globs,
    /// Findings below this severity are withheld.
    #[serde(deserialize_with = "values::choice")]
    pub severity_threshold: Severity,
    /// Which findings request changes.
    #[serde(deserialize_with = "values::or_default")]
    pub blocking: Blocking,
    /// Which clean changes get an approval and `ready-for-merge`. `true` means `always`, and `false` means `never`.
    #[serde(deserialize_with = "Approve::read")]
    pub approve: Approve,
    /// For `approve: low-risk`.
    #[serde(deserialize_with = "values::or_default")]
    pub low_risk: LowRisk,
    /// How many suggestions, nitpicks and questions are posted.
    #[serde(deserialize_with = "values::choice")]
    pub comment_level: CommentLevel,
    /// Summarise a change of more than ten lines, and name the places to read first.
    #[serde(deserialize_with = "values::or_default")]
    pub summary: bool,
    /// Answer `/fs-ask` and replies in our threads.
    #[serde(deserialize_with = "values::or_default")]
    pub replies: bool,
    /// The language in which models write, as a name or a code. Left out, they write in English.
    #[serde(deserialize_with = "values::language")]
    pub language: Option<String>,
    /// Close a pull request whose verdict is `reject`.
    #[serde(deserialize_with = "values::or_default")]
    pub close_rejected: bool,
    /// Let a pull request's author dismiss its findings and override its status.
    #[serde(deserialize_with = "values::or_default")]
    pub author_may_clear: bool,
    /// The path of one more guidance file, from the top of the repository.
    #[serde(deserialize_with = "values::path")]
    pub conventions: Option<String>,
    /// Short rules for the files that they match. They add to those of `base`.
    #[serde(deserialize_with = "path_rules")]
    pub rules: Vec<PathRule>,
    /// Which of the repository's labels a model may add: `true` for those that classify, `false` for none, or patterns.
    pub labels: Labels,
    /// More headings that open an issue's acceptance criteria.
    #[serde(deserialize_with = "values::list")]
    pub criteria_headings: Vec<String>,
    /// The ids of the agents that may run. Empty means every enabled one.
    #[serde(deserialize_with = "values::list")]
    pub agents: Vec<String>,
    /// Folders with a SKILL.md, from this file's folder. Each replaces any skill of its name, a built-in too.
    #[serde(deserialize_with = "values::list")]
    pub skills: Vec<String>,
    /// The call that picks agents and, in mode `triage`, scores batches.
    #[serde(deserialize_with = "values::or_default")]
    pub triage: TriageSettings,
    /// The call that checks each issue.
    #[serde(deserialize_with = "values::or_default")]
    pub verification: VerificationSettings,
    /// For mode `gate`.
    #[serde(deserialize_with = "values::or_default")]
    pub gate: GateSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Blocking {
    /// Issues of this severity or above block. A finding below it is shown, and leaves the status green.
    #[serde(deserialize_with = "values::choice")]
    pub severity: Severity,
    /// Only these categories block. A finding in another is shown, and leaves the status green. Empty means all.
    #[serde(deserialize_with = "values::choices")]
    pub categories: Vec<Category>,
    /// This many blocking findings are listed first. The rest block too.
    #[serde(deserialize_with = "values::at_least_one")]
    #[schemars(range(min = 1))]
    pub max: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommentLevel {
    /// None.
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
    /// The files that it is for. Left out, it is for all.
    #[serde(default = "every_file")]
    pub paths: Globs,
    /// A sentence or two.
    #[serde(deserialize_with = "values::or_default")]
    pub rule: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TriageSettings {
    /// PROVIDER/NAME, among those that the operator allows.
    #[serde(deserialize_with = "values::model")]
    pub model: Option<String>,
    /// How many flagged batches reach the reader.
    #[serde(deserialize_with = "values::at_least_one")]
    #[schemars(range(min = 1))]
    pub max_batches: usize,
    /// The score for a likely defect at which a batch is flagged.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub concern: f64,
    /// The score for drift from the description at which a batch is flagged.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub drift: f64,
    /// The score for risk at which a batch is flagged.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub risk: f64,
    /// The score for breaking the repository's rules at which a batch is flagged.
    #[serde(deserialize_with = "values::score")]
    #[schemars(range(min = 0, max = 1))]
    pub rules: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerificationSettings {
    /// PROVIDER/NAME, among those that the operator allows.
    #[serde(deserialize_with = "values::model")]
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// The logins of coding agents. With neither these nor a signature, every pull request is gated.
    #[serde(deserialize_with = "values::list")]
    pub accounts: Vec<String>,
    /// Text in a description that marks the pull request as an agent's.
    pub signature: Option<String>,
    /// The mode for other pull requests. Left out, they are skipped.
    #[serde(deserialize_with = "values::other_mode")]
    pub others: Option<Mode>,
    /// How long to wait for the other checks, such as `90s` or `5m`.
    #[serde(
        serialize_with = "values::wait::serialize",
        deserialize_with = "values::wait::deserialize"
    )]
    #[schemars(with = "String")]
    pub wait: Duration,
}

/// What the operator sets. It is applied last.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub mode: Option<Mode>,
    pub advisory: Option<bool>,
    pub severity_threshold: Option<Severity>,
    pub protected_paths: Option<Vec<String>>,
    pub skip_authors: Option<Vec<String>>,
    /// The URL prefixes under which a `base:` may lie.
    pub remote_bases: Vec<String>,
}

/// Whether a name that someone typed in a list of accounts means this login.
///
/// `NAME[bot]` and `app/NAME`, as GitHub's CLI writes it, mean only the bot. A bare name means the person or the bot,
/// since GitHub's pages and GraphQL show a bot without its suffix.
pub fn names_login(name: &str, login: &str) -> bool {
    // GitHub shows its coding agent as `Copilot`.
    fn app(name: &str) -> &str {
        match name {
            "copilot" => "copilot-swe-agent",
            other => other,
        }
    }
    let name = name.trim().trim_start_matches('@').to_lowercase();
    let login = login.to_lowercase();
    let Some(bot) = login.strip_suffix("[bot]") else {
        return name == login;
    };
    let name = name.strip_prefix("app/").unwrap_or(&name);
    app(name.strip_suffix("[bot]").unwrap_or(name)) == app(bot)
}

impl Settings {
    /// Whether a model may answer people's questions.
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

/// Reads the rules, without empty items and those that have no text.
fn path_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathRule>, D::Error> {
    let rules: Vec<Option<PathRule>> = values::or_default(deserializer)?;
    Ok(rules
        .into_iter()
        .flatten()
        .filter(|rule| !rule.rule.is_empty())
        .collect())
}
