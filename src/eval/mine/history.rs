//! Reads the commits to mine, and runs `git blame`.

use std::{collections::HashMap, slice};

use itertools::Itertools;

use crate::{
    change::{Change, ChangeError},
    git::{GitError, Oid, Repo},
};

const MAX_COMMITS: &str = "--max-count=10000";

pub const YEAR_SECONDS: i64 = 365 * 24 * 60 * 60;

pub struct Commit {
    pub id: Oid,
    pub parent: Oid,
    pub time: i64,
    pub subject: String,
    pub body: String,
}

pub struct History<'a> {
    repo: &'a Repo,
    pub tip: Oid,
    /// The commits that have exactly one parent, the newest first.
    pub commits: Vec<Commit>,
    by_id: HashMap<Oid, usize>,
}

/// The commit that wrote a line, with the line's file and number in that commit.
pub struct Origin {
    pub commit: Oid,
    pub file: String,
    pub line: u32,
}

impl<'a> History<'a> {
    pub fn read(repo: &'a Repo, tip: &Oid) -> Result<Self, GitError> {
        let format = "--format=%x00%H%n%P%n%ct%n%s%n%b";
        let options = [
            "--no-merges",
            "--min-parents=1",
            "--no-commit-header",
            "--encoding=UTF-8",
            MAX_COMMITS,
            format,
        ];
        let listing = repo.run(&[&["rev-list"], &options[..], &[tip.as_str(), "--"]].concat())?;
        let commits = String::from_utf8_lossy(&listing)
            .split('\0')
            .filter_map(parse_commit)
            .collect_vec();
        let by_id = commits
            .iter()
            .enumerate()
            .map(|(index, commit)| (commit.id.clone(), index))
            .collect();
        Ok(Self {
            repo,
            tip: tip.clone(),
            commits,
            by_id,
        })
    }

    pub fn find(&self, id: &Oid) -> Option<&Commit> {
        self.commits.get(*self.by_id.get(id)?)
    }

    /// Loads a commit's change. One that is too large comes back empty, so it never becomes a case.
    pub fn change(&self, commit: &Commit) -> Result<Change, ChangeError> {
        match Change::between(self.repo, slice::from_ref(&commit.parent), &commit.id) {
            Err(ChangeError::TooLarge) => Ok(Change::default()),
            loaded => loaded,
        }
    }

    /// The last commit of the main line that is no newer than `time`.
    pub fn tip_at(&self, time: i64) -> Result<Option<Oid>, GitError> {
        let until = format!("--min-age={time}");
        let found = self.repo.run(&[
            "rev-list",
            "--first-parent",
            "--max-count=1",
            &until,
            self.tip.as_str(),
            "--",
        ])?;
        Ok(String::from_utf8_lossy(&found).trim().parse().ok())
    }

    /// Finds the origin of these lines, or of all if `lines` is empty. Whitespace changes and moves are ignored.
    ///
    /// A missing file gives an empty list.
    pub fn blame(
        &self,
        revisions: &str,
        file: &str,
        lines: &[u32],
    ) -> Result<Vec<Origin>, GitError> {
        let last = revisions.rsplit("..").next().unwrap_or(revisions);
        if self
            .repo
            .tree(&self.repo.resolve(last)?)
            .entry(file)?
            .is_none()
        {
            return Ok(Vec::new());
        }
        let ranges = lines
            .iter()
            .map(|line| format!("-L{line},{line}"))
            .collect_vec();
        let mut args = vec![
            "-c",
            "core.quotePath=false",
            "blame",
            "--incremental",
            "-w",
            "-M",
            "--no-textconv",
        ];
        args.push("--no-ignore-revs-file");
        args.extend(
            ranges
                .iter()
                .map(String::as_str)
                .chain([revisions, "--", file]),
        );
        Ok(parse_blame(&String::from_utf8_lossy(
            &self.repo.run(&args)?,
        )))
    }
}

fn parse_commit(text: &str) -> Option<Commit> {
    let (id, parent, time, subject, body) = text.splitn(5, '\n').collect_tuple()?;
    Some(Commit {
        id: id.parse().ok()?,
        parent: parent.parse().ok()?,
        time: time.parse().ok()?,
        subject: subject.to_owned(),
        body: body.trim().to_owned(),
    })
}

/// Parses the output of `git blame --incremental`.
///
/// Each group of lines starts with `COMMIT LINE-THEN LINE-NOW COUNT`, and ends with the file's name in that commit.
fn parse_blame(blame: &str) -> Vec<Origin> {
    let opening = |line: &str| -> Option<(Oid, u32, u32)> {
        let (commit, first, _, count) = line.split(' ').collect_tuple()?;
        Some((
            commit.parse().ok()?,
            first.parse().ok()?,
            count.parse().ok()?,
        ))
    };
    let files = blame
        .lines()
        .filter_map(|line| line.strip_prefix("filename "));
    let runs = blame.lines().filter_map(opening).zip(files);
    runs.flat_map(|((commit, first, count), file)| {
        (first..first + count).map(move |line| Origin {
            commit: commit.clone(),
            file: file.to_owned(),
            line,
        })
    })
    .collect()
}
