//! The flags that name a change.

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
    /// What the change starts from [default: the default branch; on that branch with no change, the last commit's parent]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Where it ends [default: this branch with its uncommitted work]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// A patch file, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "head")]
    patch: Option<PathBuf>,
    /// The address of a pull request or a merge request, or its number in this repository
    #[arg(long, value_name = "URL|NUMBER", conflicts_with_all = ["base", "head", "patch"])]
    pr: Option<String>,
    /// Only the staged change, compared with the last commit
    #[arg(long, conflicts_with_all = ["base", "head", "patch", "pr"])]
    staged: bool,
    #[command(flatten)]
    rules: RulesOption,
    /// Only these files and folders
    #[arg(value_name = "PATH", conflicts_with = "pr")]
    paths: Vec<PathBuf>,
}

pub struct Named {
    pub target: ReviewTarget,
    pub operator: Operator,
    pub asked: Request,
    hosted: Option<(Arc<dyn Forge>, PullSnapshot)>,
}

impl ChangeOptions {
    pub async fn load(self, options: &OperatorOptions) -> Result<Named> {
        let mut named = match &self.pr {
            Some(named) => self.load_pull(named, options).await?,
            None => self.load_local(options).await?,
        };
        if let Some(revision) = self.rules.revision {
            let source = rules_option::describe(&revision);
            let note = format!("The rules are those of {source}. CI takes them from the base.");
            named.target.local_notes.push(note);
            named.asked.rules = Some(revision);
        }
        Ok(named)
    }

    async fn load_pull(&self, named: &str, options: &OperatorOptions) -> Result<Named> {
        let (hosted, pull) = RepoOptions { repo: None }.pull(named, options).await?;
        let number = pull.number;
        let view = ForgeView::fetch(&*hosted.forge, &hosted.operator.bot, pull).await?;
        let mut target = hosted.load(&view.pull).await?;
        if let Some(tree) = self.rules.tree()? {
            let rules = hosted.operator.load_rules(Some(&tree)).await?;
            target = target.under_rules(Arc::new(rules)).await?;
        }
        let snapshot = PullSnapshot::new(view, &Event::new(number, EventKind::Changed));
        Ok(Named {
            target,
            operator: hosted.operator,
            asked: Request::default(),
            hosted: Some((hosted.forge, snapshot)),
        })
    }

    async fn load_local(&self, options: &OperatorOptions) -> Result<Named> {
        let here = env::current_dir()?;
        let mut asked = Request {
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
                    return Err("the patch is empty\nhelp: check that the command which made it found a change".into());
                }
                asked.patch = Some(digest([&text]));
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
            paths: asked.paths.clone(),
            rules: self.rules.tree()?,
        };
        Ok(Named {
            target: local::load(&here, change, choices, &operator).await?,
            operator,
            asked,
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

impl Named {
    /// A review of the whole change, which follows the findings that the pull request already has.
    pub fn request<'a>(&'a self, progress: &'a (dyn Fn(Progress) + Sync)) -> ReviewRequest<'a> {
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

    /// The memory of a local change's branch. A pull request has none, nor has a patch that fits no repository.
    pub fn memory(&self) -> Result<Option<Memory>> {
        let head = self.target.change.head.as_ref();
        let local = head.filter(|_| self.hosted.is_none());
        let memory = local.map(|tree| Memory::of(tree.repo(), self.asked.head.as_deref()));
        Ok(memory.transpose()?)
    }

    /// Why the pull request's findings and dismissals could not be read.
    pub fn untrusted(&self) -> Option<&Untrusted> {
        self.hosted.as_ref()?.1.untrusted.as_ref()
    }
}
