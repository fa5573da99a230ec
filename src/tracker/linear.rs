//! Linear, through its GraphQL API.

use async_trait::async_trait;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::{
    headings::Headings,
    keywords::Service,
    request::{self, Cause, Failure, Response},
    service::{Tracker, is_listed},
};
use crate::{
    forge::{Issue, IssueState},
    redact,
};

const QUERY: &str = "query Issue($id: String!) { issue(id: $id) { title description state { type } completedAt canceledAt } }";

#[derive(Clone, Debug)]
pub struct LinearSettings {
    /// The GraphQL endpoint.
    pub url: Url,
    pub key: SecretString,
    pub teams: Vec<String>,
}

pub struct Linear {
    settings: LinearSettings,
    authorization: SecretString,
    http: reqwest::Client,
}

impl Linear {
    pub fn new(settings: LinearSettings, http: reqwest::Client) -> Self {
        let key = settings.key.expose_secret();
        redact::register(key.trim_start_matches("Bearer "));
        // A personal key is refused with `Bearer`, and an OAuth token needs it.
        let scheme = if key.starts_with("lin_oauth_") {
            "Bearer "
        } else {
            ""
        };
        Self {
            authorization: format!("{scheme}{key}").into(),
            settings,
            http,
        }
    }
}

#[async_trait]
impl Tracker for Linear {
    fn service(&self) -> Service {
        Service::Linear
    }

    fn serves(&self, team: &str, url: Option<&Url>) -> bool {
        is_listed(&self.settings.teams, team)
            && url.is_none_or(|url| url.host_str() == Some("linear.app"))
    }

    async fn issue(&self, key: &str, _: &Headings) -> Result<Issue, Failure> {
        let body = json!({ "query": QUERY, "variables": { "id": key } });
        let request = || self.http.post(self.settings.url.clone()).json(&body);
        request::send(request, &self.authorization, read).await
    }
}

/// Converts a response. Errors can come with status 200, and a rate limit comes with 400.
fn read(response: Response) -> Result<Issue, Failure> {
    let issue = &response.json["data"]["issue"];
    let error = &response.json["errors"][0];
    if response.status.is_success()
        && error.is_null()
        && let (Some(title), Some(body)) = (issue["title"].as_str(), request::description(issue))
    {
        return Ok(Issue {
            title: title.into(),
            body: body.into(),
            private: true,
            state: state(issue),
        });
    }
    let message = error["message"].as_str();
    Err(response.failure(cause(error).unwrap_or(response.cause()), message))
}

/// Classifies an error by its `type`, as Linear's own client does. Some errors have only a `code`, or only a message.
fn cause(error: &Value) -> Option<Cause> {
    let by_field = |field: &str| match error["extensions"][field].as_str()? {
        "ratelimited"
        | "lock timeout"
        | "internal error"
        | "network error"
        | "bootstrap error"
        | "RATELIMITED"
        | "INTERNAL_SERVER_ERROR" => Some(Cause::Unavailable),
        "authentication error" | "forbidden" | "AUTHENTICATION_ERROR" | "FORBIDDEN" => {
            Some(Cause::Denied)
        }
        "usage limit exceeded" | "feature not accessible" => Some(Cause::Refused),
        _ => None,
    };
    let is_missing = error["message"]
        .as_str()
        .is_some_and(|text| text.contains("not found"));
    // The issue's key is the query's only input.
    let is_bad_key = error["extensions"]["type"] == "invalid input";
    by_field("type")
        .or_else(|| by_field("code"))
        .or((is_missing || is_bad_key).then_some(Cause::Missing))
}

/// Reads the state from its type. Teams name their own states, but the types are fixed.
fn state(issue: &Value) -> IssueState {
    let time = |field: &str| issue[field].as_str()?.parse().ok();
    match issue["state"]["type"].as_str() {
        Some("completed") => IssueState::Closed(time("completedAt")),
        Some("canceled" | "duplicate") => IssueState::Closed(time("canceledAt")),
        _ => IssueState::Open,
    }
}
