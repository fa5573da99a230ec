//! Computes a local change from a branch, the staged files or a patch, and describes what was compared.

use std::{
    path::{Path, PathBuf},
    slice,
};

use itertools::Itertools;

use super::{base_branch, untracked};
use crate::{
    change::{Change, FileChange, patch},
    error::{Result, blocking},
    git::{GitError, Oid, Repo, Tree},
    record::FileCoverage,
};

/// The change that a local review is asked to read.
#[derive(Clone)]
pub enum LocalChange {
    /// The change from `base` to `head`. `base` defaults to the default branch, and `head` to the current branch with
    /// its uncommitted work.
    Range {
        base: Option<String>,
        head: Option<String>,
    },
    Patch {
        text: Vec<u8>,
        base: Option<String>,
    },
    Staged,
    /// The staged change or, if nothing is staged, every tracked file as if it were new.
    StagedOrAll,
}

/// A local change, before its rules are loaded.
#[derive(Default)]
pub struct LocalDiff {
    pub change: Change,
    pub rules_tree: Option<Tree>,
    pub head: Option<Oid>,
    pub merge_bases: Vec<Oid>,
    /// The commit messages.
    pub messages: String,
    /// A sentence that tells the user what was compared with what.
    pub comparison: String,
    pub left_out: Vec<FileCoverage>,
    /// The file changes of each patch in a series. They may contain a secret that a later patch removes.
    pub series: Vec<FileChange>,
}

/// The head side of a comparison.
struct HeadSide {
    commit: Oid,
    /// The commit's files, or those of the working tree.
    tree: Oid,
    label: String,
}

/// Computes the requested change in the repository that contains `folder`.
pub async fn find(folder: &Path, change: LocalChange) -> Result<LocalDiff> {
    let folder = PathBuf::from(folder);
    blocking(move || match change {
        LocalChange::Range { base, head } => {
            range(&Repo::open(&folder)?, base.as_deref(), head.as_deref())
        }
        LocalChange::Patch { text, base } => Ok(LocalDiff {
            series: patch::series_entries(&text)?,
            ..from_patch(&folder, &text, base.as_deref())?
        }),
        LocalChange::Staged => staged(&Repo::open(&folder)?),
        LocalChange::StagedOrAll => staged_or_all(&Repo::open(&folder)?),
    })
    .await
}

fn range(repo: &Repo, base: Option<&str>, head: Option<&str>) -> Result<LocalDiff> {
    let root = repo.work_tree().filter(|_| head.is_none());
    let working = root
        .map(|root| untracked::working_tree(repo, root))
        .transpose()?;
    let (work, left_out) = working.map(|it| (it.id, it.left_out)).unzip();
    let commit = match head {
        Some(head) => repo.resolve_or_fetch(head),
        None => repo.resolve("HEAD"),
    };
    let diff = match (commit, work) {
        (Err(_), Some(work)) if base.is_none() => LocalDiff {
            comparison:
                "Compared the files with an empty repository, because there is no commit yet."
                    .to_owned(),
            ..compare_with_empty(repo, &work, None)?
        },
        (commit, work) => {
            let revision = head.unwrap_or("HEAD");
            let head_side = HeadSide::new(repo, revision, commit?, work)?;
            match base {
                Some(base) => {
                    compare_with_base(repo, base, &repo.resolve_or_fetch(base)?, &head_side)?
                }
                None => compare_with_default_branch(repo, revision, &head_side)?,
            }
        }
    };
    Ok(LocalDiff {
        left_out: left_out.unwrap_or_default(),
        ..diff
    })
}

impl HeadSide {
    fn new(repo: &Repo, revision: &str, commit: Oid, work: Option<Oid>) -> Result<Self> {
        let name = repo
            .branch_label(revision)
            .unwrap_or_else(|| revision.to_owned());
        let mut label = with_id(&name, &commit);
        if let Some(work) = &work
            && repo.tree(work).list("")? != repo.tree(&commit).list("")?
        {
            label.push_str(" and its uncommitted work");
        }
        Ok(Self {
            tree: work.unwrap_or_else(|| commit.clone()),
            commit,
            label,
        })
    }
}

/// Formats a commit as `main (1a2b3c4)`, or as only its id if `name` is that id.
fn with_id(name: &str, commit: &Oid) -> String {
    if name.len() >= 4 && commit.as_str().starts_with(name) {
        commit.short().to_owned()
    } else {
        format!("{name} ({})", commit.short())
    }
}

/// Compares a branch with its base branch. If that gives no change and the branch is the base itself, it compares the
/// last commit with its parent.
fn compare_with_default_branch(
    repo: &Repo,
    revision: &str,
    head_side: &HeadSide,
) -> Result<LocalDiff> {
    const NO_BASE: &str = "No default branch was found; name one with `--base`.";
    let detected = base_branch::find(repo, revision, &head_side.commit)?;
    let mut diff = match &detected.base {
        Some(base) => compare_with_base(repo, &base.label(), &base.tip, head_side)?,
        None => compare_with_base(repo, revision, &head_side.commit, head_side)?,
    };
    if diff.change.files.is_empty() && detected.is_side_branch {
        diff.comparison += &format!(" To review the last commit, add `--base {revision}~1`.");
    } else if diff.change.files.is_empty() {
        diff = last_commit(repo, head_side)?;
        if let Some(base) = &detected.base {
            let label = base.label();
            diff.comparison +=
                &format!(" Nothing is new since {label}; `--base` names another base.");
        }
    }
    if detected.base.is_none() {
        diff.comparison += &format!(" {NO_BASE}");
    }
    Ok(diff)
}

