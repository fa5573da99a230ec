//! Decides which agent reads which files. Pure.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::run::{ALWAYS, AgentReport, CONTRACTS, LEAVES_BUGS};
use crate::{
    change::{FileChange, moved},
    config::{Agent, Rules},
    record::Mode,
    review::{coverage::ReadCache, prompt::Push},
    state::Review,
    target::ReviewTarget,
};

const INTENT: &str = "intent";
pub const SMALL_CHANGE_LINES: usize = 10;

/// Ten lines of source or fewer, apart from those that only moved, and no sensitive path among all that changed.
fn is_small(source: &[&FileChange], checked: &[&FileChange], rules: &Rules) -> bool {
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
    source: Vec<&'a FileChange>,
    pub cache: ReadCache,
    /// The whole change is small, so it needs no triage.
    small: bool,
    intent_changed: bool,
    push: Option<PushToRead<'a>>,
}

/// A push that agents read in place of the files that it touches or affects.
struct PushToRead<'a> {
    push: &'a Push,
    /// The agents that read the change before it.
    earlier_agents: BTreeSet<&'a str>,
    /// It is small, and the change has been through triage.
    small: bool,
}

/// Whether an agent would run in a first review, as far as that is known before any model call.
pub struct Forecast<'a> {
    pub agent: &'a Agent,
    pub runs: Runs,
    pub why: &'static str,
    /// The files to review that match it.
    pub files: Vec<&'a FileChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Runs {
    Yes,
    Maybe,
    No,
}

pub struct Assignment<'a> {
    pub agent: &'a Agent,
    files: Vec<&'a FileChange>,
    why: &'static str,
}

/// Agents that read the same files in one call, each with why it runs.
pub struct SharedCall<'a> {
    pub agents: Vec<(&'a Agent, &'static str)>,
    pub files: Vec<&'a FileChange>,
}

impl<'a> Roster<'a> {
    /// If the description or the issue changed, the intent agent runs again. Where there is none, every agent does.
    pub fn new(
        target: &'a ReviewTarget,
        mode: Mode,
        mut cache: ReadCache,
        intent_changed: bool,
    ) -> Self {
        let source = target.selection.source(&target.change);
        let small = mode == Mode::Agents
            && is_small(
                &source,
                &target.selection.checked(&target.change),
                &target.rules,
            );
        match intent_changed {
            true if mode == Mode::Agents && !small => cache.forget_agent(INTENT),
            true => cache.forget_all(),
            false => {}
        }
        Self {
            source,
            cache,
            small,
            intent_changed,
            push: None,
        }
    }

    /// Gives agents only what was pushed since the `last` review.
    pub fn narrow_to(&mut self, push: &'a Push, last: &'a Review, rules: &Rules) {
        let is_small = |files: Vec<&FileChange>| is_small(&files, &files, rules);
        let agents = last.reading.iter().flat_map(|reading| &reading.agents);
        self.push = Some(PushToRead {
            push,
            earlier_agents: agents.map(String::as_str).collect(),
            small: is_small(push.files()) && !is_small(push.pushed.earlier.iter().collect()),
        });
    }

    /// After a push was read, counts the earlier reading for the files that it touched or affected.
    ///
    /// An agent that failed on the push has missed all of those files, so that the next review reads them again.
    pub fn keep_earlier_reading(&mut self, reports: &mut [AgentReport]) {
        let unsettled = self.unsettled();
        let Some(PushToRead {
            push,
            earlier_agents,
            ..
        }) = &mut self.push
        else {
            return;
        };
        for report in reports {
            let Some(gap) = report.missed.values().next().cloned() else {
                continue;
            };
            earlier_agents.remove(report.agent.as_str());
            report.finished.clear();
            for file in &unsettled {
                report
                    .missed
                    .entry(file.path.clone())
                    .or_insert_with(|| gap.clone());
            }
        }
        for file in unsettled.iter().filter(|file| !push.is_new(&file.path)) {
            let agents = earlier_agents.iter().map(ToString::to_string);
            self.cache.keep(&file.path, agents);
        }
    }

    /// Whether there is so little to read that only the agents that triage names join those that start at once.
    fn is_small(&self) -> bool {
        self.small || self.is_small_push()
    }

    /// A small push needs triage only if it brings a new file, which no rating covers yet.
    pub fn needs_triage(&self) -> bool {
        let adds_file = |it: &PushToRead| {
            it.push
                .files()
                .iter()
                .any(|file| it.push.is_new(&file.path))
        };
        !self.is_small() || !self.small && self.push.as_ref().is_some_and(adds_file)
    }

    pub fn is_small_push(&self) -> bool {
        self.push.as_ref().is_some_and(|it| it.small)
    }

