//! An HTTP server on loopback that responds with a plain function, logs every request and can inject faults.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Write,
    net::TcpListener,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::Path,
    sync::{Arc, Mutex, OnceLock, mpsc},
    thread,
};

use axum::{Router, body::Body, extract::State};
use percent_encoding::percent_decode_str;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// The variable that names the folder in which requests are recorded. If it is not set, none are recorded.
pub const RECORDINGS_VARIABLE: &str = "FS_REVIEW_TEST_RECORDINGS";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path as it was sent, still percent-encoded.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: http::HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    /// Returns `METHOD /path`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Returns the query and the JSON or form body as one object. `a[b]=c` becomes `{"a": {"b": "c"}}`.
    pub fn fields(&self) -> Value {
        let is_form = self
            .header("content-type")
            .contains("x-www-form-urlencoded");
        let form = url::form_urlencoded::parse(if is_form { &self.body } else { &[] }).into_owned();
        let mut fields = serde_json::from_slice(&self.body)
            .ok()
            .filter(Value::is_object)
            .unwrap_or(json!({}));
        for (name, value) in self.query.clone().into_iter().chain(form) {
            let keys = name.split(['[', ']']).filter(|key| !key.is_empty());
            *keys.fold(&mut fields, |inner, key| &mut inner[key]) = value.into();
        }
        fields
    }

    /// Returns the decoded segments of the path after `prefix`.
    pub fn segments(&self, prefix: &str) -> Option<Vec<String>> {
        let rest = self.path.strip_prefix(prefix)?.strip_prefix('/')?;
        Some(
            rest.split('/')
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
                .collect(),
        )
    }

    pub fn is_git(&self) -> bool {
        self.path.ends_with("/info/refs") || self.path.ends_with("/git-upload-pack")
    }

    pub fn is_write(&self) -> bool {
        if self.path.ends_with("/graphql") {
            return self.fields()["query"]
                .as_str()
                .is_some_and(|query| query.trim_start().starts_with("mutation"));
        }
        self.method != "GET" && self.method != "HEAD" && !self.is_git()
    }
}

/// One line of a recording.
#[derive(Deserialize, Serialize)]
pub struct Recorded {
    pub test: String,
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: String,
}

/// Appends one server's requests to a file of its own.
struct Recorder {
    test: String,
    file: fs::File,
}

impl Recorder {
    fn create(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let file = tempfile::Builder::new()
            .prefix("server-")
            .suffix(".jsonl")
            .tempfile_in(folder)
            .unwrap();
        Self {
            test: thread::current().name().unwrap_or("a test").to_owned(),
            file: file.keep().unwrap().0,
        }
    }

    fn record(&mut self, request: &Request) {
        let recorded = Recorded {
            test: self.test.clone(),
            method: request.method.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            body: request.text(),
        };
        let line = serde_json::to_string(&recorded).unwrap() + "\n";
        self.file.write_all(line.as_bytes()).unwrap();
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn bytes(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: vec![("content-type".into(), content_type.into())],
            body: body.into(),
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, "application/json", body.to_string())
    }

    pub fn ok(body: Value) -> Self {
        Self::json(200, body)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "message": message }))
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

/// What a fault does to a request.
#[derive(Clone)]
pub enum Upset {
    /// The request is not applied, and gets this response.
    Answer(Response),
    /// The request is applied, but the response has this status.
    StatusAfter(u16),
    /// The connection is lost before the request is applied.
    DropBefore,
    /// The request is applied, and the connection is lost.
    Drop,
    /// The request is applied, and the job gets this signal before the response.
    Signal(Signal),
    /// The job gets SIGTERM just before the request is answered as usual.
    Cancel,
    /// This function is called just before the request is answered as usual.
    Call(Arc<dyn Fn() + Send + Sync>),
}

impl Upset {
    pub const KILL: Self = Self::Signal(Signal::KILL);

    pub fn status(status: u16) -> Self {
        Self::Answer(Response::error(status, "upset by the test").header("retry-after", 0))
    }

    pub fn call(happen: impl Fn() + Send + Sync + 'static) -> Self {
        Self::Call(Arc::new(happen))
    }
}

/// A fault to inject. By default it affects only the first request that matches.
pub struct Fault {
    matches: Box<dyn Fn(&Request) -> bool + Send>,
    upset: Upset,
    skip: usize,
    times: usize,
}

impl Fault {
    pub fn when(matches: impl Fn(&Request) -> bool + Send + 'static, upset: Upset) -> Self {
        Self {
            matches: Box::new(matches),
            upset,
            skip: 0,
            times: 1,
        }
    }

    /// Creates a fault for requests whose `METHOD /path` matches a regular expression.
    pub fn on(pattern: &str, upset: Upset) -> Self {
        let pattern = regex::Regex::new(pattern).unwrap();
        Self::when(move |request| pattern.is_match(&request.line()), upset)
    }

