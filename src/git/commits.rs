//! The commits of a change, and the versions of files that they wrote.

use bstr::ByteSlice;

use super::{GitError, Oid, Repo};

/// A file as one commit left it.
pub struct Version {
    pub commit: Oid,
    pub path: String,
    pub blob: Oid,
    /// The same path in each parent that has it.
    pub parents: Vec<Oid>,
}

impl Repo {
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
        Ok(listed.lines().filter_map(parse_oid).collect())
    }

    /// What each commit adds or edits, in the order given. For a merge, that is what differs from all its parents.
    pub fn versions_in(&self, commits: &[Oid]) -> Result<Vec<Version>, GitError> {
        let input: String = commits.iter().flat_map(|id| [id.as_str(), "\n"]).collect();
        let args = "diff-tree --stdin -r -c --raw -z --root --no-renames --no-abbrev --no-relative";
        let output = self.run_with_input(&args.split(' ').collect::<Vec<_>>(), input.as_bytes())?;
        Ok(parse_versions(&output))
    }
}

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

/// `None` for a deleted file, a symlink or a submodule.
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

fn parse_oid(text: &[u8]) -> Option<Oid> {
    text.to_str().ok()?.parse().ok()
}
