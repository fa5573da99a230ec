//! The client for one Gitea repository, and its caches.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tokio::sync::{Mutex, OnceCell};

use super::{api::Api, wire};
use crate::forge::{
    Account, Comment, CommentKind, ForgeError, Job, Result, Site, transport::path_of,
};

pub struct Gitea {
    pub(super) api: Api,
    pub(super) job: Job,
    identity: OnceCell<Account>,
    repository: OnceCell<wire::Repository>,
    pub(super) assignees: OnceCell<Vec<wire::User>>,
    pub(super) teams: OnceCell<Vec<wire::Team>>,
    /// When each pull request's target last changed, as `head_pushed_at` saw in the timeline. An entry is used once, and
    /// is dropped when its pull request is read again.
    pub(super) retargets: Mutex<HashMap<u64, Option<DateTime<Utc>>>>,
}

impl Gitea {
    pub fn new(site: Site, project: &str, job: Job) -> Self {
        Self {
            api: Api {
                site,
                project: project.to_owned(),
            },
            job,
            identity: OnceCell::new(),
            repository: OnceCell::new(),
            assignees: OnceCell::new(),
            teams: OnceCell::new(),
            retargets: Mutex::default(),
        }
    }

    /// The user or the organisation that the repository belongs to.
    pub(super) fn owner(&self) -> &str {
        self.api.project.split('/').next().unwrap_or_default()
    }

    pub(super) fn has_token(&self) -> bool {
        self.api.site.token.is_some()
    }

    /// The token's own account. Without a token it has no login.
    pub(super) async fn identity(&self) -> Result<&Account> {
        let ask = || async {
            if !self.has_token() {
                return Ok(Account::default());
            }
            let user = self.api.get("find the token's account", "/user").await?;
            Ok(wire::account(user))
        };
        self.identity.get_or_try_init(ask).await
    }

    pub(super) async fn repository(&self) -> Result<&wire::Repository> {
        let ask = || self.api.get("read the repository", "");
        self.repository.get_or_try_init(ask).await
    }

    /// The error to report if the repository was renamed. Under the former name, Gitea allows reads but no write or
    /// fetch.
    pub(super) fn renamed(&self, repository: &wire::Repository) -> Option<ForgeError> {
        let former = &self.api.project;
        let name = &repository.full_name;
        (!name.eq_ignore_ascii_case(former)).then(|| {
            ForgeError::NotFound(format!(
                "the repository `{former}` is now `{name}`\nhelp: use that name in the address, or in the remote `origin`"
            ))
        })
    }

    pub(super) async fn read_branch(&self, name: &str) -> Result<wire::Branch> {
        let action = format!("read the branch `{name}`");
        let path = format!("branches/{}", path_of(name));
        self.api.get(&action, &path).await
    }

    pub(super) async fn general_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let path = format!("issues/{number}/comments");
        let listed: Vec<wire::Comment> = self.api.all_pages("read the comments", &path).await?;
        Ok(listed
            .into_iter()
            .map(|comment| comment.into_kind(CommentKind::General))
            // Gitea 1.25 gives the whole list as every page.
            .unique_by(|comment| comment.id)
            .collect())
    }
}
