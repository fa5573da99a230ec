//! Reads and writes a project's watermark. A watermark only saves API requests, so no failure here fails a poll.

use std::{fs, path::PathBuf};

use super::watermark::Watermark;
use crate::forge::{Forge, ForgeError, GitLab};

const VARIABLE_DENIED: &str = "the token may not write the project's variables\n\
    help: give it the Maintainer role, or set FS_REVIEW_WATERMARK_DIR to a cached folder";

/// Where watermarks are stored.
pub enum Store {
    /// A CI/CD variable of the polled project.
    Variable,
    /// A file for each project in this folder.
    Folder(PathBuf),
}

impl Store {
    /// Returns the stored text, or `None` if there is none or it cannot be read. `job` is the reviewer's name, if it
    /// has one.
    pub(super) async fn read(&self, gitlab: &GitLab, job: Option<&str>) -> Option<String> {
        match self {
            Self::Variable => gitlab
                .variable(&key(job))
                .await
                .inspect_err(|error| tracing::debug!("{error}"))
                .ok()?,
            Self::Folder(folder) => fs::read_to_string(folder.join(file_name(gitlab, job))).ok(),
        }
    }

    pub(super) async fn write(&self, gitlab: &GitLab, job: Option<&str>, watermark: &Watermark) {
        let text = serde_json::to_string(watermark).unwrap_or_default();
        if let Err(why) = self.write_text(gitlab, job, &text).await {
            tracing::warn!(
                "the watermark was not saved, so the next poll needs more requests: {why}"
            );
        }
    }

    async fn write_text(
        &self,
        gitlab: &GitLab,
        job: Option<&str>,
        text: &str,
    ) -> Result<(), String> {
        match self {
            Self::Variable => match gitlab.set_variable(&key(job), text).await {
                Ok(_) => Ok(()),
                Err(ForgeError::Denied(_)) => Err(VARIABLE_DENIED.to_owned()),
                Err(other) => Err(other.to_string()),
            },
            Self::Folder(folder) => fs::create_dir_all(folder)
                .and_then(|()| fs::write(folder.join(file_name(gitlab, job)), text))
                .map_err(|error| {
                    let folder = folder.display();
                    format!("{folder}: {error}\nhelp: name a writable folder")
                }),
        }
    }
}

fn key(job: Option<&str>) -> String {
    let suffix = job
        .map(|name| format!("_{}", name.replace('-', "_")))
        .unwrap_or_default();
    format!("FS_REVIEW_WATERMARK_STATE{suffix}")
}

fn file_name(gitlab: &GitLab, job: Option<&str>) -> String {
    format!(
        "{}{}.json",
        gitlab.project().replace('/', "%2F"),
        job.map(|name| format!("@{name}")).unwrap_or_default()
    )
}
