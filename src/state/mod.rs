//! A review, and the state that one job leaves for the next. Nothing here does I/O.

mod merge;
mod overrides;
mod pull_state;
mod questions;
mod review;
mod revision;
mod spending;

pub use pull_state::{Override, Posted, Run, State};
pub use questions::Questions;
pub use review::{DiscardReason, Discarded, Failure, JobResult, Review};
pub use revision::{Diff, Revision};
pub use spending::{Balance, Grant, Spending, limits_key};
