//! What only the operator decides: whoever sets the flags, the environment or the Action's inputs.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use crate::{
    config::Overrides,
    model::{ModelSettings, Models},
    net::{self, NetError},
    publish::Speaker,
    tracker::TrackerSettings,
};

/// A bad option is kept until it is needed, so that in CI the pull request is told of it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misconfigured(pub String);

#[derive(Clone)]
pub struct Operator {
    pub overrides: Result<Overrides, Misconfigured>,
    pub models: Result<Option<ModelSettings>, Misconfigured>,
    pub trackers: Result<TrackerSettings, Misconfigured>,
    pub has_model_key: bool,
    pub speaker: Speaker,
    pub ca_file: Option<PathBuf>,
    /// 0 means no limit.
    pub reviews_per_day: usize,
    /// Projects on the same forge, or git URLs, in which to look for users of what changed.
    pub other_repos: Vec<String>,
    /// Text from those and from trackers may be quoted on a public pull request.
    pub quote_private: bool,
    pub author_model: Option<String>,
    pub http: Arc<OnceLock<reqwest::Client>>,
}

impl Operator {
    /// With room for no model call at all.
    pub(super) fn without_budget(&self) -> Self {
        let mut operator = self.clone();
        if let Ok(Some(settings)) = &mut operator.models {
            settings.budget.tokens = Some(1);
        }
        operator
    }

    /// Made on first use: loading the system's certificates would take much of a commit hook's time.
    pub fn http(&self) -> Result<reqwest::Client, NetError> {
        if let Some(client) = self.http.get() {
            return Ok(client.clone());
        }
        let client = net::client(self.ca_file.as_deref())?;
        Ok(self.http.get_or_init(|| client).clone())
    }

    /// With a fresh budget. `None` when no model is named.
    pub fn models(&self) -> super::Result<Option<Models>> {
        let Some(settings) = self.models.as_ref().map_err(Clone::clone)? else {
            return Ok(None);
        };
        Ok(Some(
            Models::new(settings, self.http()?)
                .map_err(|error| Misconfigured(error.to_string()))?,
        ))
    }
}

impl Misconfigured {
    pub fn by(error: impl std::error::Error) -> Self {
        Self(error.to_string())
    }
}
