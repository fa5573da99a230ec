//! Finds the pipeline that decides whether a merge request may merge.

use gitlab::api::projects::{
    merge_requests::pipelines::MergeRequestPipelines,
    pipelines::Pipelines,
    repository::{commits::Commit, files::FileRaw},
};

use super::{
    GitLab, ci_config,
    wire::{self, Pipeline},
};
use crate::{
    forge::{
        Result, StatusTarget,
        transport::{found, optional},
    },
    git::Oid,
};

/// Where the statuses of a commit belong.
pub(super) enum StatusPlace {
    Pipeline(Pipeline),
    /// The commit is the head of this merge request, and has no pipeline.
    NoPipeline(Box<wire::MergeRequest>),
    /// The head pipeline runs in a fork, where the token has no access.
    Fork,
    /// The commit is not the head of a merge request that was read.
    Unknown,
}

impl GitLab {
    pub(super) async fn place(&self, target: StatusTarget<'_>) -> Result<StatusPlace> {
        let commit = target.commit;
        let request = match target.pull {
            Some(number) => self.merge_requests.lock().await.get(&number).cloned(),
            None => None,
        };
        let Some(request) = request.filter(|it| it.sha.as_ref() == Some(commit)) else {
            return Ok(StatusPlace::Unknown);
        };
        Ok(match self.head_pipeline(&request, commit).await? {
            None => StatusPlace::NoPipeline(Box::new(request)),
            Some(pipeline)
                if pipeline.project_id.is_some()
                    && pipeline.project_id != request.target_project_id =>
            {
                StatusPlace::Fork
            }
            Some(pipeline) => StatusPlace::Pipeline(pipeline),
        })
    }

    async fn head_pipeline(
        &self,
        request: &wire::MergeRequest,
        head: &Oid,
    ) -> Result<Option<Pipeline>> {
        for pipeline in request.head_pipeline.iter().chain(&self.own_pipeline) {
            if self.is_for_head(pipeline, head).await? {
                return Ok(Some(pipeline.clone()));
            }
        }
        // `head_pipeline` lags behind a push.
        let listed = self.pipelines_of(request.iid).await?;
        Ok(listed.into_iter().find(|pipeline| pipeline.sha == *head))
    }

    /// The latest pipelines of a merge request, in the order in which GitLab picks the head pipeline.
    pub(super) async fn pipelines_of(&self, number: u64) -> Result<Vec<Pipeline>> {
        let listed = MergeRequestPipelines::builder()
            .project(self.id())
            .merge_request(number)
            .build();
        let listed = self.call("list the pipelines", listed)?.first_page().await;
        Ok(optional(listed)?.unwrap_or_default())
    }

    /// Whether a pipeline is for `head`. A merged results pipeline runs on a merge of it.
    async fn is_for_head(&self, pipeline: &Pipeline, head: &Oid) -> Result<bool> {
        let is_merge = pipeline
            .merge_request_ref()
            .is_some_and(|(_, kind)| kind == "merge");
        if pipeline.sha == *head || !is_merge {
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

    /// Whether the project has CI jobs of its own at any of these revisions.
    pub(super) async fn has_own_ci(&self, revisions: &[&str]) -> Result<bool> {
        let project = self.details().await?;
        let Some(path) = project.local_ci_file() else {
            return Ok(true);
        };
        let mut files = Vec::new();
        for &revision in revisions {
            let file = FileRaw::builder()
                .project(self.id())
                .file_path(path)
                .ref_(revision)
                .build();
            files.extend(found(self.call("read the CI file", file)?.text().await)?);
        }
        if files.is_empty() && project.auto_devops_enabled == Some(true) {
            return self.has_run_jobs().await;
        }
        Ok(files.iter().any(|file| ci_config::has_own_jobs(file)))
    }

    /// Whether a recent pipeline came from GitLab's own CI. Many servers turn Auto DevOps on for projects that it never
    /// builds.
    async fn has_run_jobs(&self) -> Result<bool> {
        let listed = Pipelines::builder().project(self.id()).build();
        let listed: Vec<Pipeline> = self
            .call("list the pipelines", listed)?
            .first_page()
            .await?;
        Ok(listed
            .iter()
            .any(|it| it.source.as_deref() != Some("external")))
    }
}
