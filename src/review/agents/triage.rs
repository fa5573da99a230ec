//! Mode `agents`: correctness and security start at once, and triage picks among the rest.

use futures::future::{join, join_all};
use itertools::Itertools;
use minijinja::{Value, context};

use super::{
    roster::{Assignment, Roster},
    run::{self, ALWAYS, AgentReport, CORRECTNESS},
};
use crate::{
    change::FileChange,
    config::Agent,
    model::{Ask, Priority},
    record::{Stage, TriageReport},
    review::prompt::{Failure, Piece, Session, answers::Picks, render},
};

/// `pieces` are those of the roster's open files.
pub async fn read(
    session: &Session<'_>,
    roster: &Roster<'_>,
    pieces: &[Piece],
) -> (Vec<AgentReport>, TriageReport) {
    let team = &session.prompts.rules.agents;
    let at_once = team
        .iter()
        .filter_map(|agent| roster.starts_at_once(agent))
        .collect_vec();
    let waits = |agent: &&Agent| !at_once.iter().any(|started| started.agent.id == agent.id);
    let specialists = team
        .iter()
        .filter(waits)
        .filter(|agent| !roster.files_for(agent).is_empty())
        .collect_vec();
    let open = roster.open_files();

    let after_triage = async {
        let is_needed = roster.needs_triage() && !specialists.is_empty();
        let picks = match is_needed {
            true => pick(session, &open, &specialists).await,
            false => None,
        };
        let named = |id: &&str| {
            picks
                .iter()
                .flat_map(|picks| &picks.agents)
                .any(|pick| pick.trim().eq_ignore_ascii_case(id))
        };
        let picked = team
            .iter()
            .map(|agent| agent.id.as_str())
            .filter(named)
            .collect_vec();
        let assigned = specialists
            .iter()
            .map(|agent| roster.assign(agent, &picked, team))
            .collect_vec();
        let triage = TriageReport {
            failed: is_needed && picks.is_none(),
            risk: picks.and_then(|picks| picks.risk),
            ..TriageReport::default()
        };
        (run_all(session, roster, &assigned, pieces).await, triage)
    };
    let (mut reports, (later, triage)) =
        join(run_all(session, roster, &at_once, pieces), after_triage).await;
    reports.extend(later);
    (reports, triage)
}

async fn run_all(
    session: &Session<'_>,
    roster: &Roster<'_>,
    assignments: &[Assignment<'_>],
    pieces: &[Piece],
) -> Vec<AgentReport> {
    let readings = roster
        .calls(assignments)
        .into_iter()
        .map(|call| async move {
            let is_assigned = |piece: &&Piece| {
                call.files
                    .binary_search_by(|file| file.path.as_str().cmp(&piece.path))
                    .is_ok()
            };
            let pieces = pieces.iter().filter(is_assigned).cloned().collect();
            run::read(session, &call.agents, pieces).await
        });
    let reports = join_all(readings.collect_vec()).await;
    reports.into_iter().flatten().collect()
}

async fn pick(
    session: &Session<'_>,
    files: &[&FileChange],
    specialists: &[&Agent],
) -> Option<Picks> {
    let note = |failure: &Failure| {
        let cause = failure.cause();
        session
            .log
            .note(format!("Triage failed, so it ruled out no agent: {cause}"));
    };
    ask(session, files, specialists)
        .await
        .inspect_err(note)
        .ok()
}

async fn ask(
    session: &Session<'_>,
    files: &[&FileChange],
    specialists: &[&Agent],
) -> Result<Picks, Failure> {
    let rules = session.prompts.rules;
    let model = rules.settings.triage.model.as_deref();
    let describe = |agent: &&Agent| {
        context! {
            id => agent.id.as_str(),
            description => agent.description.as_str(),
            builtin => agent.file.is_none(),
        }
    };
    let specialists: Value = specialists.iter().map(describe).collect();
    let always: Value = ALWAYS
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
    let task = &render("triage.task.md", context! { specialists, always })?;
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
