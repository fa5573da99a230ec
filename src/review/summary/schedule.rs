//! Decides when the summary is asked for, so that it takes neither time nor money from the agents and verification.

use std::{pin::pin, time::Duration};

use futures::future::{Either, select};
use tokio::time::timeout;

use super::{ask::summarise, plan::SummaryPlan};
use crate::{
    record::{ChangeSummary, Mode},
    review::{
        agents::Roster,
        prompt::{Failure, Session},
    },
    state::Review,
};

/// How long a review that is otherwise finished waits for its summary.
const MAX_WAIT: Duration = Duration::from_secs(20);
/// With fewer calls at once, the summary would make an agent wait.
const MIN_CONCURRENCY: usize = 4;
/// The calls that are expected besides those of the agents: triage, verification and the summary.
const OTHER_CALLS: usize = 4;
/// What a prompt is expected to hold besides the diff.
const SURROUNDINGS_BYTES: usize = 20_000;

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
    pub fn new(session: Option<&'a Session<'a>>, roster: &Roster, plan: SummaryPlan) -> Self {
        let timing = match session.filter(|_| plan.asks) {
            None => Timing::Never,
            Some(session) if has_room_to_spare(session, roster) => Timing::BesideAgents(session),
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
            Either::Left((review, asking)) => (review, finish(asking).await),
            Either::Right((answer, stages)) => (stages.await, answer.map_err(cause)),
        },
        Timing::Last(session) => match stages.await {
            review if review.is_complete() => (review, finish(summarise(session)).await),
            // What is left of the budget is for the job that completes the review.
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

async fn finish(
    asking: impl Future<Output = Result<Option<ChangeSummary>, Failure>>,
) -> Result<Option<ChangeSummary>, String> {
    match timeout(MAX_WAIT, asking).await {
        Ok(answer) => answer.map_err(cause),
        Err(_) => Err("the model took too long".to_owned()),
    }
}

fn cause(failure: Failure) -> String {
    failure.cause().to_owned()
}

/// Whether the budget would hold even if every matching agent ran and nothing were cached.
fn has_room_to_spare(session: &Session, roster: &Roster) -> bool {
    let team = session.prompts.rules.agents.iter();
    let agents = match session.prompts.mode {
        Mode::Agents => team.filter(|it| !roster.files_for(it).is_empty()).count(),
        _ => 1,
    };
    let lines = roster.open_files().into_iter().flat_map(|it| it.lines());
    // Line numbers and the code around each hunk about double the diff.
    let diff_bytes: usize = lines.map(|line| 2 * line.text.len()).sum();
    let models = session.models;
    models.concurrency() >= MIN_CONCURRENCY
        && models.can_pay_for(agents + OTHER_CALLS, diff_bytes + SURROUNDINGS_BYTES)
}
