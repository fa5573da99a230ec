//! Measuring the reviewer.

pub mod replay;
pub mod stats;
pub mod stats_ledger;
pub mod stats_pulls;
pub mod stats_report;
