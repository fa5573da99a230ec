//! Asks a model for a typed answer. `conversation` holds the turns, `send` sends each within the `budget`, and `api`
//! writes it in the form that `capabilities` lists for the model.

mod access;
mod answer_limit;
mod api;
mod ask;
mod budget;
mod capabilities;
mod conform;
mod conversation;
mod credentials;
mod cut;
mod error;
mod exchange;
mod failure;
mod family;
mod flaw;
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
    budget::Quote,
    exchange::{PromptSize, tokens_in},
    question::Question,
    retries::Fallback,
    route::Route,
    send::Sender,
    shared::Shared,
};
use crate::record::Usage;
pub use lock::lock;

/// The models of one review, with its budget and what it has spent. The clock starts when this is made.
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

    /// Keeps money for verifying a finding with a prompt of this length. Findings with one key are verified once.
    pub fn expect_verification(&self, wish: Option<&str>, key: String, prompt_bytes: usize) {
        let quote = self.quote(wish, prompt_bytes);
        self.shared.meter.expect_verification(key, &quote);
    }

    /// Whether what is left of the budget pays for so many calls to the main model, with prompts of this length.
    pub fn can_pay_for(&self, calls: usize, prompt_bytes: usize) -> bool {
        self.shared
            .meter
            .can_pay_for(calls, &self.quote(None, prompt_bytes))
    }

    fn quote(&self, wish: Option<&str>, prompt_bytes: usize) -> Quote {
        let size = PromptSize {
            tokens: tokens_in(prompt_bytes),
            cached: 0,
        };
        Quote::new(self.route(wish).tariff(&self.shared.settings), size)
    }

    /// The model that a wish leads to, as `provider/name`.
    pub fn model_name(&self, wish: Option<&str>) -> String {
        self.route(wish).id.to_string()
    }

    /// How much `Ask::shared` may hold. Every model has the window that the operator states.
    pub fn batch_chars(&self) -> usize {
        self.shared.settings.batch_chars()
    }

    pub fn concurrency(&self) -> usize {
        self.shared.settings.concurrency.max(1)
    }

    pub fn usage(&self) -> Usage {
        self.shared.meter.usage()
    }

    /// What a reader of the review should know about its models. Never a cost.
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

    fn route(&self, wish: Option<&str>) -> &Route {
        let Some(wish) = wish else { return &self.main };
        let id = wish.parse::<ModelId>().ok();
        id.and_then(|id| self.find(&id)).unwrap_or_else(|| {
            self.shared.note(format!(
                "The operator does not allow the model {wish}, so {} was used.",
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
            .in_time(self.answer_or_fall_back(route, question))
            .await
    }

    /// The fallback starts the conversation afresh: one provider's turns mean nothing to another.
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
            conversation::hold(Sender::new(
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
            // With no fallback after all, the rate limit is waited out.
            (Err(error), ModelError::RateLimited { .. }) if error.is_outage() => {
                route.end_rest();
                ask(route, Fallback::Absent).await
            }
            (error, _) => error,
        }
    }
}
