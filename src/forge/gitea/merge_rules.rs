//! Reads the default branch's protection, for `doctor`.

use globset::Glob;
use serde::Deserialize;

use super::Gitea;
use crate::forge::{
    BranchRules, Result, STATUS_NAME,
    transport::{escaped, optional},
};

const STALE_APPROVALS_SETTING: &str = "\"Dismiss stale approvals\" in the branch's protection";

#[derive(Deserialize)]
struct Protection {
    dismiss_stale_approvals: bool,
    ignore_stale_approvals: bool,
}

impl Gitea {
    pub(super) async fn read_merge_rules(&self) -> Result<BranchRules> {
        let name = &self.repository().await?.default_branch;
        let branch = self.read_branch(name).await?;
        // Only an administrator may read this.
        let path = format!("branch_protections/{}", escaped(name));
        let protection = self.api.get("read the branch's protection", &path);
        let protection: Option<Protection> = optional(protection.await)?;
        let mut patterns = branch.status_check_contexts.iter().flatten();
        let is_required = branch.enable_status_check
            && patterns.any(|pattern| {
                Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(STATUS_NAME))
            });
        Ok(BranchRules {
            branch: name.clone(),
            required_checks: Vec::from_iter(is_required.then(|| STATUS_NAME.to_owned())),
            sees_all_checks: true,
            requires_approval: Some(branch.required_approvals > 0),
            removes_stale_approvals: protection
                .map(|it| it.dismiss_stale_approvals || it.ignore_stale_approvals),
            stale_approvals_setting: STALE_APPROVALS_SETTING,
            threads_must_be_resolved: Some(false),
        })
    }
}
