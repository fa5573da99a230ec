//! The connection to one GitHub repository, and what it has read so far.

use std::collections::HashMap;

use http::Method;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use super::{
    api::{Api, READ, WRITE, purpose},
    wire,
};
use crate::forge::{Account, Job, Result, Site};

pub struct GitHub {
    pub(super) api: Api,
    pub(super) site: Site,
    pub(super) project: String,
    pub(super) job: Job,
    pub(super) identity: OnceCell<Account>,
    /// By the number of each pull request read so far.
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

    pub(super) async fn reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        let path = format!("pulls/{number}/reviews");
        self.api
            .list(purpose("read the reviews", READ), &path)
            .await
    }

    pub(super) async fn change(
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
