//! Slows down all requests to one model when it reports a rate limit.

use std::{sync::Mutex, time::Duration};

use tokio::{sync::Notify, time::Instant};

use super::lock::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 500 });
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Halves the number of requests in flight at each rate limit, and lets it grow again as answers arrive.
pub struct Throttle {
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    in_flight: u32,
    allowed: f64,
    paused_until: Instant,
    /// The number of pauses since the last answer.
    pauses: u32,
    has_failed_last: bool,
}

/// The permission to have one request in flight.
pub struct Slot<'a>(&'a Throttle);

impl Throttle {
    pub fn new() -> Self {
        let state = State {
            in_flight: 0,
            allowed: f64::INFINITY,
            paused_until: Instant::now(),
            pauses: 0,
            has_failed_last: false,
        };
        Self {
            state: Mutex::new(state),
            freed: Notify::new(),
        }
    }

    pub fn has_paused(&self) -> bool {
        lock(&self.state).allowed.is_finite()
    }

    /// Waits until the pause is over and another request may be in flight.
    pub async fn slot(&self) -> Slot<'_> {
        loop {
            let freed = self.freed.notified();
            let paused_until = {
                let mut state = lock(&self.state);
                let paused_until = Some(state.paused_until).filter(|until| *until > Instant::now());
                if paused_until.is_none() && f64::from(state.in_flight + 1) <= state.allowed {
                    state.in_flight += 1;
                    return Slot(self);
                }
                paused_until
            };
            match paused_until {
                Some(until) => tokio::time::sleep_until(until).await,
                None => freed.await,
            }
        }
    }
}

impl Slot<'_> {
    pub fn answered(self) {
        let mut state = lock(&self.0.state);
        state.pauses = 0;
        state.has_failed_last = false;
        state.allowed += 1.0 / state.allowed;
    }

    /// Records a failure. Returns whether the previous request failed too.
    pub fn failed(&self) -> bool {
        std::mem::replace(&mut lock(&self.0.state).has_failed_last, true)
    }

    /// Pauses all requests for the time that the server requested, or else with exponential backoff.
    ///
    /// Returns false without pausing if the pause would not end before the deadline.
    pub fn pause(&self, asked: Option<Duration>, deadline: Instant) -> bool {
        let mut state = lock(&self.0.state);
        let now = Instant::now();
        let own = FIRST_PAUSE
            .saturating_mul(2_u32.saturating_pow(state.pauses))
            .min(LONGEST_PAUSE);
        // A server that keeps asking for no wait at all must not be called in a tight loop.
        let pause = asked.map_or(own, |asked| asked.max(own / 8));
        if pause >= deadline.saturating_duration_since(now) {
            return false;
        }
        // Requests that were refused together count once.
        if state.paused_until <= now {
            state.pauses += 1;
            state.allowed = (state.allowed.min(state.in_flight.into()) / 2.0).max(1.0);
        }
        state.paused_until = state.paused_until.max(now + pause);
        true
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).in_flight -= 1;
        self.0.freed.notify_waiters();
    }
}
