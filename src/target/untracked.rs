//! Decides which untracked files are part of a local change. The others are not added to its tree, so nothing can read
//! them.
//!
//! Source code that is left out counts as unread, so the change cannot be approved or pass.

use std::{collections::HashSet, fs, path::Path};

use itertools::Itertools;

use crate::{
    change::Status,
    files,
    git::{GitError, MAX_FILE_BYTES, Oid, Repo, Untracked},
    record::{FileCoverage, Outcome},
};

/// The limit on all untracked source files together. More than this is usually a folder of dependencies that is missing
/// from `.gitignore`.
const MAX_BYTES: u64 = 256 << 10;
/// A file counts as at least this large, which limits how many there can be.
const MIN_FILE_BYTES: u64 = 256;
/// A file with a longer line than this is left out, because it is probably minified.
const MAX_LINE_BYTES: usize = 10_000;
/// How many lines of an SQL file are searched for the comment that database tools put in a dump.
const HEADER_LINES: usize = 5;
/// If more files than this are left out of a new folder, the folder is listed in their place.
const MAX_LISTED_PER_FOLDER: usize = 20;

/// Why an untracked file is left out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reason {
    NotSource,
    TooLarge,
    LongLine,
    Unreadable,
    Repository,
}

/// The tree that a review of uncommitted work reads, and the untracked files that are not in it.
pub struct WorkingTree {
    pub id: Oid,
    pub left_out: Vec<FileCoverage>,
}

/// Makes a tree of the tracked files and the untracked source code.
pub fn working_tree(repo: &Repo, root: &Path) -> Result<WorkingTree, GitError> {
    let untracked = repo.untracked()?;
    let mut sized = untracked
        .iter()
        .map(|file| (file, counted_size(root, &file.path)))
        .collect_vec();
    apply_limit(&mut sized);
    let included = sized.iter().filter(|(_, size)| size.is_ok());
    let id =
        repo.working_tree_with(&included.map(|(file, _)| file.path.as_path()).collect_vec())?;
    let tree = repo.tree(&id);
    let mut left_out = Vec::new();
    for (file, size) in sized {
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
        left_out: coverage_entries(&left_out),
    })
}

/// Returns the size that a file counts as toward the limit, or the reason to leave it out.
fn counted_size(root: &Path, path: &Path) -> Result<u64, Reason> {
    let full_path = root.join(path);
    let metadata = fs::symlink_metadata(&full_path).map_err(|_| Reason::Unreadable)?;
    if metadata.is_dir() {
        return Err(Reason::Repository);
    }
    let name = path.to_string_lossy();
    if !files::is_source_code(&name) {
        return Err(Reason::NotSource);
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(Reason::TooLarge);
    }
    if !metadata.is_file() {
        return Ok(MIN_FILE_BYTES);
    }
    let bytes = fs::read(&full_path).map_err(|_| Reason::Unreadable)?;
    let text = files::text(&name, &bytes);
    if files::has_extension(&name, "sql") && is_dump(&text) {
        return Err(Reason::NotSource);
    }
    if text.lines().any(|line| line.len() > MAX_LINE_BYTES) {
        return Err(Reason::LongLine);
    }
    match text.len() as u64 {
        size if size > MAX_BYTES => Err(Reason::TooLarge),
        size => Ok(size.max(MIN_FILE_BYTES)),
    }
}

fn is_dump(sql: &str) -> bool {
    let is_dump_comment =
        |line: &str| line.starts_with("--") && line.to_lowercase().contains(" dump");
    sql.lines().take(HEADER_LINES).any(is_dump_comment) || files::is_sql_dump(sql.lines())
}

/// Keeps the smallest files and new folders that fit in the limit. A new folder is either kept or left out entirely.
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

