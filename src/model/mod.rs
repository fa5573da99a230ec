//! Asking a model for a typed answer. `conversation` holds the turns, `send` retries one request, and `wire` and
//! `cloud` speak to the providers.

mod budget;
mod cloud;
mod conversation;
mod error;
mod exchange;
mod failure;
mod price;
mod probe;
mod provider;
mod recording;
mod repair;
mod schema;
mod send;
mod settings;
#[cfg(test)]
mod tests;
mod wire;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::Semaphore;

use self::{budget::Meter, conversation::Question, schema::Shape, send::Route};
pub use self::{
    error::ModelError,
    price::Price,
    provider::{Access, ModelId, Provider},
    settings::{Budget, ModelSettings, Recording},
};
use crate::record::{Stage, Usage};

/// One question. `system` and `shared` are the prefix that providers cache, so they should repeat byte for byte.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub stage: Stage,
    /// Who asks: an agent's id, or the id of the finding being verified.
    pub name: &'a str,
    /// The repository's wish, granted if the operator allows that model.
    pub model: Option<&'a str>,
    pub system: &'a str,
    pub shared: &'a str,
    pub task: &'a str,
    pub tools: Option<&'a dyn Toolbox>,
}

#[async_trait]
pub trait Toolbox: Sync {
    fn tools(&self) -> Vec<ToolSpec>;
    /// A mistake, such as an unknown tool or a missing file, is explained in the text: the model can correct it.
    async fn call(&self, name: &str, arguments: Value) -> String;
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

/// The models of one review, with its budget and what it has spent. The clock starts when this is made.
#[derive(Clone)]
pub struct Models(Arc<Shared>);

struct Shared {
    settings: ModelSettings,
    main: Route,
    others: Vec<Route>,
    meter: Meter,
    slots: Semaphore,
    notes: Mutex<BTreeSet<String>>,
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
        Ok(Self(Arc::new(Shared {
            others: others.collect(),
            main,
            meter: Meter::new(settings.budget),
            slots: Semaphore::new(settings.concurrency.clamp(1, Semaphore::MAX_PERMITS)),
            notes: Mutex::default(),
            settings: settings.clone(),
        })))
    }

    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        ask: Ask<'_>,
    ) -> Result<T, ModelError> {
        let route = self.0.route(ask.model);
        let question = Question::new(ask, Shape::of::<T>()?);
        let answer = match &self.0.settings.recording {
            None => self.0.answer(route, &question).await,
            Some(Recording::Play(folder)) => {
                recording::play(folder, &route.id, &question, &self.0.meter)
            }
            Some(Recording::Record(folder)) => {
                let outcome = self.0.answer(route, &question).await;
                recording::record(folder, &route.id, &question, &outcome).and(outcome)
            }
        };
        serde_json::from_value(answer?)
            .map_err(|error| ModelError::malformed(&route.id, &error.to_string()))
    }

    /// The model that a wish leads to, as `provider/name`.
    pub fn model_name(&self, wish: Option<&str>) -> String {
        self.0.route(wish).id.to_string()
    }

    /// How much `Ask::shared` may hold. Every model has the window that the operator states.
    pub fn batch_chars(&self) -> usize {
        self.0.settings.batch_chars()
    }

    pub fn concurrency(&self) -> usize {
        self.0.settings.concurrency.max(1)
    }

    pub fn usage(&self) -> Usage {
        self.0.meter.usage()
    }

    /// What a reader of the review should know about its models. Never a cost.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = lock(&self.0.notes).clone();
        if self.is_played_back() {
            notes.insert("The model's answers were played back from a recording.".into());
        }
        notes.into_iter().collect()
    }

    pub fn is_played_back(&self) -> bool {
        self.0.settings.is_played_back()
    }
}

impl Shared {
    fn route(&self, wish: Option<&str>) -> &Route {
        let Some(wish) = wish else { return &self.main };
        let id = wish.parse::<ModelId>().ok();
        id.and_then(|id| self.find(&id)).unwrap_or_else(|| {
            self.note(format!(
                "The operator does not allow the model {wish}, so {} was used.",
                self.main.id
            ));
            &self.main
        })
    }

    fn find(&self, id: &ModelId) -> Option<&Route> {
        std::iter::once(&self.main)
            .chain(&self.others)
            .find(|route| route.id == *id)
    }

    async fn answer(&self, route: &Route, question: &Question<'_>) -> Result<Value, ModelError> {
        self.meter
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
            .settings
            .fallback
            .as_ref()
            .filter(|id| **id != route.id)
            .and_then(|id| self.find(id));
        match (conversation::hold(self, route, question).await, fallback) {
            (Err(outage), Some(fallback)) if outage.is_outage() => {
                tracing::warn!("{}; asking {} instead", outage.cause(), fallback.id);
                route.rest(&outage);
                let answer = conversation::hold(self, fallback, question).await?;
                self.note(format!(
                    "{} was unavailable, so {} answered in its place.",
                    route.id, fallback.id
                ));
                Ok(answer)
            }
            (outcome, _) => outcome,
        }
    }

    fn note(&self, note: String) {
        lock(&self.notes).insert(note);
    }
}

/// No update under these locks can be left half done, so a poisoned one is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
