//! Tracks the budget and the usage of one review.
//!
//! `allocator` decides what may be sent. This module waits for its decisions, tracks the time and records the calls.

mod allocator;
mod amount;
#[cfg(test)]
mod tests;

use std::{sync::Mutex, time::Duration};

use tokio::{sync::Notify, time::Instant};

pub use self::{allocator::Demand, amount::CostEstimate};
use self::{
    allocator::{Allocator, Allowance, NextStep, QueuePosition},
    amount::Amount,
};
use super::{
    Budget, ModelError, Priority,
    exchange::{TokenCounts, ToolUse},
    lock::lock,
    price::Pricing,
};
use crate::record::{Call, Stage, Usage};

/// The shares of the time budget after which agents and verification get no more tool turns. They are halved under a
/// rate limit.
const AGENT_TOOL_TIME: f64 = 0.5;
const VERIFICATION_TOOL_TIME: f64 = 0.8;

/// Enforces the cost, token and time budgets, and records every call.
pub struct Meter {
    time: Option<Duration>,
    began: Instant,
    allocator: Mutex<Allocator>,
    calls: Mutex<Vec<Call>>,
    changed: Notify,
}

/// A question's position in the queue and its reserved budget. Dropping it releases both.
pub struct Ticket<'a> {
    meter: &'a Meter,
    position: QueuePosition,
}

/// The budget reserved for one request. Dropping it records the charge.
pub struct Reservation<'a> {
    ticket: &'a Ticket<'a>,
    pricing: &'a Pricing,
    pub prompt_tokens: u64,
    pub allowance: Allowance,
    sent: Option<Posted>,
}

struct Posted {
    at: Instant,
    call: Call,
    counts: TokenCounts,
}

/// What the provider charges for a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Charge {
    Nothing,
    Reported(TokenCounts),
    /// The answer was lost in transit. Counts the prompt and an answer of typical length.
    Lost,
    /// The model was still writing. Counts the prompt and an answer of maximum length.
    Unfinished,
}

impl Meter {
    pub fn new(budget: Budget, concurrency: usize) -> Self {
        Self {
            time: budget.time,
            began: Instant::now(),
            allocator: Mutex::new(Allocator::new(budget, concurrency)),
            calls: Mutex::default(),
            changed: Notify::new(),
        }
    }

    /// Returns the time left, or `None` if there is no time budget.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.time?.saturating_sub(self.began.elapsed()))
    }

    pub async fn within_time_budget<T>(
        &self,
        work: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        match self.time_left() {
            None => work.await,
            Some(Duration::ZERO) => Err(ModelError::TimeBudget),
            Some(left) => tokio::time::timeout(left, work)
                .await
                .unwrap_or(Err(ModelError::TimeBudget)),
        }
    }

    /// Puts a question in the queue.
    pub fn join(&self, stage: Stage, priority: Priority) -> Ticket<'_> {
        Ticket {
            meter: self,
            position: lock(&self.allocator).join(stage, priority),
        }
    }

    pub fn expect_verification(&self, key: String, estimate: &CostEstimate) {
        lock(&self.allocator).expect_verification(key, estimate);
    }

    pub fn can_pay_for(&self, calls: usize, estimate: &CostEstimate) -> bool {
        lock(&self.allocator).can_pay_for(calls, estimate)
    }

    /// Adds calls that were made, and paid for, by an earlier run.
    pub fn replay(&self, calls: Vec<Call>) {
        lock(&self.calls).extend(calls);
    }

    pub fn usage(&self) -> Usage {
        let mut calls = lock(&self.calls).clone();
        calls.sort_by_key(|call| call.start_ms);
        Usage::of(calls, self.began.elapsed().as_secs_f64())
    }

    fn has_time_for_tools(&self, stage: Stage, is_rate_limited: bool) -> bool {
        let share = match stage {
            Stage::Verification => VERIFICATION_TOOL_TIME,
            _ => AGENT_TOOL_TIME,
        };
        let share = if is_rate_limited { share / 2.0 } else { share };
        self.time
            .is_none_or(|time| self.began.elapsed() < time.mul_f64(share))
    }
}

