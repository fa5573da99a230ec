//! The client for one GitHub repository, and its caches.

use std::collections::HashMap;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::{
    api::{Api, READ, WRITE, purpose},
    wire,
};
use crate::forge::{Account, Comment, CommentKind, Job, Result, Site, transport};

pub struct GitHub {
    pub(super) api: Api,
    pub(super) site: Site,
    pub(super) project: String,
    pub(super) job: Job,
    pub(super) identity: OnceCell<Account>,
    /// The source branch of each pull request that was read, by number.
    pub(super) sources: Mutex<HashMap<u64, Source>>,
}

/// The branch that a pull request's commits are pushed to.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) project: String,
    pub(super) branch: String,
}

impl GitHub {
    /// Needs a running tokio runtime.
    pub fn new(site: Site, project: &str, job: Job) -> Result<Self> {
        Ok(Self {
            api: Api::new(&site, project)?,
            site,
            project: project.to_owned(),
            job,
            identity: OnceCell::new(),
            sources: Mutex::default(),
        })
    }

    /// The token's own account. It uses GraphQL, because REST refuses this for an App's installation token.
    pub(super) async fn identity(&self) -> Result<&Account> {
        let ask = || async {
            let read = purpose("find the token's account", READ);
            let data: Value = self
                .api
                .graphql(read, "query { viewer { login } }", json!({}))
                .await?;
            let viewer = wire::User::deserialize(&data["viewer"])
                .map_err(|error| transport::unreadable(read.action, &error))?;
            Ok(wire::account(Some(viewer)))
        };
        self.identity.get_or_try_init(ask).await
    }

    pub(super) async fn general_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let path = format!("issues/{number}/comments");
        let listed = self
            .api
            .list::<wire::Comment>(purpose("read the comments", READ), &path)
            .await?;
        Ok(listed
            .into_iter()
            .map(|comment| comment.into_kind(CommentKind::General))
            .collect())
    }

    pub(super) async fn reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        let path = format!("pulls/{number}/reviews");
        self.api
            .list(purpose("read the reviews", READ), &path)
            .await
    }

    /// Sends a write that needs `pull-requests: write`, and ignores the response's body.
    pub(super) async fn write(
        &self,
        action: &str,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<()> {
        self.api
            .write(purpose(action, WRITE), method, path, body)
            .await
            .map(drop)
    }
}
