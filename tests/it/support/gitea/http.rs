//! Sends requests to the real Gitea, and relays the binary's requests to it.

use std::{
    env,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use reqwest::{Client, RequestBuilder, redirect::Policy};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::support::{Request, Response};

/// The environment variable with the server's address.
const URL_VARIABLE: &str = "FS_REVIEW_TEST_GITEA";
/// The environment variable with a site admin's token.
const TOKEN_VARIABLE: &str = "FS_REVIEW_TEST_GITEA_TOKEN";

/// The most items that Gitea puts on a page.
pub const PAGE_LIMIT: usize = 50;

const DEADLINE: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Headers about one connection, which a relay does not pass on.
const CONNECTION_HEADERS: [&str; 4] = ["connection", "content-length", "host", "transfer-encoding"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set\nhelp: run `.ci/run gitea`"))
}

/// The server's own address, with no slash at its end.
pub fn server_url() -> String {
    variable(URL_VARIABLE).trim_end_matches('/').into()
}

/// Starts a request for a path on the server. It follows no redirect.
pub fn request(method: &str, path: &str) -> RequestBuilder {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        let builder = Client::builder().no_proxy().redirect(Policy::none());
        builder.timeout(DEADLINE).build().unwrap()
    });
    CLIENT.request(method.parse().unwrap(), server_url() + path)
}

/// Sends a request, and waits for the whole answer.
pub fn send(request: RequestBuilder) -> Response {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().unwrap()
    });
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let headers = response
            .headers()
            .iter()
            .filter(|(name, _)| !CONNECTION_HEADERS.contains(&name.as_str()))
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()))
            .collect();
        Response {
            status: response.status().as_u16(),
            headers,
            body: response.bytes().await.unwrap().into(),
        }
    })
}

/// Sends a request that must succeed, and returns its JSON. An empty answer is null.
#[track_caller]
pub fn fetch_json(request: RequestBuilder) -> Value {
    let (client, request) = request.build_split();
    let request = request.unwrap();
    let line = format!("{} {}", request.method(), request.url().path());
    let response = send(RequestBuilder::from_parts(client, request));
    let text = String::from_utf8_lossy(&response.body);
    assert!(response.status < 300, "{line}: {} {text}", response.status);
    if text.is_empty() {
        return Value::Null;
    }
    serde_json::from_str(&text).unwrap()
}

/// Passes one of the binary's requests on to Gitea.
pub fn relay(incoming: &Request) -> Response {
    let mut path = incoming.path.clone();
    if !incoming.query.is_empty() {
        path = format!("{path}?{}", form(&incoming.query));
    }
    let mut headers = incoming.headers.clone();
    for name in CONNECTION_HEADERS {
        headers.remove(name);
    }
    let outgoing = request(&incoming.method, &path).headers(headers);
    let response = send(outgoing.body(incoming.body.clone()));
    // The test harness shows this only when the test fails.
    if response.status >= 400 {
        let reason = String::from_utf8_lossy(&response.body);
        eprintln!("{}: {} {}", incoming.line(), response.status, reason.trim());
    } else if incoming.is_write() {
        eprintln!("{}: {}", incoming.line(), response.status);
    }
    response
}

/// Encodes fields as a query or as the body of a form.
pub fn form(fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut encoder = url::form_urlencoded::Serializer::new(String::new());
    encoder.extend_pairs(fields).finish()
}

/// Calls `check` until it returns a value. Gitea does much of its work in the background, after it has responded.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

/// A client of the REST API with one token. Paths are relative to `/api/v1`.
#[derive(Clone)]
pub struct Api {
    pub token: String,
}

impl Api {
    pub fn of_site_admin() -> Self {
        Self {
            token: variable(TOKEN_VARIABLE),
        }
    }

    /// Starts a request with this token.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        request(method, &format!("/api/v1{path}")).bearer_auth(&self.token)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        fetch_json(self.request("GET", path))
    }

    /// Reads every page of a list.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        for number in 1.. {
            let page = self.get(&format!("{path}?limit={PAGE_LIMIT}&page={number}"));
            let page = page.as_array().unwrap();
            items.extend_from_slice(page);
            if page.len() < PAGE_LIMIT {
                break;
            }
        }
        items
    }

    /// Sends a write that must succeed.
    #[track_caller]
    pub fn write(&self, method: &str, path: &str, body: Value) -> Value {
        fetch_json(self.request(method, path).json(&body))
    }
}
