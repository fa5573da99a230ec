//! Runs the real binary against a real Ollama with a tiny model.
//!
//! These tests are ignored, because they need the server. `.ci/run model-server` provides it. They check statuses, token
//! counts and coverage, and never depend on the model's words.

use std::{
    env,
    sync::{Arc, Mutex},
};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

/// Holds the server's address.
const URL_VARIABLE: &str = "FS_REVIEW_TEST_OLLAMA";

/// The window that applies when a request sets none. An agent's instructions alone are longer.
const DEFAULT_WINDOW: u64 = 512;
/// The smallest window that fs-review accepts. An agent's instructions fill more than half of it.
const SMALLEST_WINDOW: u64 = 2048;
/// A window that holds the prompt for a small change.
const AMPLE_WINDOW: u64 = 8192;

/// The conversation, in the model's chat format.
const MESSAGES: &str = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}\
    {{ range .ToolCalls }}<tool_call>{{ json .Function }}</tool_call>{{ end }}<|im_end|>\n{{ end }}";
/// Ollama accepts tools only if the template shows them.
const TOOLS: &str = "{{ if .Tools }}<|im_start|>system\n{{ json .Tools }}<|im_end|>\n{{ end }}";
/// Leads the model to report no findings, whatever it has read. Undetected truncation then causes an approval.
const EXAMPLE: &str = "<|im_start|>assistant\n{\"analysis\": \"Fine.\", \"findings\": []}<|im_end|>\n\
    <|im_start|>user\nAgain.<|im_end|>\n";

#[derive(Clone, Copy)]
enum Variant {
    WithTools,
    WithoutTools,
    /// Its length is 1,024 tokens. Ollama lowers a larger window to that, and does not tell the client.
    Short,
}

#[derive(Clone, Copy)]
enum Provider {
    Native,
    Compatible,
}

/// A request to the server, and its reply.
#[derive(Clone, Debug)]
struct Exchange {
    request: Value,
    status: u16,
    reply: String,
}

/// A model on the real server, behind a relay that records every exchange.
struct Ollama {
    model: &'static str,
    relay: Server,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl Ollama {
    /// Makes a model from one of those that `.ci/model-server` imported.
    fn with(variant: Variant) -> Self {
        let (model, imported, tools) = match variant {
            Variant::WithTools => ("with-tools", "smollm2", TOOLS),
            Variant::WithoutTools => ("plain", "smollm2", ""),
            Variant::Short => ("short", "smollm2-short", TOOLS),
        };
        let definition = json!({
            "model": model,
            "from": imported,
            "template": format!("{MESSAGES}{tools}{EXAMPLE}{EXAMPLE}<|im_start|>assistant\n"),
            // On a busy machine, several threads are much slower than one.
            "parameters": { "num_ctx": DEFAULT_WINDOW, "top_k": 1, "num_thread": 1 },
            "stream": false,
        });
        let created = send("POST", "/api/create", definition.to_string().into());
        assert_eq!(created.status, 200, "{}", created.reply);

        let exchanges = Arc::new(Mutex::new(Vec::new()));
        let log = exchanges.clone();
        let relay = Server::start(move |request| {
            let exchange = send(&request.method, &request.path, request.body.clone());
            // The test harness shows this only when the test fails.
            eprintln!("{}: {} {}", request.line(), exchange.status, exchange.reply);
            log.lock().unwrap().push(exchange.clone());
            Some(Response::bytes(
                exchange.status,
                "application/json",
                exchange.reply,
            ))
        });
        Self {
            model,
            relay,
            exchanges,
        }
    }

    /// Reviews `files` with one agent, and returns the result. `window` is what the operator states.
    fn review(&self, provider: Provider, window: u64, files: Files) -> Value {
        let (provider, path) = match provider {
            Provider::Native => ("ollama", ""),
            Provider::Compatible => ("openai-compatible", "/v1"),
        };
        let laptop = Laptop::new();
        laptop.commits(files);
        Job::new(laptop.path(), &["review", "--format", "json"])
            .env("FS_REVIEW_MODE", "single")
            .env("FS_REVIEW_MODEL", format!("{provider}/{}", self.model))
            .env("FS_REVIEW_BASE_URL", format!("{}{path}", self.relay.url))
            .env("FS_REVIEW_CONTEXT_TOKENS", window)
            .env("FS_REVIEW_ANSWER_TOKENS", 64)
            .run()
            .json()
    }

    /// The statuses of the requests that had `field`.
    fn statuses_with(&self, field: &str) -> Vec<u16> {
        let exchanges = self.exchanges.lock().unwrap();
        exchanges
            .iter()
            .filter(|exchange| !exchange.request[field].is_null())
            .map(|exchange| exchange.status)
            .collect()
    }

    /// Expects that some request had `field`, and that the server accepted all that had it.
    #[track_caller]
    fn expect_accepted(&self, field: &str) {
        let statuses = self.statuses_with(field);
        assert!(!statuses.is_empty(), "no request had `{field}`");
        assert!(statuses.iter().all(|status| *status == 200), "{statuses:?}");
    }

    /// Expects that the server itself refused a prompt, rather than fs-review by an estimate.
    #[track_caller]
    fn expect_refused_as_too_long(&self) {
        let exchanges = self.exchanges.lock().unwrap();
        let is_refusal =
            |exchange: &Exchange| exchange.status == 400 && exchange.reply.contains("context");
        assert!(exchanges.iter().any(is_refusal), "no prompt was refused");
    }
}

fn server_url() -> String {
    env::var(URL_VARIABLE)
        .unwrap_or_else(|_| panic!("{URL_VARIABLE} is not set\nhelp: run `.ci/run model-server`"))
}

/// Sends one request to the real server.
fn send(method: &str, path: &str, body: Vec<u8>) -> Exchange {
    let request = serde_json::from_slice(&body).unwrap_or_default();
    let url = format!("{}{path}", server_url());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client
            .request(method.parse().unwrap(), url)
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await
            .unwrap();
        Exchange {
            request,
            status: response.status().as_u16(),
            reply: response.text().await.unwrap(),
        }
    })
}

