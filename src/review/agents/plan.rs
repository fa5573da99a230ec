//! Decides which agent reads which files. Pure.
//!
//! An agent skips the files that it read in an earlier review. After a push, it may be given only the pushed edits.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::run::{ALWAYS_RUN, AgentReport, CONTRACTS, LEAVES_BUGS};
use crate::{
    change::{FileChange, moved},
    config::{Agent, Rules},
    record::Mode,
    review::{coverage::ReadCache, prompt::Push},
    state::Review,
    target::ReviewTarget,
};

const INTENT: &str = "intent";
/// A change or a push with at most this many changed lines is small.
pub const SMALL_CHANGE_LINES: usize = 10;

/// Returns whether `source` has few changed lines, not counting moved ones, and no path in `checked` is sensitive.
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

/// The work that the agents have to do in this review.
pub struct AgentPlan<'a> {
    source: Vec<&'a FileChange>,
    pub cache: ReadCache,
    /// Whether the whole change is small, so that it needs no triage.
    is_small_change: bool,
    /// Whether the title, the description or a linked issue changed since the last review.
    intent_changed: bool,
    push: Option<PushToRead<'a>>,
}

/// A push that agents read instead of the full diff of the files that it touches or affects.
struct PushToRead<'a> {
    push: &'a Push,
    /// The agents that read the change before this push.
    earlier_agents: BTreeSet<&'a str>,
    /// Whether the push is small and the change before it was not, so that triage has already run.
    small: bool,
}

/// A prediction of whether an agent would run in a first review.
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

/// The files that one agent has to read, and why it runs. With no files, `why` says why it does not run.
pub struct Assignment<'a> {
    pub agent: &'a Agent,
    files: Vec<&'a FileChange>,
    why: &'static str,
}

/// Agents that read the same files in one model call, each with the reason why it runs.
pub struct SharedCall<'a> {
    pub agents: Vec<(&'a Agent, &'static str)>,
    pub files: Vec<&'a FileChange>,
}

