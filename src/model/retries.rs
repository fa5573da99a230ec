//! Timeouts and retries for one request.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use super::{failure::Retry, shared::Shared, throttle::Slot};

const RETRIES: usize = 4;
const FIRST_WAIT: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 150 });
/// How long a request waits for a rate limit if there is no time budget.
const WAIT_WITHOUT_BUDGET: Duration = Duration::from_secs(600);
/// How long a request waits for a rate limit if a fallback model is available.
const WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Whether a fallback model is available.
#[derive(Clone, Copy, PartialEq)]
pub enum Fallback {
    Available,
    Absent,
}

/// The retries that one request has left.
pub struct Retries<'a> {
    shared: &'a Shared,
    fallback: Fallback,
    waits: ExponentialBackoff,
    /// Set at the first failure.
    deadline: Option<Instant>,
}

/// Returns the timeout for one request. Half of the remaining time is kept for the fallback, if there is one.
pub fn time_limit(shared: &Shared, fallback: Fallback) -> Duration {
    let timeout = shared.settings.timeout;
    let left = shared
        .meter
        .time_left()
        .filter(|_| fallback == Fallback::Available);
    left.map_or(timeout, |left| timeout.min(left / 2))
}

impl<'a> Retries<'a> {
    pub fn new(shared: &'a Shared, fallback: Fallback) -> Self {
        let waits = ExponentialBuilder::new()
            .with_min_delay(FIRST_WAIT)
            .with_max_times(RETRIES)
            .with_jitter()
            .build();
        Self {
            shared,
            fallback,
            waits,
            deadline: None,
        }
    }

    /// Returns the delay before the next attempt, or `None` to give up. A wait requested by the server pauses all
    /// requests to the model.
    pub fn next(&mut self, retry: Retry, slot: Slot<'_>) -> Option<Duration> {
        let longest_wait = self.longest_wait();
        let deadline = *self
            .deadline
            .get_or_insert_with(|| Instant::now() + longest_wait);
        match retry {
            Retry::Never => None,
            Retry::AfterRateLimit(asked) => slot.pause(asked, deadline).then_some(Duration::ZERO),
            Retry::Soon => self.waits.next(),
            Retry::Later(None) => self.waits.next().map(|wait| wait * 2),
            Retry::Later(asked) => self.waits.next().filter(|_| slot.pause(asked, deadline)),
        }
    }

    fn longest_wait(&self) -> Duration {
        let left = self.shared.meter.time_left().unwrap_or(WAIT_WITHOUT_BUDGET);
        match self.fallback {
            Fallback::Available => WAIT_BEFORE_FALLBACK.min(left / 2),
            Fallback::Absent => left.min(LONGEST_WAIT),
        }
    }
}
