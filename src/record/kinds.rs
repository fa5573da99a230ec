//! The ways in which a finding is classified.
//!
//! `Severity`, `Label` and `Category` are part of the schemas of models' answers. Do not give them or their variants
//! doc comments, because those can be sent to the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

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
    /// It comes from a check that is certain, or from the rules, so it needs no verification.
    Certain,
    /// The mode skips verification. The finding can still block.
    Waived,
    /// It needs verification, which has not been done.
    #[default]
    Unverified,
    /// It is advice, or a question that cannot block the merge.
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