impl<'a> AgentPlan<'a> {
    /// Plans a review of `target`. `cache` says what earlier reviews have read.
    ///
    /// If the intent changed, the intent agent reads the change again. Where that agent does not run, every agent does.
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
            is_small_change: small,
            intent_changed,
            push: None,
        }
    }

    /// Limits the agents' work to what was pushed since the `last` review.
    pub fn narrow_to(&mut self, push: &'a Push, last: &'a Review, rules: &Rules) {
        let is_small = |files: Vec<&FileChange>| is_small(&files, &files, rules);
        let agents = last.reading.iter().flat_map(|reading| &reading.agents);
        self.push = Some(PushToRead {
            push,
            earlier_agents: agents.map(String::as_str).collect(),
            small: is_small(push.files()) && !is_small(push.pushed.earlier.iter().collect()),
        });
    }

    /// Marks the files that a push touched or affected as read by the agents that read them before the push.
    ///
    /// Call this after the agents have read the push. If an agent failed, all those files count as missed for it, so
    /// that the next review reads them again.
    pub fn keep_earlier_reading(&mut self, reports: &mut [AgentReport]) {
        let unfinished = self.unfinished_files();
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
            for file in &unfinished {
                report
                    .missed
                    .entry(file.path.clone())
                    .or_insert_with(|| gap.clone());
            }
        }
        for file in unfinished.iter().filter(|file| !push.is_new(&file.path)) {
            let agents = earlier_agents.iter().map(ToString::to_string);
            self.cache.mark_read(&file.path, agents);
        }
    }

    /// Returns whether the change or the push is small. Optional agents then do not run by default.
    fn is_small(&self) -> bool {
        self.is_small_change || self.is_small_push()
    }

    /// Returns whether triage has to run.
    ///
    /// A small change needs none. A small push needs it only if it brings in a file that triage has not rated yet.
    pub fn needs_triage(&self) -> bool {
        let adds_file = |it: &PushToRead| {
            it.push
                .files()
                .iter()
                .any(|file| it.push.is_new(&file.path))
        };
        !self.is_small() || !self.is_small_change && self.push.as_ref().is_some_and(adds_file)
    }

    pub fn is_small_push(&self) -> bool {
        self.push.as_ref().is_some_and(|it| it.small)
    }

    /// Returns the source files that earlier reviews have not finished reading.
    pub fn unfinished_files(&self) -> Vec<&'a FileChange> {
        self.source
            .iter()
            .copied()
            .filter(|file| !self.cache.is_finished(&file.path))
            .collect()
    }

    /// Returns the source files that at least one agent may have to read.
    pub fn files_to_read(&self) -> Vec<&'a FileChange> {
        match &self.push {
            Some(it) => it.push.files(),
            None if self.intent_changed => self.source.clone(),
            None => self.unfinished_files(),
        }
    }

    /// Returns the files that match the agent and that it still has to read.
    pub fn files_for(&self, agent: &Agent) -> Vec<&'a FileChange> {
        let is_due = |path: &str| self.must_reread_intent(agent) || !self.cache.is_finished(path);
        let mut files = self.files_to_read();
        files.retain(|file| {
            agent.matches(file) && !self.cache.has_read(&agent.id, &file.path) && is_due(&file.path)
        });
        files
    }

    /// Returns how many agents run if triage picks every one that has a file to read.
    pub fn max_agents(&self, mode: Mode, enabled_agents: &[Agent]) -> usize {
        let has_files = |agent: &&Agent| !self.files_for(agent).is_empty();
        match mode {
            Mode::Agents => enabled_agents.iter().filter(has_files).count(),
            _ => 1,
        }
    }

    /// Returns whether this is the intent agent and it must read the change again because the intent changed.
    fn must_reread_intent(&self, agent: &Agent) -> bool {
        self.intent_changed && !self.is_small_change && agent.id == INTENT
    }

    /// Returns whether an optional agent has to read a small push.
    ///
    /// The contracts agent does if the push changes an interface. The other agents that leave bugs to `correctness`
    /// never do. The rest do if they read the change before, or if the push brings in a file of their type.
    fn must_read_push(&self, agent: &Agent) -> bool {
        let Some(it) = self
            .push
            .as_ref()
            .filter(|it| it.small && !self.is_small_change)
        else {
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

    /// Returns the agent's assignment if it starts without waiting for triage.
    pub fn assign_before_triage(&self, agent: &'a Agent) -> Option<Assignment<'a>> {
        let why = match agent.id.as_str() {
            id if ALWAYS_RUN.contains(&id) => "it always runs",
            _ if self.must_reread_intent(agent) => "the stated intent changed",
            _ if self.must_read_push(agent) => "the push concerns it",
            _ => return None,
        };
        Some(Assignment {
            agent,
            files: self.files_for(agent),
            why,
        })
    }

    /// Returns the assignment of an agent that waited for triage.
    ///
    /// `picked` holds the agents that triage chose. It is empty if triage failed, chose none or did not run. An agent
    /// that was not picked still reads the files that no running agent matches.
    pub fn assign_after_triage(
        &self,
        agent: &'a Agent,
        picked: &[&str],
        enabled_agents: &[Agent],
    ) -> Assignment<'a> {
        let mut files = self.files_for(agent);
        let why = match picked {
            [] if !self.is_small() => "triage gave no choice, so every matching agent ran",
            picked if picked.contains(&agent.id.as_str()) => "triage picked it",
            _ => {
                let runs = |other: &&Agent| {
                    ALWAYS_RUN.contains(&other.id.as_str()) || picked.contains(&other.id.as_str())
                };
                files.retain(|file| {
                    !enabled_agents
                        .iter()
                        .filter(runs)
                        .any(|other| other.matches(file))
                });
                match (files.is_empty(), self.is_small_change) {
                    (false, _) => "no other agent reads some of its files",
                    (true, true) => "the change has ten lines or fewer",
                    (true, false) if self.is_small_push() => "the push has ten lines or fewer",
                    (true, false) => "triage did not pick it",
                }
            }
        };
        Assignment { agent, files, why }
    }

    /// Groups assignments into model calls.
    ///
    /// Unmodified built-in agents with the same files share a call if they cannot block, or if the push is small.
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

/// Returns a forecast for each enabled agent.
pub fn forecast(target: &ReviewTarget) -> Vec<Forecast<'_>> {
    let mode = target.rules.settings.mode;
    let plan = AgentPlan::new(target, mode, ReadCache::default(), false);
    let enabled_agents = &target.rules.agents;
    let predict = |agent| {
        let files = plan.files_for(agent);
        let assignment = plan.assign_before_triage(agent).or_else(|| {
            plan.is_small_change
                .then(|| plan.assign_after_triage(agent, &[], enabled_agents))
        });
        let (runs, why) = match assignment {
            _ if mode != Mode::Agents => (Runs::No, "only mode `agents` runs it"),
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
    enabled_agents.iter().map(predict).collect()
}