/// Expects an incomplete review that lists `path` as not read, because of the prompt's length.
#[track_caller]
fn expect_too_long_to_read(review: &Value, path: &str) {
    assert_ne!(review["action"], "approve", "{review:#}");
    assert_eq!(review["complete"], false, "{review:#}");
    assert_eq!(each(&review["coverage"], "path"), [path]);
    assert_eq!(each(&review["coverage"], "outcome"), ["missed"]);
    expect_in(each(&review["coverage"], "reason")[0], "too long");
    expect_in(review["body"].as_str().unwrap(), path);
}

#[test]
#[ignore = "run by `.ci/run model-server`"]
fn the_tools_are_accepted() {
    let ollama = Ollama::with(Variant::WithTools);
    let review = ollama.review(Provider::Native, AMPLE_WINDOW, CLEAN);

    ollama.expect_accepted("tools");
    ollama.expect_accepted("messages");
    assert!(review["usage"]["input_tokens"].as_u64() > Some(DEFAULT_WINDOW));
    assert!(review["usage"]["output_tokens"].as_u64() > Some(0));
}

#[test]
#[ignore = "run by `.ci/run model-server`"]
fn the_schema_is_accepted_and_the_review_says_that_tools_were_not() {
    let ollama = Ollama::with(Variant::WithoutTools);
    let review = ollama.review(Provider::Native, AMPLE_WINDOW, CLEAN);

    assert!(ollama.statuses_with("format").contains(&200));
    assert!(!ollama.statuses_with("tools").contains(&200));
    expect_in(&review["notes"].to_string(), "tools");
}

#[test]
#[ignore = "run by `.ci/run model-server`"]
fn a_prompt_that_the_default_window_cut_is_sent_again_and_read_whole() {
    let ollama = Ollama::with(Variant::WithoutTools);
    let review = ollama.review(Provider::Compatible, AMPLE_WINDOW, CLEAN);

    let last = review["usage"]["calls"].as_array().unwrap().last().unwrap();
    assert!(
        last["input_tokens"].as_u64() > Some(DEFAULT_WINDOW),
        "{review:#}"
    );
}

#[rstest]
#[case::native(Provider::Native)]
#[case::compatible(Provider::Compatible)]
#[ignore = "run by `.ci/run model-server`"]
fn a_prompt_longer_than_the_model_can_read_is_not_approved(#[case] provider: Provider) {
    let ollama = Ollama::with(Variant::Short);
    let review = ollama.review(provider, AMPLE_WINDOW, CLEAN);

    expect_too_long_to_read(&review, PAGE);
    ollama.expect_refused_as_too_long();
}

#[rstest]
#[case::native(Provider::Native)]
#[case::compatible(Provider::Compatible)]
#[ignore = "run by `.ci/run model-server`"]
fn a_checks_finding_is_kept_when_no_prompt_fits_the_window(#[case] provider: Provider) {
    // Each digit is a token, so these fill the other half of the window.
    let ports = "31415926, ".repeat(SMALLEST_WINDOW as usize / 16);
    let leak = format!("TOKEN, PORTS = \"{}\", [{ports}]\n", leaked_token());
    let ollama = Ollama::with(Variant::WithTools);
    let review = ollama.review(provider, SMALLEST_WINDOW, &[("deploy.py", &leak)]);

    expect_too_long_to_read(&review, "deploy.py");
    assert_eq!(each(&review["findings"], "file"), ["deploy.py"]);
}
