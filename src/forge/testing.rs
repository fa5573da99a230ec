//! A minimal HTTP server for the adapters' unit tests.

use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use http::{StatusCode, Uri};
use serde_json::Value;
use url::Url;

use super::Site;

pub struct TestServer {
    pub site: Site,
    paths: Arc<Mutex<Vec<String>>>,
}

impl TestServer {
    /// How many requests had a path that ends in `suffix`.
    pub fn requests_to(&self, suffix: &str) -> usize {
        let paths = self.paths.lock().unwrap();
        paths.iter().filter(|path| path.ends_with(suffix)).count()
    }
}

/// Starts a server on a free loopback port. `respond` is given the path of each request.
pub async fn serve(respond: fn(&str) -> (StatusCode, Value)) -> TestServer {
    let paths = Arc::new(Mutex::new(Vec::new()));
    let recorded = Arc::clone(&paths);
    let app = Router::new().fallback(move |uri: Uri| async move {
        recorded.lock().unwrap().push(uri.path().to_owned());
        let (status, body) = respond(uri.path());
        (status, Json(body))
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    let site = Site {
        web: url.clone(),
        api: url,
        token: Some("made-up-forge-token".into()),
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
    };
    TestServer { site, paths }
}
