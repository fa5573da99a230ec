use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::is_default;

/// The `file` of a finding about the pull request as a whole.
pub const NO_FILE: &str = "N/A";

/// One thing that a review has to say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stays the same through rewording, shifted lines, renames and rebases.
    #[serde(default)]
    pub id: String,
    pub severity: Severity,
    #[serde(default)]
    pub label: Label,
    pub category: String,
    /// `N/A` when it is about the pull request as a whole.
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub line: Option<u32>,
    /// The last quoted line, when there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// The quoted lines are ones that the change removes, numbered as in the base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: bool,
    /// The whole lines that it is about, with secrets masked.
    #[serde(default)]
    pub quote: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remediation: Option<String>,
    /// New text for the quoted lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
    #[serde(default)]
    pub actionable: bool,
    /// The ids of agents, `check:NAME` for a check, and `policy` for what follows from the rules alone.
    #[serde(default)]
    pub found_by: Vec<String>,
    #[serde(default)]
    pub verification: Verification,
    #[serde(default)]
    pub blocking: bool,
    /// Both its finder and verification say that the approach cannot be repaired.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrepairable: bool,
    /// An earlier review raised it, and it is still open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried: bool,
    /// A digest of the code that it depends on. It is verified again when this changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_digest: String,
}

impl Finding {
    /// `file:line`, or as much of that as it has.
    pub fn place(&self) -> String {
        self.line
            .map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }

    pub fn lines(&self) -> Option<std::ops::RangeInclusive<u32>> {
        self.line
            .map(|line| line..=self.end_line.unwrap_or(line).max(line))
    }

    pub fn withholds_approval(&self) -> bool {
        self.label >= Label::Question && self.severity >= Severity::Medium
    }

    /// Whether it blocks once it is verified, unless the settings leave its category out.
    pub fn is_grave_issue(&self) -> bool {
        self.label == Label::Issue && self.severity >= Severity::Medium
    }

    pub fn is_in(&self, category: Category) -> bool {
        self.category.parse() == Ok(category)
    }
}

/// The short id that people type in `/fs-dismiss`.
pub fn finding_id<'a>(identity: impl IntoIterator<Item = &'a str>) -> String {
    crate::digest::digest(identity)[..8].to_owned()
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
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Severity {
    Info,
    #[default]
    Low,
    Medium,
    High,
    Critical,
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
pub enum Label {
    Nitpick,
    Suggestion,
    Question,
    #[default]
    Issue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    /// A second, independent model call confirmed it.
    Confirmed,
    /// It follows from a check that is certain, or from the rules.
    Certain,
    /// The mode verifies nothing, and lets it block all the same.
    Waived,
    /// It needs verifying, and that was not done.
    #[default]
    Unverified,
    /// Only issues are verified.
    NotNeeded,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Category {
    LogicError,
    ErrorHandling,
    SwallowedError,
    Concurrency,
    ResourceLeak,
    Performance,
    DataLoss,
    DestructiveMigration,
    Security,
    Injection,
    Authorization,
    Secret,
    HiddenUnicode,
    BreakingChange,
    DisabledTest,
    TestCoverage,
    Scope,
    Convention,
    Documentation,
    Accessibility,
    Layout,
    Structure,
    Other,
    AcceptanceCriteria,
    ProtectedPath,
    Exemption,
    Settings,
}

/// A finding that is not published, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Withheld {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: WithheldReason,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum WithheldReason {
    /// Its quote is nowhere in the reviewed code.
    Ungrounded,
    /// Verification did not confirm it.
    Rejected,
    BelowThreshold,
    /// The comment level allows no more suggestions, nitpicks and questions.
    CommentLevel,
    Dismissed,
    /// Its line carries an exemption, or its file is ignored.
    Exempt,
}

impl WithheldReason {
    /// The finding stands, and the policy alone keeps it back.
    pub fn is_filter(self) -> bool {
        matches!(
            self,
            Self::BelowThreshold | Self::CommentLevel | Self::Dismissed
        )
    }
}
