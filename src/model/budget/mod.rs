//! The budget and the usage of one review. `allocator` decides what may be sent; this file waits for its decisions and
//! keeps the clock and the list of calls.

mod allocator;
mod amount;
#[cfg(test)]
mod tests;

use std::{sync::Mutex, time::Duration};

use tokio::{sync::Notify, time::Instant};

pub use self::{allocator::Demand, amount::Quote};
use self::{
    allocator::{Allocator, Decision, Grant, Place},
    amount::Amount,
};
use super::{
    Budget, ModelError, Priority,
    exchange::{Counted, ToolUse},
    lock::lock,
    price::Tariff,
};
use crate::record::{Call, Stage, Usage};

/// The parts of the time budget after which agents, and then verification, get no more tool turns. Under a rate
/// limit they are halved.
const AGENT_TOOL_TIME: f64 = 0.5;
const VERIFICATION_TOOL_TIME: f64 = 0.8;

pub struct Meter {
    time: Option<Duration>,
    began: Instant,
    allocator: Mutex<Allocator>,
    calls: Mutex<Vec<Call>>,
    changed: Notify,
}

/// A question's place in the queue and its reserved money. Both are given up when this is dropped.
pub struct Ticket<'a> {
    meter: &'a Meter,
    place: Place,
}

/// Room for one request. It is charged when dropped.
pub struct Reservation<'a> {
    ticket: &'a Ticket<'a>,
    tariff: &'a Tariff,
    pub prompt_tokens: u64,
    pub grant: Grant,
    sent: Option<Posted>,
}

struct Posted {
    at: Instant,
    call: Call,
    counted: Counted,
}

/// What the provider charges for a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Charge {
    Nothing,
    Counted(Counted),
    /// The answer was lost on its way. The prompt and an answer of the usual length are counted.
    Lost,
    /// The model was still writing. The prompt and the longest answer are counted.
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

    /// `None` when there is no time budget.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.time?.saturating_sub(self.began.elapsed()))
    }

    pub async fn in_time<T>(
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
            place: lock(&self.allocator).join(stage, priority),
        }
    }

    pub fn expect_verification(&self, key: String, quote: &Quote) {
        lock(&self.allocator).expect_verification(key, quote);
    }

    pub fn can_pay_for(&self, calls: usize, quote: &Quote) -> bool {
        lock(&self.allocator).can_pay_for(calls, quote)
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
    /// Waits for the question's turn and for room in the budget. `None`: the budget has no room for the tool turn
    /// that the request allows. `demand` is called after each wait, since other replies improve its estimate.
    pub async fn reserve<'a>(
        &'a self,
        tariff: &'a Tariff,
        mut demand: impl FnMut() -> Demand,
    ) -> Result<Option<Reservation<'a>>, ModelError> {
        let meter = self.meter;
        loop {
            let changed = meter.changed.notified();
            let demand = demand();
            if demand.tool_use == ToolUse::Allowed
                && !meter.has_time_for_tools(self.place.stage, demand.is_rate_limited)
            {
                return Ok(None);
            }
            let decision = lock(&meter.allocator).decide(self.place, &demand);
            match decision {
                Decision::Wait => changed.await,
                Decision::EndTools => return Ok(None),
                Decision::Refuse(error) => return Err(error),
                Decision::Send(grant) => {
                    // The next question in the queue may start now.
                    meter.changed.notify_waiters();
                    return Ok(Some(Reservation {
                        ticket: self,
                        tariff,
                        prompt_tokens: demand.quote.size.tokens,
                        grant,
                        sent: None,
                    }));
                }
            }
        }
    }

    /// Reserves answers of at least this length for this stage from now on.
    pub fn expect_answer(&self, tokens: u32) {
        lock(&self.meter.allocator).saw_answer(self.place.stage, tokens);
    }

    /// Whether answers that never arrived have taken a large part of the budget.
    pub fn has_lost_much(&self) -> bool {
        lock(&self.meter.allocator).has_lost_much()
    }

    /// How many tokens of tool results the question can pay for.
    pub fn room_for_results(&self, quote: &Quote) -> u64 {
        lock(&self.meter.allocator).room_for_results(quote)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.meter.allocator).leave(self.place);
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
        let counted = self.count(Charge::Lost);
        self.sent = Some(Posted { at, call, counted });
    }

    /// How long ago the request was sent.
    pub fn elapsed(&self) -> Duration {
        self.sent
            .as_ref()
            .map_or(Duration::ZERO, |sent| sent.at.elapsed())
    }

    /// Records how the request ended, and returns its entry in the usage.
    pub fn settle(mut self, charge: Charge, error: Option<&ModelError>) -> Option<Call> {
        if let (Charge::Counted(counted), None) = (&charge, error) {
            self.ticket
                .expect_answer(counted.tokens.output_tokens.try_into().unwrap_or(u32::MAX));
        }
        let counted = self.count(charge);
        if matches!(charge, Charge::Lost | Charge::Unfinished) {
            lock(&self.ticket.meter.allocator).lose(Amount::of(self.tariff, counted));
        }
        let sent = self.sent.as_mut()?;
        sent.counted = counted;
        sent.call.error = error.map(ModelError::cause);
        Some(sent.call(self.tariff))
    }

    fn count(&self, charge: Charge) -> Counted {
        let longest = self.grant.answer_tokens;
        let answer_tokens = match charge {
            Charge::Nothing => return Counted::default(),
            Charge::Counted(counted) => return counted,
            Charge::Lost => lock(&self.ticket.meter.allocator)
                .usual_answer(self.ticket.place.stage)
                .min(longest),
            Charge::Unfinished => longest,
        };
        Counted::new(self.prompt_tokens, 0, 0, answer_tokens.into())
    }
}

impl Posted {
    fn call(&self, tariff: &Tariff) -> Call {
        Call {
            duration_ms: millis(self.at.elapsed()),
            tokens: self.counted.tokens,
            cost_usd: tariff.cost(self.counted),
            ..self.call.clone()
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Ticket { meter, place } = self.ticket;
        let mut charged = Amount::default();
        if let Some(sent) = &self.sent {
            charged = Amount::of(self.tariff, sent.counted);
            lock(&meter.calls).push(sent.call(self.tariff));
        }
        lock(&meter.allocator).settle(*place, charged);
        meter.changed.notify_waiters();
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
