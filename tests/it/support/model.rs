//! A fake model with the chat completions API. The test scripts its replies.

use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::{Request, Response, Running, Server};

pub const MODEL_KEY: &str = "scripted-model-key";
/// The model's default summary of any change.
pub const SUMMARY: &str = "This change edits a few files.";
/// The line before a schema that is written in the prompt.
const SCHEMA_FOLLOWS: &str = "Reply with one JSON object that fits this schema, and nothing else:";

/// The stage of a review that a call belongs to. It is recognised by a top-level property of the answer's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Reply,
    Triage,
    Agent,
    Verification,
    Criteria,
    Labels,
    Summary,
    Other,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub stage: Stage,
    /// The text of every message.
    pub prompt: String,
    /// The request in the format of chat completions, whichever API it was sent to.
    pub request: Value,
    schema: Value,
}

impl Call {
    pub(super) fn read(request: Value) -> Self {
        let messages = request["messages"].as_array().into_iter().flatten();
        let prompt = messages
            .map(|message| text_of(&message["content"]))
            .collect::<Vec<_>>()
            .join("\n");
        let schema = match &request["response_format"]["json_schema"]["schema"] {
            Value::Null => schema_in(&prompt).unwrap_or_default(),
            sent => sent.clone(),
        };
        let mut call = Self {
            stage: Stage::Other,
            prompt,
            request,
            schema,
        };
        let stages = [
            ("reply", Stage::Reply),
            ("agents", Stage::Triage),
            ("hunks", Stage::Triage),
            ("findings", Stage::Agent),
            ("verdict", Stage::Verification),
            ("summary", Stage::Summary),
            ("criteria", Stage::Criteria),
            ("labels", Stage::Labels),
        ];
        call.stage = stages
            .iter()
            .find(|(name, _)| call.asks_for(name))
            .map_or(Stage::Other, |(_, stage)| *stage);
        call
    }

    /// Returns the schema for the answer: the request's, or else the one in the prompt.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    pub fn asks_for(&self, property: &str) -> bool {
        self.schema()["properties"].get(property).is_some()
    }

    /// Returns the claim in a verification prompt, without the code and the other findings before it.
    pub fn claim(&self) -> &str {
        self.prompt
            .split_once("# The claim")
            .map_or("", |(_, claim)| claim)
    }

    /// Returns the severity that an earlier verification gave the claim.
    fn earlier_grade(&self) -> Option<&str> {
        let (_, after) = self.claim().split_once("graded it `")?;
        after.split('`').next()
    }

    pub fn model(&self) -> &str {
        self.request["model"].as_str().unwrap()
    }

    pub fn has_tools(&self) -> bool {
        self.request["tools"]
            .as_array()
            .is_some_and(|tools| !tools.is_empty())
    }

    pub fn tool_results(&self) -> Vec<String> {
        let messages = self.request["messages"].as_array().into_iter().flatten();
        messages
            .filter(|message| message["role"] == "tool")
            .map(|message| text_of(&message["content"]))
            .collect()
    }
}

fn schema_in(prompt: &str) -> Option<Value> {
    let (_, after) = prompt.rsplit_once(SCHEMA_FOLLOWS)?;
    serde_json::from_str(after.lines().nth(1)?).ok()
}

pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| text_of(&part["text"])).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// A JSON answer. Missing fields are filled in from the schema.
    Json(Value),
    Text(String),
    Tool(&'static str, Value),
    Truncated,
    Refusal,
    Status(u16),
}

/// A finding that every agent reports when its quote is in the prompt, and that verification confirms.
#[derive(Clone, Debug)]
pub struct Bug {
    fields: Value,
    cue: String,
    confirmed: bool,
    /// The severity that verification gives it, if that differs from the one that agents report.
    grade: Option<&'static str>,
}

impl Bug {
    /// Creates a bug with the label `issue` and high severity.
    pub fn new(file: &str, line: u32, quote: &str, description: &str) -> Self {
        let fields = json!({
            "file": file, "line": line, "quote": quote, "description": description, "severity": "high",
            "label": "issue", "category": "logic-error", "remediation": "Correct it.", "replacement": null,
        });
        Self {
            fields,
            cue: quote.lines().next().unwrap_or_default().trim().to_owned(),
            confirmed: true,
            grade: None,
        }
    }

    /// Sets any field of the finding: `severity`, `label`, `replacement`, `unrepairable`.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    /// Makes agents report the bug when the prompt contains `cue`, instead of its quote.
    pub fn on_seeing(self, cue: &str) -> Self {
        Self {
            cue: cue.into(),
            ..self
        }
    }

    pub fn rejected(self) -> Self {
        Self {
            confirmed: false,
            ..self
        }
    }

    /// Makes verification give the bug this severity.
    pub fn graded(self, severity: &'static str) -> Self {
        Self {
            grade: Some(severity),
            ..self
        }
    }

