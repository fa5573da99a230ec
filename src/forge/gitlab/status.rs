//! Commit statuses. On GitLab each is a job, and only the merge request's own pipeline decides whether it may merge.

use std::cmp::Reverse;

use gitlab::api::projects::{
    merge_requests::pipelines::MergeRequestPipelines,
    repository::commits::{Commit, CommitStatusState, CommitStatuses, CreateCommitStatus},
};
use itertools::Itertools;
use serde::Deserialize;

use super::{
    GitLab,
    wire::{self, Pipeline},
};
use crate::{
    forge::{ForgeError, Result, Status, StatusState, transport::optional},
    git::Oid,
};

/// GitLab has no state for an error, so its description tells it from a failure.
const ERROR_PREFIX: &str = "error: ";

/// Where the statuses of a merge request's head belong.
#[derive(Clone)]
struct Place {
    commit: Oid,
    pipeline: Option<u64>,
    reference: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    id: u64,
    name: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl GitLab {
    pub(super) async fn read_statuses(&self, commit: &Oid) -> Result<Vec<Status>> {
        self.statuses_in(&self.place(commit).await?).await
    }

    pub(super) async fn write_status(&self, commit: &Oid, status: &Status) -> Result<()> {
        let place = self.place(commit).await?;
        let state = match status.state {
            StatusState::Pending => CommitStatusState::Pending,
            StatusState::Success => CommitStatusState::Success,
            StatusState::Failure | StatusState::Error => CommitStatusState::Failed,
        };
        match self.post_status(&place, status, state).await {
            Err(ForgeError::Refused(why)) if why.contains("Cannot transition") => {
                if self.statuses_in(&place).await?.contains(status) {
                    return Ok(());
                }
                // A pending job cannot be reworded, only ended and replaced. Cancelling it lets no merge through.
                self.post_status(&place, status, CommitStatusState::Canceled)
                    .await?;
                self.post_status(&place, status, state).await
            }
            other => other,
        }
    }

    async fn statuses_in(&self, place: &Place) -> Result<Vec<Status>> {
        let mut statuses = CommitStatuses::builder();
        statuses.project(self.id()).commit(place.commit.as_str());
        if let Some(pipeline) = place.pipeline {
            statuses.pipeline_id(pipeline);
        }
        let rows: Vec<Row> = self
            .call("read the commit's statuses", statuses.build())?
            .all()
            .await?;
        let newest = rows
            .into_iter()
            .sorted_by_key(|row| Reverse(row.id))
            .unique_by(|row| row.name.clone());
        Ok(newest.filter_map(Row::into_status).collect())
    }

    async fn post_status(
        &self,
        place: &Place,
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
            .commit(place.commit.as_str())
            .state(state)
            .name(status.name.as_str());
        request.description(format!("{prefix}{}", status.description));
        if let Some(url) = status.url.as_deref().filter(|url| url.len() <= 255) {
            request.target_url(url);
        }
        if let Some(pipeline) = place.pipeline {
            request.pipeline_id(pipeline);
        }
        if let Some(reference) = &place.reference {
            request.ref_(reference.as_str());
        }
        self.call("set the commit status", request.build())?
            .send()
            .await
    }

    /// Without a pipeline GitLab makes one, which belongs to the merge request only if it is on the source branch.
    async fn place(&self, commit: &Oid) -> Result<Place> {
        let request = self
            .seen
            .lock()
            .await
            .values()
            .find(|request| request.sha.as_ref() == Some(commit))
            .cloned();
        let Some(request) = request else {
            return Ok(Place {
                commit: commit.clone(),
                pipeline: None,
                reference: None,
            });
        };
        Ok(match self.pipeline_of(&request, commit).await? {
            Some(Pipeline {
                id, sha, reference, ..
            }) => Place {
                commit: sha,
                pipeline: Some(id),
                reference,
            },
            None => Place {
                commit: commit.clone(),
                pipeline: None,
                reference: Some(request.source_branch),
            },
        })
    }

    async fn pipeline_of(
        &self,
        request: &wire::MergeRequest,
        head: &Oid,
    ) -> Result<Option<Pipeline>> {
        // A fork's pipelines may run in the fork, where our token has no access.
        let is_ours = |pipeline: &Pipeline| {
            pipeline
                .project_id
                .is_none_or(|id| Some(id) == request.target_project_id)
        };
        for pipeline in [&request.head_pipeline, &self.own_pipeline]
            .into_iter()
            .flatten()
        {
            if is_ours(pipeline) && self.builds(pipeline, head).await? {
                return Ok(Some(pipeline.clone()));
            }
        }
        // `head_pipeline` lags behind a push.
        let listed = MergeRequestPipelines::builder()
            .project(self.id())
            .merge_request(request.iid)
            .build();
        let listed: Option<Vec<Pipeline>> =
            optional(self.call("list the pipelines", listed)?.first_page().await)?;
        Ok(listed
            .into_iter()
            .flatten()
            .find(|pipeline| is_ours(pipeline) && pipeline.sha == *head))
    }

    /// A merged results pipeline runs on a merge of the head, not on the head itself.
    async fn builds(&self, pipeline: &Pipeline, head: &Oid) -> Result<bool> {
        if pipeline.sha == *head || !pipeline.reference.as_deref().is_some_and(is_merge_ref) {
            return Ok(pipeline.sha == *head);
        }
        let merge = Commit::builder()
            .project(self.id())
            .commit(pipeline.sha.as_str())
            .build();
        let merge: Option<wire::Commit> =
            optional(self.call("read the pipeline's commit", merge)?.json().await)?;
        Ok(merge
            .and_then(|merge| merge.parent_ids)
            .is_some_and(|parents| parents.contains(head)))
    }
}

fn is_merge_ref(reference: &str) -> bool {
    reference.starts_with("refs/merge-requests/") && reference.ends_with("/merge")
}

impl Row {
    /// A job that waits for an earlier stage or for a person, or that never ran, says nothing.
    fn into_status(self) -> Option<Status> {
        let description = self.description.unwrap_or_default();
        let (state, description) =
            match (self.status.as_str(), description.strip_prefix(ERROR_PREFIX)) {
                ("failed", Some(rest)) => (StatusState::Error, rest.to_owned()),
                ("failed", None) => (StatusState::Failure, description),
                ("success", _) => (StatusState::Success, description),
                ("pending" | "running" | "preparing", _) => (StatusState::Pending, description),
                _ => return None,
            };
        Some(Status {
            name: self.name,
            state,
            description,
            url: self.target_url,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: &str, description: &str) -> Option<(StatusState, String)> {
        let row = serde_json::json!({"name": "job", "status": status, "description": description});
        serde_json::from_value::<Row>(row)
            .unwrap()
            .into_status()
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
}
