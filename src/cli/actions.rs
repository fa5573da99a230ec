//! The step summary and the step outputs of GitHub Actions.

use std::path::Path;

use super::{Result, files, variable};
use crate::{job::Finished, render::inert, store::result_v1::Review};

/// The runner drops a summary of more than 1 MiB.
const MAX_SUMMARY_BYTES: usize = 1_000_000;

pub fn write_summary(finished: &Finished, review: Option<&Review>) -> Result<()> {
    if let Some(file) = variable("GITHUB_STEP_SUMMARY") {
        let skipped = finished
            .skipped
            .as_ref()
            .map(|reason| format!("fs-review skipped this: {}.", inert::markdown(reason)));
        if let Some(summary) = skipped.as_ref().or(review.map(|review| &review.body)) {
            files::append(
                Path::new(&file),
                &format!(
                    "{}\n",
                    &summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)]
                ),
            )?;
        }
    }
    Ok(())
}

pub fn write_outputs(
    finished: &Finished,
    review: Option<&Review>,
    result_file: Option<&Path>,
) -> Result<()> {
    if let Some(file) = variable("GITHUB_OUTPUT") {
        let findings = review.map_or(&[][..], |review| &review.findings);
        let skipped = finished.skipped.as_ref().map(|_| "skipped".to_owned());
        let outputs = [
            (
                "action",
                skipped.or(review.map(|review| review.action.to_string())),
            ),
            (
                "complete",
                Some(review.is_some_and(|review| review.complete).to_string()),
            ),
            ("findings", Some(findings.len().to_string())),
            (
                "blocking",
                Some(
                    findings
                        .iter()
                        .filter(|finding| finding.blocking)
                        .count()
                        .to_string(),
                ),
            ),
            ("status", finished.status.map(|status| status.to_string())),
            ("skipped", finished.skipped.clone()),
            ("review-due", Some(finished.review_is_due.to_string())),
            ("comment-url", finished.comment_url.clone()),
            ("result", result_file.map(|file| file.display().to_string())),
        ];
        // On one line each, no value can set another output.
        let lines = outputs.map(|(name, value)| {
            format!(
                "{name}={}\n",
                value.unwrap_or_default().replace(char::is_control, " ")
            )
        });
        files::append(Path::new(&file), &lines.concat())?;
    }
    Ok(())
}
