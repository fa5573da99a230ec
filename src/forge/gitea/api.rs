//! Requests to Gitea's REST API.

use http::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    forge::{
        Result, Site,
        site::below,
        transport::{self, Effect, Response},
    },
    net,
};

/// The most items that a server with default settings puts on a page.
const PAGE_SIZE: u32 = 50;

/// Sends requests for one repository. In every method, `action` completes "cannot …", and `path` is relative to the
/// repository unless it starts with a slash.
pub struct Api {
    pub site: Site,
    pub project: String,
}

impl Api {
    pub async fn get<T: DeserializeOwned>(&self, action: &str, path: &str) -> Result<T> {
        self.send(action, Method::GET, path, Value::Null)
            .await?
            .json(action)
    }

    /// Reads a list that has no pages. Gitea writes some empty lists as null.
    pub async fn unpaged<T: DeserializeOwned>(&self, action: &str, path: &str) -> Result<Vec<T>> {
        Ok(self
            .get::<Option<_>>(action, path)
            .await?
            .unwrap_or_default())
    }

    pub async fn page<T: DeserializeOwned>(
        &self,
        action: &str,
        path: &str,
        page: u32,
    ) -> Result<Vec<T>> {
        self.unpaged(action, &with_page(path, page)).await
    }

    /// Reads every page of a list.
    pub async fn all_pages<T: DeserializeOwned>(&self, action: &str, path: &str) -> Result<Vec<T>> {
        self.pages_while(action, path, |_| true).await
    }

    pub async fn pages_while<T: DeserializeOwned>(
        &self,
        action: &str,
        path: &str,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        transport::pages(action, wanted, |page| async move {
            self.send(action, Method::GET, &with_page(path, page), Value::Null)
                .await
        })
        .await
    }

    pub async fn post(&self, action: &str, path: &str, body: Value) -> Result<Response> {
        self.send(action, Method::POST, path, body).await
    }

    pub async fn patch(&self, action: &str, path: &str, body: Value) -> Result<()> {
        self.send(action, Method::PATCH, path, body).await.map(drop)
    }

    /// Deletes a resource. Succeeds if it does not exist.
    pub async fn delete(&self, action: &str, path: &str) -> Result<()> {
        transport::found(self.send(action, Method::DELETE, path, Value::Null).await).map(drop)
    }

    async fn send(
        &self,
        action: &str,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Response> {
        let response = self.send_unchecked(action, method, path, body).await?;
        self.check(action, response)
    }

    /// Sends a request and returns the response whatever its status, for a caller that needs the status.
    pub async fn send_unchecked(
        &self,
        action: &str,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Response> {
        let effect = Effect::of(&method);
        let url = self.url(path);
        transport::exchange(action, &self.site.api, effect, || async {
            let mut request = self.site.client.request(method.clone(), &url);
            if let Some(token) = &self.site.token {
                request = request.bearer_auth(token.expose_secret());
            }
            if !body.is_null() {
                request = request.json(&body);
            }
            Response::receive(request)
                .await
                .map_err(|error| net::explain(&error))
        })
        .await
    }

    /// Turns an unsuccessful response into an error.
    pub fn check(&self, action: &str, response: Response) -> Result<Response> {
        response.accept(action, "Gitea", |response| self.help(response))
    }

    fn url(&self, path: &str) -> String {
        let path = match path.strip_prefix('/') {
            Some(from_root) => from_root.to_owned(),
            None => format!("repos/{}/{path}", self.project),
        };
        below(&self.site.api, path.trim_end_matches('/'))
    }

    fn help(&self, response: &Response) -> String {
        let project = &self.project;
        match response.status {
            _ if self.site.token.is_none() => format!(
                "check the name `{project}`; if it is private, set GITEA_TOKEN, and GITEA_HOST to the server's address"
            ),
            StatusCode::UNAUTHORIZED => {
                "the token is wrong or was deleted: set GITEA_TOKEN to a valid one".into()
            }
            StatusCode::FORBIDDEN if response.explanation().contains("scope") => {
                "create a token with the scopes write:repository, write:issue and read:user, and set GITEA_TOKEN to it"
                    .into()
            }
            StatusCode::FORBIDDEN => format!(
                "set GITEA_TOKEN to the token of an account with write permission in `{project}` (for a fork's pull \
                 request, the job's own token is read-only)"
            ),
            _ => format!("check that it exists in `{project}`, and that the token can see it"),
        }
    }
}

fn with_page(path: &str, page: u32) -> String {
    let joint = if path.contains('?') { '&' } else { '?' };
    format!("{path}{joint}limit={PAGE_SIZE}&page={page}")
}
