//! Tracks how much of each commit's budget its reviews have spent.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use crate::{
    digest::short_digest,
    git::Oid,
    model::Budget,
    record::{Spend, Usage},
};

/// A full budget, in percent.
const FULL_PERCENT: u8 = 100;
/// Each spend is at least one percent, so this many always cover one full budget.
const SPENDS_KEPT: usize = FULL_PERCENT as usize;

/// The spends of a pull request. They are a set, so merging two jobs' records counts none twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spending {
    /// The latest `/fs-review` command that was run.
    pub grant: Option<Grant>,
    /// The spends, oldest first.
    pub spends: BTreeSet<Spend>,
}

/// The comment with which a person granted a new budget. Grants are ordered by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub at: DateTime<Utc>,
    pub comment: u64,
}

/// What is left of one commit's budget.
#[derive(Clone, Debug)]
pub struct Balance {
    budget_id: String,
    limits: Budget,
    percent_left: u8,
}

/// Returns a short digest of the cost and token limits.
pub fn limits_key(limits: Budget) -> String {
    short_digest([
        limits.cost_usd.unwrap_or_default().to_string(),
        limits.tokens.unwrap_or_default().to_string(),
    ])
}

impl Spending {
    /// Returns what is left of the budget for `head`. A new commit, other limits or a new grant start a new budget.
    ///
    /// `requested` is a `/fs-review` command that is about to be run.
    pub fn balance(&self, head: &Oid, limits: Budget, requested: Option<Grant>) -> Balance {
        let grant = self.grant.max(requested);
        let budget_id = short_digest([
            head.to_string(),
            limits_key(limits),
            grant.map_or(0, |grant| grant.comment).to_string(),
        ]);
        let percent_left = self
            .spends
            .iter()
            .filter(|spend| spend.budget_id == budget_id)
            .fold(FULL_PERCENT, |left, spend| {
                left.saturating_sub(spend.percent)
            });
        Balance {
            budget_id,
            limits,
            percent_left,
        }
    }

    /// Adds the spends that are new, and drops the oldest ones above the limit.
    pub fn add(&mut self, spends: impl IntoIterator<Item = Spend>) {
        self.spends.extend(spends);
        while self.spends.len() > SPENDS_KEPT {
            self.spends.pop_first();
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.grant = self.grant.max(other.grant);
        self.add(other.spends);
    }
}

impl Balance {
    pub fn is_used_up(&self) -> bool {
        self.percent_left == 0
    }

    /// Returns the limits for the next review. The time limit applies to each review, so it is not reduced.
    pub fn left(&self) -> Budget {
        self.limits
            .share(f64::from(self.percent_left) / f64::from(FULL_PERCENT))
    }

    /// Returns the spend of a review with this usage: its share of the cost or of the tokens, whichever is larger.
    pub fn spend(&self, usage: &Usage, at: DateTime<Utc>) -> Option<Spend> {
        let known_costs = usage.calls.iter().filter_map(|call| call.cost_usd);
        let cost = usage.cost_usd.unwrap_or_else(|| known_costs.sum());
        let tokens = usage.tokens.input_tokens as f64 + usage.tokens.output_tokens as f64;
        let of_cost = self.limits.cost_usd.map_or(0.0, |limit| cost / limit);
        let of_tokens = self.limits.tokens.map_or(0.0, |it| tokens / it as f64);
        let percent = (of_cost.max(of_tokens) * f64::from(FULL_PERCENT)).ceil();
        self.spend_percent(percent as u8, at)
    }

    /// Returns the spend of a review that ran out of budget. That is all that was left, since any remainder was too
    /// little to continue with.
    pub fn spend_all(&self, at: DateTime<Utc>) -> Option<Spend> {
        self.spend_percent(FULL_PERCENT, at)
    }

    fn spend_percent(&self, percent: u8, at: DateTime<Utc>) -> Option<Spend> {
        let percent = percent.min(self.percent_left);
        (percent > 0).then(|| Spend {
            at,
            budget_id: self.budget_id.clone(),
            percent,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balance(spending: &Spending) -> Balance {
        spending.balance(&"a".repeat(40).parse().unwrap(), Budget::default(), None)
    }

    fn after_spending(dollars: f64, second: i64) -> Spending {
        let usage = Usage {
            cost_usd: Some(dollars),
            ..Usage::default()
        };
        let mut spending = Spending::default();
        let at = DateTime::from_timestamp(second, 0).unwrap();
        spending.add(balance(&spending).spend(&usage, at));
        spending
    }

    #[test]
    fn the_spends_of_overlapping_jobs_each_count_once() {
        let mut merged = after_spending(0.5, 1);
        merged.merge(after_spending(0.5, 2));
        merged.merge(merged.clone());
        assert_eq!(balance(&merged).left().cost_usd, Some(1.0));
        assert_eq!(balance(&merged).left().tokens, Some(2_500_000));
    }

    #[test]
    fn the_smallest_spends_add_up_to_a_whole_budget() {
        let mut merged = after_spending(0.0, 0);
        assert_eq!(balance(&merged).left(), Budget::default());
        for second in 0..150 {
            merged.merge(after_spending(0.000_001, second));
        }
        assert!(balance(&merged).is_used_up());
        assert_eq!(merged.spends.len(), SPENDS_KEPT);
    }
}
