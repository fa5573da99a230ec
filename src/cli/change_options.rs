//! The flags that name a change.

use std::{env, path::PathBuf, sync::Arc};

use super::{Result, files, operator_options::OperatorOptions};
use crate::{
    change::MAX_PATCH_BYTES,
    forge::Forge,
    pipeline::{
        Assessment, Operator, Situation, Subject,
        local::{self, Target},
    },
    publish::Shown,
    review::Progress,
};

#[derive(clap::Args)]
pub struct ChangeOptions {
    /// What the change starts from [default: the default branch, else the last commit's parent]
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
    pub subject: Subject,
    pub operator: Operator,
    hosted: Option<(Arc<dyn Forge>, Situation)>,
}

impl ChangeOptions {
    pub async fn load(self, options: &OperatorOptions) -> Result<Named> {
        if let Some(url) = &self.pr {
            let (hosted, number) = options.at_url(url)?;
            let shown = Shown::fetch(&*hosted.forge, &hosted.operator.speaker, number).await?;
            let subject = hosted.subject(&shown.pull).await?;
            return Ok(Named {
                subject,
                operator: hosted.operator,
                hosted: Some((hosted.forge, Situation::of(shown))),
            });
        }
        let target = match self.patch {
            Some(file) => {
                let text = files::read("the patch", &file, MAX_PATCH_BYTES)?;
                if text.trim_ascii().is_empty() {
                    return Err("the patch is empty\nhelp: check that the command which made it found a change".into());
                }
                Target::Patch {
                    text,
                    base: self.base,
                }
            }
            None => Target::Range {
                base: self.base,
                head: self.head,
            },
        };
        let operator = options.operator();
        Ok(Named {
            subject: local::subject(&env::current_dir()?, target, &operator).await?,
            operator,
            hosted: None,
        })
    }
}

impl Named {
    pub fn assessment<'a>(&'a self, progress: &'a (dyn Fn(Progress) + Sync)) -> Assessment<'a> {
        let local = Assessment::local(&self.subject, &self.operator, progress);
        let Some((forge, situation)) = &self.hosted else {
            return local;
        };
        Assessment {
            hosted: Some((forge, &situation.shown)),
            memory: situation.memory_of_findings(&self.subject),
            ..local
        }
    }
}
