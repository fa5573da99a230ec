//! The summary of the change, for the person who reviews it. Nothing else in a review depends on it.

mod ask;
mod places;
mod plan;
mod schedule;

pub use plan::SummaryPlan;
pub use schedule::{Schedule, with_summary};
