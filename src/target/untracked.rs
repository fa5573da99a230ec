//! Decides which untracked files are part of a local change. The others never enter its tree, so nothing can read them.

use std::{collections::HashSet, fs, path::Path};

use itertools::Itertools;

use crate::{
    change::Status,
    files,
    git::{GitError, MAX_FILE_BYTES, Oid, Repo, Untracked},
    record::{FileCoverage, Outcome},
};

/// For all untracked source together. More is usually a folder of dependencies that nobody has ignored yet.
const MAX_BYTES: u64 = 256 << 10;
/// A file counts as at least this large, which limits how many there can be.
const MIN_FILE_BYTES: u64 = 256;
/// People do not write longer lines.
const MAX_LINE_BYTES: usize = 10_000;
/// How far into an SQL file a database's tools say that they dumped it.
const HEADER_LINES: usize = 5;
/// A new folder with more files that are left out is listed as one.
const MAX_LISTED_PER_FOLDER: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reason {
    NotSource,
    TooLarge,
    Unreadable,
    Repository,
}

/// The work tree as a review sees it.
pub struct WorkingTree {
    pub id: Oid,
    pub left_out: Vec<FileCoverage>,
}

/// Makes a tree of the tracked files and the untracked source code.
pub fn working_tree(repo: &Repo, root: &Path) -> Result<WorkingTree, GitError> {
    let untracked = repo.untracked()?;
    let mut weighed = untracked
        .iter()
        .map(|file| (file, weigh(root, &file.path)))
        .collect_vec();
    apply_limit(&mut weighed);
    let included = weighed.iter().filter(|(_, size)| size.is_ok());
    let id =
        repo.working_tree_with(&included.map(|(file, _)| file.path.as_path()).collect_vec())?;
    let tree = repo.tree(&id);
    let mut left_out = Vec::new();
    for (file, size) in weighed {
        match size {
            Err(reason) => left_out.push((file, reason)),
            Ok(_) if tree.entry(&file.path.to_string_lossy())?.is_none() => {
                left_out.push((file, Reason::Unreadable))
            }
            Ok(_) => {}
        }
    }
    Ok(WorkingTree {
        id,
        left_out: listed(&left_out),
    })
}

/// How much there is to read in a file that may be included.
fn weigh(root: &Path, path: &Path) -> Result<u64, Reason> {
    let full_path = root.join(path);
    let facts = fs::symlink_metadata(&full_path).map_err(|_| Reason::Unreadable)?;
    if facts.is_dir() {
        return Err(Reason::Repository);
    }
    let name = path.to_string_lossy();
    if !files::is_source_code(&name) {
        return Err(Reason::NotSource);
    }
    if facts.len() > MAX_FILE_BYTES {
        return Err(Reason::TooLarge);
    }
    if !facts.is_file() {
        return Ok(MIN_FILE_BYTES);
    }
    let bytes = fs::read(&full_path).map_err(|_| Reason::Unreadable)?;
    let text = files::text(&name, &bytes);
    let is_minified = text.lines().any(|line| line.len() > MAX_LINE_BYTES);
    if is_minified || files::has_extension(&name, "sql") && is_dump(&text) {
        return Err(Reason::NotSource);
    }
    match text.len() as u64 {
        size if size > MAX_BYTES => Err(Reason::TooLarge),
        size => Ok(size.max(MIN_FILE_BYTES)),
    }
}

fn is_dump(sql: &str) -> bool {
    let says_so = |line: &str| line.starts_with("--") && line.to_lowercase().contains(" dump");
    sql.lines().take(HEADER_LINES).any(says_so) || files::is_sql_dump(sql.lines())
}

/// Keeps the smallest files and new folders that fit in the limit. A new folder is kept or left out as a whole.
fn apply_limit(files: &mut [(&Untracked, Result<u64, Reason>)]) {
    let sizes = files
        .iter()
        .filter_map(|&(file, size)| Some((&file.group, size.ok()?)));
    let groups = sizes.into_grouping_map().sum();
    let mut total = 0;
    let fitting: HashSet<_> = groups
        .into_iter()
        .sorted_by_key(|&(group, size)| (size, group))
        .take_while(|(_, size)| {
            total += size;
            total <= MAX_BYTES
        })
        .map(|(group, _)| group)
        .collect();
    for (file, size) in files {
        if size.is_ok() && !fitting.contains(&file.group) {
            *size = Err(Reason::TooLarge);
        }
    }
}

fn listed(left_out: &[(&Untracked, Reason)]) -> Vec<FileCoverage> {
    let counts = left_out
        .iter()
        .counts_by(|(file, reason)| (&file.group, *reason));
    let paths = left_out.iter().map(|&(file, reason)| {
        let is_one_of_many = counts[&(&file.group, reason)] > MAX_LISTED_PER_FOLDER;
        (
            if is_one_of_many {
                &file.group
            } else {
                &file.path
            },
            reason,
        )
    });
    let coverage = paths
        .unique_by(|(path, _)| *path)
        .map(|(path, reason)| FileCoverage {
            path: path.to_string_lossy().into_owned(),
            renamed_from: None,
            change: Status::Added,
            outcome: Outcome::Skipped,
            read_by: Vec::new(),
            reason: reason.describe().to_owned(),
        });
    coverage.collect()
}

impl Reason {
    fn describe(self) -> &'static str {
        match self {
            Self::NotSource => "untracked and not source code; `git add` includes it",
            Self::TooLarge => "untracked and too large; `git add` includes it",
            Self::Unreadable => "untracked, and git cannot read it",
            Self::Repository => "another repository or worktree; run the review there",
        }
    }
}
