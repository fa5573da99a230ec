//! The model calls that read the change: agents, triage, acceptance criteria and labels.

mod all;
mod criteria;
mod labels;
mod run;
mod scoring;
mod triage;

pub use all::{AgentsOutput, run_agents};
pub use criteria::{keep_unmet, unjudged_criteria};
pub use run::{AgentReport, CONTRACTS};
pub use triage::{Forecast, Roster, Runs, forecast};
