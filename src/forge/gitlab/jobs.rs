//! Interprets a pipeline's jobs and commit statuses, which GitLab lists together. It does no I/O.

use serde::Deserialize;

use super::wire::{self, Pipeline};
use crate::forge::{Job, STATUS_NAME, Status, StatusState, hold_job_name};

/// Starts the description of an error status. GitLab has no error state, so the state is `failed`.
pub const ERROR_PREFIX: &str = "error: ";

/// A job or a commit status.
#[derive(Clone, Deserialize)]
pub struct Row {
    #[serde(default)]
    pub id: u64,
    pub name: String,
    status: String,
    allow_failure: Option<bool>,
    description: Option<String>,
    target_url: Option<String>,
    /// Who started it.
    pub author: Option<wire::User>,
}

impl Row {
    /// Converts it. `None` for a job that has not run, and for one that is allowed to fail and has not passed.
    pub fn to_status(&self) -> Option<Status> {
        let description = self.description.as_deref().unwrap_or_default();
        let (state, description) =
            match (self.status.as_str(), description.strip_prefix(ERROR_PREFIX)) {
                ("success", _) => (StatusState::Success, description),
                _ if self.may_fail() => return None,
                ("failed", Some(rest)) => (StatusState::Error, rest),
                ("failed", None) => (StatusState::Failure, description),
                ("pending" | "running" | "preparing", _) => (StatusState::Pending, description),
                _ => return None,
            };
        Some(Status {
            name: self.name.clone(),
            state,
            description: description.to_owned(),
            url: self.target_url.clone(),
        })
    }

    pub fn is_manual(&self) -> bool {
        self.status == "manual"
    }

    fn may_fail(&self) -> bool {
        self.allow_failure == Some(true)
    }

    /// Whether GitLab leaves it out of the pipeline's result.
    fn is_ignored(&self) -> bool {
        self.status == "skipped" || self.is_manual() && self.may_fail()
    }
}

/// The hold job of one of our statuses, if it blocks the pipeline until it is played or retried.
pub fn blocking_hold<'a>(rows: &'a [Row], status_name: &str) -> Option<&'a Row> {
    if !status_name.starts_with(STATUS_NAME) {
        return None;
    }
    let name = hold_job_name(status_name);
    rows.iter().find(|row| {
        row.name == name && matches!(row.status.as_str(), "manual" | "failed" | "canceled")
    })
}

/// Whether the pipeline is blocked only because none of the project's jobs ran. A successful status would then make it
/// pass.
pub fn ran_no_job(pipeline: &Pipeline, rows: &[Row], job: &Job, project: &wire::Project) -> bool {
    let skipped_fails = project.allow_merge_on_skipped_pipeline != Some(true);
    if rows.is_empty() {
        return match pipeline.status.as_deref() {
            Some("failed" | "canceled") => true,
            Some("skipped") => skipped_fails,
            _ => false,
        };
    }
    let mut own = rows
        .iter()
        .filter(|row| !job.is_reviewer(&row.name))
        .peekable();
    skipped_fails && own.peek().is_some() && own.all(Row::is_ignored)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn read(status: &str, description: &str) -> Option<(StatusState, String)> {
        let row = json!({"name": "job", "status": status, "description": description});
        from_value::<Row>(row)
            .unwrap()
            .to_status()
            .map(|status| (status.state, status.description))
    }

    #[test]
    fn an_error_reads_back_as_it_was_set() {
        assert_eq!(
            read("failed", "error: no model"),
            Some((StatusState::Error, "no model".into()))
        );
        assert_eq!(
            read("failed", "1 finding"),
            Some((StatusState::Failure, "1 finding".into()))
        );
    }

    #[test]
    fn a_job_that_has_not_run_is_left_out() {
        for status in ["created", "manual", "skipped", "canceled"] {
            assert_eq!(read(status, ""), None);
        }
    }

    #[test]
    fn only_our_own_statuses_have_a_hold_job() {
        let rows = ["deploy-hold", "fs-review-hold"]
            .map(|name| from_value(json!({"name": name, "status": "manual"})).unwrap());
        assert!(blocking_hold(&rows, "fs-review").is_some());
        assert!(blocking_hold(&rows, "fs-review/tests").is_none());
        assert!(blocking_hold(&rows, "deploy").is_none());
    }
}
