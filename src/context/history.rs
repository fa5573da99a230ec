//! Notes from git history: files that change often, and files that usually change together but did not this time.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::notes::{Note, Notes};
use crate::{
    change::{Change, FileChange},
    git::{GitError, Tree},
};

const MAX_COMMITS: &str = "--max-count=300";
/// A commit with more files is a bulk edit, and does not show which files belong together.
const MAX_COMMIT_FILES: usize = 30;
const MIN_HOTSPOT_COMMITS: usize = 10;
const MIN_SHARED_COMMITS: usize = 4;
const MIN_SHARED_PERCENT: usize = 70;
const MAX_PARTNERS: usize = 3;

struct Commit {
    is_fix: bool,
    paths: Vec<String>,
}

/// Makes the notes from the history of the base. The head may be uncommitted work, which has no history.
pub fn notes(change: &Change, files: &[&FileChange]) -> Result<Notes, GitError> {
    let mut notes = Notes::default();
    let Some(base) = change.base.as_ref().filter(|_| !files.is_empty()) else {
        return Ok(notes);
    };
    let commits = recent_commits(base)?;
    let by_path: HashMap<&str, Vec<&Commit>> = commits
        .iter()
        .flat_map(|commit| commit.paths.iter().map(move |path| (path.as_str(), commit)))
        .into_group_map();
    let touched: HashSet<&str> = change.files.iter().flat_map(FileChange::paths).collect();
    for file in files {
        let Some(own) = by_path.get(file.old_path()) else {
            continue;
        };
        let mut rows = Vec::new();
        if own.len() >= MIN_HOTSPOT_COMMITS {
            let fixes = own.iter().filter(|commit| commit.is_fix).count();
            rows.push(format!(
                "A hotspot: {} of the last {} commits changed it, {fixes} as fixes.",
                own.len(),
                commits.len()
            ));
        }
        for (partner, shared) in partners(own)
            .filter(|(path, _)| !touched.contains(path))
            .take(MAX_PARTNERS)
        {
            if base.entry(partner)?.is_some() {
                rows.push(format!(
                    "{partner} changed with it in {shared} of {} commits, but not in this change.",
                    own.len()
                ));
            }
        }
        if !rows.is_empty() {
            let title = format!("History of {}", file.path);
            notes.add(
                Some(&file.path),
                Note::new("history", &title, &rows.join("\n")),
            );
        }
    }
    Ok(notes)
}

/// The files that are in most of these commits, each with its number of commits. The most frequent comes first.
fn partners<'a>(commits: &[&'a Commit]) -> impl Iterator<Item = (&'a str, usize)> {
    let least = MIN_SHARED_COMMITS.max((commits.len() * MIN_SHARED_PERCENT).div_ceil(100));
    let counts = commits
        .iter()
        .flat_map(|commit| &commit.paths)
        .map(String::as_str)
        .counts();
    counts
        .into_iter()
        .filter(|(_, shared)| *shared >= least)
        .sorted_by_key(|&(path, shared)| (std::cmp::Reverse(shared), path))
}

fn recent_commits(base: &Tree) -> Result<Vec<Commit>, GitError> {
    let ids = base.repo().run(&[
        "rev-list",
        "--no-merges",
        "--min-parents=1",
        MAX_COMMITS,
        base.id().as_str(),
        "--",
    ])?;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // No path starts with a slash, so a leading slash marks a commit's subject.
    let listing = [
        "diff-tree",
        "--stdin",
        "-r",
        "-z",
        "--name-only",
        "--no-renames",
        "--format=/%s",
    ];
    let listing = base.repo().run_with_input(&listing, &ids)?;
    let mut commits: Vec<Commit> = Vec::new();
    for field in String::from_utf8_lossy(&listing)
        .split('\0')
        .map(|field| field.trim_start_matches('\n'))
    {
        if let Some(subject) = field.strip_prefix('/') {
            commits.push(Commit {
                is_fix: is_fix(subject),
                paths: Vec::new(),
            });
        } else if let Some(commit) = commits.last_mut().filter(|_| !field.is_empty()) {
            commit.paths.push(field.to_owned());
        }
    }
    commits.retain(|commit| commit.paths.len() <= MAX_COMMIT_FILES);
    Ok(commits)
}

fn is_fix(subject: &str) -> bool {
    let subject = subject.to_lowercase();
    let mut words = subject.split(|character: char| !character.is_alphabetic());
    words.any(|word| {
        matches!(
            word,
            "fix" | "fixes" | "fixed" | "bug" | "bugfix" | "hotfix" | "revert" | "regression"
        )
    })
}
