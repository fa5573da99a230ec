//! Whether the repository's own rules want a pull request reviewed, and in which mode.

use super::SourceBranch;
use crate::{
    change::Change,
    config::{Settings, names_login},
    forge::Pull,
    record::Mode,
};

#[derive(Debug, PartialEq)]
pub enum Admission {
    Review(Mode),
    Skip(String),
}

pub struct Applicant<'a> {
    pub pull: &'a Pull,
    pub change: &'a Change,
    pub source_branch: SourceBranch,
    pub by_agent: bool,
    /// A person asked for a review of this commit, or a finding is still open. Either outweighs the rules that skip it.
    pub is_wanted: bool,
    pub touches_protected: bool,
}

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

pub fn admit(applicant: &Applicant, settings: &Settings) -> Admission {
    let gate = &settings.gate;
    let only_for_agents =
        settings.mode == Mode::Gate && (!gate.accounts.is_empty() || gate.signature.is_some());
    let mut paths = applicant.change.files.iter().flat_map(|file| file.paths());
    let outside_paths =
        !settings.paths.is_empty() && !paths.any(|path| settings.paths.is_match_or_folder(path));
    let author = &applicant.pull.author.login;

    let (reason, other_mode) = if settings.skips_author(author) {
        (format!("the settings skip pull requests by {author}"), None)
    } else if applicant.source_branch == SourceBranch::Skipped {
        let branch = &applicant.pull.source;
        (
            format!("the settings skip pull requests from {branch}"),
            None,
        )
    } else if only_for_agents && !applicant.by_agent {
        (
            "the gate is only for agents' pull requests".to_owned(),
            gate.others,
        )
    } else if outside_paths && !applicant.touches_protected {
        (
            "no changed file matches `paths`".to_owned(),
            gate.others.filter(|_| settings.mode == Mode::Gate),
        )
    } else {
        return Admission::Review(settings.mode);
    };
    other_mode
        .or(applicant.is_wanted.then_some(settings.mode))
        .map_or(Admission::Skip(reason), Admission::Review)
}
