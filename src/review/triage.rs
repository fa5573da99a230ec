//! Mode `agents`: who reads what. Correctness and security start at once, and triage picks among the rest.

use futures::future::{join, join_all};
use itertools::Itertools;
use minijinja::{Value, context};

use super::{
    answers::Picks,
    batch::Piece,
    ledger::Ledger,
    prompts::render,
    reader::{self, Report},
    session::{Failure, Session},
};
use crate::{
    change::{FileChange, moved},
    config::{Agent, Rules},
    model::Ask,
    record::{Stage, TriageReport},
};

pub const ALWAYS: [&str; 2] = ["correctness", "security"];
pub const INTENT: &str = "intent";
const SMALL_CHANGE_LINES: usize = 10;

/// Ten lines of source or fewer, apart from those that only moved, and no sensitive path among all that changed.
pub fn is_small(source: &[&FileChange], checked: &[&FileChange], rules: &Rules) -> bool {
    let changed: usize = source.iter().map(|file| file.changed_lines()).sum();
    let moves = moved::find(source, |_, line| Some(&line.text));
    let moved: usize = moves
        .iter()
        .filter(|it| !it.reindented)
        .map(|it| 2 * it.length as usize)
        .sum();
    changed.saturating_sub(moved) <= SMALL_CHANGE_LINES
        && !checked
            .iter()
            .flat_map(|file| file.paths())
            .any(|path| rules.is_sensitive(path))
}

pub struct Roster<'a> {
    pub source: &'a [&'a FileChange],
    pub ledger: &'a Ledger,
    pub small: bool,
    pub intent_changed: bool,
}

struct Assignment<'a> {
    agent: &'a Agent,
    files: Vec<&'a FileChange>,
    why: &'static str,
}

impl<'a> Roster<'a> {
    fn owed_by(&self, agent: &Agent) -> Vec<&'a FileChange> {
        let owed = |path: &str| self.reopened_for(agent) || !self.ledger.is_settled(path);
        let files = self
            .source
            .iter()
            .filter(|file| agent.matches(file) && !self.ledger.has_read(&agent.id, &file.path));
        files.filter(|file| owed(&file.path)).copied().collect()
    }

    fn reopened_for(&self, agent: &Agent) -> bool {
        self.intent_changed && !self.small && agent.id == INTENT
    }

    fn starts_at_once(&self, agent: &'a Agent) -> Option<Assignment<'a>> {
        let why = match agent.id.as_str() {
            id if ALWAYS.contains(&id) => "it always runs",
            _ if self.reopened_for(agent) => "the stated intent changed",
            _ => return None,
        };
        Some(Assignment {
            agent,
            files: self.owed_by(agent),
            why,
        })
    }

    /// `picked` is empty when triage failed or picked nobody.
    fn assign(&self, agent: &'a Agent, picked: &[&str], team: &[Agent]) -> Assignment<'a> {
        let mut files = self.owed_by(agent);
        let why = match picked {
            [] if !self.small => "triage gave no choice, so every matching agent ran",
            picked if picked.contains(&agent.id.as_str()) => "triage picked it",
            _ => {
                let runs = |other: &&Agent| {
                    ALWAYS.contains(&other.id.as_str()) || picked.contains(&other.id.as_str())
                };
                files.retain(|file| !team.iter().filter(runs).any(|other| other.matches(file)));
                match (files.is_empty(), self.small) {
                    (false, _) => "no other agent reads some of its files",
                    (true, true) => "the change has ten lines or fewer",
                    (true, false) => "triage did not pick it",
                }
            }
        };
        Assignment { agent, files, why }
    }
}

pub async fn read(session: &Session<'_>, roster: &Roster<'_>) -> (Vec<Report>, TriageReport) {
    let team = &session.material.rules.agents;
    let at_once = team
        .iter()
        .filter_map(|agent| roster.starts_at_once(agent))
        .collect_vec();
    let waits = |agent: &&Agent| !at_once.iter().any(|started| started.agent.id == agent.id);
    let specialists = team
        .iter()
        .filter(waits)
        .filter(|agent| !roster.owed_by(agent).is_empty())
        .collect_vec();
    let is_open =
        |file: &&FileChange| roster.intent_changed || !roster.ledger.is_settled(&file.path);
    let open = roster.source.iter().copied().filter(is_open).collect_vec();
    let pieces = session.pieces(&open).await;

    let after_triage = async {
        let picks = if roster.small || specialists.is_empty() {
            None
        } else {
            pick(session, &open, &specialists).await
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
        (
            carry_out(session, &assigned, &pieces).await,
            picks.and_then(|picks| picks.risk),
        )
    };
    let (mut reports, (later, risk)) =
        join(carry_out(session, &at_once, &pieces), after_triage).await;
    reports.extend(later);
    (
        reports,
        TriageReport {
            risk,
            ..TriageReport::default()
        },
    )
}

async fn carry_out(
    session: &Session<'_>,
    assignments: &[Assignment<'_>],
    pieces: &[Piece],
) -> Vec<Report> {
    let readings = assignments.iter().map(|Assignment { agent, files, why }| {
        let is_assigned = |piece: &&Piece| {
            files
                .binary_search_by(|file| file.path.as_str().cmp(&piece.path))
                .is_ok()
        };
        reader::read(
            session,
            agent,
            pieces.iter().filter(is_assigned).cloned().collect(),
            why,
        )
    });
    join_all(readings.collect_vec()).await
}

async fn pick(
    session: &Session<'_>,
    files: &[&FileChange],
    specialists: &[&Agent],
) -> Option<Picks> {
    let note = |failure: &Failure| {
        let cause = failure.gap.message.lines().next().unwrap_or_default();
        session.log.note(format!(
            "Triage failed, so every matching agent ran: {cause}"
        ));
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
    let rules = session.material.rules;
    let model = rules.settings.triage.model.as_deref();
    let describe = |agent: &&Agent| context! { id => agent.id.as_str(), description => agent.description.as_str() };
    let specialists: Value = specialists.iter().map(describe).collect();
    let always: Value = ALWAYS
        .into_iter()
        .filter(|id| rules.agents.iter().any(|agent| agent.id == *id))
        .collect();
    let system = &render("triage.system.md", context! {})?;
    let shared = &session
        .material
        .outline(files, session.models.batch_chars())?;
    let task = &render("triage.task.md", context! { specialists, always })?;
    session
        .ask(Ask {
            stage: Stage::Triage,
            name: "triage",
            model,
            system,
            shared,
            task,
            tools: None,
        })
        .await
}
