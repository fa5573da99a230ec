//! A pull request's change, from git objects, with the rules of a branch that its author cannot write to.

use std::{path::PathBuf, sync::Arc};

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::Url;

use super::{Operator, ReviewTarget};
use crate::{
    change::Change,
    config::Settings,
    digest::digest,
    error::{Misconfigured, Result, blocking},
    forge::{Forge, Pull, PullState},
    git::{Oid, Remote, Repo, Tree},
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

/// A repository on a forge, and the operator who has us review it.
#[derive(Clone)]
pub struct Hosted {
    pub forge: Arc<dyn Forge>,
    pub operator: Operator,
    /// Lends its objects, which saves fetching them. Its files are never read.
    pub checkout: Option<PathBuf>,
}

impl Hosted {
    pub async fn load(&self, pull: &Pull) -> Result<ReviewTarget> {
        let (tip, rules_commit) = self.target_and_rules(pull).await?;
        let (checkout, remote, head) = (
            self.checkout.clone(),
            self.forge.remote(),
            pull.head.clone(),
        );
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

    /// Whether the branch that the rules come from has moved since `target` was loaded.
    pub async fn has_new_rules(&self, pull: &Pull, target: &ReviewTarget) -> Result<bool> {
        let (_, rules_commit) = self.target_and_rules(pull).await?;
        Ok(target
            .rules_tree
            .as_ref()
            .is_some_and(|tree| *tree.id() != rules_commit))
    }

    async fn target_and_rules(&self, pull: &Pull) -> Result<(Oid, Oid)> {
        // The target has a merged change by now, so it is read as it then stood.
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

    /// Whether `commit` is, or once was, a head of the pull request: the forge has it, and the target does not.
    pub async fn was_a_head(&self, commit: &Oid, target: &ReviewTarget) -> Result<bool> {
        let Some(repo) = target.change.head.as_ref().map(|tree| tree.repo().clone()) else {
            return Ok(false);
        };
        let (remote, commit, bases) = (
            self.forge.remote(),
            commit.clone(),
            target.revision.diff.merge_bases.clone(),
        );
        blocking(move || {
            Ok(repo.obtain(&remote, &[&commit]).is_ok()
                && !bases.iter().any(|base| repo.is_ancestor(&commit, base)))
        })
        .await
    }
}

/// Another repository's name, without any login in it, and its default branch. The forge's token is sent only for a
/// project on that forge.
pub fn other_repo(name: &str, forge: Option<&dyn Forge>) -> Result<(String, Tree)> {
    let remote = match forge {
        _ if name.contains("://") || name.starts_with(['/', '.']) => {
            let url = std::fs::canonicalize(name)
                .map_or_else(|_| name.to_owned(), |path| path.display().to_string());
            with_login_apart(url)
        }
        Some(forge) => {
            let own = forge.remote();
            let root = own
                .url
                .rsplit_once(forge.project())
                .map_or(own.url.as_str(), |(root, _)| root);
            Remote {
                url: format!("{root}{name}.git"),
                ..own
            }
        }
        None => {
            return Err(Misconfigured(format!(
                "a local review needs a URL or a path, not `{name}`"
            ))
            .into());
        }
    };
    let repo = Repo::temporary(None)?;
    let tree = repo.tree(&repo.fetch_tip(&remote, "HEAD")?);
    Ok((
        if name.contains("://") {
            remote.url
        } else {
            name.to_owned()
        },
        tree,
    ))
}

/// A password in an address would show among git's arguments and in logs.
fn with_login_apart(address: String) -> Remote {
    let has_login = |url: &Url| url.scheme().starts_with("http") && url.authority().contains('@');
    let Some(url) = Url::parse(&address).ok().filter(has_login) else {
        return Remote {
            url: address,
            login: None,
        };
    };
    let written = [url.username(), url.password().unwrap_or_default()];
    let [user, password] = written.map(|part| percent_decode_str(part).decode_utf8_lossy());
    let login = Remote::login(&user, &password);
    // With no password, the user's name is the token.
    for secret in [
        url.password().unwrap_or(url.username()),
        &password,
        login.expose_secret(),
    ] {
        redact::register(secret);
    }
    Remote {
        url: format!("{}{}", url.origin().ascii_serialization(), url.path()),
        login: Some(login),
    }
}
