//! The settings that only the operator controls, through flags, the environment or the Action's inputs.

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
    /// The daily limit on reviews of one pull request, or 0 for no limit.
    pub reviews_per_day: usize,
    /// The daily limit on replies in one pull request, or 0 for no limit.
    pub replies_per_day: usize,
    /// Other repositories to search for uses of the changed code: projects on the same forge, or git URLs.
    pub other_repos: Vec<String>,
    /// Whether text from other repositories and from trackers may be quoted on a public pull request.
    pub quote_private: bool,
    pub author_model: Option<String>,
    pub http: Arc<OnceLock<reqwest::Client>>,
}

impl Operator {
    /// Loads the rules in `tree`, and applies the operator's overrides to them.
    pub async fn load_rules(&self, tree: Option<&Tree>) -> error::Result<Rules> {
        let overrides = self.overrides.clone()?;
        let http = if overrides.remote_bases.is_empty() {
            None
        } else {
            Some(self.http()?)
        };
        Ok(config::load(tree, &overrides, http.as_ref()).await?)
    }

    /// Returns the HTTP client. It is created on first use, because loading the system's certificates would take much
    /// of a commit hook's time.
    pub fn http(&self) -> Result<reqwest::Client, NetError> {
        if let Some(client) = self.http.get() {
            return Ok(client.clone());
        }
        let client = net::client(self.ca_file.as_deref())?;
        Ok(self.http.get_or_init(|| client).clone())
    }

    /// Returns the limits of a review, or `None` if no model is configured.
    pub fn budget(&self) -> Option<Budget> {
        Some(self.models.as_ref().ok()?.as_ref()?.budget)
    }

    /// Returns a copy with other limits.
    pub fn with_budget(&self, budget: Budget) -> Self {
        let mut operator = self.clone();
        if let Ok(Some(settings)) = &mut operator.models {
            settings.budget = budget;
        }
        operator
    }

    /// Returns the models with an unused budget, or `None` if no model is configured.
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