    /// The source files that no earlier review has finished with.
    pub fn unsettled(&self) -> Vec<&'a FileChange> {
        self.source
            .iter()
            .copied()
            .filter(|file| !self.cache.is_settled(&file.path))
            .collect()
    }

    /// The source files that some agent may have to read.
    pub fn open_files(&self) -> Vec<&'a FileChange> {
        match &self.push {
            Some(it) => it.push.files(),
            None if self.intent_changed => self.source.clone(),
            None => self.unsettled(),
        }
    }

    /// The files that match an agent and that it still has to read.
    pub fn files_for(&self, agent: &Agent) -> Vec<&'a FileChange> {
        let owed = |path: &str| self.reopened_for(agent) || !self.cache.is_settled(path);
        let mut files = self.open_files();
        files.retain(|file| {
            agent.matches(file) && !self.cache.has_read(&agent.id, &file.path) && owed(&file.path)
        });
        files
    }

    fn reopened_for(&self, agent: &Agent) -> bool {
        self.intent_changed && !self.small && agent.id == INTENT
    }

    /// Whether a small push is an agent's concern. Those that leave bugs to others keep their earlier reading.
    fn is_concerned_by_push(&self, agent: &Agent) -> bool {
        let Some(it) = self.push.as_ref().filter(|it| it.small && !self.small) else {
            return false;
        };
        let has_new_file = || {
            let files = self.files_for(agent);
            !agent.file_types.is_empty() && files.iter().any(|file| it.push.is_new(&file.path))
        };
        match agent.id.as_str() {
            CONTRACTS => it.push.context.changes_interface,
            id if LEAVES_BUGS.contains(&id) => false,
            id => it.earlier_agents.contains(id) || has_new_file(),
        }
    }

    /// The assignment of an agent that does not wait for triage.
    pub fn starts_at_once(&self, agent: &'a Agent) -> Option<Assignment<'a>> {
        let why = match agent.id.as_str() {
            id if ALWAYS.contains(&id) => "it always runs",
            _ if self.reopened_for(agent) => "the stated intent changed",
            _ if self.is_concerned_by_push(agent) => "the push concerns it",
            _ => return None,
        };
        Some(Assignment {
            agent,
            files: self.files_for(agent),
            why,
        })
    }

    /// `picked` is empty when triage failed or picked nobody.
    pub fn assign(&self, agent: &'a Agent, picked: &[&str], team: &[Agent]) -> Assignment<'a> {
        let mut files = self.files_for(agent);
        let why = match picked {
            [] if !self.is_small() => "triage gave no choice, so every matching agent ran",
            picked if picked.contains(&agent.id.as_str()) => "triage picked it",
            _ => {
                let runs = |other: &&Agent| {
                    ALWAYS.contains(&other.id.as_str()) || picked.contains(&other.id.as_str())
                };
                files.retain(|file| !team.iter().filter(runs).any(|other| other.matches(file)));
                match (files.is_empty(), self.small) {
                    (false, _) => "no other agent reads some of its files",
                    (true, true) => "the change has ten lines or fewer",
                    (true, false) if self.is_small_push() => "the push has ten lines or fewer",
                    (true, false) => "triage did not pick it",
                }
            }
        };
        Assignment { agent, files, why }
    }

    /// Puts assignments into calls. Unchanged built-in agents with the same files share one if they only advise, or if
    /// they read a small push.
    pub fn calls(&self, assignments: &[Assignment<'a>]) -> Vec<SharedCall<'a>> {
        let may_share =
            |agent: &Agent| agent.file.is_none() && (!agent.may_block || self.is_small_push());
        let mut calls: Vec<SharedCall> = Vec::new();
        for Assignment { agent, files, why } in assignments {
            let fits = |call: &&mut SharedCall<'a>| {
                let paths =
                    |files: &[&'a FileChange]| files.iter().map(|it| &it.path).collect_vec();
                let is_alike = |(other, _): &(&Agent, _)| {
                    may_share(other) && other.may_block == agent.may_block
                };
                may_share(agent)
                    && call.agents.iter().all(is_alike)
                    && paths(&call.files) == paths(files)
            };
            match calls.iter_mut().find(fits) {
                Some(call) => call.agents.push((agent, why)),
                None => calls.push(SharedCall {
                    agents: vec![(agent, why)],
                    files: files.clone(),
                }),
            }
        }
        calls
    }
}

/// Gives a forecast for each enabled agent.
pub fn forecast(target: &ReviewTarget) -> Vec<Forecast<'_>> {
    let mode = target.rules.settings.mode;
    let roster = Roster::new(target, mode, ReadCache::default(), false);
    let team = &target.rules.agents;
    let foresee = |agent| {
        let files = roster.files_for(agent);
        let assignment = roster
            .starts_at_once(agent)
            .or_else(|| roster.small.then(|| roster.assign(agent, &[], team)));
        let (runs, why) = match assignment {
            _ if mode != Mode::Agents => (Runs::No, "this mode has no specialists"),
            _ if files.is_empty() => (Runs::No, "no file to review matches it"),
            Some(assignment) if assignment.files.is_empty() => (Runs::No, assignment.why),
            Some(assignment) => (Runs::Yes, assignment.why),
            None => (Runs::Maybe, "if triage picks it"),
        };
        Forecast {
            agent,
            runs,
            why,
            files,
        }
    };
    team.iter().map(foresee).collect()
}
