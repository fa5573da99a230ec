//! A whole exchange with a model, for `doctor`. A server can pass a greeting and still fail on a tool's result.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Ask, ModelError, Models, Question, Shape, ToolSpec, Toolbox, conversation};
use crate::record::Stage;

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
        let parameters = json!({ "type": "object", "properties": {} });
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

    /// Asks for a tool call and then a structured answer. `Ok(false)`: the model answered, but used no tool.
    pub async fn probe(&self, wish: Option<&str>) -> Result<bool, ModelError> {
        let tool = WordTool::default();
        let ask = Ask {
            stage: Stage::Agent,
            name: "doctor",
            model: wish,
            system: "You are checking that a connection works.",
            shared: "",
            task: "Call get_word once, then give the word that it returns as `word`.",
            tools: Some(&tool),
        };
        // Not through `ask`, where the fallback would hide this model's failure.
        let (route, question) = (self.route(wish), Question::new(ask, Shape::of::<Echo>()?));
        let answer = self
            .shared
            .meter
            .in_time(conversation::hold(&self.shared, route, &question))
            .await?;
        tracing::debug!(
            "the model answered {:?}",
            serde_json::from_value::<Echo>(answer).map(|echo| echo.word)
        );
        Ok(tool.called.into_inner())
    }
}
