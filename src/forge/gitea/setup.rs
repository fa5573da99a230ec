//! Tries the token and reads the default branch's protection, for `doctor`.

use globset::Glob;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use crate::forge::{
    Access, BranchRules, ForgeError, Result, STATUS_NAME,
    transport::{escaped, optional},
};

const STALE_APPROVALS_SETTING: &str = "\"Dismiss stale approvals\" in the branch's protection";

#[derive(Deserialize)]
struct Protection {
    dismiss_stale_approvals: bool,
    ignore_stale_approvals: bool,
}

impl Gitea {
    pub(super) async fn try_token(&self) -> Result<Vec<Access>> {
        let repository = self.repository().await?;
        if let Some(error) = self.renamed(repository) {
            return Err(error);
        }
        let project = &self.api.project;
        require(!repository.archived, || {
            format!(
                "`{project}` is archived, so nothing can be posted\nhelp: unarchive it in its settings"
            )
        })?;
        let needed = |what, outcome| Access {
            what,
            outcome,
            is_optional: false,
        };
        let advised = |what, outcome| Access {
            is_optional: true,
            ..needed(what, outcome)
        };
        let identity = self.identity().await;
        let is_job_token = identity.as_ref().is_ok_and(|account| account.bot);
        Ok(vec![
            needed(
                "write permission",
                require(repository.permissions.push, || {
                    format!(
                        "the token's account may not write to `{project}`\n\
                         help: add it as a collaborator with write permission"
                    )
                }),
            ),
            needed("read:user", identity.map(drop)),
            needed("write:repository", self.try_write("pulls/0/reviews").await),
            needed("write:issue", self.try_write("issues/0/comments").await),
            advised(
                "an account of its own",
                require(!is_job_token, || {
                    "this is the job's own token. It cannot set the status of a fork's pull request, its approval \
                     does not count, and any other job can edit its comments\n\
                     help: set GITEA_TOKEN to the token of an account with write permission"
                        .into()
                }),
            ),
            advised(
                "the repository is private",
                require(repository.private, || {
                    "anyone who can open a pull request here can read the Actions secrets: for a review's event, \
                     Gitea 1.25 runs a fork's workflows with them\n\
                     help: see \"Who can read the secrets\" in docs/gitea.md"
                        .into()
                }),
            ),
            advised("sees who may write", self.try_roles().await),
        ])
    }

    /// Sends a write that cannot succeed. Gitea checks the token's scopes before anything else.
    async fn try_write(&self, path: &str) -> Result<()> {
        match self.api.post("write", path, json!({})).await {
            Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => Ok(()),
            other => other.map(drop),
        }
    }

    async fn try_roles(&self) -> Result<()> {
        let teams = self.teams().await?;
        let mut reading = teams.iter().filter(|team| !team.may_push()).peekable();
        require(reading.peek().is_none(), || {
            format!(
                "a team may not push ({}), so a command in a review or on a fork counts only from an owner, or from \
                 someone in a team with the token's account\n\
                 help: add that account to the teams that may push, and give its token the scope read:organization",
                reading.map(|team| &team.name).join(", ")
            )
        })
    }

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

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    holds
        .then_some(())
        .ok_or_else(|| ForgeError::Denied(problem()))
}
