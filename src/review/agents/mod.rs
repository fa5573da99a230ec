//! The model calls that read the change: agents, triage, acceptance criteria and labels.

mod all;
mod criteria;
mod labels;
mod plan;
mod run;
mod scoring;
mod triage;

pub use all::{AgentsOutput, run_agents};
pub use criteria::{keep_unmet, unjudged_criteria};
pub use plan::{AgentPlan, Forecast, Runs, SMALL_CHANGE_LINES, forecast};
pub use run::{AgentReport, tool_scope};
