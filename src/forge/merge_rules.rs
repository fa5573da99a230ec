//! What a repository's settings require before a merge. A field is `None` where the token cannot see the setting.

use super::Account;

#[derive(Clone, Debug)]
pub enum MergeRules {
    /// The rules for the default branch.
    Branch(BranchRules),
    /// GitLab's merge settings.
    Pipeline(PipelineRules),
}

#[derive(Clone, Debug, Default)]
pub struct BranchRules {
    pub branch: String,
    /// The names of the required status checks that the token can see.
    pub required_checks: Vec<String>,
    /// Whether the token can see every rule that could require a check.
    pub sees_all_checks: bool,
    pub requires_approval: Option<bool>,
    pub removes_stale_approvals: Option<bool>,
    /// The name and the place of that setting.
    pub stale_approvals_setting: &'static str,
    pub threads_must_be_resolved: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct PipelineRules {
    /// The token's user.
    pub account: Account,
    pub pipeline_must_succeed: Option<bool>,
    pub skipped_pipeline_passes: bool,
    pub threads_must_be_resolved: bool,
    /// An approval rule has the token's user as its only approver.
    pub requires_our_approval: bool,
    pub removes_stale_approvals: Option<bool>,
    /// Authors cannot edit the approval rules in their merge requests.
    pub locks_approval_rules: Option<bool>,
    /// The default branch has CI jobs besides ours.
    pub has_own_ci: bool,
    pub sample: Option<SamplePipeline>,
}

/// The pipeline of one open merge request.
#[derive(Clone, Debug)]
pub struct SamplePipeline {
    pub number: u64,
    pub jobs: Vec<String>,
}
