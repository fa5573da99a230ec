//! What only the operator decides: whoever sets the flags, the environment or the Action's inputs.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use crate::{
    config::{self, Overrides, Rules},
    error::{self, Misconfigured},
    git::Tree,
    model::{Budget, ModelSettings, Models},
    net::{self, NetError},
    snapshot::BotIdentity,
    tracker::TrackerSettings,
};

#[derive(Clone)]
pub struct Operator {
    pub overrides: Result<Overrides, Misconfigured>,
    pub models: Result<Option<ModelSettings>, Misconfigured>,
    pub trackers: Result<TrackerSettings, Misconfigured>,
    pub has_model_key: bool,
    pub bot: BotIdentity,
    pub ca_file: Option<PathBuf>,
    /// 0 means no limit.
    pub reviews_per_day: usize,
    /// 0 means no limit.
    pub replies_per_day: usize,
    /// Projects on the same forge, or git URLs, in which to look for users of what changed.
    pub other_repos: Vec<String>,
    /// Text from those and from trackers may be quoted on a public pull request.
    pub quote_private: bool,
    pub author_model: Option<String>,
    pub http: Arc<OnceLock<reqwest::Client>>,
}

impl Operator {
    /// Loads the rules in `tree`, with what the operator sets over them.
    pub async fn load_rules(&self, tree: Option<&Tree>) -> error::Result<Rules> {
        let overrides = self.overrides.clone()?;
        let http = if overrides.remote_bases.is_empty() {
            None
        } else {
            Some(self.http()?)
        };
        Ok(config::load(tree, &overrides, http.as_ref()).await?)
    }

    /// The HTTP client. It is made on first use: loading the system's certificates would take much of a commit hook's time.
    pub fn http(&self) -> Result<reqwest::Client, NetError> {
        if let Some(client) = self.http.get() {
            return Ok(client.clone());
        }
        let client = net::client(self.ca_file.as_deref())?;
        Ok(self.http.get_or_init(|| client).clone())
    }

    /// The limits of a review. `None` when no model is set up.
    pub fn budget(&self) -> Option<Budget> {
        Some(self.models.as_ref().ok()?.as_ref()?.budget)
    }

    /// The same settings, with other limits.
    pub fn with_budget(&self, budget: Budget) -> Self {
        let mut operator = self.clone();
        if let Ok(Some(settings)) = &mut operator.models {
            settings.budget = budget;
        }
        operator
    }

    /// The models, with a fresh budget. `None` when no model is named.
    pub fn models(&self) -> error::Result<Option<Models>> {
        let Some(settings) = self.models.as_ref().map_err(Clone::clone)? else {
            return Ok(None);
        };
        Ok(Some(
            Models::new(settings, self.http()?)
                .map_err(|error| Misconfigured(error.to_string()))?,
        ))
    }
}