/// Returns the coverage entries for the files that are left out.
fn coverage_entries(left_out: &[(&Untracked, Reason)]) -> Vec<FileCoverage> {
    let counts = left_out
        .iter()
        .counts_by(|(file, reason)| (&file.group, *reason));
    let paths = left_out.iter().map(|&(file, reason)| {
        let is_one_of_many = counts[&(&file.group, reason)] > MAX_LISTED_PER_FOLDER;
        let path = if is_one_of_many {
            &file.group
        } else {
            &file.path
        };
        (path, reason)
    });
    // A folder can be listed with both outcomes, so that its skipped files do not hide its unread source.
    let coverage = paths
        .unique_by(|(path, reason)| (*path, reason.outcome() == Outcome::Unread))
        .map(|(path, reason)| FileCoverage {
            path: path.to_string_lossy().into_owned(),
            renamed_from: None,
            change: Status::Added,
            outcome: reason.outcome(),
            read_by: Vec::new(),
            reason: reason.describe().to_owned(),
        });
    coverage.collect()
}

/// Marks the unread files that the rules ignore as skipped, as they would be if they were tracked.
///
/// An entry for a folder stays unread, because the rules may ignore only some of its files.
pub fn skip_ignored(left_out: &mut [FileCoverage], is_ignored: impl Fn(&str) -> bool) {
    for file in left_out {
        if file.outcome == Outcome::Unread && !file.path.ends_with('/') && is_ignored(&file.path) {
            file.outcome = Outcome::Skipped;
            file.reason = "ignored".to_owned();
        }
    }
}

impl Reason {
    fn outcome(self) -> Outcome {
        match self {
            Self::NotSource | Self::Repository => Outcome::Skipped,
            Self::TooLarge | Self::LongLine | Self::Unreadable => Outcome::Unread,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::NotSource => "untracked and not source code; `git add` includes it",
            Self::TooLarge => "untracked and too large; `git add` includes it",
            Self::LongLine => "untracked, with a very long line; `git add` includes it",
            Self::Unreadable => "untracked, and git cannot read it",
            Self::Repository => "another repository or worktree; run the review there",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{change::Change, git::testing::TestRepo, target::paths};

    fn left_out(files: &[(String, String)]) -> Vec<FileCoverage> {
        let repo = TestRepo::new();
        repo.commit(&[("tracked.py", "run()\n")]);
        for (path, text) in files {
            repo.write(path, text);
        }
        working_tree(&repo.repo, &repo.folder).unwrap().left_out
    }

    fn unread(left_out: &[FileCoverage]) -> Vec<&str> {
        let files = left_out.iter().filter(|it| it.outcome == Outcome::Unread);
        files.map(|it| it.path.as_str()).collect()
    }

    fn source(bytes: u64) -> String {
        "run()\n".repeat(bytes as usize / 6)
    }

    /// Returns a new folder with many data files, and with source files that are too large together.
    fn large_folder() -> Vec<(String, String)> {
        let files = (0..=MAX_LISTED_PER_FOLDER).flat_map(|number| {
            [
                (format!("new/a_{number}.csv"), "1,2\n".to_owned()),
                (format!("new/code/{number}.py"), source(MAX_BYTES / 10)),
            ]
        });
        files.collect()
    }

    #[test]
    fn source_that_is_left_out_for_its_size_is_unread_unless_it_is_ignored() {
        let mut left_out = left_out(&[
            ("fits.py".into(), source(MAX_BYTES / 2)),
            ("huge.py".into(), source(2 * MAX_BYTES)),
            ("line.py".into(), "x".repeat(MAX_LINE_BYTES + 1)),
            ("over_the_total.py".into(), source(MAX_BYTES * 3 / 4)),
            ("rows.csv".into(), source(2 * MAX_BYTES)),
        ]);
        assert_eq!(
            unread(&left_out),
            ["huge.py", "line.py", "over_the_total.py"]
        );

        skip_ignored(&mut left_out, |path| path == "huge.py");
        assert_eq!(unread(&left_out), ["line.py", "over_the_total.py"]);
    }

    #[test]
    fn a_folder_of_source_is_unread_although_it_also_has_skipped_files() {
        assert_eq!(unread(&left_out(&large_folder())), ["new/"]);
    }

    #[test]
    fn a_partial_review_of_an_unread_folder_still_lists_it() {
        let mut left_out = left_out(&large_folder());
        paths::narrow(&["new".to_owned()], &mut Change::default(), &mut left_out).unwrap();
        assert_eq!(unread(&left_out), ["new/"]);
    }
}
