//! The ledger: a line of JSON for each review, finished or not, and for each update between reviews.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    FindingRecord, RecordedStatus,
    result_v1::{Finding, Review, WithheldReason},
};
use crate::{
    git::Oid,
    policy::Report,
    record::{Action, Mode, OverrideRecord, Score, Tokens, Usage},
    state::State,
};

/// The latest format. Only update lines use it, because releases that read format 1 treat every line as a review.
pub const LEDGER_VERSION: u32 = 2;
const REVIEW_LINE_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub version: u32,
    #[serde(default)]
    pub kind: EntryKind,
    pub at: DateTime<Utc>,
    pub repo: Option<String>,
    pub pr_number: Option<u64>,
    pub head_sha: Option<Oid>,
    pub mode: Mode,
    pub action: Action,
    pub complete: bool,
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    pub minutes: f64,
    pub push_to_status_seconds: Option<u64>,
    /// The ids of the findings that are open, fixed and dismissed after this review.
    pub open: Vec<String>,
    pub fixed: Vec<String>,
    pub dismissed: Vec<String>,
    pub agents: Vec<Score>,
    /// All findings of the pull request so far. Lines from release 0.1.0 have only the ids above.
    #[serde(default)]
    pub findings: Vec<FindingRecord>,
    /// All overrides of the pull request so far.
    #[serde(default)]
    pub overrides: Vec<OverrideRecord>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    #[default]
    Review,
    /// A job changed a finding's status, set an override or replied to a person. Its usage is that of the replies.
    Update,
}

/// The status of each finding, and the overrides. A job writes an update to the ledger if it changes any of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Statuses {
    findings: BTreeMap<String, RecordedStatus>,
    overrides: Vec<OverrideRecord>,
}

impl Statuses {
    pub fn of(state: &State) -> Self {
        let findings = state.findings.iter();
        Self {
            findings: findings
                .map(|it| (it.id.clone(), (&it.status).into()))
                .collect(),
            overrides: state.all_overrides(),
        }
    }
}

impl LedgerEntry {
    /// Returns the entry for a review.
    pub fn of(report: &Report, at: DateTime<Utc>, push_to_status_seconds: Option<u64>) -> Self {
        let review = Review::of_report(report, String::new());
        let id = |finding: &Finding| finding.id.clone();
        let dismissed = review
            .withheld
            .iter()
            .filter(|withheld| withheld.reason == WithheldReason::Dismissed);
        Self {
            version: REVIEW_LINE_VERSION,
            kind: EntryKind::Review,
            at,
            repo: review.repo.clone(),
            pr_number: review.pr_number,
            head_sha: review.head_sha.clone(),
            mode: review.mode,
            action: review.action,
            complete: review.complete,
            tokens: review.usage.tokens,
            cost_usd: review.usage.cost_usd,
            minutes: review.usage.seconds / 60.0,
            push_to_status_seconds,
            open: review.findings.iter().map(id).collect(),
            fixed: review.fixed.iter().map(id).collect(),
            dismissed: dismissed.map(|withheld| id(&withheld.finding)).collect(),
            agents: report.review.scores(),
            findings: report.review.findings.iter().map(Into::into).collect(),
            overrides: Vec::new(),
        }
    }

    /// Returns the entry for an update. `usage` is that of its replies.
    pub fn update(report: &Report, at: DateTime<Utc>, usage: &Usage) -> Self {
        Self {
            version: LEDGER_VERSION,
            kind: EntryKind::Update,
            tokens: usage.tokens,
            cost_usd: usage.cost_usd.or(usage.calls.is_empty().then_some(0.0)),
            minutes: usage.seconds / 60.0,
            agents: Vec::new(),
            ..Self::of(report, at, None)
        }
    }

    pub fn with_overrides(self, state: &State) -> Self {
        Self {
            overrides: state.all_overrides(),
            ..self
        }
    }
}
