//! Decides when to ask for the summary, so that it takes no time or budget from the agents and verification.

use std::{pin::pin, time::Duration};

use futures::future::{Either, select};
use tokio::time::timeout;

use super::{ask::summarise, plan::SummaryPlan};
use crate::{
    record::ChangeSummary,
    review::{
        agents::AgentPlan,
        prompt::{Failure, Session},
    },
    state::Review,
};

/// How long a review that is otherwise finished waits for its summary.
const MAX_WAIT: Duration = Duration::from_secs(20);
/// With fewer calls at once, the summary would make an agent wait.
const MIN_CONCURRENCY: usize = 4;
/// The expected number of calls for triage, verification and the summary.
const OTHER_CALLS: usize = 4;
/// The expected size of a prompt without its diff.
const PROMPT_OVERHEAD_BYTES: usize = 20_000;

/// When to ask for the summary, and the earlier summary to use if no new one is written.
pub struct Schedule<'a> {
    timing: Timing<'a>,
    kept: Option<ChangeSummary>,
}

enum Timing<'a> {
    Never,
    BesideAgents(&'a Session<'a>),
    /// After verification, with what is left of the budget.
    Last(&'a Session<'a>),
}

impl<'a> Schedule<'a> {
    pub fn new(
        session: Option<&'a Session<'a>>,
        agent_plan: &AgentPlan,
        plan: SummaryPlan,
    ) -> Self {
        let timing = match session.filter(|_| plan.asks) {
            None => Timing::Never,
            Some(session) if can_run_beside_agents(session, agent_plan) => {
                Timing::BesideAgents(session)
            }
            Some(session) => Timing::Last(session),
        };
        Self {
            timing,
            kept: plan.kept,
        }
    }
}

/// Runs the other stages, and adds the summary to their review.
pub async fn with_summary(schedule: Schedule<'_>, stages: impl Future<Output = Review>) -> Review {
    let (mut review, answer) = match schedule.timing {
        Timing::Never => (stages.await, Ok(None)),
        Timing::BesideAgents(session) => match select(pin!(stages), pin!(summarise(session))).await
        {
            Either::Left((review, call)) => (review, wait_for_summary(call).await),
            Either::Right((answer, stages)) => (stages.await, answer.map_err(cause)),
        },
        Timing::Last(session) => match stages.await {
            review if review.is_complete() => (review, wait_for_summary(summarise(session)).await),
            // Save the remaining budget for the job that completes the review.
            review => (review, Ok(None)),
        },
    };
    let written = answer.unwrap_or_else(|cause| {
        review
            .notes
            .push(format!("No summary was written: {cause}"));
        None
    });
    review.summary = written.or(schedule.kept);
    review
}

/// Waits up to `MAX_WAIT` for the summary. An error is the reason why there is none.
async fn wait_for_summary(
    call: impl Future<Output = Result<Option<ChangeSummary>, Failure>>,
) -> Result<Option<ChangeSummary>, String> {
    match timeout(MAX_WAIT, call).await {
        Ok(answer) => answer.map_err(cause),
        Err(_) => Err("the model took too long".to_owned()),
    }
}

fn cause(failure: Failure) -> String {
    failure.cause().to_owned()
}

/// Returns whether the summary can run beside the agents.
///
/// The model must allow enough concurrent calls, and the budget must be enough even if every matching agent runs and
/// nothing is cached.
fn can_run_beside_agents(session: &Session, agent_plan: &AgentPlan) -> bool {
    let agents = agent_plan.max_agents(session.prompts.mode, &session.prompts.rules.agents);
    let lines = agent_plan
        .files_to_read()
        .into_iter()
        .flat_map(|it| it.lines());
    // Line numbers and the code around each hunk about double the diff.
    let diff_bytes: usize = lines.map(|line| 2 * line.text.len()).sum();
    let models = session.models;
    models.concurrency() >= MIN_CONCURRENCY
        && models.can_pay_for(agents + OTHER_CALLS, diff_bytes + PROMPT_OVERHEAD_BYTES)
}
