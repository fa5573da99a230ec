//! The flags that select a change, and the code that loads it.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Result, files,
    operator_options::OperatorOptions,
    repo_options::RepoOptions,
    rules_option::{self, RulesOption},
};
use crate::{
    change::MAX_PATCH_BYTES,
    digest::digest,
    forge::{Event, EventKind, Forge},
    git::Repo,
    local_loop::Memory,
    policy::Scope,
    review::{PreviousReview, Progress, ReviewRequest},
    snapshot::{ForgeView, PullSnapshot},
    store::{Untrusted, memory_v1::Request},
    target::{
        Operator, ReviewTarget,
        local::{self, Choices, LocalChange},
        paths,
    },
};

#[derive(clap::Args)]
pub struct ChangeOptions {
    /// The commit to compare with [default: the default branch, or the last commit's parent if you are on that branch with no changes]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The last commit of the change [default: this branch with its uncommitted work]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Read the change from a patch file, or from standard input with `-`
    #[arg(long, value_name = "FILE", conflicts_with = "head")]
    patch: Option<PathBuf>,
    /// A pull request's URL, or its number in this repository
    #[arg(long, value_name = "URL|NUMBER", conflicts_with_all = ["base", "head", "patch"])]
    pr: Option<String>,
    /// Include only the staged change, compared with the last commit
    #[arg(long, conflicts_with_all = ["base", "head", "patch", "pr"])]
    staged: bool,
    #[command(flatten)]
    rules: RulesOption,
    /// Include only these files and folders
    #[arg(value_name = "PATH", conflicts_with = "pr")]
    paths: Vec<PathBuf>,
}

/// A change that is loaded and ready for review.
pub struct LoadedChange {
    pub target: ReviewTarget,
    pub operator: Operator,
    /// The flags that selected a local change. They are saved in the branch's memory.
    pub local_request: Request,
    hosted: Option<(Arc<dyn Forge>, PullSnapshot)>,
}

impl ChangeOptions {
    pub async fn load(self, options: &OperatorOptions) -> Result<LoadedChange> {
        let mut loaded = match &self.pr {
            Some(pr) => self.load_pull(pr, options).await?,
            None => self.load_local(options).await?,
        };
        if let Some(revision) = self.rules.revision {
            let source = rules_option::describe(&revision);
            let note = format!("The rules come from {source}. CI takes them from the base.");
            loaded.target.local_notes.push(note);
            loaded.local_request.rules = Some(revision);
        }
        Ok(loaded)
    }

    async fn load_pull(&self, pr: &str, options: &OperatorOptions) -> Result<LoadedChange> {
        let (hosted, pull) = RepoOptions { repo: None }.pull(pr, options).await?;
        let number = pull.number;
        let view = ForgeView::fetch(&*hosted.forge, &hosted.operator.bot, pull).await?;
        let mut target = hosted.load(&view.pull).await?;
        if let Some(tree) = self.rules.tree()? {
            let rules = hosted.operator.load_rules(Some(&tree)).await?;
            target = target.under_rules(Arc::new(rules)).await?;
        }
        let snapshot = PullSnapshot::new(view, &Event::new(number, EventKind::Changed));
        Ok(LoadedChange {
            target,
            operator: hosted.operator,
            local_request: Request::default(),
            hosted: Some((hosted.forge, snapshot)),
        })
    }

    async fn load_local(&self, options: &OperatorOptions) -> Result<LoadedChange> {
        let here = env::current_dir()?;
        let mut local_request = Request {
            base: self.base.clone(),
            head: self.head.clone(),
            staged: self.staged,
            paths: self.paths_from_root(&here)?,
            ..Request::default()
        };
        let change = match &self.patch {
            Some(file) => {
                let text = files::read("the patch", file, MAX_PATCH_BYTES)?;
                if text.trim_ascii().is_empty() {
                    return Err("the patch is empty\nhelp: check the command that wrote it".into());
                }
                local_request.patch = Some(digest([&text]));
                LocalChange::Patch {
                    text,
                    base: self.base.clone(),
                }
            }
            None if self.staged => LocalChange::Staged,
            None => LocalChange::Range {
                base: self.base.clone(),
                head: self.head.clone(),
            },
        };
        let operator = options.operator();
        let choices = Choices {
            paths: local_request.paths.clone(),
            rules: self.rules.tree()?,
        };
        Ok(LoadedChange {
            target: local::load(&here, change, choices, &operator).await?,
            operator,
            local_request,
            hosted: None,
        })
    }

    fn paths_from_root(&self, here: &Path) -> Result<Vec<String>> {
        if self.paths.is_empty() {
            return Ok(Vec::new());
        }
        let repo = Repo::open(here).ok();
        let root = repo.as_ref().and_then(Repo::work_tree).unwrap_or(here);
        Ok(paths::resolve(root, here, &self.paths)?)
    }
}

impl LoadedChange {
    /// Builds the request to review the whole change. For a pull request, it includes the existing findings.
    pub fn review_request<'a>(
        &'a self,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> ReviewRequest<'a> {
        let local = ReviewRequest::local(&self.target, &self.operator, progress);
        let Some((forge, snapshot)) = &self.hosted else {
            return local;
        };
        ReviewRequest {
            hosted: Some((forge, &snapshot.view)),
            previous: Some(PreviousReview {
                state: &snapshot.state,
                scope: Scope::Everything,
            }),
            ..local
        }
    }

    /// Returns the memory of a local change's branch. `None` for a pull request, and for a patch outside its repository.
    pub fn memory(&self) -> Result<Option<Memory>> {
        let head = self.target.change.head.as_ref();
        let local = head.filter(|_| self.hosted.is_none());
        let memory = local.map(|tree| Memory::of(tree.repo(), self.local_request.head.as_deref()));
        Ok(memory.transpose()?)
    }

    /// Returns why the pull request's stored findings and dismissals could not be read.
    pub fn untrusted(&self) -> Option<&Untrusted> {
        self.hosted.as_ref()?.1.untrusted.as_ref()
    }
}
