//! Where a project's watermark is kept. It only saves requests, so no failure here fails a poll.

use std::{fs, io, path::PathBuf};

use super::watermark::Watermark;
use crate::forge::{Forge, ForgeError, GitLab};

pub enum Store {
    /// A CI/CD variable of the polled project.
    Variable,
    /// A file for each project in this folder.
    Folder(PathBuf),
}

impl Store {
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
        let failure = match self {
            Self::Variable => gitlab.set_variable(&key(job), &text).await.err().map(|error| match error {
                ForgeError::Denied(_) => "the token may not write the project's variables\n\
                    help: give it the Maintainer role, or set FS_REVIEW_WATERMARK_DIR to a cached folder"
                    .to_owned(),
                other => other.to_string(),
            }),
            Self::Folder(folder) => (fs::create_dir_all(folder))
                .and_then(|()| fs::write(folder.join(file_name(gitlab, job)), text))
                .err()
                .map(|error: io::Error| {
                    format!("{}: {error}\nhelp: name a folder that may be written to", folder.display())
                }),
        };
        if let Some(why) = failure {
            tracing::warn!(
                "the watermark was not kept, so the next poll takes more requests: {why}"
            );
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
