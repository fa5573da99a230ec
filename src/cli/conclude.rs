//! Ends a CI job: writes its files, prints its result and chooses the exit code.

use std::path::Path;

use super::{FAILED, Result, actions, files, output, records::Records, report_files::ReportFiles};
use crate::{
    job::Finished,
    render::{self, Audience},
    store::result_v1::{REVIEW_VERSION, Review},
};

/// Reports a finished job to the log, the runner and the ledger, and returns the exit code.
///
/// It tries to write every file, even if one of them fails.
pub fn conclude(
    finished: Finished,
    records: &Records,
    reports: &ReportFiles,
    result_file: Option<&Path>,
) -> Result<u8> {
    let result = finished
        .report
        .as_ref()
        .map(|report| render::result(report, Audience::Forge(&finished.pull_context)));
    let skip = Review {
        version: REVIEW_VERSION,
        skipped: finished.skipped.clone(),
        ..Review::default()
    };
    let shown = result.as_ref().filter(|_| finished.skipped.is_none());
    let text = match (&finished.skipped, &finished.report) {
        (Some(reason), _) => Some(format!("skipped: {}", render::inert::terminal(reason))),
        (None, Some(report)) if finished.reviewed => Some(render::terminal(report, None)),
        _ => None,
    };
    let stored = Review {
        skipped: finished.skipped.clone(),
        replies: finished.replies.clone(),
        ..result.clone().unwrap_or(skip)
    };
    let written = [
        result_file.map_or(Ok(()), |file| {
            Ok(files::write(file, &files::json(&stored)?)?)
        }),
        records.save(shown, &finished.ledger),
        shown.map_or(Ok(()), |review| reports.write(review)),
        actions::write_outputs(&finished, shown, result_file),
        actions::write_summary(&finished, shown),
        text.map_or(Ok(()), |text| output::print(&text)),
    ];
    if let Some(status) = finished.status {
        tracing::info!("the status is {status}");
    }
    if finished.error.is_none() {
        output::gaps(&finished.gaps);
    }
    let mut errors = written
        .into_iter()
        .filter_map(Result::err)
        .chain(finished.error.map(Into::into))
        .collect::<Vec<_>>();
    let last = errors.pop();
    errors
        .iter()
        .for_each(|error| output::error(&error.to_string()));
    last.map_or(Ok(if finished.gaps.is_empty() { 0 } else { FAILED }), Err)
}
