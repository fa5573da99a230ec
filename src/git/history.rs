//! Fetching just enough history to know a merge base for certain.

use std::{collections::HashSet, fs, time::Duration};

use backon::BlockingRetryable;
use bstr::ByteSlice;
use itertools::Itertools;

use super::{
    GitError, Oid, Remote, Repo,
    repo::{failure, finish, output_of},
};

/// The last is git's own number for "all of it".
const DEPTHS: [u32; 3] = [100, 2_000, 0x7fff_ffff];
/// Git's and curl's words for a server error or a lost connection, after which a fetch is tried again.
const PASSING_FAULTS: [&str; 5] = [
    "returned error: 5",
    "returned error: 429",
    "Empty reply",
    "Recv failure",
    "early EOF",
];
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

impl Repo {
    /// The best common ancestors: several after criss-cross merges. A shallow clone can give a wrong one, so history
    /// is deepened until no cut lies between the two commits and what they share.
    pub fn merge_bases(
        &self,
        remote: &Remote,
        target: &Oid,
        head: &Oid,
    ) -> Result<Vec<Oid>, GitError> {
        let mut depths = DEPTHS.into_iter();
        loop {
            let cuts = self.shallow_commits();
            let bases = self.visible_merge_bases(target, head)?;
            let certain = cuts.is_empty()
                || (bases.len() == 1 && !self.meets_any(target, head, &bases, &cuts)?);
            match depths.next().filter(|_| !certain) {
                Some(depth) => {
                    self.fetch(remote, &[target.as_str(), head.as_str()], Some(depth))?
                }
                None if bases.is_empty() => {
                    return Err(GitError::Unrelated(
                        target.short().into(),
                        head.short().into(),
                    ));
                }
                None => return Ok(bases),
            }
        }
    }

    /// Fetches those of `commits` that are not here yet.
    pub fn obtain(&self, remote: &Remote, commits: &[&Oid]) -> Result<(), GitError> {
        let (missing, present): (Vec<&Oid>, Vec<&Oid>) = commits
            .iter()
            .unique()
            .partition(|commit| self.object_size(commit).is_err());
        if missing.is_empty() {
            return Ok(());
        }
        // With whole history at hand only what is new travels, and a depth would cut that history.
        if !present.is_empty() && self.shallow_commits().is_empty() {
            return self.fetch(
                remote,
                &missing.iter().map(|commit| commit.as_str()).collect_vec(),
                None,
            );
        }
        self.fetch(
            remote,
            &commits
                .iter()
                .map(|commit| commit.as_str())
                .unique()
                .collect_vec(),
            Some(DEPTHS[0]),
        )
    }

    /// As `resolve`, but a shallow checkout first fetches what it lacks from `origin`.
    pub fn resolve_or_fetch(&self, revision: &str) -> Result<Oid, GitError> {
        let unknown = match self.resolve(revision) {
            Err(error) if !self.shallow_commits().is_empty() => error,
            settled => return settled,
        };
        let (name, ancestry) =
            revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let wanted = self.resolve(name).map_or_else(
            |_| name.trim_start_matches("origin/").into(),
            |id| id.to_string(),
        );
        // A colon would make it a refspec, which writes to a branch.
        if wanted.contains(':')
            || self
                .fetch(&Remote::origin(), &[&wanted], Some(DEPTHS[0]))
                .is_err()
        {
            return Err(unknown);
        }
        self.resolve(&format!("FETCH_HEAD{ancestry}"))
            .map_err(|_| unknown)
    }

    /// The tip of a branch, or of `HEAD`, without its history.
    pub fn fetch_tip(&self, remote: &Remote, reference: &str) -> Result<Oid, GitError> {
        self.fetch(remote, &[reference], Some(1))?;
        self.resolve("FETCH_HEAD")
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.run(&[
            "merge-base",
            "--is-ancestor",
            ancestor.as_str(),
            of.as_str(),
        ])
        .is_ok()
    }

    /// Asks the commit itself, since the last one of a shallow clone only looks like a root.
    pub fn is_root(&self, commit: &Oid) -> Result<bool, GitError> {
        let raw = self.blob(commit, u64::MAX)?.unwrap_or_default();
        Ok(!raw
            .lines()
            .nth(1)
            .is_some_and(|line| line.starts_with(b"parent ")))
    }

    /// The messages of the latest commits that `head` has and `base` lacks, oldest first.
    pub fn messages(&self, base: &Oid, head: &Oid) -> Result<String, GitError> {
        let range = format!("{base}..{head}");
        let format = ["--format=%B", "--no-commit-header", "--encoding=UTF-8"];
        let text = self.run(
            &[
                &["rev-list", "--reverse", "--no-merges", "--max-count=20"],
                &format[..],
                &[&range],
            ]
            .concat(),
        )?;
        Ok(text.to_str_lossy().into_owned())
    }

