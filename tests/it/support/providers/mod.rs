//! The scripted model behind each provider's API.
//!
//! Each fake follows the service's documentation or source code, and cites it. Where a service silently ignores a
//! mistake, such as dropped thinking, the fake may reject it instead. A comment says so in each case.

mod backend;
mod cache;
mod chat;
mod claude;
mod compatible;
mod gemini;
mod ollama;
mod openai;
mod responses;
mod schemas;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::{Job, Laptop, MODEL_KEY, Model, Request, Response, Running};
pub use backend::{Answered, Setup};
use backend::{Backend, Records};
pub use schemas::Subset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Anthropic,
    Bedrock,
    Vertex,
    OpenAi,
    Azure,
    Gemini,
    Ollama,
    LlamaCpp,
    Vllm,
    Groq,
    DeepSeek,
    /// OpenRouter, as a gateway to Claude.
    OpenRouter,
    /// LiteLLM, as a gateway to Claude.
    LiteLlm,
    GeminiCompatible,
}

impl Service {
    /// Returns a typical value of `FS_REVIEW_MODEL` for the service.
    fn typical_model(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic/claude-sonnet-5",
            Self::Bedrock => "bedrock/us.anthropic.claude-sonnet-4-6",
            Self::Vertex => "vertex/claude-sonnet-5",
            Self::OpenAi => "openai/gpt-4.1",
            Self::Azure => "azure/gpt-4.1",
            Self::Gemini => "gemini/gemini-3-flash-preview",
            Self::Ollama => "ollama/qwen3:30b",
            Self::LlamaCpp => "openai-compatible/qwen3-coder",
            Self::Vllm => "openai-compatible/Qwen/Qwen3-32B",
            Self::Groq => "openai-compatible/openai/gpt-oss-120b",
            Self::DeepSeek => "openai-compatible/deepseek-reasoner",
            Self::OpenRouter => "openai-compatible/anthropic/claude-sonnet-5",
            Self::LiteLlm => "openai-compatible/claude-sonnet-5",
            Self::GeminiCompatible => "openai-compatible/gemini-3-flash-preview",
        }
    }

    /// Returns the path of the service's documented base URL.
    fn root(self) -> &'static str {
        match self {
            Self::Anthropic | Self::Bedrock | Self::Vertex => "",
            Self::Azure | Self::Gemini | Self::Ollama => "",
            Self::OpenAi | Self::LlamaCpp | Self::Vllm | Self::DeepSeek | Self::LiteLlm => "/v1",
            Self::Groq => "/openai/v1",
            Self::OpenRouter => "/api/v1",
            Self::GeminiCompatible => "/v1beta/openai",
        }
    }

    fn serve(self, backend: &Backend, request: &Request) -> Result<Value, Refusal> {
        require(request.method == "POST", "only POST is served")?;
        let body: Value = serde_json::from_slice(&request.body)
            .map_err(|error| Refusal::invalid(format!("the body is not JSON: {error}")))?;
        require(body["stream"] != true, "the fakes do not stream")?;
        match self {
            Self::Anthropic => claude::direct(backend, request, &body),
            Self::Bedrock => claude::bedrock(backend, request, &body),
            Self::Vertex => claude::vertex(backend, request, &body),
            Self::OpenAi => openai::direct(backend, request, &body),
            Self::Azure => openai::azure(backend, request, &body),
            Self::Gemini => gemini::serve(backend, request, &body),
            Self::Ollama => ollama::serve(backend, request, &body),
            _ => compatible::serve(self, backend, request, &body),
        }
    }

    /// Writes a refusal in the service's own form.
    fn error(self, request: &Request, refusal: &Refusal) -> Response {
        let Refusal { status, message } = refusal;
        let google = json!({ "error": { "code": status, "message": message, "status": gemini::status_name(refusal) } });
        let kind = "invalid_request_error";
        let anthropic = json!({ "type": "error", "error": { "type": kind, "message": message } });
        let body = match self {
            Self::Vertex if message.starts_with("Organization Policy") => json!([google]),
            Self::Anthropic | Self::Vertex => anthropic,
            Self::Bedrock => json!({ "message": message }),
            Self::Gemini => google,
            Self::GeminiCompatible => json!([google]),
            Self::Ollama if request.path.starts_with("/api/") => json!({ "error": message }),
            // The upstream provider's message is only in the metadata (OpenRouter's "Errors and debugging").
            Self::OpenRouter => json!({ "error": {
                "code": status, "message": "Provider returned error",
                "metadata": { "provider_name": "Anthropic", "raw": anthropic.to_string() },
            } }),
            _ => {
                json!({ "error": { "type": kind, "message": message, "param": null, "code": null } })
            }
        };
        Response::json(*status, body).header("retry-after", 0)
    }
}

/// One service on loopback, with the scripted model behind it.
pub struct Provider {
    /// The scripted model, whose server implements the service's API.
    pub model: Model,
    id: String,
    root: String,
    records: Arc<Mutex<Records>>,
}

