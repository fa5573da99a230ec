//! The client for one GitLab project, and its caches.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
};

use chrono::{DateTime, Utc};
use gitlab::api::{
    Endpoint,
    projects::{
        self,
        labels::CreateLabel,
        merge_requests::{EditMergeRequest, EditMergeRequestBuilder, notes::EditMergeRequestNote},
    },
    users::CurrentUser,
};
use tokio::sync::{Mutex, OnceCell};

use super::{
    api::Call,
    endpoints,
    jobs::Row,
    quick_actions::escape_commands,
    wire::{self, Pipeline},
};
use crate::forge::{
    Account, Job, Pull, Result, Site,
    transport::{found, optional},
};

pub struct GitLab {
    pub(super) site: Site,
    pub(super) path: String,
    /// The numeric id if known, else the path. A project that has moved refuses writes under its old path.
    id: String,
    pub(super) job: Job,
    pub(super) own_pipeline: Option<Pipeline>,
    pub(super) details: OnceCell<wire::Project>,
    pub(super) identity: OnceCell<Account>,
    /// Each merge request as it was last read. It shows which pipeline gets the statuses of its head.
    pub(super) merge_requests: Mutex<HashMap<u64, wire::MergeRequest>>,
    /// Each merge request's diff versions. Kept until the merge request is read again.
    pub(super) versions: Mutex<HashMap<u64, Vec<wire::Version>>>,
    /// When each target last changed, from the discussions. Kept until their merge request is read again.
    pub(super) retargets: Mutex<HashMap<u64, Option<DateTime<Utc>>>>,
    /// The jobs of each pipeline as they were last read. Kept until a status is set in it.
    pub(super) rows: Mutex<HashMap<u64, Vec<Row>>>,
    /// The pipelines whose hold job this process has started.
    pub(super) started_holds: Mutex<HashSet<u64>>,
}

impl GitLab {
    pub fn new(site: Site, path: &str, id: Option<u64>, job: Job) -> Self {
        Self {
            site,
            path: path.to_owned(),
            id: id.map_or_else(|| path.to_owned(), |id| id.to_string()),
            job,
            own_pipeline: None,
            details: OnceCell::new(),
            identity: OnceCell::new(),
            merge_requests: Mutex::default(),
            versions: Mutex::default(),
            retargets: Mutex::default(),
            rows: Mutex::default(),
            started_holds: Mutex::default(),
        }
    }

    /// Sets the merge request pipeline that this job is part of.
    pub fn running_in(self, own_pipeline: Option<Pipeline>) -> Self {
        Self {
            own_pipeline,
            ..self
        }
    }

    /// Whether `name` is the project's path or id.
    pub fn is_named(&self, name: &str) -> bool {
        self.path.eq_ignore_ascii_case(name) || self.id == name
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn call(
        &self,
        action: &str,
        endpoint: std::result::Result<impl Endpoint, impl Display>,
    ) -> Result<Call<'_>> {
        Call::new(&self.site, &self.path, action, endpoint)
    }

    /// The token's own account.
    pub async fn identity(&self) -> Result<&Account> {
        let ask = || async {
            let user: wire::User = self
                .call("find the token's user", CurrentUser::builder().build())?
                .json()
                .await?;
            Ok(user.into())
        };
        self.identity.get_or_try_init(ask).await
    }

    pub(super) async fn details(&self) -> Result<&wire::Project> {
        let endpoint = projects::Project::builder().project(self.id()).build();
        self.details
            .get_or_try_init(|| async { self.call("read the project", endpoint)?.json().await })
            .await
    }

    pub(super) async fn versions(&self, pull: &Pull) -> Result<Vec<wire::Version>> {
        if let Some(known) = self.versions.lock().await.get(&pull.number) {
            return Ok(known.clone());
        }
        let listing = self.call(
            "read the diff's versions",
            endpoints::versions(self.id(), pull.number),
        )?;
        let versions: Vec<wire::Version> = found(listing.all().await)?.unwrap_or_default();
        // Cache only once the head has a version. GitLab creates it shortly after the push.
        if versions
            .first()
            .is_some_and(|newest| newest.is_of(&pull.head))
        {
            self.versions
                .lock()
                .await
                .insert(pull.number, versions.clone());
        }
        Ok(versions)
    }

    pub(super) async fn edit_note(&self, pull: &Pull, note: u64, body: &str) -> Result<()> {
        let mut edit = EditMergeRequestNote::builder();
        edit.project(self.id())
            .merge_request(pull.number)
            .note(note)
            .body(escape_commands(body));
        self.call("edit a note", edit.build())?.send().await
    }

    pub(super) fn edit(&self, pull: &Pull) -> EditMergeRequestBuilder<'_> {
        let mut edit = EditMergeRequest::builder();
        edit.project(self.id()).merge_request(pull.number);
        edit
    }

    /// Creates a label, and ignores a refusal. GitLab refuses if the project or its group already has the label.
    pub(super) async fn create_label(&self, name: &str, colour: &str) -> Result<()> {
        let label = CreateLabel::builder()
            .project(self.id())
            .name(name)
            .color(format!("#{colour}"))
            .build();
        optional(
            self.call(&format!("create the label `{name}`"), label)?
                .send()
                .await,
        )
        .map(drop)
    }
}
