//! Reads a checkout's branches and remotes, without contacting a server.

use bstr::ByteSlice;

use super::{GitError, Oid, Remote, Repo};

/// A local branch, or the last known state of a remote's.
#[derive(Clone, Debug)]
pub struct Branch {
    pub remote: Option<String>,
    /// Without the remote's name.
    pub name: String,
    pub tip: Oid,
    /// Whether its remote's `HEAD` points to it.
    pub is_remote_default: bool,
    /// The label of the branch that it tracks.
    pub upstream: Option<String>,
}

impl Branch {
    /// The name that people write: `main` or `origin/main`.
    pub fn label(&self) -> String {
        match &self.remote {
            Some(remote) => format!("{remote}/{}", self.name),
            None => self.name.clone(),
        }
    }
}

impl Repo {
    /// The remote to fetch from: `origin`, else `upstream`, else the first.
    pub fn remote(&self) -> Remote {
        Remote::named(self.remotes().first().map_or("origin", String::as_str))
    }

    /// The names of the remotes: `origin`, then `upstream`, then the others.
    pub(super) fn remotes(&self) -> Vec<String> {
        let mut names = self.lines(&["remote"]);
        names.sort_by_key(|name| (name != "origin", name != "upstream"));
        names
    }

    /// Every branch: those of the remotes in their order, then the local ones.
    pub fn branches(&self) -> Result<Vec<Branch>, GitError> {
        let format = "--format=%(refname) %(objectname) %(symref) %(upstream:lstrip=2)";
        let listing = self.run(&["for-each-ref", format, "refs/remotes", "refs/heads"])?;
        let listing = listing.to_str_lossy();
        let fields = |row| <[&str; 4]>::try_from(str::split(row, ' ').collect::<Vec<_>>()).ok();
        let (links, rows): (Vec<_>, Vec<_>) = listing
            .lines()
            .filter_map(fields)
            .partition(|[_, _, target, _]| !target.is_empty());
        let remotes = self.remotes();
        let branch = |[reference, tip, _, upstream]: [&str; 4]| {
            let (remote, name) = match reference.strip_prefix("refs/remotes/") {
                Some(label) => label
                    .split_once('/')
                    .map(|(remote, name)| (Some(remote), name))?,
                None => (None, reference.strip_prefix("refs/heads/")?),
            };
            Some(Branch {
                remote: remote.map(str::to_owned),
                name: name.to_owned(),
                tip: tip.parse().ok()?,
                is_remote_default: remote.is_some()
                    && (name == "HEAD"
                        || links.iter().any(|[_, _, target, _]| *target == reference)),
                upstream: (!upstream.is_empty()).then(|| upstream.to_owned()),
            })
        };
        let mut branches: Vec<Branch> = rows.into_iter().filter_map(branch).collect();
        branches.sort_by_key(|branch| {
            let position = remotes
                .iter()
                .position(|name| Some(name) == branch.remote.as_ref());
            (branch.remote.is_none(), position.unwrap_or(usize::MAX))
        });
        Ok(branches)
    }

    /// The label of the branch that `revision` names, if it names one.
    pub fn branch_label(&self, revision: &str) -> Option<String> {
        let args = [
            "rev-parse",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ];
        let reference = self.lines(&args).pop()?;
        let label = reference
            .strip_prefix("refs/heads/")
            .or_else(|| reference.strip_prefix("refs/remotes/"))?;
        Some(label.to_owned())
    }

    /// The branch that is checked out, also before its first commit.
    pub fn current_branch(&self) -> Option<String> {
        let reference = self.lines(&["symbolic-ref", "--quiet", "HEAD"]).pop()?;
        Some(reference.strip_prefix("refs/heads/")?.to_owned())
    }

    /// The setting `init.defaultBranch`.
    pub fn configured_default_branch(&self) -> Option<String> {
        self.lines(&["config", "--get", "init.defaultBranch"]).pop()
    }

    /// The branch that was checked out after `git init` or `git clone`, according to the reflog.
    pub fn first_branch(&self) -> Option<String> {
        let log = self.lines(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%gs",
            "HEAD",
            "--",
        ]);
        let switched_from = log.iter().rev().find_map(|entry| {
            let (from, _) = entry
                .strip_prefix("checkout: moving from ")?
                .split_once(' ')?;
            Some(from.to_owned())
        });
        switched_from.or_else(|| self.branch_label("HEAD").filter(|_| !log.is_empty()))
    }

    /// Counts the commits of `head` that are not in the first-parent history of `base`.
    ///
    /// So commits that were merged into `base` count too.
    pub fn commits_ahead(&self, base: &Oid, head: &Oid) -> Option<usize> {
        let range = format!("{base}..{head}");
        self.lines(&[
            "rev-list",
            "--count",
            "--exclude-first-parent-only",
            &range,
            "--",
        ])
        .pop()?
        .parse()
        .ok()
    }

    /// The lines that git prints, and none if it fails.
    fn lines(&self, args: &[&str]) -> Vec<String> {
        let output = self.run(args).unwrap_or_default();
        output.to_str_lossy().lines().map(str::to_owned).collect()
    }
}
