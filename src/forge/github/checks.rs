//! Reads a commit's check runs, and combines them with its statuses.

use serde::Deserialize;

use super::{GitHub, api::purpose};
use crate::{
    forge::{Job, Pull, Result, Status, transport::one_line},
    record::{CiCheck, CiResult},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckRun {
    name: String,
    conclusion: Option<String>,
    details_url: Option<String>,
    output: serde_json::Value,
    app: serde_json::Value,
}

impl GitHub {
    pub(super) async fn ci_checks(&self, pull: &Pull, statuses: &[Status]) -> Result<Vec<CiCheck>> {
        let path = format!("commits/{}/check-runs", pull.head);
        let listed: Vec<CheckRun> = self
            .api
            .list_in(
                purpose("read the check runs", "checks: read"),
                &path,
                "check_runs",
            )
            .await?;
        let runs = listed
            .into_iter()
            .filter(|run| !run.is_part_of(&self.job))
            .map(CiCheck::from);
        let statuses = statuses
            .iter()
            .filter(|status| !self.job.is_reviewer(&status.name))
            .map(CiCheck::from);
        Ok(runs.chain(statuses).collect())
    }
}

impl CheckRun {
    /// Whether this check run is our own job, or may be waiting for it. A job does not know its display name, so every
    /// unfinished job in its workflow run counts.
    fn is_part_of(&self, job: &Job) -> bool {
        let url = self.details_url.as_deref().unwrap_or_default();
        let is_other_app = self.app["slug"]
            .as_str()
            .is_some_and(|app| app != "github-actions");
        job.is_reviewer(&self.name) && !is_other_app
            || self.conclusion.is_none() && job.is_in_run(url)
    }
}

impl From<CheckRun> for CiCheck {
    fn from(run: CheckRun) -> Self {
        let result = match run.conclusion.as_deref() {
            None => CiResult::Running,
            Some("success") => CiResult::Passed,
            Some("skipped" | "neutral" | "cancelled" | "stale") => CiResult::Skipped,
            Some(_) => CiResult::Failed,
        };
        let output =
            ["title", "summary"].map(|field| run.output[field].as_str().unwrap_or_default());
        Self {
            name: run.name,
            result,
            detail: one_line(&output.join(" ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unfinished_jobs_of_our_own_run_are_left_out() {
        let job = Job {
            name: Some("review".into()),
            run: Some("12".into()),
        };
        let run = |id: u32, conclusion: Option<&str>| CheckRun {
            name: "Tests".into(),
            conclusion: conclusion.map(str::to_owned),
            details_url: Some(format!(
                "https://github.com/acme/shop/actions/runs/{id}/job/5"
            )),
            ..CheckRun::default()
        };
        assert!(run(12, None).is_part_of(&job));
        assert!(!run(12, Some("failure")).is_part_of(&job));
        assert!(!run(123, None).is_part_of(&job));

        let named_like_ours = |app: &str| CheckRun {
            name: "review".into(),
            app: serde_json::json!({ "slug": app }),
            ..run(9, Some("failure"))
        };
        assert!(named_like_ours("github-actions").is_part_of(&job));
        assert!(!named_like_ours("other-ci").is_part_of(&job));
    }
}
