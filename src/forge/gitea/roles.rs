//! Finds a person's role. Gitea tells only an administrator what another person's permission is.
//!
//! It tells anyone who can be assigned to an issue: whoever may write, and the members of teams that may not.

use serde_json::Value;

use super::{Gitea, wire};
use crate::forge::{
    Account, ForgeError, Result, Role,
    transport::{escaped, optional},
};

impl Gitea {
    /// An assignee whose write permission cannot be confirmed has the triage role.
    pub(super) async fn look_up_role(&self, account: &Account) -> Result<Role> {
        if account.bot {
            return Ok(Role::Write);
        }
        if !self.has_token() {
            return Ok(Role::None);
        }
        let ask = || {
            self.api
                .unpaged("list the repository's members", "assignees")
        };
        let assignees = self.assignees.get_or_try_init(ask).await?;
        let is_it = |user: &wire::User| user.login.eq_ignore_ascii_case(&account.login);
        Ok(if !assignees.iter().any(is_it) {
            Role::None
        } else if self.is_known_to_write(account).await? {
            Role::Write
        } else {
            Role::Triage
        })
    }

    async fn is_known_to_write(&self, assignee: &Account) -> Result<bool> {
        let teams = self.teams().await?;
        if teams.iter().all(wire::Team::may_push) {
            return Ok(true);
        }
        let login = escaped(&assignee.login);
        let path = format!("/users/{login}/orgs/{}/permissions", self.owner());
        let in_organisation = self
            .api
            .get::<Value>("look up an organisation's owner", &path);
        if optional(in_organisation.await)?.is_some_and(|it| it["is_owner"] == true) {
            return Ok(true);
        }
        // Only a team's own members, and the organisation's owners, may ask who is in it.
        for team in teams.iter().filter(|team| team.may_push()) {
            let path = format!("/teams/{}/members/{login}", team.id);
            let member = self.api.get::<wire::User>("look up a team's member", &path);
            if optional(member.await)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The teams that have access to the repository.
    pub(super) async fn teams(&self) -> Result<Vec<wire::Team>> {
        match self
            .api
            .unpaged("list the repository's teams", "teams")
            .await
        {
            Err(ForgeError::Refused(why)) if why.contains("not owned by an organization") => {
                Ok(Vec::new())
            }
            other => other,
        }
    }
}
