//! Loads a pull request for review. The change comes from git objects, and the rules from a branch that the author
//! cannot write to.

use std::{path::PathBuf, sync::Arc};

use super::{Operator, ReviewTarget};
use crate::{
    change::Change,
    config::Settings,
    digest::digest,
    error::{Result, blocking},
    forge::{Forge, Pull, PullState},
    git::{Oid, Repo},
    policy::SourceBranch,
    record::{Gap, GapKind},
    redact,
    state::Revision,
    text,
    tracker::Trackers,
};

/// The files that installing fullsend adds to a repository.
const FULLSEND_FILES: [&str; 3] = [
    ".fullsend/config.yaml",
    ".github/workflows/fullsend.yaml",
    ".github/workflows/fullsend.yml",
];

/// A repository on a forge, with the operator's settings for reviewing it.
#[derive(Clone)]
pub struct Hosted {
    pub forge: Arc<dyn Forge>,
    pub operator: Operator,
    /// A local clone whose git objects are reused, to avoid fetching them. Its working tree is never read.
    pub checkout: Option<PathBuf>,
}

impl Hosted {
    /// Loads the pull request's change, rules and intent.
    pub async fn load(&self, pull: &Pull) -> Result<ReviewTarget> {
        let (tip, rules_commit) = self.target_and_rules(pull).await?;
        let checkout = self.checkout.clone();
        let remote = self.forge.remote();
        let head = pull.head.clone();
        let (change, merge_bases, rules_tree, has_fullsend) = blocking(move || {
            let repo = Repo::temporary(checkout.as_deref())?;
            repo.obtain(&remote, &[&head, &tip, &rules_commit])?;
            let merge_bases = repo.merge_bases(&remote, &tip, &head)?;
            let change = Change::between(&repo, &merge_bases, &head)?;
            let rules_tree = repo.tree(&rules_commit);
            let has_fullsend = FULLSEND_FILES
                .iter()
                .any(|path| matches!(rules_tree.read(path), Ok(Some(_))));
            Ok((change, merge_bases, rules_tree, has_fullsend))
        })
        .await?;

        let mut revision = Revision::of_pull(pull);
        revision.diff.merge_bases = merge_bases;
        let mut target =
            ReviewTarget::load(change, Some(rules_tree), revision, &self.operator).await?;
        target.intent.title = redact::mask(&pull.title).into_owned();
        target.intent.description = redact::mask(&pull.description).into_owned();
        target.has_fullsend = has_fullsend;
        target.source_branch = self.source_branch(pull, &target.rules.settings).await;
        self.link_issues(pull, &mut target).await?;
        Ok(target)
    }

    /// Returns whether the branch that the rules come from has moved since `target` was loaded.
    pub async fn has_new_rules(&self, pull: &Pull, target: &ReviewTarget) -> Result<bool> {
        let (_, rules_commit) = self.target_and_rules(pull).await?;
        Ok(target
            .rules_tree
            .as_ref()
            .is_some_and(|tree| *tree.id() != rules_commit))
    }

    /// Returns the commit that the pull request is compared with, and the commit that its rules come from.
    async fn target_and_rules(&self, pull: &Pull) -> Result<(Oid, Oid)> {
        // After a merge, the target's tip contains the change. So use the base from before the merge.
        if let Some(base) = pull
            .base
            .as_ref()
            .filter(|_| pull.state == PullState::Merged)
        {
            return Ok((base.clone(), base.clone()));
        }
        let target = self.forge.branch(&pull.target).await?;
        if target.protected || pull.target == pull.default_branch {
            return Ok((target.tip.clone(), target.tip));
        }
        Ok((
            target.tip,
            self.forge.branch(&pull.default_branch).await?.tip,
        ))
    }

    /// Looks up the source branch of an open pull request, if `skip_branches` matches its name.
    async fn source_branch(&self, pull: &Pull, settings: &Settings) -> SourceBranch {
        let mut patterns = settings.skip_branches.iter();
        if pull.state != PullState::Open || !patterns.any(|it| it.matches(&pull.source)) {
            return SourceBranch::NotListed;
        }
        if pull.fork {
            return SourceBranch::InFork;
        }
        match self.forge.branch(&pull.source).await {
            Ok(branch) => SourceBranch::of_listed(&branch, pull),
            Err(error) => {
                tracing::warn!("{error}");
                SourceBranch::LookupFailed
            }
        }
    }

    /// Adds the linked issues to the intent of `target`, and their digest to its revision.
    async fn link_issues(&self, pull: &Pull, target: &mut ReviewTarget) -> Result<()> {
        let trackers = Trackers::new(self.operator.trackers.clone()?, self.operator.http()?);
        match trackers
            .linked_issues(&*self.forge, pull, &target.rules.settings)
            .await
        {
            Ok(linked) => {
                target.intent.issues = linked.open;
                target.unread_issues = linked.unread;
            }
            Err(error) => target.intent_gap = Some(Gap::new(GapKind::Context, error.to_string())),
        }
        let issues = target.intent.issues.iter();
        target.revision.issues = digest(issues.flat_map(|issue| {
            [
                issue.reference.clone(),
                issue.title.clone(),
                text::unticked(&issue.body),
            ]
        }));
        Ok(())
    }

    /// Returns whether `commit` is, or once was, a head of the pull request. This is assumed if the forge has the
    /// commit and the target branch does not contain it.
    pub async fn was_a_head(&self, commit: &Oid, target: &ReviewTarget) -> Result<bool> {
        let Some(repo) = target.change.head.as_ref().map(|tree| tree.repo().clone()) else {
            return Ok(false);
        };
        let remote = self.forge.remote();
        let commit = commit.clone();
        let bases = target.revision.diff.merge_bases.clone();
        blocking(move || {
            Ok(repo.obtain(&remote, &[&commit]).is_ok()
                && !bases.iter().any(|base| repo.is_ancestor(&commit, base)))
        })
        .await
    }
}
