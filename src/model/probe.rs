//! Tests a model for `doctor`. The test includes a tool call, because a server can answer a simple prompt and still
//! reject a tool result.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Ask, ModelError, Models, Priority, Question, Shape, ToolSpec, Toolbox,
    answer_limit::AnswerLimit,
    conversation::{self, Conversation},
    retries::Fallback,
    route::Route,
    send::{Sender, Sent},
};
use crate::record::Stage;

const TEST_QUESTION: Ask<'static> = Ask {
    stage: Stage::Agent,
    name: "doctor",
    priority: Priority::Normal,
    model: None,
    system: "You are checking that a connection works.",
    shared: "",
    task: "Give the shortest answer that you can.",
    tools: None,
};
/// The lowest length limit that every provider takes.
const PROBE_TOKENS: u32 = 16;

#[derive(Deserialize, JsonSchema)]
struct Echo {
    word: String,
}

#[derive(Default)]
struct WordTool {
    called: AtomicBool,
}

#[async_trait]
impl Toolbox for WordTool {
    fn tools(&self) -> Vec<ToolSpec> {
        let parameters = json!({ "type": "object", "properties": {}, "required": [], "additionalProperties": false });
        vec![ToolSpec {
            name: "get_word".into(),
            description: "Returns the word.".into(),
            parameters,
        }]
    }

    async fn call(&self, _name: &str, _arguments: Value) -> String {
        self.called.store(true, Ordering::Relaxed);
        "lantern".into()
    }
}

impl Models {
    pub fn fallback_name(&self) -> Option<String> {
        self.shared
            .settings
            .fallback
            .as_ref()
            .map(ToString::to_string)
    }

    /// Asks for a tool call and then a structured answer. Returns whether the model called the tool.
    pub async fn probe(&self, requested: Option<&str>) -> Result<bool, ModelError> {
        let tool = WordTool::default();
        let ask = Ask {
            task: "Call get_word once, then give the word that it returns as `word`.",
            tools: Some(&tool),
            ..TEST_QUESTION
        };
        let question = Question::new(ask, Shape::of::<Echo>()?);
        let ticket = self.shared.meter.join(question.stage, question.priority);
        // Do not use `ask`: the fallback would hide this model's failure.
        let sender = Sender::new(
            &self.shared,
            self.route(requested),
            &question,
            &ticket,
            Fallback::Absent,
        );
        let answer = self
            .shared
            .meter
            .within_time_budget(conversation::run(sender))
            .await?;
        tracing::debug!(
            "the model answered {:?}",
            serde_json::from_value::<Echo>(answer).map(|echo| echo.word)
        );
        Ok(tool.called.load(Ordering::Relaxed))
    }

    /// Tests whether the server accepts a schema, with a minimal answer limit. A rejection is recorded in the notes.
    pub async fn probe_schema(
        &self,
        requested: Option<&str>,
        stage: Stage,
        shape: Arc<Shape>,
    ) -> Result<(), ModelError> {
        let question = Question::new(
            Ask {
                stage,
                ..TEST_QUESTION
            },
            shape,
        );
        match self
            .shared
            .meter
            .within_time_budget(self.send_once(self.route(requested), &question))
            .await
        {
            Err(
                ModelError::Truncated { .. }
                | ModelError::Overflow { .. }
                | ModelError::Declined { .. },
            ) => Ok(()),
            outcome => outcome,
        }
    }

    async fn send_once(&self, route: &Route, question: &Question<'_>) -> Result<(), ModelError> {
        let ticket = self.shared.meter.join(question.stage, question.priority);
        let mut sender = Sender::new(&self.shared, route, question, &ticket, Fallback::Absent);
        sender.limit = AnswerLimit::fixed(PROBE_TOKENS);
        loop {
            let capabilities = route.capabilities(&question.shape.digest);
            let conversation = Conversation::open(question, capabilities, &self.shared.settings);
            if !matches!(
                sender.send(&capabilities, &conversation.request()).await?,
                Sent::Adapted
            ) {
                return Ok(());
            }
        }
    }
}
