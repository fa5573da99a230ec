//! A change on this machine. Its rules come from its base.

use std::{
    path::{Path, PathBuf},
    slice,
};

use super::{Operator, ReviewTarget};
use crate::{
    change::Change,
    error::{Result, blocking},
    git::{GitError, Oid, Remote, Repo, Tree},
    redact,
    state::{Diff, Revision},
};

const USUAL_BASES: [&str; 5] = [
    "origin/HEAD",
    "origin/main",
    "origin/master",
    "main",
    "master",
];

pub enum LocalChange {
    /// Without a head: this branch and its uncommitted work. Without a base: the default branch, else the last commit.
    Range {
        base: Option<String>,
        head: Option<String>,
    },
    Patch {
        text: Vec<u8>,
        base: Option<String>,
    },
    Staged,
}

#[derive(Default)]
struct Found {
    change: Change,
    rules_tree: Option<Tree>,
    head: Option<Oid>,
    merge_bases: Vec<Oid>,
    messages: String,
}

pub async fn load(folder: &Path, change: LocalChange, operator: &Operator) -> Result<ReviewTarget> {
    let folder = PathBuf::from(folder);
    let Found {
        change,
        rules_tree,
        head,
        merge_bases,
        messages,
    } = blocking(move || match change {
        LocalChange::Range { base, head } => {
            range(&Repo::open(&folder)?, base.as_deref(), head.as_deref())
        }
        LocalChange::Patch { text, base } => patch(&folder, &text, base.as_deref()),
        LocalChange::Staged => staged(&Repo::open(&folder)?),
    })
    .await?;
    let diff = Diff {
        head,
        merge_bases,
        ..Diff::default()
    };
    let mut target = ReviewTarget::load(
        change,
        rules_tree,
        Revision {
            diff,
            ..Revision::default()
        },
        operator,
    )
    .await?;
    // The commit messages are all that says what the change is for.
    let messages = redact::mask(&messages);
    let (title, description) = messages.split_once('\n').unwrap_or((&messages, ""));
    target.intent.title = title.to_owned();
    target.intent.description = description.trim().to_owned();
    Ok(target)
}

fn range(repo: &Repo, base: Option<&str>, head: Option<&str>) -> Result<Found> {
    let commit = match head {
        Some(head) => repo.resolve_or_fetch(head)?,
        None if base.is_none() && repo.resolve("HEAD").is_err() => {
            return since_nothing(repo, &repo.working_tree()?, None);
        }
        None => repo.resolve("HEAD")?,
    };
    let tree = if head.is_none() && repo.work_tree().is_some() {
        repo.working_tree()?
    } else {
        commit.clone()
    };
    if let Some(base) = base {
        return since(repo, repo.resolve_or_fetch(base)?, &commit, &tree);
    }
    let default_branch = USUAL_BASES.iter().find_map(|name| repo.resolve(name).ok());
    let branch = since(
        repo,
        default_branch.unwrap_or_else(|| commit.clone()),
        &commit,
        &tree,
    )?;
    if !branch.change.files.is_empty() {
        return Ok(branch);
    }
    if repo.is_root(&commit)? {
        return since_nothing(repo, &commit, Some(commit.clone()));
    }
    since(
        repo,
        repo.resolve_or_fetch(&format!("{commit}^"))?,
        &commit,
        &commit,
    )
}

fn since(repo: &Repo, base: Oid, commit: &Oid, tree: &Oid) -> Result<Found> {
    let merge_bases = repo.merge_bases(&Remote::origin(), &base, commit)?;
    Ok(Found {
        change: Change::between(repo, &merge_bases, tree)?,
        messages: repo.messages(&base, commit)?,
        rules_tree: Some(repo.tree(&base)),
        head: Some(commit.clone()),
        merge_bases,
    })
}

fn since_nothing(repo: &Repo, tree: &Oid, head: Option<Oid>) -> Result<Found> {
    Ok(Found {
        change: Change::between(repo, &[repo.empty_tree()], tree)?,
        head,
        ..Found::default()
    })
}

fn staged(repo: &Repo) -> Result<Found> {
    let tree = repo.staged_tree()?;
    let Ok(head) = repo.resolve("HEAD") else {
        return since_nothing(repo, &tree, None);
    };
    // What a merge brings in is other people's work.
    let start = repo.automatic_merge().unwrap_or_else(|| head.clone());
    let change = Change::between(repo, &[start], &tree)?;
    Ok(Found {
        change,
        rules_tree: Some(repo.tree(&head)),
        head: Some(head),
        ..Found::default()
    })
}

/// Where the patch fits the checkout, applied or not yet, the agents also get the files around it.
fn patch(folder: &Path, text: &[u8], base: Option<&str>) -> Result<Found> {
    let change = Change::from_patch(text)?;
    let (repo, start) = match (Repo::open(folder), base) {
        (Ok(repo), Some(base)) => (repo.clone(), repo.resolve_or_fetch(base)?),
        (Ok(repo), None) => (
            repo.clone(),
            repo.resolve("HEAD").unwrap_or_else(|_| repo.empty_tree()),
        ),
        (Err(GitError::NotARepository(_) | GitError::NotRunnable(_)), None) => {
            return Ok(Found {
                change,
                ..Found::default()
            });
        }
        (Err(error), _) => return Err(error.into()),
    };
    let sides = match repo.patched_tree(&start, text, false)? {
        Some(after) => Some((start.clone(), after)),
        None => repo
            .patched_tree(&start, text, true)?
            .map(|before| (before, start.clone())),
    };
    let Some((before, after)) = sides else {
        return Ok(Found {
            change,
            rules_tree: Some(repo.tree(&start)),
            ..Found::default()
        });
    };
    // Git may have fitted the hunks at other lines than the patch says.
    let change = Change::between(&repo, slice::from_ref(&before), &after)?;
    Ok(Found {
        change,
        rules_tree: Some(repo.tree(&before)),
        ..Found::default()
    })
}
