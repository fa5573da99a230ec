//! The budget and the usage. The most that a request can cost is set aside before it is sent, so requests in
//! parallel cannot overspend together.

use std::{sync::Mutex, time::Duration};

use tokio::{sync::Notify, time::Instant};

use super::{Budget, ModelError, exchange::Counted, lock::lock, price::Tariff};
use crate::record::{Call, Tokens, Usage};

/// With less room than this, an answer would only be paid for and cut off.
const SHORTEST_ANSWER: u32 = 1000;

pub struct Meter {
    budget: Budget,
    began: Instant,
    books: Mutex<Books>,
    settled: Notify,
}

#[derive(Default)]
struct Books {
    spent: Amount,
    held: Amount,
    in_flight: usize,
    calls: Vec<Call>,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    cost: f64,
    tokens: u64,
}

/// Room for one request. Dropped unsettled, as after a time-out, all of it counts against the budget: the provider
/// may have charged for an answer that we never saw.
pub struct Reservation<'a> {
    meter: &'a Meter,
    tariff: &'a Tariff,
    held: Amount,
    charged: Amount,
    call: Call,
    began: Instant,
    pub answer_tokens: u32,
    /// The budget that left less room for the answer than was wanted.
    pub squeezed_by: Option<ModelError>,
}

impl Meter {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            began: Instant::now(),
            books: Mutex::default(),
            settled: Notify::new(),
        }
    }

    pub async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        match self
            .budget
            .time
            .map(|limit| limit.saturating_sub(self.began.elapsed()))
        {
            None => work.await,
            Some(Duration::ZERO) => Err(ModelError::TimeBudget),
            Some(left) => tokio::time::timeout(left, work)
                .await
                .unwrap_or(Err(ModelError::TimeBudget)),
        }
    }

    /// Waits while other requests hold the room, since they seldom use all of it.
    pub async fn reserve<'a>(
        &'a self,
        tariff: &'a Tariff,
        input_tokens: u64,
        wanted: u32,
    ) -> Result<Reservation<'a>, ModelError> {
        let worst = |answer: u32| worst_case(tariff, input_tokens, answer);
        loop {
            let settled = self.settled.notified();
            {
                let mut books = lock(&self.books);
                let squeezed_by = self.exceeded(&books, worst(wanted));
                let answer_tokens = match &squeezed_by {
                    None => Some(wanted),
                    Some(_) if books.in_flight > 0 => None,
                    Some(error) => {
                        let halves =
                            std::iter::successors(Some(wanted / 2), |tokens| Some(tokens / 2));
                        let mut shorter = halves.take_while(|tokens| *tokens >= SHORTEST_ANSWER);
                        let fitting =
                            shorter.find(|tokens| self.exceeded(&books, worst(*tokens)).is_none());
                        Some(fitting.ok_or_else(|| error.clone())?)
                    }
                };
                if let Some(answer_tokens) = answer_tokens {
                    let held = worst(answer_tokens);
                    books.held.add(held);
                    books.in_flight += 1;
                    let (call, began) = (Call::default(), Instant::now());
                    return Ok(Reservation {
                        meter: self,
                        tariff,
                        held,
                        charged: held,
                        call,
                        began,
                        answer_tokens,
                        squeezed_by,
                    });
                }
            }
            settled.await;
        }
    }

    fn exceeded(&self, books: &Books, more: Amount) -> Option<ModelError> {
        let mut total = books.spent;
        total.add(books.held);
        total.add(more);
        if more.cost > 0.0 && self.budget.cost_usd.is_some_and(|limit| total.cost > limit) {
            return Some(ModelError::CostBudget);
        }
        self.budget
            .tokens
            .is_some_and(|limit| total.tokens > limit)
            .then_some(ModelError::TokenBudget)
    }

    /// Adds calls that were made, and paid for, by an earlier run.
    pub fn replay(&self, calls: Vec<Call>) {
        lock(&self.books).calls.extend(calls);
    }

    pub fn usage(&self) -> Usage {
        let mut calls = lock(&self.books).calls.clone();
        calls.sort_by_key(|call| call.start_ms);
        let total = |count: fn(&Tokens) -> u64| {
            calls
                .iter()
                .map(|call| count(&call.tokens))
                .fold(0, u64::saturating_add)
        };
        Usage {
            tokens: Tokens {
                input_tokens: total(|tokens| tokens.input_tokens),
                cached_tokens: total(|tokens| tokens.cached_tokens),
                output_tokens: total(|tokens| tokens.output_tokens),
            },
            cost_usd: calls
                .iter()
                .try_fold(0.0, |sum, call| Some(sum + call.cost_usd?)),
            seconds: self.began.elapsed().as_secs_f64(),
            calls,
        }
    }
}

/// All of the input is written to the cache, and the answer runs to its limit.
fn worst_case(tariff: &Tariff, input_tokens: u64, answer_tokens: u32) -> Amount {
    let tokens = Tokens {
        input_tokens,
        cached_tokens: 0,
        output_tokens: answer_tokens.into(),
    };
    Amount::of(
        tariff,
        Counted {
            tokens,
            cache_writes: input_tokens,
        },
    )
}

impl Amount {
    fn of(tariff: &Tariff, counted: Counted) -> Self {
        let tokens = counted.tokens.input_tokens + counted.tokens.output_tokens;
        Self {
            cost: tariff.cost(counted).unwrap_or(0.0),
            tokens,
        }
    }

    fn add(&mut self, other: Self) {
        self.cost += other.cost;
        self.tokens += other.tokens;
    }
}

impl Reservation<'_> {
    /// From here on the request shows in the usage, even if it is abandoned.
    pub fn begin(&mut self, call: Call) {
        self.began = Instant::now();
        let start_ms = millis(self.began - self.meter.began);
        let cost_usd = self.tariff.cost(Counted::default());
        self.call = Call {
            start_ms,
            cost_usd,
            error: Some("abandoned before it was answered".into()),
            ..call
        };
    }

    /// `counted` is None when nobody knows what the request used.
    pub fn settle(mut self, counted: Option<Counted>, error: Option<&ModelError>) -> Call {
        if let Some(counted) = counted {
            self.charged = Amount::of(self.tariff, counted);
            (self.call.tokens, self.call.cost_usd) = (counted.tokens, self.tariff.cost(counted));
        }
        self.call.error = error.map(ModelError::cause);
        Call {
            duration_ms: millis(self.began.elapsed()),
            ..self.call.clone()
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut books = lock(&self.meter.books);
        books.held.cost -= self.held.cost;
        books.held.tokens -= self.held.tokens;
        books.in_flight -= 1;
        if !self.call.model.is_empty() {
            books.spent.add(self.charged);
            books.calls.push(Call {
                duration_ms: millis(self.began.elapsed()),
                ..std::mem::take(&mut self.call)
            });
        }
        self.meter.settled.notify_waiters();
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
