//! Mode `agents`: the correctness and security agents start at once, and triage chooses which other agents run.

use futures::future::{join, join_all};
use itertools::Itertools;
use minijinja::{Value, context};

use super::{
    plan::{AgentPlan, Assignment},
    run::{self, ALWAYS_RUN, AgentReport, CORRECTNESS},
};
use crate::{
    change::FileChange,
    config::Agent,
    model::{Ask, Priority},
    record::{Stage, TriageReport},
    review::prompt::{Failure, Piece, Session, answers::Picks, render},
};

/// Runs triage and the agents. `pieces` is the diff of `AgentPlan::files_to_read`.
pub async fn read(
    session: &Session<'_>,
    plan: &AgentPlan<'_>,
    pieces: &[Piece],
) -> (Vec<AgentReport>, TriageReport) {
    let enabled_agents = &session.prompts.rules.agents;
    let before_triage = enabled_agents
        .iter()
        .filter_map(|agent| plan.assign_before_triage(agent))
        .collect_vec();
    let waits = |agent: &&Agent| {
        !before_triage
            .iter()
            .any(|started| started.agent.id == agent.id)
    };
    let candidates = enabled_agents
        .iter()
        .filter(waits)
        .filter(|agent| !plan.files_for(agent).is_empty())
        .collect_vec();
    let files = plan.files_to_read();

    let after_triage = async {
        let is_needed = plan.needs_triage() && !candidates.is_empty();
        let picks = match is_needed {
            true => ask_or_note(session, &files, &candidates).await,
            false => None,
        };
        let named = |id: &&str| {
            picks
                .iter()
                .flat_map(|picks| &picks.agents)
                .any(|pick| pick.trim().eq_ignore_ascii_case(id))
        };
        let picked = enabled_agents
            .iter()
            .map(|agent| agent.id.as_str())
            .filter(named)
            .collect_vec();
        let assigned = candidates
            .iter()
            .map(|agent| plan.assign_after_triage(agent, &picked, enabled_agents))
            .collect_vec();
        let triage = TriageReport {
            failed: is_needed && picks.is_none(),
            risk: picks.and_then(|picks| picks.risk),
            ..TriageReport::default()
        };
        (run_all(session, plan, &assigned, pieces).await, triage)
    };
    let (mut reports, (later, triage)) =
        join(run_all(session, plan, &before_triage, pieces), after_triage).await;
    reports.extend(later);
    (reports, triage)
}

/// Runs the assignments concurrently, each with the pieces of its own files.
async fn run_all(
    session: &Session<'_>,
    plan: &AgentPlan<'_>,
    assignments: &[Assignment<'_>],
    pieces: &[Piece],
) -> Vec<AgentReport> {
    let calls = plan.calls(assignments).into_iter().map(|call| async move {
        let is_assigned = |piece: &&Piece| {
            call.files
                .binary_search_by(|file| file.path.as_str().cmp(&piece.path))
                .is_ok()
        };
        let pieces = pieces.iter().filter(is_assigned).cloned().collect();
        run::read(session, &call.agents, pieces).await
    });
    let reports = join_all(calls.collect_vec()).await;
    reports.into_iter().flatten().collect()
}

/// Asks triage which of the `candidates` should run. If the call fails, it adds a note and returns `None`.
async fn ask_or_note(
    session: &Session<'_>,
    files: &[&FileChange],
    candidates: &[&Agent],
) -> Option<Picks> {
    let note = |failure: &Failure| {
        let cause = failure.cause();
        session
            .log
            .note(format!("Triage failed, so it ruled out no agent: {cause}"));
    };
    ask(session, files, candidates).await.inspect_err(note).ok()
}

async fn ask(
    session: &Session<'_>,
    files: &[&FileChange],
    candidates: &[&Agent],
) -> Result<Picks, Failure> {
    let rules = session.prompts.rules;
    let model = session.triage_model();
    let describe = |agent: &&Agent| {
        context! {
            id => agent.id.as_str(),
            description => agent.description.as_str(),
            builtin => agent.file.is_none(),
        }
    };
    let candidates: Value = candidates.iter().map(describe).collect();
    let always: Value = ALWAYS_RUN
        .into_iter()
        .filter(|id| rules.has_agent(id))
        .collect();
    let system = &render(
        "triage.system.md",
        context! { has_correctness => rules.has_agent(CORRECTNESS) },
    )?;
    let shared = &session
        .prompts
        .outline(files, session.models.batch_chars())?;
    let task = &render(
        "triage.task.md",
        context! { specialists => candidates, always },
    )?;
    session
        .ask(Ask {
            stage: Stage::Triage,
            name: "triage",
            priority: Priority::Normal,
            model,
            system,
            shared,
            task,
            tools: None,
        })
        .await
}
