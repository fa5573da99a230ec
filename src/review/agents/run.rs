//! Sends a part of the diff to an agent, or to several agents in one call, and collects their claims.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use minijinja::{Value, context};

use crate::{
    config::Agent,
    digest::digest,
    model::{Ask, Priority},
    record::{Gap, Label, Mode, Severity, Stage},
    redact::{is_masked, mask},
    review::prompt::{
        Audience, Batch, Failure, Piece, Session, ToolScope, Tools,
        answers::{Claim, Findings},
        clip, render,
    },
};

const NEW_LINES_BYTES: usize = 2000;
/// The estimated size of a verification's prompt without the diff and its context: the instructions, the claim and
/// nearby code.
const VERIFICATION_BYTES: usize = 8000;
/// These agents always run, and get the budget first.
pub const ALWAYS_RUN: [&str; 2] = [CORRECTNESS, "security"];
pub const CORRECTNESS: &str = "correctness";
pub const CONTRACTS: &str = "contracts";
/// These agents leave bugs to `correctness`, to avoid duplicates.
pub const LEAVES_BUGS: [&str; 5] = ["intent", "docs", "style", "structure", CONTRACTS];

/// What one agent read and reported.
#[derive(Default)]
pub struct AgentReport {
    pub agent: String,
    /// Why it ran, or did not. The text is also sent to the model that replies to comments.
    pub why: String,
    pub claims: Vec<Claim>,
    /// The files that it read in full.
    pub finished: BTreeSet<String>,
    /// The files of which it was given only some hunks. This happens in mode `triage`.
    pub partly_read: BTreeSet<String>,
    /// The files that it failed to read, each with the reason.
    pub missed: BTreeMap<String, Gap>,
}

impl AgentReport {
    /// Returns the report of an agent that has not read anything yet.
    pub fn new(agent: &Agent, why: &str) -> Self {
        Self {
            agent: agent.id.clone(),
            why: why.to_owned(),
            ..Self::default()
        }
    }
}

/// Sends the pieces to the agents, in calls that they share, and returns a report for each agent.
///
/// Each agent comes with the reason why it runs. All must use the same model and have the same `may_block`.
pub async fn read(
    session: &Session<'_>,
    agents: &[(&Agent, &str)],
    pieces: Vec<Piece>,
) -> Vec<AgentReport> {
    let mut reports = agents
        .iter()
        .map(|(agent, why)| AgentReport::new(agent, why))
        .collect_vec();
    let agents = agents.iter().map(|(agent, _)| *agent).collect_vec();
    let Some(first) = agents.first() else {
        return reports;
    };
    let mut finished = BTreeSet::new();
    let mut missed = BTreeMap::new();
    for (batch, answer) in session
        .in_batches(pieces, |batch| ask(session, first, &agents, batch))
        .await
    {
        let paths = batch.paths().into_iter().map(str::to_owned);
        match answer {
            Ok(answer) => {
                finished.extend(paths);
                for mut claim in answer.findings {
                    let is_named = |agent: &&Agent| claim.part.as_ref() == Some(&agent.id);
                    let index = agents.iter().position(is_named).unwrap_or_default();
                    adjust_label_and_severity(&mut claim, agents[index]);
                    reports[index].claims.push(claim);
                }
            }
            Err(failure) => missed.extend(paths.map(|path| (path, failure.gap.clone()))),
        }
    }
    finished.retain(|path| !missed.contains_key(path));
    for report in &mut reports {
        report.finished.clone_from(&finished);
        report.missed.clone_from(&missed);
    }
    reports
}

/// Returns what a call's tools may read. Only calls for the contracts agent may read other repositories.
///
/// `is_for_agent(id)` is true if the call runs that agent, or verifies a claim from it.
pub fn tool_scope(is_for_agent: impl Fn(&str) -> bool) -> ToolScope {
    if is_for_agent(CONTRACTS) {
        ToolScope::AllRepositories
    } else {
        ToolScope::ThisRepository
    }
}

/// Makes a claim's label and severity consistent.
///
/// An agent that may not block reports no issues and nothing above medium. For other agents, a high or critical
/// suggestion or nitpick becomes an issue.
fn adjust_label_and_severity(claim: &mut Claim, agent: &Agent) {
    if !agent.may_block {
        claim.severity = claim.severity.min(Severity::Medium);
        if claim.label == Label::Issue {
            claim.label = Label::Suggestion;
        }
    } else if claim.severity >= Severity::High && claim.label < Label::Question {
        claim.label = Label::Issue;
    }
}

/// Makes one model call for the agents. `first` supplies the settings that they all share.
async fn ask(
    session: &Session<'_>,
    first: &Agent,
    agents: &[&Agent],
    batch: Batch,
) -> Result<Findings, Failure> {
    let model = first.model.as_deref();
    let has_any = |ids: &[&str]| agents.iter().any(|it| ids.contains(&it.id.as_str()));
    let tools = session.tools(tool_scope(|id| has_any(&[id])));
    let model_name = session.models.model_name(model);
    let part = |agent: &&Agent| {
        context! {
            id => agent.id.as_str(),
            name => agent.name.as_str(),
            speciality => agent.prompt_for(&model_name).trim(),
        }
    };
    let has_correctness = session.prompts.rules.has_agent(CORRECTNESS);
    let new_lines = batch
        .paths()
        .into_iter()
        .filter_map(|path| Some(format!("{path}: {}", session.new_lines.get(path)?)))
        .join("\n");
    let shared = &session.shared(Audience::Agent, &batch)?;
    let alone = session.prompts.mode != Mode::Agents;
    let task = context! {
        has_mask => is_masked(shared),
        new_lines => clip(&mask(&new_lines), NEW_LINES_BYTES),
        parts => agents.iter().map(part).collect::<Value>(),
        pushed => session.prompts.push.is_some(),
        alone,
        leaves_bugs => has_correctness && has_any(&LEAVES_BUGS) && !has_any(&ALWAYS_RUN),
        blind => session.prompts.is_blind(),
        may_block => first.may_block,
    };
    let system = &render("agent.system.md", context! { tools => tools.is_some() })?;
    let task = &render("agent.task.md", task)?;
    let tools = tools.as_ref().map(Tools::as_toolbox);
    let answer: Findings = session
        .ask(Ask {
            stage: Stage::Agent,
            name: &agents.iter().map(|agent| &agent.id).join("+"),
            priority: if alone || has_any(&ALWAYS_RUN) {
                Priority::High
            } else {
                Priority::Normal
            },
            model,
            system,
            shared,
            task,
            tools,
        })
        .await?;
    if session.prompts.mode != Mode::Single {
        reserve_verification_budget(session, &answer.findings, &batch, shared);
    }
    Ok(answer)
}

/// Reserves budget to verify these claims, so that the agents that are still running cannot spend it.
fn reserve_verification_budget(
    session: &Session<'_>,
    claims: &[Claim],
    batch: &Batch,
    shared: &str,
) {
    let model = session.verification_model();
    let context_bytes = shared.len().saturating_sub(batch.size());
    for claim in claims {
        let of_file = batch
            .pieces
            .iter()
            .filter(|piece| *piece.path == claim.file);
        let diff_bytes: usize = of_file.map(|piece| piece.text.len()).sum();
        let key = digest([&claim.file, &claim.description]);
        session.models.expect_verification(
            model,
            key,
            VERIFICATION_BYTES + context_bytes + diff_bytes,
        );
    }
}
