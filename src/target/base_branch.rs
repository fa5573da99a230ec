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

/// Where a commit stands among the branches.
pub struct Position {
    /// `None` if no branch can be told to be the default one.
    pub base: Option<Branch>,
    /// The commit is on a branch, and that is not the base or its local copy.
    pub is_side_branch: bool,
}

/// Finds the base of `commit`, which `revision` names.
pub fn find(repo: &Repo, revision: &str, commit: &Oid) -> Result<Position, GitError> {
    let branches = repo.branches()?;
    let label = repo.branch_label(revision);
    let own = branches.iter().find(|branch| Some(branch.label()) == label);
    let base = branches
        .iter()
        .find(|branch| branch.is_remote_default)
        .or_else(|| {
            let likely = likely(&branches, own, repo.configured_default_branch().as_deref());
            likely.into_iter().min_by_key(|branch| {
                repo.commits_ahead(&branch.tip, commit)
                    .unwrap_or(usize::MAX)
            })
        })
        .or_else(|| named(&branches, &repo.first_branch()?))
        .or_else(|| only_other(&branches, own));
    Ok(Position {
        is_side_branch: own
            .zip(base)
            .is_some_and(|(own, base)| own.name != base.name),
        base: base.cloned(),
    })
}

/// The branches with a usual name for a default branch, and the one that `own` tracks.
fn likely<'a>(
    branches: &'a [Branch],
    own: Option<&Branch>,
    configured: Option<&str>,
) -> Vec<&'a Branch> {
    let own_name = own.map(|own| own.name.as_str());
    // A branch that tracks its own pushed copy did not start from it.
    let upstream = own.and_then(|own| own.upstream.as_ref().filter(|it| !it.ends_with(&own.name)));
    let tracked = branches
        .iter()
        .find(|branch| Some(&branch.label()) == upstream);
    // `main` is never compared with `develop`, and `develop` with itself only if there is no `main`.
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

/// A remote's branch of this name, else the local one.
fn named<'a>(branches: &'a [Branch], name: &str) -> Option<&'a Branch> {
    branches.iter().find(|branch| branch.name == name)
}

fn only_other<'a>(branches: &'a [Branch], own: Option<&Branch>) -> Option<&'a Branch> {
    let others = branches
        .iter()
        .filter(|branch| own.is_none_or(|own| own.name != branch.name));
    others.unique_by(|branch| &branch.name).exactly_one().ok()
}
