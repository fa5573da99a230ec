//! Builds a corpus from git history. The labels are guesses, which a person should correct.

mod bugs;
mod clean;
mod filters;
mod history;

use std::collections::HashSet;

use itertools::Itertools;

use self::history::{Commit, History};
use super::{
    EvalError,
    corpus::{Bug, CORPUS_VERSION, Case, Kind},
};
use crate::{
    git::{Oid, Repo},
    symbols::FileKind,
};

/// How many cases of each kind to mine.
pub struct Wanted {
    /// `owner/name`, for the cases' `repo`.
    pub repo: String,
    pub bugs: usize,
    pub clean: usize,
}

pub fn mine(repo: &Repo, tip: &Oid, wanted: &Wanted) -> Result<Vec<Case>, EvalError> {
    let history = History::read(repo, tip)?;
    let traced_fixes = bugs::traced_fixes(&history, wanted.bugs)?;
    let involved: HashSet<&Oid> = traced_fixes
        .iter()
        .flat_map(|traced| [&traced.introduced_by.id, &traced.fix.id])
        .collect();
    let mut cases = Vec::new();
    for introduced_by in traced_fixes
        .iter()
        .map(|traced| traced.introduced_by)
        .unique_by(|commit| &commit.id)
        .take(wanted.bugs)
    {
        let own = traced_fixes
            .iter()
            .filter(|traced| traced.introduced_by.id == introduced_by.id);
        let bugs = own
            .map(|traced| traced.bug.clone())
            .unique_by(Bug::place)
            .collect_vec();
        cases.push(case(
            &wanted.repo,
            introduced_by,
            &bugs[0].file.clone(),
            bugs,
        ));
    }
    for (commit, file) in clean::find(&history, &involved, wanted.clean)? {
        cases.push(case(&wanted.repo, commit, &file, Vec::new()));
    }
    if cases.is_empty() {
        Err(EvalError::NothingMined)
    } else {
        Ok(cases)
    }
}

fn case(repo: &str, commit: &Commit, main_file: &str, mut bugs: Vec<Bug>) -> Case {
    Case {
        version: CORPUS_VERSION,
        id: format!(
            "{}-{}",
            repo.rsplit('/').next().unwrap_or(repo),
            &commit.id.as_str()[..9]
        ),
        repo: repo.to_owned(),
        base: commit.parent.clone(),
        head: commit.id.clone(),
        kind: if bugs.is_empty() {
            Kind::Clean
        } else {
            Kind::Bug
        },
        language: match FileKind::of(main_file) {
            FileKind::Parsed(language) => format!("{language:?}").to_lowercase(),
            _ => main_file
                .rsplit_once('.')
                .map_or("", |(_, extension)| extension)
                .to_owned(),
        },
        fixed_by: bugs.first_mut().and_then(|bug| bug.fixed_by.take()),
        bugs,
    }
}