    fn grade(&self) -> Value {
        self.grade
            .map_or_else(|| self.fields["severity"].clone(), Value::from)
    }

    pub fn description(&self) -> &str {
        self.fields["description"].as_str().unwrap()
    }

    /// Returns the bug as it appears in an agent's answer.
    pub fn fields(&self) -> &Value {
        &self.fields
    }

    /// Returns an answer of verification that confirms a claim at this bug's location.
    pub fn confirmation(&self) -> Value {
        let fields = &self.fields;
        json!({
            "verdict": "confirmed", "severity": self.grade(),
            "file": fields["file"], "line": fields["line"], "quote": fields["quote"],
        })
    }
}

type Rule = Arc<dyn Fn(&Call) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
pub(super) struct Script {
    bugs: Vec<Bug>,
    fixed: Vec<String>,
    rules: Vec<Rule>,
    calls: Vec<Call>,
}

/// The scripted model. By default it finds nothing, and its triage selects no agents, so every agent whose files match
/// runs.
pub struct Model {
    pub server: Server,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start(running: Running) -> Self {
        Self::behind(running, answer)
    }

    /// Starts a model whose requests are read and answered by `api`.
    pub(super) fn behind(
        running: Running,
        api: impl Fn(&Mutex<Script>, &Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        Self {
            server: Server::watching(running, move |request| api(&shared, request)),
            script,
        }
    }

    pub fn env(&self) -> [(&'static str, String); 3] {
        [
            ("FS_REVIEW_MODEL", "openai-compatible/scripted".into()),
            ("FS_REVIEW_BASE_URL", format!("{}/v1", self.server.url)),
            ("FS_REVIEW_API_KEY", MODEL_KEY.into()),
        ]
    }

    pub fn finds(&self, bug: Bug) {
        self.script.lock().unwrap().bugs.push(bug);
    }

    /// Makes agents miss every planted bug from now on. Verification would still confirm them.
    pub fn finds_nothing(&self) {
        self.script.lock().unwrap().bugs.clear();
    }

    /// Makes agents stop reporting the bug, and makes verification reject it.
    pub fn sees_fixed(&self, bug: &Bug) {
        let mut script = self.script.lock().unwrap();
        script
            .bugs
            .retain(|other| other.description() != bug.description());
        script.fixed.push(bug.description().into());
    }

    /// Adds a rule. The latest rule that returns a reply is used. A rule may block its thread.
    pub fn script(&self, rule: impl Fn(&Call) -> Option<Reply> + Send + Sync + 'static) {
        self.script.lock().unwrap().rules.push(Arc::new(rule));
    }

    pub fn answers(&self, stage: Stage, reply: Reply) {
        self.script(move |call| (call.stage == stage).then(|| reply.clone()));
    }

    /// Sets verification's answer to claims with this bug's description.
    pub fn verifies(&self, bug: &Bug, answer: Value) {
        let description = bug.description().to_owned();
        self.script(move |call| {
            call.claim()
                .contains(&description)
                .then(|| Reply::Json(answer.clone()))
        });
    }

    /// Sets the model's reply to a person's comment.
    pub fn replies(&self, stance: &str, text: &str) {
        self.answers(
            Stage::Reply,
            Reply::Json(json!({ "stance": stance, "reply": text })),
        );
    }

    /// Makes the model pass the test of `doctor`: it calls the tool, and repeats the result.
    pub fn calls_doctors_tool(&self) {
        self.script(|call| {
            Some(match call.tool_results().first() {
                None => Reply::Tool("get_word", json!({})),
                Some(word) => Reply::Json(json!({ "word": word })),
            })
        });
    }

    /// Blocks every call until the returned value is dropped.
    pub fn hangs(&self) -> mpsc::Sender<()> {
        self.hangs_if(|_| true)
    }

    pub fn hangs_at(&self, stage: Stage) -> mpsc::Sender<()> {
        self.hangs_if(move |call| call.stage == stage)
    }

    fn hangs_if(&self, holds: impl Fn(&Call) -> bool + Send + Sync + 'static) -> mpsc::Sender<()> {
        let (release, released) = mpsc::channel();
        let released = Mutex::new(released);
        self.script(move |call| {
            holds(call)
                .then(|| released.lock().unwrap().recv())
                .and(None)
        });
        release
    }

    /// Removes every rule. Planted bugs stay.
    pub fn recovers(&self) {
        self.script.lock().unwrap().rules.clear();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.script.lock().unwrap().calls.clone()
    }

    pub fn calls_at(&self, stage: Stage) -> Vec<Call> {
        self.calls()
            .into_iter()
            .filter(|call| call.stage == stage)
            .collect()
    }

    /// Returns all prompts, concatenated.
    pub fn prompts(&self) -> String {
        self.calls().into_iter().map(|call| call.prompt).collect()
    }

    pub fn forget_calls(&self) {
        self.script.lock().unwrap().calls.clear();
    }

    #[track_caller]
    pub fn expect_no_calls(&self) {
        let stages: Vec<_> = self.calls().iter().map(|call| call.stage).collect();
        assert!(stages.is_empty(), "the model was called: {stages:?}");
    }
}

fn answer(script: &Mutex<Script>, request: &Request) -> Option<Response> {
    if request.line() != "POST /v1/chat/completions" {
        return None;
    }
    if request.header("authorization") != format!("Bearer {MODEL_KEY}") {
        return Some(failure(401));
    }
    let call = Call::read(request.fields());
    let (message, finish) = match scripted_reply(script, &call, |_| true) {
        Reply::Status(status) => return Some(failure(status)),
        Reply::Json(value) => (json!({ "content": value.to_string() }), "stop"),
        Reply::Text(text) => (json!({ "content": text }), "stop"),
        Reply::Truncated => (json!({ "content": r#"{"findings": ["# }), "length"),
        Reply::Refusal => (
            json!({ "content": null, "refusal": "I cannot help with that." }),
            "stop",
        ),
        Reply::Tool(name, arguments) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let id = format!("call_{}", call.tool_results().len());
            (
                json!({ "content": null, "tool_calls": [{ "id": id, "type": "function", "function": function }] }),
                "tool_calls",
            )
        }
    };
    Some(completion(&call, message, finish))
}

/// Logs a call and returns the script's reply. Rules whose reply is not `possible` are skipped.
pub(super) fn scripted_reply(
    script: &Mutex<Script>,
    call: &Call,
    possible: impl Fn(&Reply) -> bool,
) -> Reply {
    let (rules, usual) = {
        let mut script = script.lock().unwrap();
        script.calls.push(call.clone());
        (script.rules.clone(), script.default_answer(call))
    };
    let mut replies = rules.iter().rev().filter_map(|rule| rule(call));
    match replies.find(possible).unwrap_or(Reply::Json(usual)) {
        Reply::Json(value) => Reply::Json(filled(value, call.schema())),
        other => other,
    }
}

fn completion(call: &Call, mut message: Value, finish: &str) -> Response {
    message["role"] = "assistant".into();
    let input = call.prompt.len() / 4;
    let output = message.to_string().len() / 4;
    Response::ok(json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1_750_000_000, "model": call.model(),
        "choices": [{ "index": 0, "message": message, "finish_reason": finish }],
        "usage": { "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output },
    }))
}

fn failure(status: u16) -> Response {
    let message = if status == 401 {
        "Incorrect API key provided"
    } else {
        "the scripted model failed"
    };
    Response::json(status, json!({ "error": { "message": message } })).header("retry-after", 0)
}

impl Script {
    fn default_answer(&self, call: &Call) -> Value {
        match call.stage {
            Stage::Agent => {
                let seen = self
                    .bugs
                    .iter()
                    .filter(|bug| call.prompt.contains(&bug.cue));
                json!({ "findings": seen.map(|bug| &bug.fields).collect::<Vec<_>>() })
            }
            Stage::Verification => {
                let bug = self
                    .bugs
                    .iter()
                    .find(|bug| call.claim().contains(bug.description()));
                let fixed = self
                    .fixed
                    .iter()
                    .any(|description| call.claim().contains(description));
                let confirmed = bug.map_or(!fixed, |bug| bug.confirmed);
                let unrepairable = bug.is_some_and(|bug| bug.fields["unrepairable"] == true);
                let verdict = if confirmed { "confirmed" } else { "rejected" };
                let severity = bug.map_or_else(
                    || call.earlier_grade().unwrap_or("medium").into(),
                    Bug::grade,
                );
                json!({ "verdict": verdict, "severity": severity, "unrepairable": unrepairable })
            }
            Stage::Summary => json!({ "summary": SUMMARY }),
            _ => json!({}),
        }
    }
}

/// Returns `value` with a default for each property of `schema` that it lacks.
pub fn filled(value: Value, schema: &Value) -> Value {
    match (value, schema["type"].as_str()) {
        (Value::Array(items), _) => items
            .into_iter()
            .map(|item| filled(item, &schema["items"]))
            .collect(),
        (value @ (Value::Null | Value::Object(_)), Some("object")) => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties
                .map(|(name, property)| (name.clone(), filled(value[name].clone(), property)))
                .collect()
        }
        (Value::Null, Some("string")) => schema["enum"].get(0).cloned().unwrap_or("".into()),
        (Value::Null, Some("array")) => json!([]),
        (Value::Null, Some("boolean")) => json!(false),
        (Value::Null, Some("integer" | "number")) => json!(0),
        (value, _) => value,
    }
}
