//! One question to a model, and the calls that were made to answer it.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use super::{Ask, Priority, ToolSpec, Toolbox, lock::lock, schema::Shape};
use crate::{
    digest::digest,
    record::{Call, Stage},
    redact::mask,
};

/// An `Ask` with its secrets masked, ready to send.
pub struct Question<'a> {
    pub stage: Stage,
    pub name: &'a str,
    pub priority: Priority,
    pub shape: Arc<Shape>,
    pub system: Cow<'a, str>,
    pub shared: Cow<'a, str>,
    pub task: Cow<'a, str>,
    pub toolbox: Option<&'a dyn Toolbox>,
    pub tools: Vec<ToolSpec>,
    calls: Mutex<Vec<Call>>,
}

impl<'a> Question<'a> {
    pub fn new(ask: Ask<'a>, shape: Arc<Shape>) -> Self {
        Self {
            stage: ask.stage,
            name: ask.name,
            priority: ask.priority,
            shape,
            system: mask(ask.system),
            shared: mask(ask.shared),
            task: mask(ask.task),
            toolbox: ask.tools,
            tools: ask.tools.map(Toolbox::tools).unwrap_or_default(),
            calls: Mutex::default(),
        }
    }

    /// Returns a digest of the model's name and everything in the first request.
    pub fn digest(&self, model: &str) -> String {
        let definitions = serde_json::json!([self.shape.strict, self.tools]).to_string();
        digest([model, &self.system, &self.shared, &self.task, &definitions])
    }

    /// Returns whether the review is complete without this answer. Such a question's failure must not delay the others.
    pub fn is_optional(&self) -> bool {
        self.stage == Stage::Summary
    }

    pub fn log(&self, call: Option<Call>) {
        lock(&self.calls).extend(call);
    }

    pub fn calls(&self) -> Vec<Call> {
        lock(&self.calls).clone()
    }
}