    /// Searching a partial clone would otherwise fetch blob by blob. If this fails, the search reports what is missing.
    pub(super) fn fetch_missing_blobs(&self, tree: &Oid) {
        if !self.is_partial() {
            return;
        }
        let tree = format!("{tree}^{{tree}}");
        let listed = self
            .run(&["rev-list", "--objects", "--quiet", "--missing=print", &tree])
            .unwrap_or_default();
        let missing = bstr::join(
            "\n",
            listed.lines().filter_map(|line| line.strip_prefix(b"?")),
        );
        if !missing.is_empty() {
            let mut fetch = self.command(&[
                "-c",
                "fetch.negotiationAlgorithm=noop",
                "fetch",
                "--quiet",
                "--no-tags",
            ]);
            fetch.args([
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--filter=blob:none",
                "--stdin",
                "origin",
            ]);
            if let Err(error) = finish(fetch, &missing) {
                tracing::debug!("{error}");
            }
        }
    }

    fn fetch(&self, remote: &Remote, wanted: &[&str], depth: Option<u32>) -> Result<(), GitError> {
        tracing::info!("fetching commits from {}", remote.url);
        let may_pass = |error: &GitError| match error {
            GitError::Fetch { reason, .. } => {
                PASSING_FAULTS.iter().any(|fault| reason.contains(fault))
            }
            _ => false,
        };
        (|| self.fetch_once(remote, wanted, depth))
            .retry(PAUSES.into_iter())
            .when(may_pass)
            .call()
    }

    fn fetch_once(
        &self,
        remote: &Remote,
        wanted: &[&str],
        depth: Option<u32>,
    ) -> Result<(), GitError> {
        let mut fetch = self.command(&[]);
        remote.configure(&mut fetch);
        fetch.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
        fetch
            .args(depth.map(|depth| format!("--depth={depth}")))
            .args(["--end-of-options", &remote.url])
            .args(wanted);
        finish(fetch, b"").map(drop).map_err(|error| match error {
            GitError::Failed { reason, .. } => GitError::Fetch {
                url: remote.url.clone(),
                reason,
            },
            other => other,
        })
    }

    fn shallow_commits(&self) -> HashSet<Oid> {
        oids(&fs::read(&self.0.layout.shallow_file).unwrap_or_default()).collect()
    }

    fn visible_merge_bases(&self, target: &Oid, head: &Oid) -> Result<Vec<Oid>, GitError> {
        let mut command = self.command(&["merge-base", "--all", target.as_str(), head.as_str()]);
        let output = output_of(&mut command, b"")?;
        match output.status.code() {
            Some(0 | 1) => Ok(oids(&output.stdout).collect()),
            _ => Err(failure(&command, &output.stderr)),
        }
    }

    fn meets_any(
        &self,
        target: &Oid,
        head: &Oid,
        bases: &[Oid],
        cuts: &HashSet<Oid>,
    ) -> Result<bool, GitError> {
        let mut args = vec!["rev-list", target.as_str(), head.as_str(), "--not"];
        args.extend(bases.iter().map(Oid::as_str));
        Ok(oids(&self.run(&args)?).any(|commit| cuts.contains(&commit)))
    }
}

fn oids(lines: &[u8]) -> impl Iterator<Item = Oid> {
    lines
        .lines()
        .filter_map(|line| line.to_str().ok()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::testing::TestRepo;

    #[test]
    fn a_shallow_clone_does_not_mislead_about_the_merge_base() {
        let origin = TestRepo::new();
        origin.commit(&[("a", "root")]);
        origin.git(&["branch", "side"]);
        let fork_point = origin.commit(&[("a", "fork point")]).id().clone();
        origin.git(&["branch", "feature"]);
        for step in 0..5 {
            origin.commit(&[("a", &step.to_string())]);
        }
        origin.git(&["switch", "-q", "side"]);
        origin.commit(&[("side", "1")]);
        origin.git(&["switch", "-q", "main"]);
        origin.git(&["merge", "-q", "--no-edit", "side"]);
        origin.git(&["switch", "-q", "feature"]);
        let head = origin.commit(&[("b", "1")]).id().clone();
        let target = origin.repo.resolve("main").unwrap();

        let clone = TestRepo::new();
        clone.git(&[
            "remote",
            "add",
            "origin",
            &format!("file://{}", origin.folder.display()),
        ]);
        clone.git(&["fetch", "-q", "--depth=3", "origin", "main", "feature"]);
        assert_ne!(
            clone.git(&["merge-base", "origin/main", "origin/feature"]),
            fork_point.as_str()
        );

        assert_eq!(
            clone
                .repo
                .merge_bases(&Remote::origin(), &target, &head)
                .unwrap(),
            [fork_point]
        );
    }
}
