//! Holds the guidance that was read, and selects what applies to some changed files.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    budget::{self, BUDGET_BYTES, Fitted, Guidance, MAX_FILE_BYTES},
    rule::{Rule, files_in},
    scope::Scope,
};
use crate::{change::FileChange, digest::digest, record::SourceProblem, redact, text::some_of};

const MAX_PROBLEMS: usize = 10;
const PATHS_NAMED: usize = 10;

#[derive(Default)]
pub struct Guides {
    /// For each folder, the guidance files that apply to everything in it. The root is "".
    pub(super) by_folder: BTreeMap<String, Vec<String>>,
    /// The masked text of each of those files.
    pub(super) texts: BTreeMap<String, String>,
    /// The paths under which those files were found or imported, before symlinks were followed.
    pub(super) named: BTreeSet<String>,
    pub(super) rules: Vec<Rule>,
    /// The rule files, used or not, and the symlinks and folders that lead to any guidance.
    pub(super) rule_paths: BTreeSet<String>,
    pub(super) problems: BTreeSet<String>,
}

impl Guides {
    /// The guidance for a prompt about these files.
    pub fn applying_to(&self, files: &[&FileChange]) -> Vec<Guidance> {
        self.fitted(files).shown
    }

    /// A digest of all guidance. Stored reviews contain it, so the way it is computed must not change.
    pub fn digest(&self) -> String {
        let scopes = self
            .by_folder
            .iter()
            .flat_map(|(folder, paths)| paths.iter().flat_map(move |path| [folder, path]));
        let rules = self
            .rules
            .iter()
            .flat_map(|rule| [rule.path.clone(), rule.scope_sentence(), rule.text.clone()])
            .collect_vec();
        digest(scopes.chain(self.texts.values()).chain(&rules))
    }

    /// Every file and folder whose edit could change the guidance.
    pub fn paths(&self) -> Vec<String> {
        self.folder_files_and(self.rule_paths.iter())
    }

    /// The files that were read for whole folders, and the rules that apply to these files.
    pub fn files_for(&self, files: &[&FileChange]) -> Vec<String> {
        let paths = paths_of(files);
        let applying = self
            .rules
            .iter()
            .filter(|rule| paths.iter().any(|path| rule.applies_to(path)));
        self.folder_files_and(applying.map(|rule| &rule.path))
    }

    /// What could not be read, and what does not fit in a prompt about these files.
    pub fn problems(&self, files: &[&FileChange]) -> Vec<SourceProblem> {
        let paths = paths_of(files);
        let near_misses = self.rules.iter().filter_map(|rule| rule.near_miss(&paths));
        let unread = self.problems.iter().cloned();
        let mut problems = unread.chain(near_misses).collect_vec();
        if problems.len() > MAX_PROBLEMS {
            let more = problems.split_off(MAX_PROBLEMS - 1).len();
            problems.push(format!("{more} more files have problems"));
        }
        let shortened = self.fitted(files).shortened;
        if !shortened.is_empty() {
            problems.push(format!(
                "cut or left out, to keep within {} kB a file and {} kB a prompt: {}",
                MAX_FILE_BYTES / 1000,
                BUDGET_BYTES / 1000,
                some_of(&shortened, PATHS_NAMED, shortened.len())
            ));
        }
        problems
            .iter()
            .map(|problem| SourceProblem {
                source: "guidance".into(),
                problem: redact::mask(problem).into_owned(),
            })
            .collect()
    }

    fn folder_files_and<'a>(&'a self, more: impl Iterator<Item = &'a String>) -> Vec<String> {
        let paths = self.named.iter().chain(self.texts.keys()).chain(more);
        paths.sorted().dedup().cloned().collect()
    }

    fn fitted(&self, files: &[&FileChange]) -> Fitted {
        let mut required = self.for_folders(files);
        let mut optional = Vec::new();
        let paths = paths_of(files);
        for rule in &self.rules {
            let list = match rule.scope {
                Scope::Described(_) => &mut optional,
                _ => &mut required,
            };
            list.extend(rule.guidance_for(&paths));
        }
        budget::fit(required, optional)
    }

    /// The files that apply to a whole folder above these files, the most general first.
    fn for_folders(&self, files: &[&FileChange]) -> Vec<Guidance> {
        let applying = folders_above(files.iter().copied())
            .into_iter()
            .filter_map(|folder| Some((folder, self.by_folder.get(folder)?)))
            .flat_map(|(folder, paths)| paths.iter().map(move |path| (path, folder)))
            .unique()
            .collect_vec();
        let folders = applying.iter().copied().into_group_map();
        let guidance = |path: &String| {
            Some(Guidance {
                path: path.clone(),
                scope: format!("Applies to {}.", files_in(folders.get(path)?)),
                text: self.texts.get(path).filter(|it| !it.is_empty())?.clone(),
            })
        };
        let paths = applying.iter().map(|(path, _)| *path);
        paths.unique().filter_map(guidance).collect()
    }
}

fn paths_of<'a>(files: &[&'a FileChange]) -> Vec<&'a str> {
    files.iter().flat_map(|file| file.paths()).collect()
}

/// The folders that hold these files, at any depth. The root is "".
pub fn folders_above<'a>(files: impl Iterator<Item = &'a FileChange>) -> BTreeSet<&'a str> {
    let above = |path: &'a str| path.match_indices('/').map(|(at, _)| &path[..at]);
    files
        .flat_map(FileChange::paths)
        .flat_map(above)
        .chain([""])
        .collect()
}
