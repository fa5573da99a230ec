//! Reads the project's merge settings and approval rules, for `doctor`.

use gitlab::api::projects::{
    approval_rules::ProjectApprovalRules,
    approvals::ProjectApprovals,
    merge_requests::{MergeRequestOrderBy, MergeRequestState, MergeRequests},
    pipelines::PipelineJobs,
};
use serde::Deserialize;

use super::{GitLab, approval::ApprovalRule, jobs::Row, wire};
use crate::forge::{PipelineRules, Result, SamplePipeline, transport::optional};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApprovalSettings {
    reset_approvals_on_push: Option<bool>,
    disable_overriding_approvers_per_merge_request: Option<bool>,
}

impl GitLab {
    pub(super) async fn read_merge_rules(&self) -> Result<PipelineRules> {
        let settings = ProjectApprovals::builder().project(self.id()).build();
        let settings = self.call("read the approval settings", settings)?;
        let rules = ProjectApprovalRules::builder().project(self.id()).build();
        let rules = self.call("read the approval rules", rules)?;
        let (project, identity, settings, rules, sample) = tokio::try_join!(
            self.details(),
            self.identity(),
            async { optional(settings.json::<ApprovalSettings>().await) },
            async { optional(rules.all::<ApprovalRule>().await) },
            self.sample_pipeline(),
        )?;
        let settings = settings.unwrap_or_default();
        Ok(PipelineRules {
            account: identity.clone(),
            pipeline_must_succeed: project.only_allow_merge_if_pipeline_succeeds,
            skipped_pipeline_passes: project.allow_merge_on_skipped_pipeline == Some(true),
            threads_must_be_resolved: project.only_allow_merge_if_all_discussions_are_resolved
                == Some(true),
            requires_our_approval: rules.iter().flatten().any(|rule| rule.requires(identity)),
            removes_stale_approvals: settings.reset_approvals_on_push,
            locks_approval_rules: settings.disable_overriding_approvers_per_merge_request,
            has_own_ci: self.has_own_ci(&["HEAD"]).await?,
            sample,
        })
    }

    /// The head pipeline of the open merge request that was updated last. It shows jobs from included files too.
    async fn sample_pipeline(&self) -> Result<Option<SamplePipeline>> {
        let open = MergeRequests::builder()
            .project(self.id())
            .state(MergeRequestState::Opened)
            .order_by(MergeRequestOrderBy::UpdatedAt)
            .build();
        let open = self.call("list the open merge requests", open)?;
        let open: Vec<wire::MergeRequest> = open.first_page().await?;
        let Some(number) = open.first().map(|request| request.iid) else {
            return Ok(None);
        };
        let pipelines = self.pipelines_of(number).await?;
        let Some(pipeline) = pipelines.first() else {
            return Ok(None);
        };
        let jobs = PipelineJobs::builder()
            .project(self.id())
            .pipeline(pipeline.id)
            .build();
        let jobs = optional(self.call("list the jobs", jobs)?.all::<Row>().await)?;
        Ok(jobs.map(|jobs| SamplePipeline {
            number,
            jobs: jobs.into_iter().map(|job| job.name).collect(),
        }))
    }
}
