//! Reads and sets commit statuses. On GitLab each status is a job, and only those in the head pipeline affect a merge.

use std::cmp::Reverse;

use gitlab::api::projects::{
    jobs::{PlayJob, RetryJob},
    repository::commits::{CommitStatusState, CommitStatuses, CreateCommitStatus},
};
use itertools::Itertools;

use super::{
    GitLab,
    jobs::{self, ERROR_PREFIX, Row},
    pipeline::StatusPlace,
    wire::Pipeline,
};
use crate::{
    forge::{ForgeError, Pull, Result, Status, StatusState, StatusTarget},
    git::Oid,
};

const RUNS_IN_FORK: &str = "cannot set the commit status: the pipeline runs in the fork\n\
    help: a member can run it in this project, with \"Run pipeline\" on the merge request's Pipelines tab";
const RAN_NO_JOB: &str = "no commit status was set: the pipeline ran none of the project's jobs, and a status would make it pass\n\
    help: fix the CI file, or run a new pipeline; the next poll sets the status there";
const NO_PIPELINE: &str = "no commit status was set: the commit has no pipeline, and a status would create one without the project's jobs\n\
    help: run a pipeline for it; the next poll sets the status there";

/// The commit, pipeline and ref in a status request.
#[derive(Clone, Copy)]
struct Address<'a> {
    commit: &'a Oid,
    pipeline: Option<u64>,
    reference: Option<&'a str>,
}

impl<'a> Address<'a> {
    fn of_commit(commit: &'a Oid, reference: Option<&'a str>) -> Self {
        Self {
            commit,
            pipeline: None,
            reference,
        }
    }

    fn of_pipeline(pipeline: &'a Pipeline) -> Self {
        Self {
            commit: &pipeline.sha,
            pipeline: Some(pipeline.id),
            reference: pipeline.reference.as_deref(),
        }
    }
}

impl GitLab {
    /// Reads the statuses. One whose hold job has not been started is left out, so that the next job sets it again and
    /// starts the hold job.
    pub(super) async fn read_statuses(&self, target: StatusTarget<'_>) -> Result<Vec<Status>> {
        let StatusPlace::Pipeline(pipeline) = self.place(target).await? else {
            let rows = self.rows(Address::of_commit(target.commit, None)).await?;
            return Ok(rows.iter().filter_map(Row::to_status).collect());
        };
        let rows = self.rows(Address::of_pipeline(&pipeline)).await?;
        let was_started = self.started_holds.lock().await.contains(&pipeline.id);
        let statuses = rows
            .iter()
            .filter(|row| was_started || jobs::blocking_hold(&rows, &row.name).is_none())
            .filter_map(Row::to_status)
            .collect();
        self.rows.lock().await.insert(pipeline.id, rows);
        Ok(statuses)
    }

    /// Whether the hold job of this status blocked the head pipeline when its statuses were last read.
    pub async fn is_held(&self, pull: &Pull, status_name: &str) -> Result<bool> {
        let StatusPlace::Pipeline(pipeline) = self.place(pull.into()).await? else {
            return Ok(false);
        };
        let known = self.rows.lock().await;
        let rows = known.get(&pipeline.id);
        Ok(rows.is_some_and(|rows| jobs::blocking_hold(rows, status_name).is_some()))
    }

    /// Sets a status, unless it would make a pipeline pass without the project's own jobs.
    ///
    /// GitLab blocks such a merge by itself, so that case gives `Refused`. Any other refusal may give `StatusRequired`.
    pub(super) async fn write_status(
        &self,
        target: StatusTarget<'_>,
        status: &Status,
    ) -> Result<()> {
        let commit = target.commit;
        let project = self.details().await?;
        let written = match self.place(target).await? {
            StatusPlace::Pipeline(pipeline) => {
                let known = self.rows.lock().await.remove(&pipeline.id);
                let rows = match known {
                    Some(rows) => rows,
                    None => self.rows(Address::of_pipeline(&pipeline)).await?,
                };
                let is_this_job = |row: &Row| Some(&row.name) == self.job.name.as_ref();
                if !jobs::ran_no_job(&pipeline, &rows, &self.job, project) {
                    self.write_in_pipeline(&pipeline, &rows, status).await
                } else if rows.iter().any(is_this_job) {
                    // This job must fail, since its success alone would make the pipeline pass.
                    Err(ForgeError::Refused(RAN_NO_JOB.into()))
                } else {
                    return Err(ForgeError::Refused(RAN_NO_JOB.into()));
                }
            }
            StatusPlace::NoPipeline(request) => {
                // The target counts too, since the change may delete the CI file.
                if self
                    .has_own_ci(&[&request.target_branch, commit.as_str()])
                    .await?
                {
                    return Err(ForgeError::Refused(NO_PIPELINE.into()));
                }
                // GitLab creates a pipeline on this ref.
                let reference = request.source_ref();
                self.write_at(Address::of_commit(commit, Some(&reference)), status)
                    .await
            }
            StatusPlace::Fork => Err(ForgeError::Refused(RUNS_IN_FORK.into())),
            StatusPlace::Unknown => {
                self.write_at(Address::of_commit(commit, None), status)
                    .await
            }
        };
        written.map_err(|error| match error {
            ForgeError::Unavailable(_) => error,
            _ if project.only_allow_merge_if_pipeline_succeeds == Some(false) => error,
            _ => ForgeError::StatusRequired(error.to_string()),
        })
    }

