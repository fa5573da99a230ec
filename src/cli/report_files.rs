//! The SARIF and Code Quality files that `run` and `poll` write.

use std::path::{Path, PathBuf};

use super::{Result, files};
use crate::{render, store::result_v1::Review};

#[derive(clap::Args, Clone, Default)]
pub struct ReportFiles {
    /// Write the findings to this file as SARIF
    #[arg(long, env = "FS_REVIEW_SARIF", value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write the findings to this file as a GitLab Code Quality report
    #[arg(long, env = "FS_REVIEW_CODEQUALITY", value_name = "FILE")]
    codequality: Option<PathBuf>,
}

impl ReportFiles {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.sarif
            .iter()
            .chain(&self.codequality)
            .map(AsRef::as_ref)
    }

    /// Returns the files for one of several merge requests: `report.json` becomes `report/acme/shop/7.json`.
    pub fn of_merge_request(&self, project: &str, number: u64) -> Self {
        let rename = |file: &PathBuf| {
            let name =
                Path::new(&number.to_string()).with_extension(file.extension().unwrap_or_default());
            file.with_extension("").join(project).join(name)
        };
        Self {
            sarif: self.sarif.as_ref().map(rename),
            codequality: self.codequality.as_ref().map(rename),
        }
    }

    /// Writes both files, even if the first cannot be written.
    pub fn write(&self, review: &Review) -> Result<()> {
        let write = |file: &Option<PathBuf>, render: fn(&Review) -> String| {
            file.as_ref()
                .map_or(Ok(()), |file| files::write(file, &render(review)))
        };
        let sarif = write(&self.sarif, render::sarif);
        Ok(write(&self.codequality, render::codequality).and(sarif)?)
    }
}
