//! Decides whether the repository's rules require a review of a pull request, and in which mode.

use super::SourceBranch;
use crate::{
    change::Change,
    config::{Settings, names_login},
    forge::Pull,
    record::Mode,
};

/// Whether a pull request is reviewed.
#[derive(Debug, PartialEq)]
pub enum Admission {
    Review(Mode),
    /// The pull request is skipped for this reason.
    Skip(String),
}

/// The facts about a pull request that `admit` needs.
pub struct AdmissionFacts<'a> {
    pub pull: &'a Pull,
    pub change: &'a Change,
    pub source_branch: SourceBranch,
    /// Whether a coding agent wrote the pull request.
    pub by_agent: bool,
    /// Whether to review even if a rule would skip the pull request. It is true if a person asked for a review, a
    /// finding still withholds approval, or this revision already has a review.
    pub must_review: bool,
    /// Whether the change touches a protected path.
    pub touches_protected: bool,
}

/// Returns whether a pull request is a coding agent's, by its author or by a signature in its description.
pub fn is_by_agent(author: &str, description: &str, settings: &Settings) -> bool {
    let gate = &settings.gate;
    gate.accounts
        .iter()
        .any(|account| names_login(account, author))
        || gate
            .signature
            .as_ref()
            .is_some_and(|signature| description.contains(signature))
}

/// Applies the rules that skip a pull request: by author, by source branch, by the gate's accounts, and by `paths`.
pub fn admit(facts: &AdmissionFacts, settings: &Settings) -> Admission {
    let gate = &settings.gate;
    let only_for_agents =
        settings.mode == Mode::Gate && (!gate.accounts.is_empty() || gate.signature.is_some());
    let mut paths = facts.change.files.iter().flat_map(|file| file.paths());
    let outside_paths =
        !settings.paths.is_empty() && !paths.any(|path| settings.paths.is_match_or_folder(path));
    let author = &facts.pull.author.login;

    let (reason, other_mode) = if settings.skips_author(author) {
        (format!("the settings skip pull requests by {author}"), None)
    } else if facts.source_branch == SourceBranch::Skipped {
        let branch = &facts.pull.source;
        (
            format!("the settings skip pull requests from {branch}"),
            None,
        )
    } else if only_for_agents && !facts.by_agent {
        (
            "the gate is only for agents' pull requests".to_owned(),
            gate.others,
        )
    } else if outside_paths && !facts.touches_protected {
        (
            "no changed file matches `paths`".to_owned(),
            gate.others.filter(|_| settings.mode == Mode::Gate),
        )
    } else {
        return Admission::Review(settings.mode);
    };
    other_mode
        .or(facts.must_review.then_some(settings.mode))
        .map_or(Admission::Skip(reason), Admission::Review)
}
