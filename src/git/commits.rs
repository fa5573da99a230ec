//! Reads commits: their ancestry, their messages and the versions of files that they wrote.

use bstr::ByteSlice;

use super::{
    GitError, Oid, Repo,
    oid::{oids, parse_oid},
};

/// A file as one commit left it.
pub struct Version {
    pub commit: Oid,
    pub path: String,
    pub blob: Oid,
    /// The blob at the same path in each parent that has one.
    pub parents: Vec<Oid>,
}

impl Repo {
    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.run(&[
            "merge-base",
            "--is-ancestor",
            ancestor.as_str(),
            of.as_str(),
        ])
        .is_ok()
    }

    /// Whether a commit has no parent. This reads the raw commit, because git hides the parents at a shallow boundary.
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

    /// The newest `limit` commits that `head` has and `bases` lack, oldest first.
    pub fn commits_since(
        &self,
        bases: &[Oid],
        head: &Oid,
        limit: usize,
    ) -> Result<Vec<Oid>, GitError> {
        let count = format!("--max-count={limit}");
        let mut args = vec!["rev-list", "--topo-order", "--reverse", &count];
        args.extend([head.as_str(), "--not"]);
        args.extend(bases.iter().map(Oid::as_str));
        let listed = self.run(&args)?;
        Ok(oids(&listed).collect())
    }

    /// What each commit adds or edits, in the order given. For a merge, that is what differs from all its parents.
    pub fn versions_in(&self, commits: &[Oid]) -> Result<Vec<Version>, GitError> {
        let input: String = commits.iter().flat_map(|id| [id.as_str(), "\n"]).collect();
        let args = "diff-tree --stdin -r -c --raw -z --root --no-renames --no-abbrev --no-relative";
        let output = self.run_with_input(&args.split(' ').collect::<Vec<_>>(), input.as_bytes())?;
        Ok(parse_versions(&output))
    }
}

/// Parses the output of `git diff-tree --raw`.
///
/// A commit's id is followed by `:MODES IDS STATUS` and a path for each file, with a colon for each parent.
fn parse_versions(output: &[u8]) -> Vec<Version> {
    let mut versions = Vec::new();
    let mut commit = None;
    let mut fields = output.split_str("\0");
    while let Some(field) = fields.next() {
        if !field.starts_with(b":") {
            commit = parse_oid(field);
        } else if let Some((commit, path)) = commit.as_ref().zip(fields.next()) {
            versions.extend(parse_version(commit, field, path));
        }
    }
    versions
}

/// Parses the entry of one file. `None` for a deleted file, a symlink or a submodule.
fn parse_version(commit: &Oid, facts: &[u8], path: &[u8]) -> Option<Version> {
    let parents = facts.iter().take_while(|byte| **byte == b':').count();
    let words: Vec<&[u8]> = facts[parents..].split_str(" ").collect();
    let (modes, ids) = words.split_at_checked(parents + 1)?;
    let mut sides: Vec<Option<Oid>> = modes
        .iter()
        .zip(ids)
        .map(|(mode, id)| parse_oid(id).filter(|_| mode.starts_with(b"100")))
        .collect();
    Some(Version {
        commit: commit.clone(),
        path: path.to_str_lossy().into_owned(),
        blob: sides.pop()??,
        parents: sides.into_iter().flatten().collect(),
    })
}
