//! Requests to GitHub's REST and GraphQL APIs.
//!
//! octocrab sends them, but the request and response types are ours. Its types cannot express a review's comments, and
//! reject permissions that GitHub documents.

use http::{Method, Request, StatusCode};
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use crate::{
    forge::{
        ForgeError, Result, Site,
        site::below,
        transport::{self, Effect, PAGE_SIZE, Response},
    },
    net,
};

pub const READ: &str = "pull-requests: read";
pub const WRITE: &str = "pull-requests: write";

/// What a request is for. It is used in error messages.
#[derive(Clone, Copy)]
pub struct Purpose<'a> {
    /// Completes "cannot …".
    pub action: &'a str,
    /// The permission that it needs, spelled as in a workflow's `permissions`.
    pub permission: &'static str,
}

pub const fn purpose<'a>(action: &'a str, permission: &'static str) -> Purpose<'a> {
    Purpose { action, permission }
}

pub struct Api {
    octocrab: Octocrab,
    root: Url,
    project: String,
    has_token: bool,
}

impl Api {
    pub fn new(site: &Site, project: &str) -> Result<Self> {
        let unusable = |error: octocrab::Error| {
            transport::bad_request("use GitHub's API", &net::explain(&error))
        };
        // With a path in its base, octocrab would put Enterprise Server's GraphQL below `/api/v3`.
        let mut builder = Octocrab::builder()
            .base_uri(site.api.origin().ascii_serialization())
            .map_err(unusable)?;
        if let Some(token) = &site.token {
            builder = builder.personal_token(token.clone());
        }
        Ok(Self {
            octocrab: builder
                .build_with_reqwest(site.client.clone())
                .map_err(unusable)?,
            root: site.api.clone(),
            project: project.to_owned(),
            has_token: site.token.is_some(),
        })
    }

    /// Reads one resource. In every method, `path` is relative to the repository.
    pub async fn get<T: DeserializeOwned>(&self, purpose: Purpose<'_>, path: &str) -> Result<T> {
        self.get_from(purpose, &self.project, path).await
    }