    /// Sets the status, and then starts its hold job, so that one of the two always blocks an unreviewed commit.
    async fn write_in_pipeline(
        &self,
        pipeline: &Pipeline,
        rows: &[Row],
        status: &Status,
    ) -> Result<()> {
        let hold = jobs::blocking_hold(rows, &status.name);
        let is_set = |row: &Row| row.to_status().as_ref() == Some(status);
        if hold.is_none() || !rows.iter().any(is_set) {
            self.write_at(Address::of_pipeline(pipeline), status)
                .await
                .map_err(|error| explain_refusal(error, pipeline, &status.name))?;
        }
        let Some(hold) = hold else { return Ok(()) };
        if let Err(error) = self.start_hold(hold).await {
            // Another job may have started it meanwhile.
            let rows = self.rows(Address::of_pipeline(pipeline)).await?;
            if jobs::blocking_hold(&rows, &status.name).is_some() {
                return Err(error);
            }
        }
        self.started_holds.lock().await.insert(pipeline.id);
        Ok(())
    }

    async fn start_hold(&self, hold: &Row) -> Result<()> {
        let action = format!("start the job `{}`", hold.name);
        if hold.is_manual() {
            let play = PlayJob::builder().project(self.id()).job(hold.id).build();
            return self.call(&action, play)?.send().await;
        }
        let identity = self.identity().await?;
        if hold.author.as_ref().map(|user| user.id) == identity.id {
            tracing::warn!(
                "the job `{}` did not pass when we last started it\n\
                 help: read its log; the component's input `reviewer` must match {}",
                hold.name,
                identity.login
            );
        }
        let retry = RetryJob::builder().project(self.id()).job(hold.id).build();
        self.call(&action, retry)?.send().await
    }

    async fn write_at(&self, address: Address<'_>, status: &Status) -> Result<()> {
        let state = match status.state {
            StatusState::Pending => CommitStatusState::Pending,
            StatusState::Success => CommitStatusState::Success,
            StatusState::Failure | StatusState::Error => CommitStatusState::Failed,
        };
        match self.post_status(address, status, state).await {
            Err(ForgeError::Refused(why)) if why.contains("Cannot transition") => {
                let rows = self.rows(address).await?;
                if rows.iter().filter_map(Row::to_status).contains(status) {
                    return Ok(());
                }
                // A pending status cannot be edited, so cancel and replace it. A cancelled status still blocks the
                // merge.
                self.post_status(address, status, CommitStatusState::Canceled)
                    .await?;
                self.post_status(address, status, state).await
            }
            other => other,
        }
    }

    /// The newest job or status of each name.
    async fn rows(&self, address: Address<'_>) -> Result<Vec<Row>> {
        let mut statuses = CommitStatuses::builder();
        statuses.project(self.id()).commit(address.commit.as_str());
        if let Some(pipeline) = address.pipeline {
            statuses.pipeline_id(pipeline);
        }
        let rows: Vec<Row> = self
            .call("read the commit's statuses", statuses.build())?
            .all()
            .await?;
        Ok(rows
            .into_iter()
            .sorted_by_key(|row| Reverse(row.id))
            .unique_by(|row| row.name.clone())
            .collect())
    }

    async fn post_status(
        &self,
        address: Address<'_>,
        status: &Status,
        state: CommitStatusState,
    ) -> Result<()> {
        let prefix = if status.state == StatusState::Error {
            ERROR_PREFIX
        } else {
            ""
        };
        let mut request = CreateCommitStatus::builder();
        request
            .project(self.id())
            .commit(address.commit.as_str())
            .state(state)
            .name(status.name.as_str());
        request.description(format!("{prefix}{}", status.description));
        if let Some(url) = status.url.as_deref().filter(|url| url.len() <= 255) {
            request.target_url(url);
        }
        if let Some(pipeline) = address.pipeline {
            request.pipeline_id(pipeline);
        }
        if let Some(reference) = address.reference {
            request.ref_(reference);
        }
        self.call("set the commit status", request.build())?
            .send()
            .await
    }
}

/// Adds the likely cause to an error, because GitLab's response does not give it.
fn explain_refusal(error: ForgeError, pipeline: &Pipeline, name: &str) -> ForgeError {
    match (error, pipeline.branch()) {
        (ForgeError::Refused(why), _) if why.contains("has already been taken") => {
            ForgeError::Refused(format!(
                "cannot set the commit status `{name}`: pipeline {} has a job of the same name\n\
                 help: rename that job, or update the component if the job comes from there; then run a new pipeline",
                pipeline.id
            ))
        }
        (ForgeError::Denied(why), Some(branch)) => ForgeError::Denied(format!(
            "{why}\nhelp: if the branch `{branch}` is protected, allow that user to merge into it"
        )),
        (error, _) => error,
    }
}
