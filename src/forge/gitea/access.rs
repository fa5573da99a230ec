//! Checks the token's permissions, for `doctor`.

use itertools::Itertools;
use serde_json::json;

use super::Gitea;
use crate::forge::{Access, ForgeError, Result};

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
        let identity = self.identity().await;
        let is_job_token = identity.as_ref().is_ok_and(|account| account.bot);
        Ok(vec![
            Access::required(
                "write permission",
                require(repository.permissions.push, || {
                    format!(
                        "the token's account may not write to `{project}`\n\
                         help: add it as a collaborator with write permission"
                    )
                }),
            ),
            Access::required("read:user", identity.map(drop)),
            Access::required("write:repository", self.try_write("pulls/0/reviews").await),
            Access::required("write:issue", self.try_write("issues/0/comments").await),
            Access::optional(
                "an account of its own",
                require(!is_job_token, || {
                    "this is the job's own token. It cannot set the status of a fork's pull request, its approval \
                     does not count, and any other job can edit its comments\n\
                     help: set GITEA_TOKEN to the token of an account with write permission"
                        .into()
                }),
            ),
            Access::optional(
                "the repository is private",
                require(repository.private, || {
                    "anyone who can open a pull request here can read the Actions secrets: for a review's event, \
                     Gitea 1.25 runs a fork's workflows with them\n\
                     help: store no token or key as a secret here, and see docs/start/gitea.md#without-actions"
                        .into()
                }),
            ),
            Access::optional("sees who may write", self.try_roles().await),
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
        let mut read_only = teams.iter().filter(|team| !team.may_push()).peekable();
        require(read_only.peek().is_none(), || {
            format!(
                "a team may not push ({}), so a command in a review or on a fork counts only from an owner, or from \
                 someone in a team with the token's account\n\
                 help: add that account to the teams that may push, and give its token the scope read:organization",
                read_only.map(|team| &team.name).join(", ")
            )
        })
    }
}

fn require(condition: bool, problem: impl FnOnce() -> String) -> Result<()> {
    condition
        .then_some(())
        .ok_or_else(|| ForgeError::Denied(problem()))
}
