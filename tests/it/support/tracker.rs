//! Fakes of Linear and Jira. Each has one issue, `ENG-12`, with two acceptance criteria.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Request, Response, Server};

const KEY: &str = "key-of-the-tracker";
const EMAIL: &str = "reviewer@example.com";
const MARKDOWN: &str =
    "## Acceptance criteria\n\n- [ ] A page holds `size` items\n- [ ] The first page is number 0";
const WIKI: &str =
    "h2. Acceptance criteria\r\n* A page holds {{size}} items\r\n* The first page is number 0";

#[derive(Clone, Copy, Debug)]
pub enum TrackerKind {
    Linear,
    JiraCloud,
    JiraDataCenter,
}

pub struct Tracker {
    pub server: Server,
    kind: TrackerKind,
}

impl Tracker {
    pub fn start(kind: TrackerKind) -> Self {
        Self::with_jira_fields(kind, WIKI, None)
    }

    /// Starts a Jira whose issue has this description, and this text in the custom field "Acceptance Criteria".
    pub fn jira(description: &'static str, custom: Option<&'static str>) -> Self {
        Self::with_jira_fields(TrackerKind::JiraCloud, description, custom)
    }

    fn with_jira_fields(kind: TrackerKind, description: &str, custom: Option<&str>) -> Self {
        let fields = json!({
            "summary": "Paging", "description": description,
            "customfield_10019": "0|i0001r:", "customfield_10035": custom,
        });
        let server = Server::start(move |request| match kind {
            TrackerKind::Linear => linear(request),
            TrackerKind::JiraCloud => jira(
                request,
                &format!("Basic {}", BASE64_STANDARD.encode(format!("{EMAIL}:{KEY}"))),
                &fields,
            ),
            TrackerKind::JiraDataCenter => jira(request, &format!("Bearer {KEY}"), &fields),
        });
        Self { server, kind }
    }

    pub fn key_variable(&self) -> &'static str {
        if let TrackerKind::Linear = self.kind {
            "LINEAR_API_KEY"
        } else {
            "JIRA_API_TOKEN"
        }
    }

    pub fn env(&self) -> Vec<(&'static str, String)> {
        let url = &self.server.url;
        let jira = [
            ("FS_REVIEW_JIRA_URL", url.clone()),
            ("FS_REVIEW_JIRA_PROJECTS", "ENG".into()),
        ];
        let mut env = vec![(self.key_variable(), KEY.into())];
        match self.kind {
            TrackerKind::Linear => {
                env.extend([
                    ("FS_REVIEW_LINEAR_URL", format!("{url}/graphql")),
                    ("FS_REVIEW_LINEAR_TEAMS", "ENG".into()),
                ]);
            }
            TrackerKind::JiraCloud => env.extend(
                jira.into_iter()
                    .chain([("FS_REVIEW_JIRA_EMAIL", EMAIL.into())]),
            ),
            TrackerKind::JiraDataCenter => env.extend(jira),
        }
        env
    }
}

impl Response {
    /// Creates an error of Linear's API. Its kind is in `extensions.type`. The API does not guarantee a `code`.
    pub fn linear_error(status: u16, kind: &str, message: &str) -> Self {
        let error = json!({ "message": message, "extensions": { "type": kind } });
        Self::json(status, json!({ "data": null, "errors": [error] }))
    }
}

/// Serves Linear. Its API key is sent without `Bearer`, and a missing issue is an error with status 200.
fn linear(request: &Request) -> Option<Response> {
    (request.line() == "POST /graphql").then(|| {
        match request.fields()["variables"]["id"].as_str() {
            _ if request.header("authorization") != KEY => {
                Response::linear_error(400, "authentication error", "Authentication required")
            }
            Some("ENG-12") => Response::ok(
                json!({ "data": { "issue": { "title": "Paging", "description": MARKDOWN } } }),
            ),
            _ => Response::linear_error(200, "invalid input", "Entity not found: Issue"),
        }
    })
}

/// Serves Jira. Wrong credentials look like a missing issue. Fields and their names are sent only on request.
fn jira(request: &Request, authorization: &str, fields: &Value) -> Option<Response> {
    let line = request.line();
    let key = line.strip_prefix("GET /rest/api/2/issue/")?;
    if key != "ENG-12" || request.header("authorization") != authorization {
        let message = "Issue does not exist or you do not have permission to see it.";
        return Some(Response::json(404, json!({ "errorMessages": [message] })));
    }
    let asked: Vec<_> = request
        .param("fields")
        .unwrap_or("*all")
        .split(',')
        .collect();
    let mut fields = fields.as_object()?.clone();
    fields.retain(|id, _| asked.contains(&"*all") || asked.contains(&id.as_str()));
    let mut issue = json!({ "key": key, "fields": fields });
    if request.param("expand") == Some("names") {
        issue["names"] = json!({
            "summary": "Summary", "description": "Description",
            "customfield_10019": "Rank", "customfield_10035": "Acceptance Criteria",
        });
    }
    Some(Response::ok(issue))
}
