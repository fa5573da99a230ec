//! Finds a person's role. Only an administrator can read another person's permission.
//!
//! Any token can list the possible assignees, so we start from those. They are the people with write permission, and
//! the members of teams without it.

use serde_json::Value;

use super::{Gitea, wire};
use crate::forge::{
    Account, ForgeError, Result, Role,
    transport::{escaped, optional},
};

impl Gitea {
    /// Finds an account's role. An assignee whose write permission cannot be confirmed has the triage role.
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
        let is_account = |user: &wire::User| user.login.eq_ignore_ascii_case(&account.login);
        Ok(if !assignees.iter().any(is_account) {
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
    pub(super) async fn teams(&self) -> Result<&[wire::Team]> {
        Ok(self.teams.get_or_try_init(|| self.read_teams()).await?)
    }

    async fn read_teams(&self) -> Result<Vec<wire::Team>> {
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
