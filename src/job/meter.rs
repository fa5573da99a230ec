//! Measures how much of a commit's budget a review spends.

use std::sync::OnceLock;

use chrono::Utc;

use crate::{
    model::Models,
    record::{Spend, Usage},
    state::Balance,
};

/// The spending of the review in progress. It is shared with the job, which reads it if the review is cancelled.
pub(super) struct ReviewMeter {
    /// The budget that was left when the review started, or `None` if there is no budget.
    pub balance: Option<Balance>,
    /// The model clients, which count their own usage. The review sets this when it creates them.
    pub models: OnceLock<Models>,
}

impl ReviewMeter {
    pub fn usage(&self) -> Usage {
        self.models.get().map(Models::usage).unwrap_or_default()
    }

    /// Returns the share of the budget that has been used so far, or `None` if there is nothing to record.
    pub fn spend(&self) -> Option<Spend> {
        self.balance.as_ref()?.spend(&self.usage(), Utc::now())
    }
}
