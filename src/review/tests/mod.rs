//! The setup for tests that review real repositories with a scripted model behind a real HTTP server.

mod grounding;
mod memory;
mod modes;
mod reading;
mod selecting;

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::StatusCode, response::IntoResponse};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{PreviousReview, ReviewRequest, review_and_decide};
use crate::{
    config::Rules,
    context::Intent,
    findings::{Dismissal, NO_FILE, Status},
    git::{Tree, testing::TestRepo},
    model::{Access, ModelSettings},
    policy::Scope,
    record::*,
    redact,
    state::{Run, State},
    store::result_v1::{Finding, Review, WithheldReason},
    target::{
        Operator, ReviewTarget, Selection,
        local::{self, LocalChange},
    },
};

const PAGE: &str = "def page(items, size):\n    return items[:size]\n";
const BUGGY: &str = "def page(items, size):\n    return items[:size - 1]\n";
const BUG: &str = "return items[:size - 1]";

#[derive(Clone)]
struct Call {
    /// The top-level property of the answer's schema, which identifies the stage.
    asks_for: &'static str,
    prompt: String,
    has_tools: bool,
}

type Answer = Result<Value, StatusCode>;
type Script = Box<dyn Fn(&Call) -> Option<Answer> + Send>;

/// The scripted model. By default, every agent reports each planted claim whose `cue` or quote is in its prompt, and
/// verification confirms it.
#[derive(Default)]
struct Model {
    planted: Vec<Value>,
    script: Option<Script>,
    calls: Vec<Call>,
}

impl Model {
    fn answer(&mut self, request: &Value) -> Answer {
        let properties = &request["response_format"]["json_schema"]["schema"]["properties"];
        let stages = [
            "agents", "findings", "verdict", "criteria", "labels", "hunks", "summary",
        ];
        let asks_for = stages
            .into_iter()
            .filter(|name| properties.get(name).is_some())
            .exactly_one()
            .unwrap();
        let prompt = request["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it["content"].as_str())
            .join("\n");
        let call = Call {
            asks_for,
            prompt,
            has_tools: request.get("tools").is_some(),
        };
        self.calls.push(call.clone());
        let is_shown = |claim: &&Value| {
            call.prompt.contains(
                claim
                    .get("cue")
                    .unwrap_or(&claim["quote"])
                    .as_str()
                    .unwrap(),
            )
        };
        self.script
            .as_ref()
            .and_then(|script| script(&call))
            .unwrap_or_else(|| match asks_for {
                "findings" => {
                    Ok(json!({ "findings": self.planted.iter().filter(is_shown).collect_vec() }))
                }
                "verdict" => {
                    let is_claimed = |claim: &&Value| {
                        let text = claim["description"].as_str();
                        text.is_some_and(|text| call.prompt.contains(text))
                    };
                    let claim = self.planted.iter().rfind(is_claimed);
                    let severity = claim.map_or(json!("high"), |claim| claim["severity"].clone());
                    Ok(json!({ "verdict": "confirmed", "severity": severity }))
                }
                "summary" => Ok(json!({ "summary": "This change edits a few files." })),
                other => Ok(json!({ other: [] })),
            })
    }
}

/// A change, and the state that its reviews have left.
struct Pull {
    repo: TestRepo,
    base: Tree,
    head: Tree,
    rules: Rules,
    mode: Mode,
    intent: Intent,
    state: State,
    scope: Scope,
    context_tokens: u32,
    model: Arc<Mutex<Model>>,
}

impl Pull {
    fn new(before: &[(&str, &str)], after: &[(&str, &str)]) -> Self {
        let repo = TestRepo::new();
        let base = repo.commit(before);
        let head = repo.commit(after);
        Self {
            repo,
            base,
            head,
            rules: Rules::default(),
            mode: Mode::default(),
            intent: Intent::default(),
            state: State::default(),
            scope: Scope::Changes,
            context_tokens: 128_000,
            model: Arc::default(),
        }
    }

    fn with_bug() -> Self {
        let pull = Self::new(&[("page.py", PAGE)], &[("page.py", BUGGY)]);
        pull.plant([claim(BUG, "The last item of each page is skipped.")]);
        pull
    }

    fn push(&mut self, files: &[(&str, &str)]) {
        self.head = self.repo.commit(files);
    }

    fn plant(&self, claims: impl IntoIterator<Item = Value>) {
        self.model.lock().unwrap().planted = claims.into_iter().collect();
    }

    fn script(&self, script: impl Fn(&Call) -> Option<Answer> + Send + 'static) {
        self.model.lock().unwrap().script = Some(Box::new(script));
    }

    fn answers(&self, stage: &'static str, answer: Answer) {
        self.script(move |call| (call.asks_for == stage).then(|| answer.clone()));
    }

