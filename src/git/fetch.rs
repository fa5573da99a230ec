//! Fetches commits and blobs from a remote.

use std::{collections::HashSet, fs, time::Duration};

use backon::BlockingRetryable;
use bstr::ByteSlice;
use itertools::Itertools;

use super::{GitError, Oid, Remote, Repo, oid::oids, process::stdout_of};

/// The depth of the first fetch. It reaches the merge base of most changes, and gives the context some history.
pub(super) const FIRST_DEPTH: u32 = 100;
/// Messages of git and curl for a server error or a lost connection. A fetch that fails with one is retried.
const TRANSIENT_ERRORS: [&str; 5] = [
    "returned error: 5",
    "returned error: 429",
    "Empty reply",
    "Recv failure",
    "early EOF",
];
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

/// How much history a fetch gets.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// All history that is not here yet.
    Everything,
    /// This many commits of each, with their files.
    Depth(u32),
    /// This many commits of each, without their files if the server can leave them out.
    CommitsOnly(u32),
}

impl Repo {
    /// Fetches those of `commits` that are not here yet.
    pub fn obtain(&self, remote: &Remote, commits: &[&Oid]) -> Result<(), GitError> {
        let commits = commits.iter().copied().unique().collect_vec();
        let (missing, present): (Vec<&Oid>, Vec<&Oid>) = commits
            .iter()
            .partition(|commit| self.object_size(commit).is_err());
        if missing.is_empty() {
            Ok(())
        } else if !present.is_empty() && self.shallow_commits().is_empty() {
            // In a full clone, git fetches only what is new. A depth would make the clone shallow.
            self.fetch_commits(remote, &missing, Extent::Everything)
        } else {
            self.fetch_commits(remote, &commits, Extent::Depth(FIRST_DEPTH))
        }
    }

    /// Like `resolve`, but a shallow checkout first fetches what it lacks from its remote.
    pub fn resolve_or_fetch(&self, revision: &str) -> Result<Oid, GitError> {
        let unknown = match self.resolve(revision) {
            Err(error) if !self.shallow_commits().is_empty() => error,
            result => return result,
        };
        let (name, ancestry) =
            revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let remotes = self.remotes();
        let (remote, branch) = match name.split_once('/') {
            Some((remote, branch)) if remotes.iter().any(|known| known == remote) => {
                (Remote::named(remote), branch)
            }
            _ => (self.remote(), name),
        };
        let wanted = self
            .resolve(name)
            .map_or_else(|_| branch.to_owned(), |id| id.to_string());
        // A colon would make it a refspec, which writes to a branch.
        if wanted.contains(':')
            || self
                .fetch(&remote, &[&wanted], Extent::Depth(FIRST_DEPTH))
                .is_err()
        {
            return Err(unknown);
        }
        self.resolve(&format!("FETCH_HEAD{ancestry}"))
            .map_err(|_| unknown)
    }

    /// Fetches the tip of a branch, or of `HEAD`, without its history.
    pub fn fetch_tip(&self, remote: &Remote, reference: &str) -> Result<Oid, GitError> {
        self.fetch(remote, &[reference], Extent::Depth(1))?;
        self.resolve("FETCH_HEAD")
    }

    /// In a partial clone, fetches the blobs of `tree` at once, since git would fetch them one by one as they are read.
    /// Returns those that it could not get.
    pub(super) fn fetch_missing_blobs(&self, tree: &Oid) -> HashSet<Oid> {
        if !self.is_partial() {
            return HashSet::new();
        }
        let tree = format!("{tree}^{{tree}}");
        let list_missing = || {
            let listed = self.run(&["rev-list", "--objects", "--quiet", "--missing=print", &tree]);
            oids(&listed.unwrap_or_default().replace("?", "")).collect::<HashSet<_>>()
        };
        let missing = list_missing();
        if missing.is_empty() {
            return missing;
        }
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
        ]);
        fetch.args(["--end-of-options", &self.remote().url]);
        match stdout_of(fetch, missing.iter().join("\n").as_bytes()) {
            Ok(_) => HashSet::new(),
            Err(error) => {
                tracing::debug!("{error}");
                list_missing()
            }
        }
    }

    pub(super) fn fetch_commits(
        &self,
        remote: &Remote,
        commits: &[&Oid],
        extent: Extent,
    ) -> Result<(), GitError> {
        // Git tells the server only about commits that have a ref. Without one, the next fetch would get them again.
        let refspec = |commit: &&Oid| {
            if self.is_temporary() {
                format!("{commit}:refs/fetched/{commit}")
            } else {
                commit.to_string()
            }
        };
        let refspecs = commits.iter().unique().map(refspec).collect_vec();
        self.fetch(
            remote,
            &refspecs.iter().map(String::as_str).collect_vec(),
            extent,
        )
    }

    /// The commits whose parents a shallow clone lacks.
    pub(super) fn shallow_commits(&self) -> HashSet<Oid> {
        oids(&fs::read(&self.0.layout.shallow_file).unwrap_or_default()).collect()
    }

    fn fetch(&self, remote: &Remote, wanted: &[&str], extent: Extent) -> Result<(), GitError> {
        tracing::info!("fetching commits from {}", remote.url);
        let is_transient = |error: &GitError| match error {
            GitError::Fetch { reason, .. } => TRANSIENT_ERRORS
                .iter()
                .any(|message| reason.contains(message)),
            _ => false,
        };
        (|| self.fetch_once(remote, wanted, extent))
            .retry(RETRY_DELAYS.into_iter())
            .when(is_transient)
            .call()
    }

    fn fetch_once(&self, remote: &Remote, wanted: &[&str], extent: Extent) -> Result<(), GitError> {
        let mut fetch = self.command(&[]);
        remote.configure(&mut fetch);
        fetch.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]);
        if let Extent::Depth(depth) | Extent::CommitsOnly(depth) = extent {
            fetch.arg(format!("--depth={depth}"));
        }
        fetch
            .args(matches!(extent, Extent::CommitsOnly(_)).then_some("--filter=tree:0"))
            .args(["--end-of-options", &remote.url])
            .args(wanted);
        stdout_of(fetch, b"")
            .map(drop)
            .map_err(|error| match error {
                GitError::Failed { reason, .. } => GitError::Fetch {
                    url: remote.url.clone(),
                    reason,
                },
                other => other,
            })
    }
}
