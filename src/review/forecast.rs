//! Which agents a first review would run, as far as that is known before any model call.

use super::{Selection, triage};
use crate::{
    change::{Change, FileChange},
    config::{Agent, Rules},
    record::Mode,
};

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

/// For each enabled and allowed agent.
pub fn forecast<'a>(
    change: &'a Change,
    selection: &Selection,
    rules: &'a Rules,
) -> Vec<Forecast<'a>> {
    let source = selection.source(change);
    let small = triage::is_small(&source, &selection.checked(change), rules);
    let always_runs = |agent: &Agent| triage::ALWAYS.contains(&agent.id.as_str());
    let is_covered = |file: &&FileChange| {
        rules
            .agents
            .iter()
            .any(|agent| always_runs(agent) && agent.matches(file))
    };
    let foresee = |agent: &'a Agent| {
        let files: Vec<_> = source
            .iter()
            .copied()
            .filter(|file| agent.matches(file))
            .collect();
        let (runs, why) = if rules.settings.mode != Mode::Agents {
            (Runs::No, "this mode has no specialists")
        } else if files.is_empty() {
            (Runs::No, "no file to review matches it")
        } else if always_runs(agent) {
            (Runs::Yes, "it always runs")
        } else if !small {
            (Runs::Maybe, "if triage picks it")
        } else if files.iter().all(is_covered) {
            (Runs::No, "the change has ten lines or fewer")
        } else {
            (Runs::Yes, "no other agent reads some of its files")
        };
        Forecast {
            agent,
            runs,
            why,
            files,
        }
    };
    rules.agents.iter().map(foresee).collect()
}
