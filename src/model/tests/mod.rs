//! `Models` against a scripted HTTP server.

mod answers;
mod budgets;
mod failures;
mod providers;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::{
    Json, Router,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::record::Stage;

const KEY: &str = "plain-words-that-open-the-model";
const CLEAN: &str = r#"{"findings": []}"#;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Report {
    #[serde(default)]
    summary: String,
    findings: Vec<Found>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Found {
    line: u32,
    weight: Weight,
    earlier: Option<Weight>,
    fix: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Weight {
    /// Can wait.
    Low,
    VeryHigh,
}

#[derive(Clone)]
struct Seen {
    uri: String,
    body: Value,
}

struct Server {
    url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// `reply` is given the request's number, from 0, and its body.
    async fn start(
        reply: impl Fn(usize, &Value) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let log = seen.clone();
        let app = Router::new().fallback(move |uri: Uri, Json(body): Json<Value>| async move {
            let mut log = log.lock().unwrap();
            let response = reply(log.len(), &body);
            log.push(Seen {
                uri: uri.to_string(),
                body,
            });
            response
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, app).await });
        Self { url, seen }
    }

    /// The last body repeats.
    async fn replying(bodies: Vec<Value>) -> Self {
        Self::start(move |number, _| ok(bodies[number.min(bodies.len() - 1)].clone())).await
    }

    /// Sends `first` once, and `then` from there on.
    async fn after(first: Response, then: Value) -> Self {
        let first = Arc::new(Mutex::new(Some(first)));
        Self::start(move |_, _| {
            first
                .lock()
                .unwrap()
                .take()
                .unwrap_or_else(|| ok(then.clone()))
        })
        .await
    }

    fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    fn settings(&self, model: &str) -> ModelSettings {
        settings_at(&self.url, model)
    }

    fn models(&self) -> Models {
        models(&self.settings("openai-compatible/small"))
    }
}

fn settings_at(url: &str, model: &str) -> ModelSettings {
    let mut settings = ModelSettings::new(model.parse().unwrap());
    let access = Access {
        credentials: Credentials::Key(KEY.into()),
        base_url: url.parse().ok(),
        region: None,
        project: Some("shop".into()),
    };
    settings.access.insert(settings.model.provider, access);
    settings
}

fn models(settings: &ModelSettings) -> Models {
    Models::new(
        settings,
        reqwest::Client::builder().no_proxy().build().unwrap(),
    )
    .unwrap()
}

fn ok(body: Value) -> Response {
    Json(body).into_response()
}

fn refusal(status: u16, message: &str) -> Response {
    (
        StatusCode::from_u16(status).unwrap(),
        Json(json!({ "error": { "message": message } })),
    )
        .into_response()
}

fn completion(message: Value, finish_reason: &str) -> Value {
    json!({
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 600 } },
    })
}

fn says(text: &str) -> Value {
    completion(json!({ "role": "assistant", "content": text }), "stop")
}

fn calls_tool(arguments: &str) -> Value {
    let call = json!({ "id": "call_1", "type": "function", "function": { "name": "read", "arguments": arguments } });
    completion(
        json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
        "tool_calls",
    )
}

struct FileTool;

#[async_trait]
impl Toolbox for FileTool {
    fn tools(&self) -> Vec<ToolSpec> {
        let parameters =
            json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        vec![ToolSpec {
            name: "read".into(),
            description: "Reads a file.".into(),
            parameters,
        }]
    }

    async fn call(&self, _name: &str, arguments: Value) -> String {
        match arguments["path"].as_str().unwrap() {
            ".env" => format!("loaded {KEY}"),
            "huge" => "é".repeat(200_000),
            path => format!("text of {path}"),
        }
    }
}

const ASK: Ask<'static> = Ask {
    stage: Stage::Agent,
    name: "correctness",
    priority: Priority::Normal,
    model: None,
    system: "You review.",
    shared: "The diff.",
    task: "Find bugs.",
    tools: Some(&FileTool),
};

async fn ask(models: &Models) -> Result<Report, ModelError> {
    models.ask(ASK).await
}