    pub async fn get_from<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        project: &str,
        path: &str,
    ) -> Result<T> {
        self.send(
            purpose,
            Effect::Reads,
            Method::GET,
            &self.url(project, path),
            None,
        )
        .await?
        .json(purpose.action)
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        path: &str,
    ) -> Result<Vec<T>> {
        self.list_while(purpose, path, |_| true).await
    }

    pub async fn list_while<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        path: &str,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        transport::pages(purpose.action, wanted, |page| {
            self.page(purpose, path, page)
        })
        .await
    }

    /// Reads a list whose pages are objects, with the items under `field`.
    pub async fn list_in<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        path: &str,
        field: &str,
    ) -> Result<Vec<T>> {
        let unwrapped = |page| async move {
            let response = self.page(purpose, path, page).await?;
            Ok(Response {
                body: response.json::<Value>(purpose.action)?[field]
                    .to_string()
                    .into(),
                ..response
            })
        };
        transport::pages(purpose.action, |_| true, unwrapped).await
    }

    async fn page(&self, purpose: Purpose<'_>, path: &str, page: u32) -> Result<Response> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let url = self.url(
            &self.project,
            &format!("{path}{joint}per_page={PAGE_SIZE}&page={page}"),
        );
        self.send(purpose, Effect::Reads, Method::GET, &url, None)
            .await
    }

    pub async fn write(
        &self,
        purpose: Purpose<'_>,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Response> {
        let body = Some(&body).filter(|body| !body.is_null());
        self.send(
            purpose,
            Effect::Writes,
            method,
            &self.url(&self.project, path),
            body,
        )
        .await
    }

    pub async fn graphql<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        query: &str,
        variables: Value,
    ) -> Result<T> {
        let effect = if query.starts_with("mutation") {
            Effect::Writes
        } else {
            Effect::Reads
        };
        let body = json!({ "query": query, "variables": variables });
        let response = self
            .send(
                purpose,
                effect,
                Method::POST,
                &graphql_url(&self.root),
                Some(&body),
            )
            .await?;
        let mut reply: serde_json::Map<String, Value> = response.json(purpose.action)?;
        if let Some(error) = reply.get("errors").and_then(|errors| errors.get(0)) {
            return Err(self.graphql_error(purpose, error));
        }
        serde_json::from_value(reply.remove("data").unwrap_or_default())
            .map_err(|error| transport::unreadable(purpose.action, &error))
    }

    fn url(&self, project: &str, path: &str) -> String {
        let slash = if path.is_empty() { "" } else { "/" };
        below(&self.root, &format!("repos/{project}{slash}{path}"))
    }

    async fn send(
        &self,
        purpose: Purpose<'_>,
        effect: Effect,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Response> {
        let response = transport::exchange(purpose.action, &self.root, effect, || async {
            self.send_once(method.clone(), url, body)
                .await
                .map_err(|error| net::explain(&error))
        });
        response
            .await?
            .accept(purpose.action, "GitHub", |response| {
                self.help(purpose, response.status)
            })
    }

    async fn send_once(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> octocrab::Result<Response> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("accept", "application/vnd.github+json");
        let response = self
            .octocrab
            .execute(self.octocrab.build_request(request, body)?)
            .await?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = self.octocrab.body_to_string(response).await?;
        let status = if url.ends_with("/graphql") {
            transient_status(&body).unwrap_or(status)
        } else {
            status
        };
        Ok(Response {
            status,
            headers,
            body: body.into(),
        })
    }

    /// Converts a GraphQL error, which comes with status 200.
    fn graphql_error(&self, purpose: Purpose<'_>, error: &Value) -> ForgeError {
        let (kind, help): (fn(String) -> ForgeError, String) = match error["type"].as_str() {
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => (
                ForgeError::Denied,
                self.help(purpose, StatusCode::FORBIDDEN),
            ),
            Some("NOT_FOUND") => (
                ForgeError::NotFound,
                self.help(purpose, StatusCode::NOT_FOUND),
            ),
            None if error["extensions"]["code"] == "undefinedField" => (
                ForgeError::Malformed,
                "this Enterprise Server is too old: upgrade it to a supported release".into(),
            ),
            None => (ForgeError::Unavailable, "run again later".into()),
            Some(_) => (
                ForgeError::Refused,
                "fix the problem that the server reports, then run again".into(),
            ),
        };
        let message = transport::one_line(error["message"].as_str().unwrap_or("an error"));
        kind(format!(
            "cannot {}: GitHub answered: {message}\nhelp: {help}",
            purpose.action
        ))
    }

    fn help(&self, purpose: Purpose<'_>, status: StatusCode) -> String {
        match status {
            _ if !self.has_token => format!(
                "check the name `{}`; if it is private, set GITHUB_TOKEN, and GH_HOST unless it is on github.com",
                self.project
            ),
            StatusCode::UNAUTHORIZED => {
                "the token is wrong or has expired: set GITHUB_TOKEN to a valid one".into()
            }
            StatusCode::FORBIDDEN => format!(
                "the token lacks a permission: add `{}` to the job's `permissions` (under `pull_request`, a fork's \
                 token is always read-only)",
                purpose.permission
            ),
            _ => format!(
                "check that it exists in the repository `{}`, and that the token can see it",
                self.project
            ),
        }
    }
}

/// The REST status that corresponds to a GraphQL error, if the request should be retried.
fn transient_status(body: &str) -> Option<StatusCode> {
    let reply: Value = serde_json::from_str(body).ok()?;
    let error = &reply["errors"][0];
    match error["type"].as_str() {
        Some("RATE_LIMITED" | "RATE_LIMIT") => Some(StatusCode::TOO_MANY_REQUESTS),
        _ => error["message"]
            .as_str()?
            .starts_with("Something went wrong")
            .then_some(StatusCode::BAD_GATEWAY),
    }
}

/// The GraphQL endpoint: `/graphql` on github.com, and `/api/graphql` on Enterprise Server.
fn graphql_url(rest: &Url) -> String {
    let root = rest.as_str().trim_end_matches('/');
    format!("{}/graphql", root.strip_suffix("/v3").unwrap_or(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graphql_is_not_below_the_rest_api_of_enterprise_server() {
        let url = |rest: &str| graphql_url(&rest.parse().unwrap());
        assert_eq!(
            url("https://api.github.com"),
            "https://api.github.com/graphql"
        );
        assert_eq!(
            url("https://git.example.test/api/v3/"),
            "https://git.example.test/api/graphql"
        );
    }
}
