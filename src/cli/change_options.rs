//! The flags that name a change.

use std::{env, path::PathBuf, sync::Arc};

use super::{Result, files, operator_options::OperatorOptions};
use crate::{
    change::MAX_PATCH_BYTES,
    forge::Forge,
    policy::Scope,
    review::{PreviousReview, Progress, ReviewRequest},
    snapshot::{ForgeView, PullSnapshot},
    store::Untrusted,
    target::{
        Operator, ReviewTarget,
        local::{self, LocalChange},
    },
    trigger::{Event, EventKind},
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
    /// The address of a pull request or a merge request
    #[arg(long, value_name = "URL", conflicts_with_all = ["base", "head", "patch"])]
    pr: Option<String>,
}

pub struct Named {
    pub target: ReviewTarget,
    pub operator: Operator,
    hosted: Option<(Arc<dyn Forge>, PullSnapshot)>,
}

impl ChangeOptions {
    pub async fn load(self, options: &OperatorOptions) -> Result<Named> {
        if let Some(url) = &self.pr {
            let (hosted, number) = options.at_url(url)?;
            let pull = hosted.forge.pull(number).await?;
            let view = ForgeView::fetch(&*hosted.forge, &hosted.operator.bot, pull).await?;
            let target = hosted.load(&view.pull).await?;
            let snapshot = PullSnapshot::new(view, &Event::new(number, EventKind::Changed));
            return Ok(Named {
                target,
                operator: hosted.operator,
                hosted: Some((hosted.forge, snapshot)),
            });
        }
        let change = match self.patch {
            Some(file) => {
                let text = files::read("the patch", &file, MAX_PATCH_BYTES)?;
                if text.trim_ascii().is_empty() {
                    return Err("the patch is empty\nhelp: check that the command which made it found a change".into());
                }
                LocalChange::Patch {
                    text,
                    base: self.base,
                }
            }
            None => LocalChange::Range {
                base: self.base,
                head: self.head,
            },
        };
        let operator = options.operator();
        Ok(Named {
            target: local::load(&env::current_dir()?, change, &operator).await?,
            operator,
            hosted: None,
        })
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

    /// Why the pull request's findings and dismissals could not be read.
    pub fn untrusted(&self) -> Option<&Untrusted> {
        self.hosted.as_ref()?.1.untrusted.as_ref()
    }
}