fn last_commit(repo: &Repo, head_side: &HeadSide) -> Result<LocalDiff> {
    let commit = &head_side.commit;
    let (diff, start) = if repo.is_root(commit)? {
        let diff = compare_with_empty(repo, commit, Some(commit.clone()))?;
        (diff, "an empty repository".to_owned())
    } else {
        let parent = repo.resolve_or_fetch(&format!("{commit}^"))?;
        let head_side = HeadSide {
            commit: commit.clone(),
            tree: commit.clone(),
            label: String::new(),
        };
        (
            compare_with_base(repo, "", &parent, &head_side)?,
            with_id("its parent", &parent),
        )
    };
    Ok(LocalDiff {
        comparison: format!(
            "Compared only the last commit, {}, with {start}.",
            commit.short()
        ),
        ..diff
    })
}

/// Compares `head_side` with its merge base with `base`.
fn compare_with_base(
    repo: &Repo,
    base_name: &str,
    base: &Oid,
    head_side: &HeadSide,
) -> Result<LocalDiff> {
    let merge_bases = repo.merge_bases(&repo.remote(), base, &head_side.commit)?;
    let change = Change::between(repo, &merge_bases, &head_side.tree)?;
    let mut comparison = format!(
        "Compared {} with {}",
        head_side.label,
        with_id(base_name, base)
    );
    if merge_bases != slice::from_ref(base) {
        comparison += &format!(
            ", from the merge base {}",
            merge_bases.iter().map(Oid::short).join(" and ")
        );
    }
    comparison += if change.files.is_empty() {
        ": there is no change."
    } else {
        "."
    };
    Ok(LocalDiff {
        change,
        messages: repo.messages(base, &head_side.commit)?,
        rules_tree: Some(repo.tree(base)),
        head: Some(head_side.commit.clone()),
        merge_bases,
        comparison,
        ..LocalDiff::default()
    })
}

/// Compares `tree` with an empty tree, so that every file is new.
fn compare_with_empty(repo: &Repo, tree: &Oid, head: Option<Oid>) -> Result<LocalDiff> {
    Ok(LocalDiff {
        change: Change::between(repo, &[repo.empty_tree()], tree)?,
        head,
        ..LocalDiff::default()
    })
}

fn staged(repo: &Repo) -> Result<LocalDiff> {
    let tree = repo.staged_tree()?;
    let diff = match repo.resolve("HEAD") {
        Ok(head) => {
            // During a merge, compare with git's automatic merge, so that other people's work is not reviewed.
            let start = repo.automatic_merge().unwrap_or_else(|| head.clone());
            LocalDiff {
                change: Change::between(repo, &[start], &tree)?,
                rules_tree: Some(repo.tree(&head)),
                head: Some(head),
                ..LocalDiff::default()
            }
        }
        Err(_) => compare_with_empty(repo, &tree, None)?,
    };
    Ok(LocalDiff {
        comparison: "Compared the staged files with the last commit.".to_owned(),
        ..diff
    })
}

fn staged_or_all(repo: &Repo) -> Result<LocalDiff> {
    let staged = staged(repo)?;
    if !staged.change.files.is_empty() {
        return Ok(LocalDiff {
            comparison: "Checked only the staged change. With nothing staged, all tracked files are checked.".to_owned(),
            ..staged
        });
    }
    Ok(LocalDiff {
        rules_tree: staged.rules_tree,
        comparison: "Checked all tracked files, because nothing is staged.".to_owned(),
        ..compare_with_empty(repo, &repo.working_tree_with(&[])?, staged.head)?
    })
}

/// Loads a patch. If it can be applied to the base or reverted from it, agents can also read the other files.
fn from_patch(folder: &Path, text: &[u8], base: Option<&str>) -> Result<LocalDiff> {
    // Git can apply some series whose line numbers do not agree. So an error here only counts if `patch_only` is used.
    let patch_only = Change::from_patch(text);
    let repo = match Repo::open(folder) {
        Err(GitError::NotARepository(_) | GitError::NotRunnable(_)) if base.is_none() => {
            return Ok(LocalDiff {
                change: patch_only?,
                comparison: "Compared the two sides of the patch, without a repository.".to_owned(),
                ..LocalDiff::default()
            });
        }
        opened => opened?,
    };
    let commit = match base {
        Some(base) => Some(repo.resolve_or_fetch(base)?),
        None => repo.resolve("HEAD").ok(),
    };
    let (start, label) = match commit {
        Some(commit) => (repo.tree(&commit), with_id(base.unwrap_or("HEAD"), &commit)),
        None => (
            repo.tree(&repo.empty_tree()),
            "an empty repository".to_owned(),
        ),
    };
    let Some(applied) = patch::apply_or_revert(&start, text)? else {
        return Ok(LocalDiff {
            change: patch_only?,
            rules_tree: Some(start),
            comparison: format!(
                "Compared only the two sides of the patch, because it could not be applied to {label}."
            ),
            ..LocalDiff::default()
        });
    };
    // Diff the trees, because git may have applied the hunks at other lines than the patch says.
    let mut change = Change::between(&repo, slice::from_ref(&applied.before), &applied.after)?;
    if !applied.left_out.is_empty() {
        let named_only = patch_only?.files.into_iter();
        change.files.extend(
            named_only.filter(|file| file.paths().any(|path| applied.left_out.contains(path))),
        );
        change.files.sort_by(|one, other| one.path.cmp(&other.path));
    }
    let comparison = if applied.before == *start.id() {
        format!("Compared {label} before and after the patch is applied.")
    } else {
        format!("Compared {label}, which already contains the patch, with the patch reverted.")
    };
    Ok(LocalDiff {
        change,
        rules_tree: Some(repo.tree(&applied.before)),
        comparison,
        ..LocalDiff::default()
    })
}
