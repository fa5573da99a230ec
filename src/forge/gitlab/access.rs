//! Tries the token: its user's role, and its scope by a write that cannot succeed.

use gitlab::api::projects::merge_requests::notes::CreateMergeRequestNote;

use super::GitLab;
use crate::forge::{Access, Forge, ForgeError, Result, Role, transport::found};

impl GitLab {
    pub(super) async fn try_token(&self) -> Result<Vec<Access>> {
        self.details().await?;
        let (scope, role) = tokio::join!(self.try_scope(), self.try_role());
        Ok(vec![
            Access {
                what: "the `api` scope",
                outcome: scope,
                is_optional: false,
            },
            Access {
                what: "the Developer role",
                outcome: role,
                is_optional: false,
            },
        ])
    }

    /// No merge request has the number 0, and the scope is checked before that is found out.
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
