//! Finds the branch that a local change started from.

use itertools::Itertools;

use crate::git::{Branch, GitError, Oid, Repo};

const USUAL_NAMES: [&str; 8] = [
    "main",
    "master",
    "develop",
    "trunk",
    "development",
    "devel",
    "dev",
    "default",
];

/// The branch that a commit should be compared with.
pub struct BaseBranch {
    /// The base branch, or `None` if it could not be determined.
    pub base: Option<Branch>,
    /// Whether the commit is on a branch other than the base or the base's local copy.
    pub is_side_branch: bool,
}

/// Finds the base branch of `commit`. `revision` is the name by which the user gave that commit.
pub fn find(repo: &Repo, revision: &str, commit: &Oid) -> Result<BaseBranch, GitError> {
    let branches = repo.branches()?;
    let label = repo.branch_label(revision);
    let own = branches.iter().find(|branch| Some(branch.label()) == label);
    let base = branches
        .iter()
        .find(|branch| branch.is_remote_default)
        .or_else(|| {
            let candidates =
                candidates(&branches, own, repo.configured_default_branch().as_deref());
            candidates.into_iter().min_by_key(|branch| {
                repo.commits_ahead(&branch.tip, commit)
                    .unwrap_or(usize::MAX)
            })
        })
        .or_else(|| named(&branches, &repo.first_branch()?))
        .or_else(|| only_other(&branches, own));
    Ok(BaseBranch {
        is_side_branch: own
            .zip(base)
            .is_some_and(|(own, base)| own.name != base.name),
        base: base.cloned(),
    })
}

/// Returns the possible bases: the branch that `own` tracks, and the branches with a usual default branch name.
fn candidates<'a>(
    branches: &'a [Branch],
    own: Option<&Branch>,
    configured: Option<&str>,
) -> Vec<&'a Branch> {
    let own_name = own.map(|own| own.name.as_str());
    // A branch that tracks its own pushed copy did not start from it.
    let upstream = own.and_then(|own| {
        let pushed_copy = format!("/{}", own.name);
        own.upstream
            .as_ref()
            .filter(|it| !it.ends_with(&pushed_copy))
    });
    let tracked = branches
        .iter()
        .find(|branch| Some(&branch.label()) == upstream);
    // Only names before the branch's own count, so `main` is never compared with `develop`. `develop` is compared with
    // itself only if there is no `main`.
    let names = configured.into_iter().chain(USUAL_NAMES);
    let mut usual = names
        .take_while_inclusive(|name| Some(*name) != own_name)
        .filter_map(|name| named(branches, name))
        .collect_vec();
    if usual.len() > 1 && !matches!(own_name, Some("main" | "master")) {
        usual.retain(|branch| Some(branch.name.as_str()) != own_name);
    }
    tracked.into_iter().chain(usual).collect()
}

/// Returns the branch with this name. A remote's branch is preferred to the local one.
fn named<'a>(branches: &'a [Branch], name: &str) -> Option<&'a Branch> {
    branches.iter().find(|branch| branch.name == name)
}

/// Returns the branch other than `own`, if there is exactly one.
fn only_other<'a>(branches: &'a [Branch], own: Option<&Branch>) -> Option<&'a Branch> {
    let others = branches
        .iter()
        .filter(|branch| own.is_none_or(|own| own.name != branch.name));
    others.unique_by(|branch| &branch.name).exactly_one().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tracked_branch_is_a_candidate_unless_it_is_the_pushed_copy() {
        let branch = |remote: Option<&str>, name: &str| Branch {
            remote: remote.map(str::to_owned),
            name: name.to_owned(),
            tip: "a".repeat(40).parse().unwrap(),
            is_remote_default: false,
            upstream: None,
        };
        for (tracked, expected) in [("hotfix", 1), ("fix", 0), ("alice/fix", 0)] {
            let remote = [branch(Some("origin"), tracked)];
            let own = Branch {
                upstream: Some(remote[0].label()),
                ..branch(None, "fix")
            };
            assert_eq!(
                candidates(&remote, Some(&own), None).len(),
                expected,
                "{tracked}"
            );
        }
    }
}