impl Provider {
    pub fn start(service: Service) -> Self {
        Self::serving(service, service.typical_model())
    }

    /// Starts a service that has only the model that `id`, a value for `FS_REVIEW_MODEL`, names.
    pub fn serving(service: Service, id: &str) -> Self {
        let (_, name) = id.split_once('/').unwrap();
        let records = Arc::new(Mutex::new(Records::default()));
        records.lock().unwrap().setup.models.push(name.into());
        let shared = records.clone();
        let model = Model::behind(Running::default(), move |script, request| {
            let backend = Backend::new(script, &shared, request);
            Some(match service.serve(&backend, request) {
                Ok(body) => Response::ok(body),
                Err(refusal) => {
                    let line = format!("{}: {}", request.line(), refusal.message);
                    eprintln!("{service:?} refused {line}");
                    shared.lock().unwrap().refused.push(line);
                    service.error(request, &refusal)
                }
            })
        });
        Self {
            model,
            id: id.into(),
            root: service.root().into(),
            records,
        }
    }

    /// Gives the base URL another path, and perhaps a query.
    pub fn at(self, root: &str) -> Self {
        Self {
            root: root.into(),
            ..self
        }
    }

    pub fn with(self, change: impl FnOnce(&mut Setup)) -> Self {
        change(&mut self.records().setup);
        self
    }

    pub fn env(&self) -> [(&'static str, String); 6] {
        [
            ("FS_REVIEW_MODEL", self.id.clone()),
            (
                "FS_REVIEW_BASE_URL",
                format!("{}{}", self.model.server.url, self.root),
            ),
            ("FS_REVIEW_API_KEY", MODEL_KEY.into()),
            // A debug build is slow to load the table of prices.
            ("FS_REVIEW_PRICES", format!("{}=1/5/0.1", self.id)),
            ("FS_REVIEW_BEDROCK_REGION", "us-east-1".into()),
            ("FS_REVIEW_VERTEX_PROJECT", claude::VERTEX_PROJECT.into()),
        ]
    }

    /// Makes a job that reviews the laptop's branch with this provider, and prints JSON.
    pub fn review<'a>(&self, laptop: &'a Laptop) -> Job<'a> {
        laptop
            .job(&["review", "--fresh", "--format", "json"])
            .envs(self.env())
    }

    /// Lists the requests that the model answered, in the order of the answers.
    pub fn answered(&self) -> Vec<Answered> {
        self.records().answered.clone()
    }

    /// Lists the route and the reason of each refused request.
    pub fn refused(&self) -> Vec<String> {
        self.records().refused.clone()
    }

    #[track_caller]
    pub fn expect_nothing_refused(&self) {
        assert_eq!(self.refused(), [""; 0]);
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }
}

/// Why a service does not answer a request.
struct Refusal {
    status: u16,
    message: String,
}

impl Refusal {
    fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    fn no_route() -> Self {
        Self::new(404, "Resource not found")
    }
}

/// Refuses with status 400 unless `condition` is true.
fn require(condition: bool, message: impl Into<String>) -> Result<(), Refusal> {
    condition
        .then_some(())
        .ok_or_else(|| Refusal::invalid(message))
}

/// Refuses unless the header carries the key. `authorization` carries it as a bearer token.
fn require_key(request: &Request, header: &str) -> Result<(), Refusal> {
    let scheme = if header == "authorization" {
        "Bearer "
    } else {
        ""
    };
    let is_right = request.header(header) == format!("{scheme}{MODEL_KEY}");
    is_right
        .then_some(())
        .ok_or_else(|| Refusal::new(401, "Incorrect API key provided"))
}

/// Refuses an object that has a field outside `known`, a list of words. In `message`, `{}` stands for the field.
fn require_fields(object: &Value, known: &str, message: &str) -> Result<(), Refusal> {
    let mut fields = object
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys());
    match fields.find(|field| !is_listed(field, known)) {
        Some(field) => Err(Refusal::invalid(message.replace("{}", field))),
        None => Ok(()),
    }
}

/// Refuses a value that is present and outside `known`, a list of words. In `message`, `{}` stands for the value.
fn require_choice(value: &Value, known: &str, message: &str) -> Result<(), Refusal> {
    let word = value.as_str().unwrap_or_default();
    require(
        value.is_null() || is_listed(word, known),
        message.replace("{}", word),
    )
}

fn is_listed(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|other| other == word)
}

/// Returns a list's items, or none if the value is not a list.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Reads the first version in a model's name: `claude-sonnet-4-6` is `(4, 6)`, and `gpt-5` is `(5, 0)`.
fn version(model: &str) -> (u32, u32) {
    let mut numbers = model
        .split(['-', '.', '@', ':'])
        .filter(|part| part.len() < 3)
        .filter_map(|part| part.parse().ok());
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
