//! Builds the record of what happened to every changed file and what every agent did. Pure.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::read_cache::{Entry, ReadCache};
use crate::{
    change::{Change, FileChange},
    config::Agent,
    findings::Finding,
    model::Models,
    record::{AgentRun, AgentStatus, FileCoverage, Gap, GapKind, Mode, Outcome, Reading},
    review::{agents::AgentReport, prompt::prompt_version},
    state::{DiscardReason, Discarded},
    target::{Selection, Treatment},
};

/// The inputs from which the record is built.
pub struct CoverageBuilder<'a> {
    pub change: &'a Change,
    pub selection: &'a Selection,
    pub cache: &'a ReadCache,
    /// The agents that are enabled in this mode.
    pub enabled_agents: &'a [Agent],
    pub reports: &'a [AgentReport],
    pub mode: Mode,
    /// The models, or the reason why this review uses none.
    pub models: Result<&'a Models, &'static str>,
}

impl CoverageBuilder<'_> {
    /// Returns an entry for each changed file.
    pub fn coverage(&self) -> Vec<FileCoverage> {
        let cover = |file: &FileChange| {
            let (outcome, reason) = self.outcome(file);
            let partly = self
                .reports
                .iter()
                .filter(|it| it.partly_read.contains(&file.path))
                .map(|it| it.agent.clone());
            FileCoverage {
                read_by: self
                    .agents_that_read(file)
                    .into_iter()
                    .chain(partly)
                    .collect(),
                ..FileCoverage::not_read(file, outcome, reason)
            }
        };
        self.change.files.iter().map(cover).collect()
    }

    /// Returns the file's outcome and, if it was not read, the reason.
    fn outcome(&self, file: &FileChange) -> (Outcome, &str) {
        let path = &file.path;
        match (
            self.selection.treatment(path),
            self.models,
            self.failure_to_read(path),
        ) {
            (Treatment::Ignored, ..) => (Outcome::Skipped, "ignored"),
            (Treatment::Sampled(reason) | Treatment::Skipped(reason), ..) => {
                (Outcome::Skipped, reason)
            }
            (Treatment::Unreadable(reason), ..) | (_, Err(reason), _) => (Outcome::Unread, reason),
            (Treatment::TooLarge, ..) => (Outcome::Missed, "too large to read"),
            (.., Some(gap)) => (
                Outcome::Missed,
                gap.message.lines().next().unwrap_or_default(),
            ),
            _ if self
                .reports
                .iter()
                .any(|report| report.finished.contains(path)) =>
            {
                (Outcome::Read, "")
            }
            _ if !self.agents_that_read(file).is_empty() => (Outcome::Carried, ""),
            _ if self.mode == Mode::Triage => (
                Outcome::Unread,
                "not all of its hunks were in the top flagged batches",
            ),
            _ => (Outcome::Unread, "no enabled agent reads such a file"),
        }
    }

    /// Returns the reason why an agent failed to read this file, if one did.
    fn failure_to_read(&self, path: &str) -> Option<&Gap> {
        self.reports
            .iter()
            .find_map(|report| report.missed.get(path))
    }

    /// Returns the agents that read the file, in this review or an earlier one.
    fn agents_that_read(&self, file: &FileChange) -> Vec<String> {
        let now = |agent: &Agent| {
            self.reports
                .iter()
                .any(|it| it.agent == agent.id && it.finished.contains(&file.path))
        };
        let enabled_agents = self
            .enabled_agents
            .iter()
            .filter(|agent| self.applies_to(agent, file));
        enabled_agents
            .filter(|agent| now(agent) || self.cache.has_read(&agent.id, &file.path))
            .map(|it| it.id.clone())
            .collect()
    }

    /// Returns whether the file is source and matches the agent.
    fn applies_to(&self, agent: &Agent, file: &FileChange) -> bool {
        self.selection.treatment(&file.path) == Treatment::Source && agent.matches(file)
    }

    /// Returns one gap for each cause of unread files, even if it stopped several agents.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut causes: BTreeMap<&str, (GapKind, Vec<&str>)> = BTreeMap::new();
        for (agent, gap) in self
            .reports
            .iter()
            .flat_map(|it| it.missed.values().map(|gap| (&it.agent, gap)))
        {
            causes
                .entry(&gap.message)
                .or_insert((gap.kind, Vec::new()))
                .1
                .push(agent);
        }
        let stopped = causes.into_iter().map(|(message, (kind, agents))| {
            Gap::new(
                kind,
                format!(
                    "Not everything was read by {}: {message}",
                    agents.iter().dedup().join(", ")
                ),
            )
        });
        let too_large = self
            .change
            .files
            .iter()
            .filter(|file| self.selection.treatment(&file.path) == Treatment::TooLarge);
        let too_large = too_large.filter(|_| self.models.is_ok()).map(|file| {
            Gap::new(
                GapKind::Limit,
                format!(
                    "{} is too large to read\nhelp: list it under `ignore`, or split it",
                    file.path
                ),
            )
        });
        stopped.chain(too_large).collect()
    }

    /// Returns what the next review does not have to read again.
    ///
    /// The `unresolved` files are left out. They have a claim that could not be verified and is not stored, so they
    /// must be read again.
    pub fn reading(&self, unresolved: &[String]) -> Vec<Reading> {
        if self.models.is_err()
            || unresolved
                .iter()
                .any(|path| self.change.file(path).is_none())
        {
            return Vec::new();
        }
        let entry = |path: &str| match self
            .change
            .file(path)
            .filter(|file| !unresolved.contains(&file.path))
        {
            Some(file) => Entry {
                agents: self.agents_that_read(file).into_iter().collect(),
                finished_by_all: self.failure_to_read(path).is_none(),
            },
            None => Entry::default(),
        };
        let applies_to = |id: &str, path: &str| {
            let agent = self.enabled_agents.iter().find(|agent| agent.id == id);
            agent
                .zip(self.change.file(path))
                .is_some_and(|(agent, file)| self.applies_to(agent, file))
        };
        self.cache.record(entry, applies_to)
    }

    /// Returns a record for each agent, with the counts of its valid and invalid claims.
    pub fn agents(&self, findings: &[Finding], discarded: &[Discarded]) -> Vec<AgentRun> {
        let run = |agent: &Agent| {
            let (status, why) = self.status(agent);
            let model = self
                .models
                .map(|models| models.model_name(agent.model.as_deref()))
                .unwrap_or_default();
            let valid = findings
                .iter()
                .filter(|it| it.is_open() && !it.carried && !it.is_unverified());
            let invalid = discarded
                .iter()
                .filter(|it| it.reason != DiscardReason::Ignored);
            AgentRun {
                id: agent.id.clone(),
                name: agent.name.clone(),
                status,
                why: why.to_owned(),
                prompt_version: prompt_version(agent.prompt_for(&model)),
                model,
                valid: valid
                    .filter(|it| it.is_by_agent(&agent.id))
                    .map(|_| 1)
                    .sum(),
                invalid: invalid
                    .filter(|it| it.claim.is_by_agent(&agent.id))
                    .map(|_| 1)
                    .sum(),
            }
        };
        self.enabled_agents.iter().map(run).collect()
    }

    fn status(&self, agent: &Agent) -> (AgentStatus, &str) {
        let files = || {
            self.change
                .files
                .iter()
                .filter(|file| self.applies_to(agent, file))
        };
        match (
            self.models,
            self.reports.iter().find(|report| report.agent == agent.id),
        ) {
            (Err(reason), _) => (AgentStatus::NotRun, reason),
            (_, Some(report)) if !report.missed.is_empty() => (AgentStatus::Failed, &report.why),
            (_, Some(report)) if report.finished.len() + report.partly_read.len() > 0 => {
                (AgentStatus::Ran, &report.why)
            }
            _ if files().next().is_none() => {
                (AgentStatus::NotRun, "no changed source file matches it")
            }
            _ if files().any(|file| self.cache.has_read(&agent.id, &file.path)) => (
                AgentStatus::Carried,
                "it read its part in an earlier review",
            ),
            (_, Some(report)) => (AgentStatus::NotRun, &report.why),
            (_, None) => (
                AgentStatus::NotRun,
                "an earlier review of the same edits did not need it",
            ),
        }
    }
}
