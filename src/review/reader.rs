//! One agent reads its part of the change.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::context;

use super::{
    answers::{Claim, Findings},
    batch::{Batch, Piece},
    material::Audience,
    prompts::render,
    session::{Failure, Session},
};
use crate::{
    config::Agent,
    model::{Ask, Toolbox},
    record::{Gap, Label, Mode, Stage},
};

pub const CONTRACTS: &str = "contracts";
/// Every bug breaks some promise, so these would each report it again from their own side.
const LEAVES_BUGS: [&str; 5] = ["intent", "docs", "style", "structure", CONTRACTS];

#[derive(Default)]
pub struct Report {
    pub agent: String,
    /// Why it ran, or did not.
    pub why: String,
    pub claims: Vec<Claim>,
    /// The files that it read all of.
    pub finished: BTreeSet<String>,
    /// In mode `triage`, the files that it was given only some hunks of.
    pub partly_read: BTreeSet<String>,
    pub missed: BTreeMap<String, Gap>,
}

impl Report {
    pub fn idle(agent: &Agent, why: &str) -> Self {
        Self {
            agent: agent.id.clone(),
            why: why.to_owned(),
            ..Self::default()
        }
    }
}

pub async fn read(session: &Session<'_>, agent: &Agent, pieces: Vec<Piece>, why: &str) -> Report {
    let mut report = Report::idle(agent, why);
    for (batch, answer) in session
        .in_batches(pieces, |batch| ask(session, agent, batch))
        .await
    {
        let paths = batch.paths().into_iter().map(str::to_owned);
        match answer {
            Ok(answer) => {
                report.finished.extend(paths);
                report.claims.extend(answer.findings);
            }
            Err(failure) => report
                .missed
                .extend(paths.map(|path| (path, failure.gap.clone()))),
        }
    }
    report
        .finished
        .retain(|path| !report.missed.contains_key(path));
    for claim in report
        .claims
        .iter_mut()
        .filter(|claim| !agent.may_block && claim.label == Label::Issue)
    {
        claim.label = Label::Suggestion;
    }
    report
}

async fn ask(session: &Session<'_>, agent: &Agent, batch: Batch) -> Result<Findings, Failure> {
    let (model, tools) = (agent.model.as_deref(), session.tools(agent.id == CONTRACTS));
    let has_correctness = session
        .material
        .rules
        .agents
        .iter()
        .any(|agent| agent.id == "correctness");
    let task = context! {
        name => agent.name.as_str(),
        speciality => agent.prompt_for(&session.models.model_name(model)).trim(),
        alone => session.material.mode != Mode::Agents,
        leaves_bugs => has_correctness && LEAVES_BUGS.contains(&agent.id.as_str()),
        blind => session.material.is_blind(),
        may_block => agent.may_block,
    };
    let system = &render("agent.system.md", context! { tools => tools.is_some() })?;
    let (shared, task) = (
        &session.shared(Audience::Agent, &batch)?,
        &render("agent.task.md", task)?,
    );
    let tools = tools.as_ref().map(|tools| tools as &dyn Toolbox);
    session
        .ask(Ask {
            stage: Stage::Agent,
            name: &agent.id,
            model,
            system,
            shared,
            task,
            tools,
        })
        .await
}
