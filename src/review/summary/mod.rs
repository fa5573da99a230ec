//! Writes the summary of the change for the people who review it. No other stage depends on it.

mod ask;
mod places;
mod plan;
mod schedule;

pub use plan::SummaryPlan;
pub use schedule::{Schedule, with_summary};