impl Ticket<'_> {
    /// Waits for the question's turn, and reserves budget for one request.
    ///
    /// Returns `None` if there is not enough budget or time for another tool turn. `demand` is called after each wait,
    /// because other replies improve its estimate.
    pub async fn reserve<'a>(
        &'a self,
        pricing: &'a Pricing,
        mut demand: impl FnMut() -> Demand,
    ) -> Result<Option<Reservation<'a>>, ModelError> {
        let meter = self.meter;
        loop {
            let changed = meter.changed.notified();
            let demand = demand();
            if demand.tool_use == ToolUse::Allowed
                && !meter.has_time_for_tools(self.position.stage, demand.is_rate_limited)
            {
                return Ok(None);
            }
            let next_step = lock(&meter.allocator).decide(self.position, &demand);
            match next_step {
                NextStep::Wait => changed.await,
                NextStep::EndTools => return Ok(None),
                NextStep::Refuse(error) => return Err(error),
                NextStep::Send(allowance) => {
                    // The next question in the queue may start now.
                    meter.changed.notify_waiters();
                    return Ok(Some(Reservation {
                        ticket: self,
                        pricing,
                        prompt_tokens: demand.estimate.size.tokens,
                        allowance,
                        sent: None,
                    }));
                }
            }
        }
    }

    /// Reserves answers of at least this length for this stage from now on.
    pub fn expect_answer(&self, tokens: u32) {
        lock(&self.meter.allocator).record_answer_length(self.position.stage, tokens);
    }

    /// Returns whether lost answers have used a large share of the budget.
    pub fn has_lost_too_much(&self) -> bool {
        lock(&self.meter.allocator).has_lost_too_much()
    }

    /// Returns how many tokens of tool results the budget covers.
    pub fn room_for_results(&self, estimate: &CostEstimate) -> u64 {
        lock(&self.meter.allocator).room_for_results(estimate)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.meter.allocator).leave(self.position);
        self.meter.changed.notify_waiters();
    }
}

impl Reservation<'_> {
    /// Marks the request as sent. From here on it shows in the usage, even if it is abandoned.
    pub fn begin(&mut self, call: Call) {
        let at = Instant::now();
        let call = Call {
            start_ms: millis(at - self.ticket.meter.began),
            error: Some("abandoned before it was answered".into()),
            ..call
        };
        let counts = self.count(Charge::Lost);
        self.sent = Some(Posted { at, call, counts });
    }

    /// Returns the time since the request was sent.
    pub fn elapsed(&self) -> Duration {
        self.sent
            .as_ref()
            .map_or(Duration::ZERO, |sent| sent.at.elapsed())
    }

    /// Records how the request ended, and returns its entry in the usage.
    pub fn finish_request(mut self, charge: Charge, error: Option<&ModelError>) -> Option<Call> {
        if let (Charge::Reported(counts), None) = (&charge, error) {
            self.ticket
                .expect_answer(counts.tokens.output_tokens.try_into().unwrap_or(u32::MAX));
        }
        let counts = self.count(charge);
        if matches!(charge, Charge::Lost | Charge::Unfinished) {
            lock(&self.ticket.meter.allocator).record_loss(Amount::of(self.pricing, counts));
        }
        let sent = self.sent.as_mut()?;
        sent.counts = counts;
        sent.call.error = error.map(ModelError::cause);
        Some(sent.call(self.pricing))
    }

    fn count(&self, charge: Charge) -> TokenCounts {
        let longest = self.allowance.answer_tokens;
        let answer_tokens = match charge {
            Charge::Nothing => return TokenCounts::default(),
            Charge::Reported(counts) => return counts,
            Charge::Lost => lock(&self.ticket.meter.allocator)
                .typical_answer(self.ticket.position.stage)
                .min(longest),
            Charge::Unfinished => longest,
        };
        TokenCounts::new(self.prompt_tokens, 0, 0, answer_tokens.into())
    }
}

impl Posted {
    fn call(&self, pricing: &Pricing) -> Call {
        Call {
            duration_ms: millis(self.at.elapsed()),
            tokens: self.counts.tokens,
            cost_usd: pricing.cost(self.counts),
            ..self.call.clone()
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Ticket { meter, position } = self.ticket;
        let mut charged = Amount::default();
        if let Some(sent) = &self.sent {
            charged = Amount::of(self.pricing, sent.counts);
            lock(&meter.calls).push(sent.call(self.pricing));
        }
        lock(&meter.allocator).finish_request(*position, charged);
        meter.changed.notify_waiters();
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