    pub fn after(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    fn trigger(&mut self, request: &Request) -> Option<Upset> {
        if self.times == 0 || !(self.matches)(request) {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        self.times -= 1;
        Some(self.upset.clone())
    }
}

/// The process of the job that is running, if any.
pub type Running = Arc<Mutex<Option<Pid>>>;

type Handler = Box<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

struct Shared {
    handler: Handler,
    running: Running,
    faults: Mutex<Vec<Fault>>,
    log: Mutex<Vec<Request>>,
    unknown: Mutex<Vec<String>>,
    recorder: OnceLock<Mutex<Recorder>>,
}

pub struct Server {
    pub url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// Starts a server. `handler` returns `None` for an unknown route.
    pub fn start(handler: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self::watching(Running::default(), handler)
    }

    /// Starts a server whose faults can signal the job in `running`.
    pub fn watching(
        running: Running,
        handler: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            running,
            faults: Mutex::default(),
            log: Mutex::default(),
            unknown: Mutex::default(),
            recorder: OnceLock::new(),
        });
        let router = Router::new().fallback(serve).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(async {
                    tokio::spawn(
                        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router)
                            .into_future(),
                    );
                    stopped.await.ok();
                })
        });
        Self {
            url,
            shared,
            _stop: stop,
        }
    }

    /// Starts an HTTP proxy that forwards only to these servers.
    pub fn proxy_to(servers: &[&Server]) -> Self {
        let known: BTreeMap<_, _> = servers
            .iter()
            .map(|server| (server.url.clone(), server.shared.clone()))
            .collect();
        Self::start(move |request| {
            known
                .get(&format!("http://{}", request.header("host")))?
                .answer(request)
        })
    }

    /// Records every request except git's, if `RECORDINGS_VARIABLE` names a folder.
    pub fn start_recording(&self) {
        if let Some(folder) = env::var_os(RECORDINGS_VARIABLE) {
            let create = || Mutex::new(Recorder::create(Path::new(&folder)));
            self.shared.recorder.get_or_init(create);
        }
    }

    pub fn inject(&self, fault: Fault) {
        self.shared.faults.lock().unwrap().push(fault);
    }

    /// Runs `first` up to its write number `nth`, counted from 0, then all of `second`, then the rest of `first`.
    ///
    /// Returns false if `first` made fewer writes, and so ended before `second` began. Removes every fault.
    pub fn holds_at_write(
        &self,
        nth: usize,
        first: impl FnOnce() + Send,
        second: impl FnOnce(),
    ) -> bool {
        let (ended, stopped) = mpsc::channel();
        let reached = ended.clone();
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        let hold = Upset::call(move || {
            reached.send(true).ok();
            released.lock().unwrap().recv().ok();
        });
        self.inject(Fault::when(Request::is_write, hold).after(nth));
        thread::scope(|scope| {
            let first = scope.spawn(move || {
                let result = catch_unwind(AssertUnwindSafe(first));
                ended.send(false).ok();
                result
            });
            let was_held = stopped.recv().unwrap();
            self.recovers();
            second();
            drop(release);
            if let Err(panic) = first.join().unwrap() {
                resume_unwind(panic);
            }
            was_held
        })
    }

    /// Removes every fault.
    pub fn recovers(&self) {
        self.shared.faults.lock().unwrap().clear();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(Request::is_write)
            .collect()
    }

    pub fn forget_requests(&self) {
        self.shared.log.lock().unwrap().clear();
    }

    pub fn unknown_routes(&self) -> Vec<String> {
        self.shared.unknown.lock().unwrap().clone()
    }
}

impl Shared {
    fn signal(&self, signal: Signal) {
        kill_process(
            self.running.lock().unwrap().expect("no job is running"),
            signal,
        )
        .unwrap();
    }

    /// Returns the response, or `None` to drop the connection.
    fn answer(&self, request: &Request) -> Option<Response> {
        self.log.lock().unwrap().push(request.clone());
        if let Some(recorder) = self.recorder.get().filter(|_| !request.is_git()) {
            recorder.lock().unwrap().record(request);
        }
        let upset = self
            .faults
            .lock()
            .unwrap()
            .iter_mut()
            .find_map(|fault| fault.trigger(request));
        match &upset {
            Some(Upset::Answer(response)) => return Some(response.clone()),
            Some(Upset::DropBefore) => return None,
            Some(Upset::Cancel) => self.signal(Signal::TERM),
            Some(Upset::Call(happen)) => happen(),
            _ => {}
        }
        let response = (self.handler)(request).unwrap_or_else(|| {
            self.unknown.lock().unwrap().push(request.line());
            Response::error(404, "Not Found")
        });
        match upset {
            Some(Upset::StatusAfter(status)) => Some(Response::bytes(
                status,
                "text/html",
                "<h1>Server error</h1>",
            )),
            Some(Upset::Drop) => None,
            Some(Upset::Signal(signal)) => {
                self.signal(signal);
                Some(response)
            }
            _ => Some(response),
        }
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    request: axum::extract::Request,
) -> axum::response::Response {
    let (head, body) = request.into_parts();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        headers: head.headers,
        body: axum::body::to_bytes(body, usize::MAX)
            .await
            .unwrap_or_else(|_| hang_up())
            .to_vec(),
    };
    let Ok(Some(answer)) = tokio::task::spawn_blocking(move || shared.answer(&request)).await
    else {
        hang_up()
    };
    let response = http::Response::builder().status(answer.status);
    let response = answer
        .headers
        .iter()
        .fold(response, |response, (name, value)| {
            response.header(name, value)
        });
    response.body(Body::from(answer.body)).unwrap()
}

/// Closes the connection. Unwinding ends its task, and so closes its socket, without printing a panic message.
fn hang_up() -> ! {
    resume_unwind(Box::new(()))
}
