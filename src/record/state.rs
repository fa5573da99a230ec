//! What one run leaves for the next, hidden in the sticky comment.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Finding, Review, Severity, is_default};
use crate::git::Oid;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The last review, without its costs and with only the start of its coverage.
    pub review: Review,
    /// A digest of the result that it came from, so that publishing that again counts nothing twice.
    pub result: String,
    /// That review only stands in for one, so that a command could be answered. Nobody asked for it.
    #[serde(skip_serializing_if = "is_default")]
    pub placeholder: bool,
    /// Findings had to be left out for room, so the verdict cannot be worked out again from this.
    pub overflowed: bool,
    /// Every step of publishing that review was carried out.
    pub published: bool,
    pub dismissals: Vec<Dismissal>,
    pub overridden: Option<Override>,
    /// The login of the person whose approval settled a manual review.
    pub approved_by: Option<String>,
    /// The ids of approvals that were given while the pull request had another target.
    #[serde(skip_serializing_if = "is_default")]
    pub void_approvals: Vec<u64>,
    /// The ids of comments whose commands were obeyed or refused.
    pub handled: Vec<u64>,
    /// Why the latest commands were refused.
    pub refusals: Vec<String>,
    /// Writes that the forge refused for this review, which are not tried again.
    pub refused_writes: Vec<String>,
    /// The findings that the pull request was closed for once.
    pub closed_for: Vec<String>,
    /// It was an agent's pull request once, and so stays one.
    pub by_agent: bool,
    /// Reviews in a row of this head that ended incomplete.
    pub failed_tries: u32,
    /// A digest of the target, the title and the description that they had. With another, the count starts again.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failed_on: String,
    /// The latest reviews, oldest first.
    pub runs: Vec<Run>,
    pub scores: Vec<Score>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dismissal {
    /// As it stood when it was dismissed. It never covers a graver finding on the same code.
    pub finding: Finding,
    pub by: String,
    pub reason: String,
    /// The author gave it, who could not have dismissed a finding that blocks.
    #[serde(skip_serializing_if = "is_default")]
    pub alone: bool,
}

impl Dismissal {
    pub fn covers(&self, finding: &Finding) -> bool {
        let dismissed = &self.finding;
        // From medium up, an issue outweighs a question and a question a suggestion.
        let weighs_more = finding.severity >= Severity::Medium && finding.label > dismissed.label;
        let needs_another =
            self.alone && finding.is_grave_issue() && finding.category != dismissed.category;
        dismissed.id == finding.id
            && finding.severity <= dismissed.severity
            && !weighs_more
            && !needs_another
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub head: Oid,
    pub target: String,
    pub by: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub at: DateTime<Utc>,
    pub action: super::Action,
    /// It called a model and was not exempt, so it counts toward the daily limit.
    pub counted: bool,
    pub push_to_status_seconds: Option<u64>,
}

/// How one agent did on this pull request, with one model and one prompt.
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
