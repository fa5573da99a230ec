//! Checks the token's role and scope, for `doctor`.

use gitlab::api::projects::merge_requests::notes::CreateMergeRequestNote;

use super::GitLab;
use crate::forge::{Access, Forge, ForgeError, Result, Role, transport::found};

impl GitLab {
    pub(super) async fn try_token(&self) -> Result<Vec<Access>> {
        self.details().await?;
        let (scope, role) = tokio::join!(self.try_scope(), self.try_role());
        Ok(vec![
            Access::required("the `api` scope", scope),
            Access::required("the Developer role", role),
        ])
    }

    /// Tests the scope with a note on merge request 0, which never exists. GitLab checks the scope first.
    async fn try_scope(&self) -> Result<()> {
        let note = CreateMergeRequestNote::builder()
            .project(self.id())
            .merge_request(0)
            .body("fs-review doctor")
            .build();
        found(self.call("post a note", note)?.send().await).map(drop)
    }

    async fn try_role(&self) -> Result<()> {
        let user = self.identity().await?;
        if self.role(user).await? >= Role::Write {
            return Ok(());
        }
        Err(ForgeError::Denied(format!(
            "{} cannot approve or set a status in `{}`\nhelp: give the token's user the Developer role or higher",
            user.login, self.path
        )))
    }
}
