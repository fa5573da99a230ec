//! The connection to one Gitea repository, and what it has read so far.

use itertools::Itertools;
use tokio::sync::OnceCell;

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

    /// The error for a repository that we know by a former name. Gitea then answers reads, but no write and no fetch.
    pub(super) fn renamed(&self, repository: &wire::Repository) -> Option<ForgeError> {
        let (former, name) = (&self.api.project, &repository.full_name);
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