    /// Returns the model calls of the last review.
    fn calls(&self) -> Vec<Call> {
        self.model.lock().unwrap().calls.clone()
    }

    fn prompts(&self, stage: &str) -> Vec<String> {
        self.calls()
            .into_iter()
            .filter(|call| call.asks_for == stage)
            .map(|call| call.prompt)
            .collect()
    }

    async fn operator(&self) -> Operator {
        let model = self.model.clone();
        model.lock().unwrap().calls.clear();
        let app = Router::new().fallback(move |Json(request): Json<Value>| async move {
            let answer = model.lock().unwrap().answer(&request);
            let choice = |answer: Value| json!({ "message": { "role": "assistant", "content": answer.to_string() }, "finish_reason": "stop" });
            answer.map(|answer| Json(json!({ "choices": [choice(answer)] }))).into_response()
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}/v1", listener.local_addr().unwrap())
            .parse()
            .ok();
        tokio::spawn(async { axum::serve(listener, app).await });
        // This model family accepts a schema and tools in one request, and this version has no known price.
        let mut settings = ModelSettings::new("openai-compatible/gemini-9".parse().unwrap());
        settings.access.insert(
            settings.model.provider,
            Access {
                base_url,
                ..Access::default()
            },
        );
        settings.context_tokens = Some(self.context_tokens);
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Operator {
            overrides: Ok(Default::default()),
            models: Ok(Some(settings)),
            trackers: Ok(Default::default()),
            has_model_key: true,
            bot: Default::default(),
            ca_file: None,
            reviews_per_day: 0,
            replies_per_day: 0,
            other_repos: Vec::new(),
            quote_private: false,
            author_model: None,
            http: Arc::new(http.into()),
        }
    }

    async fn review(&mut self) -> Review {
        let operator = self.operator().await;
        let range = LocalChange::Range {
            base: Some(self.base.id().to_string()),
            head: Some(self.head.id().to_string()),
        };
        let loaded = local::load(
            self.repo.repo.work_tree().unwrap(),
            range,
            local::Choices::default(),
            &operator,
        )
        .await
        .unwrap();
        let mut target = ReviewTarget {
            selection: Arc::new(Selection::of(&loaded.change, &self.rules, Some(&self.base))),
            rules: Arc::new(self.rules.clone()),
            intent: self.intent.clone(),
            local_notes: Vec::new(),
            ..loaded
        };
        target
            .revision
            .description
            .clone_from(&self.intent.description);
        let request = ReviewRequest {
            mode: self.mode,
            previous: Some(PreviousReview {
                state: &self.state,
                scope: self.scope,
            }),
            ..ReviewRequest::local(&target, &operator, &|progress| assert!(progress.total > 0))
        };
        let report = review_and_decide(request, None).await.unwrap();
        self.scope = Scope::Changes;
        self.state.add_review(report.review.clone(), Run::default());
        let mut result = Review::of_report(&report, String::new());
        result
            .findings
            .retain(|finding| finding.found_by != ["policy"]);
        result.notes.retain(|note| !note.contains("no known price"));
        result.findings.sort_by_key(Finding::place);
        result
    }

    fn dismiss_all(&mut self, reason: &str) {
        let dismissal = Dismissal {
            reason: reason.into(),
            ..Dismissal::default()
        };
        self.state
            .findings
            .iter_mut()
            .for_each(|finding| finding.status = Status::Dismissed(dismissal.clone()));
    }
}

fn claim(quote: &str, description: &str) -> Value {
    json!({
        "file": "page.py", "line": 2, "quote": quote, "description": description,
        "category": "logic-error", "label": "issue", "severity": "high",
    })
}

fn with(mut claim: Value, field: &str, value: impl Into<Value>) -> Value {
    claim[field] = value.into();
    claim
}

fn only<T>(items: &[T]) -> &T {
    assert_eq!(items.len(), 1);
    &items[0]
}

/// Returns `count` distinct lines, so that none counts as moved.
fn lines(name: &str, count: usize) -> String {
    (0..count)
        .map(|number| format!("{name}_{number} = {number}\n"))
        .collect()
}

fn outcomes(review: &Review) -> Vec<(&str, Outcome)> {
    review
        .coverage
        .iter()
        .map(|file| (file.path.as_str(), file.outcome))
        .collect()
}

fn ran(review: &Review) -> Vec<&str> {
    review
        .agents
        .iter()
        .filter(|agent| agent.status == AgentStatus::Ran)
        .map(|agent| &*agent.id)
        .sorted()
        .collect()
}

const REFUSED: Answer = Err(StatusCode::BAD_REQUEST);

fn rejected() -> Answer {
    Ok(json!({ "reasoning": "The caller adds one.", "verdict": "rejected", "severity": "info" }))
}
