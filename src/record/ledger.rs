//! The ledger: one line of JSON for each review, finished or not.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Action, AgentStatus, Finding, Mode, Review, Score, Tokens, WithheldReason};
use crate::git::Oid;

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
    pub fn of(review: &Review, at: DateTime<Utc>, push_to_status_seconds: Option<u64>) -> Self {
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
            agents: scores(review),
        }
    }
}

/// What one review adds to each agent's score.
pub fn scores(review: &Review) -> Vec<Score> {
    let scores = review.agents.iter().map(|agent| Score {
        agent: agent.id.clone(),
        model: agent.model.clone(),
        prompt_version: agent.prompt_version.clone(),
        reviews: matches!(agent.status, AgentStatus::Ran | AgentStatus::Failed).into(),
        valid: agent.valid,
        invalid: agent.invalid,
        fixed: review
            .fixed
            .iter()
            .filter(|finding| finding.found_by.contains(&agent.id))
            .count() as u32,
        dismissed: 0,
    });
    scores
        .filter(|score| score.reviews + score.fixed > 0)
        .collect()
}
