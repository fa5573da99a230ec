//! Loads a local change for review. Its rules come from its base.

use std::path::Path;

use itertools::Itertools;

pub use super::local_change::LocalChange;
use super::{
    Operator, ReviewTarget,
    local_change::{LocalDiff, find},
    paths, untracked,
};
use crate::{
    checks::{self, Allowlist},
    config::Overrides,
    error::{Result, RunError},
    git::{GitError, Repo, Tree},
    record::Mode,
    redact,
    state::{Diff, Revision},
    text,
};

const BROKEN_SETTINGS: &str =
    "The settings could not be read, so only the checks ran, with the default settings.";
const ONLY_THE_DIFF: &str = "Git is too old to read whole files, so only the checks ran, on the diff alone and with the default settings.";
const PATHS_NAMED: usize = 5;

/// Options that limit a local review to some paths, or give it other rules.
#[derive(Default)]
pub struct Choices {
    /// The files and folders to review, sorted and relative to the repository's root. Empty means all.
    pub paths: Vec<String>,
    /// The tree to read the rules from, in place of the base.
    pub rules: Option<Tree>,
}

/// Loads a local change and its rules from the repository that contains `folder`.
pub async fn load(
    folder: &Path,
    change: LocalChange,
    choices: Choices,
    operator: &Operator,
) -> Result<ReviewTarget> {
    let is_staged = matches!(change, LocalChange::Staged);
    let mut diff = find(folder, change).await?;
    paths::narrow(&choices.paths, &mut diff.change, &mut diff.left_out)?;
    diff.rules_tree = choices.rules.or(diff.rules_tree);
    let mut target = load_target(diff, operator).await?;
    let names = text::some_of(&choices.paths, PATHS_NAMED, choices.paths.len());
    let part = match (is_staged, names.is_empty()) {
        (true, true) => "what is staged".to_owned(),
        (true, false) => format!("what is staged in {names}"),
        (false, false) => names,
        (false, true) => return Ok(target),
    };
    target.is_partial = true;
    target.local_notes.push(format!(
        "This is a partial review, of only {part}. It says nothing about the rest of the branch."
    ));
    Ok(target)
}

/// Returns the files of the working tree that a review would see, or `None` for a bare repository.
pub fn working_files(repo: &Repo) -> Result<Option<Tree>> {
    let working = repo
        .work_tree()
        .map(|root| untracked::working_tree(repo, root));
    Ok(working.transpose()?.map(|it| repo.tree(&it.id)))
}

/// Loads a change for the commit hook.
///
/// Broken settings or an old git must not let a secret through, so in those cases the checks run with the default
/// settings. No model is called, because the settings may have been meant to hide files from it.
pub async fn load_for_hook(
    folder: &Path,
    change: LocalChange,
    operator: &Operator,
) -> Result<ReviewTarget> {
    let is_commit = matches!(change, LocalChange::Staged | LocalChange::Patch { .. });
    let find = async || {
        let mut diff = find(folder, change.clone()).await?;
        // The user knows what a commit is compared with, and a clean commit should print only one line.
        if is_commit {
            diff.comparison.clear();
        }
        Ok::<_, RunError>(diff)
    };
    let (mut diff, note) = match load_target(find().await?, operator).await {
        Err(problem @ (RunError::Config(_) | RunError::Misconfigured(_) | RunError::Net(_))) => {
            tracing::warn!("{problem}");
            (find().await?, BROKEN_SETTINGS)
        }
        Err(problem @ RunError::Git(GitError::TooOld { .. })) if is_commit => {
            tracing::warn!("{problem}");
            let mut diff = find().await?;
            diff.change.base = None;
            diff.change.head = None;
            (diff, ONLY_THE_DIFF)
        }
        loaded => return loaded,
    };
    diff.rules_tree = None;
    let checks_only = Operator {
        overrides: Ok(Overrides {
            mode: Some(Mode::Checks),
            ..Overrides::default()
        }),
        ..operator.clone()
    };
    let mut target = load_target(diff, &checks_only).await?;
    target.local_notes.push(note.to_owned());
    Ok(target)
}

async fn load_target(diff: LocalDiff, operator: &Operator) -> Result<ReviewTarget> {
    let files = diff.change.head.as_ref().map(Tree::id);
    let revision = Revision {
        diff: Diff {
            uncommitted: files.filter(|id| Some(*id) != diff.head.as_ref()).cloned(),
            head: diff.head,
            merge_bases: diff.merge_bases,
            ..Diff::default()
        },
        ..Revision::default()
    };
    // Loading masks the secrets in the change, and masked secrets cannot be compared with those in the series.
    let unmasked = (!diff.series.is_empty()).then(|| diff.change.files.clone());
    let mut target = ReviewTarget::load(diff.change, diff.rules_tree, revision, operator).await?;
    if let Some(combined) = unmasked {
        let entries = diff
            .series
            .iter()
            .filter(|file| !target.rules.ignores(&file.path));
        let allowlist = Allowlist::of(target.rules_tree.as_ref());
        target.in_history =
            checks::secrets_in_series(&entries.collect_vec(), &combined, &allowlist);
    }
    // A local change has no description, so its commit messages are the intent.
    let messages = redact::mask(&diff.messages);
    let (title, description) = messages.split_once('\n').unwrap_or((&messages, ""));
    target.intent.title = title.to_owned();
    target.intent.description = description.trim().to_owned();
    target
        .local_notes
        .extend(Some(diff.comparison).filter(|note| !note.is_empty()));
    target.left_out = diff.left_out;
    untracked::skip_ignored(&mut target.left_out, |path| target.rules.ignores(path));
    Ok(target)
}
