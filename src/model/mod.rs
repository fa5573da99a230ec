//! Asks a model a question and returns a typed answer. Start at [`Models::ask`].
//!
//! `conversation` runs the turns. `send` sends each request within the `budget`. `api` builds the request in the format
//! that `capabilities` selects for the model.

mod access;
mod answer_limit;
mod api;
mod ask;
mod aws_signer;
mod budget;
mod capabilities;
mod conform;
mod conversation;
mod credentials;
mod error;
mod exchange;
mod failure;
mod family;
mod lock;
mod loose_json;
mod prefixes;
mod price;
mod probe;
mod provider;
mod question;
mod rate_limit;
mod recording;
mod refusal;
pub mod repair;
mod reply_check;
mod retries;
mod route;
mod schema;
mod send;
mod settings;
mod shared;
#[cfg(test)]
mod tests;
mod throttle;
mod transport;
mod truncation;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::{
    access::Access,
    ask::{Ask, Priority, ToolSpec, Toolbox},
    credentials::Credentials,
    error::ModelError,
    price::Price,
    provider::{ModelId, Provider},
    schema::Shape,
    settings::{Budget, Effort, ModelSettings, Recording},
};
use self::{
    budget::CostEstimate,
    exchange::{PromptSize, tokens_in},
    question::Question,
    retries::Fallback,
    route::Route,
    send::Sender,
    shared::Shared,
};
use crate::record::Usage;
pub use lock::lock;

/// The models of one review, with its budget and usage. The time budget starts when this is created.
#[derive(Clone)]
pub struct Models {
    shared: Arc<Shared>,
    main: Arc<Route>,
    others: Arc<[Route]>,
}

impl Models {
    pub fn new(settings: &ModelSettings, http: reqwest::Client) -> Result<Self, ModelError> {
        settings.check()?;
        let main = Route::new(&settings.model, settings, &http);
        let others = settings
            .allowed
            .iter()
            .chain(&settings.fallback)
            .map(|id| Route::new(id, settings, &http));
        Ok(Self {
            shared: Arc::new(Shared::new(settings)),
            main: Arc::new(main),
            others: others.collect(),
        })
    }

    /// Asks a question, and returns the answer after validating it against the schema of `T`.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        ask: Ask<'_>,
    ) -> Result<T, ModelError> {
        let route = self.route(ask.model);
        let question = Question::new(ask, Shape::of::<T>()?);
        let answer = match &self.shared.settings.recording {
            None => self.answer(route, &question).await,
            Some(Recording::Play(folder)) => {
                recording::play(folder, &route.id, &question, &self.shared.meter)
            }
            Some(Recording::Record(folder)) => {
                let outcome = self.answer(route, &question).await;
                recording::record(folder, &route.id, &question, &outcome).and(outcome)
            }
        };
        serde_json::from_value(answer?)
            .map_err(|error| ModelError::malformed(&route.id, &error.to_string()))
    }

    /// Reserves budget for verifying a finding with a prompt of this size. Findings with the same key are verified
    /// once.
    pub fn expect_verification(&self, requested: Option<&str>, key: String, prompt_bytes: usize) {
        let estimate = self.estimate(requested, prompt_bytes);
        self.shared.meter.expect_verification(key, &estimate);
    }

    /// Returns whether the remaining budget covers `calls` calls to the main model, with prompts of this size.
    pub fn can_pay_for(&self, calls: usize, prompt_bytes: usize) -> bool {
        self.shared
            .meter
            .can_pay_for(calls, &self.estimate(None, prompt_bytes))
    }

    fn estimate(&self, requested: Option<&str>, prompt_bytes: usize) -> CostEstimate {
        let size = PromptSize {
            tokens: tokens_in(prompt_bytes),
            cached: 0,
        };
        CostEstimate::new(self.route(requested).pricing(&self.shared.settings), size)
    }

    /// Returns the `provider/name` of the requested model if the operator allows it, or else of the main model.
    pub fn model_name(&self, requested: Option<&str>) -> String {
        self.route(requested).id.to_string()
    }

    /// Returns the maximum length of `Ask::shared`. All models are assumed to have the configured context window.
    pub fn batch_chars(&self) -> usize {
        self.shared.settings.batch_chars()
    }

    pub fn concurrency(&self) -> usize {
        self.shared.settings.concurrency.max(1)
    }

    pub fn usage(&self) -> Usage {
        self.shared.meter.usage()
    }

    /// Returns the notes about models to show in the review. They never include costs.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.shared.notes();
        if self.is_played_back() {
            notes.insert("The model's answers were played back from a recording.".into());
        }
        notes.into_iter().collect()
    }

    pub fn is_played_back(&self) -> bool {
        self.shared.settings.is_played_back()
    }

    fn route(&self, requested: Option<&str>) -> &Route {
        let Some(requested) = requested else {
            return &self.main;
        };
        let id = requested.parse::<ModelId>().ok();
        id.and_then(|id| self.find(&id)).unwrap_or_else(|| {
            self.shared.note(format!(
                "The operator does not allow the model {requested}, so {} was used.",
                self.main.id
            ));
            &self.main
        })
    }

    fn find(&self, id: &ModelId) -> Option<&Route> {
        std::iter::once(&*self.main)
            .chain(self.others.iter())
            .find(|route| route.id == *id)
    }

    async fn answer(&self, route: &Route, question: &Question<'_>) -> Result<Value, ModelError> {
        self.shared
            .meter
            .within_time_budget(self.answer_or_fall_back(route, question))
            .await
    }

    /// Asks the model, and then the fallback if there is an outage.
    ///
    /// The fallback starts a new conversation, because turns cannot be moved between providers.
    async fn answer_or_fall_back(
        &self,
        route: &Route,
        question: &Question<'_>,
    ) -> Result<Value, ModelError> {
        let fallback = self
            .shared
            .settings
            .fallback
            .as_ref()
            .filter(|id| **id != route.id)
            .and_then(|id| self.find(id));
        let ticket = self.shared.meter.join(question.stage, question.priority);
        let ask = |route, fallback| {
            conversation::run(Sender::new(
                &self.shared,
                route,
                question,
                &ticket,
                fallback,
            ))
        };
        let Some(fallback) = fallback else {
            return ask(route, Fallback::Absent).await;
        };
        let outage = match ask(route, Fallback::Available).await {
            Err(outage) if outage.is_outage() => outage,
            outcome => return outcome,
        };
        tracing::warn!("{}; asking {} instead", outage.cause(), fallback.id);
        match (ask(fallback, Fallback::Absent).await, outage) {
            (Ok(answer), _) => {
                self.shared.note(format!(
                    "{} was unavailable, so {} answered in its place.",
                    route.id, fallback.id
                ));
                Ok(answer)
            }
            // The fallback is down too, so wait for the first model's rate limit to end.
            (Err(error), ModelError::RateLimited { .. }) if error.is_outage() => {
                route.end_cooldown();
                ask(route, Fallback::Absent).await
            }
            (error, _) => error,
        }
    }
}
