//! The ledger: one line of JSON for each review, finished or not.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::result_v1::{Finding, Review, WithheldReason};
use crate::{
    git::Oid,
    policy::Report,
    record::{Action, Mode, Score, Tokens},
};

pub const LEDGER_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub version: u32,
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
    /// The ids of the findings in each condition after this review.
    pub open: Vec<String>,
    pub fixed: Vec<String>,
    pub dismissed: Vec<String>,
    pub agents: Vec<Score>,
}

impl LedgerEntry {
    pub fn of(report: &Report, at: DateTime<Utc>, push_to_status_seconds: Option<u64>) -> Self {
        let review = Review::of_report(report, String::new());
        let id = |finding: &Finding| finding.id.clone();
        let dismissed = review
            .withheld
            .iter()
            .filter(|withheld| withheld.reason == WithheldReason::Dismissed);
        Self {
            version: LEDGER_VERSION,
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
        }
    }
}
