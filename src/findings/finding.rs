//! The `Finding` type: one defect, with an id that is assigned once.

use std::{fmt, ops::RangeInclusive};

use super::{Evidence, Status, next_status};
use crate::{
    digest::short_digest,
    record::{Category, Label, Severity, Tracking, Verification},
};

/// The `file` of a finding about the pull request as a whole.
pub const NO_FILE: &str = "N/A";

/// A defect in the change. The same type holds a claim, before verification makes it a finding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    pub id: String,
    pub status: Status,
    pub severity: Severity,
    pub label: Label,
    pub category: String,
    pub file: String,
    pub line: Option<u32>,
    /// The last quoted line, when there are several.
    pub end_line: Option<u32>,
    /// Whether the change removes the quoted lines. If so, the line numbers are those of the base.
    pub removed: bool,
    /// The code that it is about, as whole lines, with secrets masked.
    pub quote: String,
    /// A few words that name the defect. Empty if the agent or check gave none.
    pub title: String,
    pub description: String,
    /// The agent's explanation of what triggers the defect and what happens then.
    pub scenario: String,
    /// Why verification confirmed it.
    pub evidence: String,
    /// How to fix it, in words.
    pub remediation: Option<String>,
    /// New text for the quoted lines.
    pub replacement: Option<String>,
    /// Whether the author is asked to change something.
    pub actionable: bool,
    /// The agents and checks that reported it. Empty if it was imported from another reviewer's result.
    pub found_by: Vec<Source>,
    pub verification: Verification,
    /// Whether both the agent and verification say that the change's approach cannot be repaired.
    pub unrepairable: bool,
    /// Whether it had the same status before the latest review.
    pub carried: bool,
    /// A digest of the code that it was verified against. A later review uses it to detect that the code changed.
    pub code_digest: String,
    pub tracking: Tracking,
}

/// What reported a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Agent(String),
    Check(String),
    /// The rules alone produce the finding, as for an unmet criterion.
    Policy,
}

/// Makes the short id that people type in `/fs-dismiss`.
pub fn finding_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    short_digest(parts)
}

/// Returns whether the text has the form of a finding's id.
pub fn is_finding_id(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Finding {
    /// Returns `file:line`, or only the file if the finding has no line.
    pub fn place(&self) -> String {
        self.line
            .map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }

    pub fn lines(&self) -> Option<RangeInclusive<u32>> {
        self.line
            .map(|line| line..=self.end_line.unwrap_or(line).max(line))
    }

    pub fn is_in(&self, category: Category) -> bool {
        self.category.parse() == Ok(category)
    }

    pub fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    /// Returns whether this is an issue that still needs verification. That includes one whose quoted code is gone.
    pub fn is_unverified(&self) -> bool {
        self.label == Label::Issue
            && (self.verification == Verification::Unverified || self.tracking.quote_gone)
    }

    /// Returns whether verification sets its severity. That is true for every issue, and for an agent's question that
    /// was sent to verification.
    pub fn is_graded(&self) -> bool {
        let is_verified = matches!(
            self.verification,
            Verification::Unverified | Verification::Confirmed
        );
        self.label == Label::Issue
            || self.label == Label::Question && is_verified && !self.only_checks_found()
    }

    /// Returns whether a person may dismiss it. A protected path or an exemption needs an approval instead.
    pub fn may_be_dismissed(&self) -> bool {
        !self.is_in(Category::ProtectedPath) && !self.is_in(Category::Exemption)
    }

    pub fn is_imported(&self) -> bool {
        self.found_by.is_empty()
    }

    pub fn only_checks_found(&self) -> bool {
        !self.is_imported()
            && self
                .found_by
                .iter()
                .all(|source| matches!(source, Source::Check(_)))
    }

    /// Returns whether it stays open for as long as a check reports it, regardless of what agents report.
    pub fn follows_check(&self) -> bool {
        self.only_checks_found() || self.verification == Verification::Certain
    }

    pub fn is_by_agent(&self, id: &str) -> bool {
        self.found_by
            .iter()
            .any(|source| matches!(source, Source::Agent(agent) if agent == id))
    }

    /// Returns a key that orders findings by severity. From the highest rank to the lowest:
    ///
    /// 1. Issues of medium severity or above.
    /// 2. Questions of medium severity or above.
    /// 3. Other issues and questions.
    /// 4. Suggestions and nitpicks.
    ///
    /// The order does not depend on the settings, because they can change between the reviews that are compared.
    pub fn rank(&self) -> (Option<Label>, bool, Severity, Label) {
        let is_issue_or_question = self.label >= Label::Question;
        (
            (is_issue_or_question && self.severity >= Severity::Medium).then_some(self.label),
            is_issue_or_question,
            self.severity,
            self.label,
        )
    }

    /// Returns whether it has a higher severity or a more serious label than `other`. If so, a dismissal of `other`
    /// does not apply to it.
    pub fn exceeds(&self, other: &Self) -> bool {
        self.severity > other.severity || self.label >= Label::Question && self.label > other.label
    }

    /// Returns the id to use if a different defect already has this finding's id.
    pub fn next_id(&self) -> String {
        finding_id([self.id.as_str(), &self.tracking.claim])
    }

    /// Stores a digest of the description in `tracking.claim`, unless one is there. Call this when the finding is first
    /// reported.
    pub fn with_claim(mut self) -> Self {
        if self.tracking.claim.is_empty() {
            self.tracking.claim = short_digest([&self.description]);
        }
        self
    }

    /// Changes the status after a person's rebuttal or reopening.
    ///
    /// It also raises the counters in `tracking`, so that merging an older copy does not undo the change.
    pub fn reverse(&mut self, evidence: &Evidence) {
        self.status = next_status(&self.status, evidence);
        self.tracking.reopened |= matches!(evidence, Evidence::Reopened);
        self.tracking.reversals = self.tracking.reversals.saturating_add(1);
        self.tracking.version = self.tracking.version.saturating_add(1);
    }

    /// Fills an empty title, scenario or evidence from another report of the same defect.
    pub fn add_explanation(&mut self, other: &Self) {
        for (own, others) in [
            (&mut self.title, &other.title),
            (&mut self.scenario, &other.scenario),
            (&mut self.evidence, &other.evidence),
        ] {
            if own.is_empty() {
                own.clone_from(others);
            }
        }
    }

    /// Adds the agents and checks that reported `other` to `found_by`.
    pub fn add_sources(&mut self, other: &Self) {
        for source in &other.found_by {
            if !self.found_by.contains(source) {
                self.found_by.push(source.clone());
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(id) => f.write_str(id),
            Self::Check(name) => write!(f, "check:{name}"),
            Self::Policy => f.write_str("policy"),
        }
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        match text.strip_prefix("check:") {
            Some(name) => Self::Check(name.to_owned()),
            None if text == "policy" => Self::Policy,
            None => Self::Agent(text.to_owned()),
        }
    }
}
