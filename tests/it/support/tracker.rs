//! Linear and Jira, each with one issue, `ENG-12`, and two acceptance criteria.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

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
        let server = Server::start(move |request| match kind {
            TrackerKind::Linear => linear(request),
            TrackerKind::JiraCloud => jira(
                request,
                &format!("Basic {}", BASE64_STANDARD.encode(format!("{EMAIL}:{KEY}"))),
            ),
            TrackerKind::JiraDataCenter => jira(request, &format!("Bearer {KEY}")),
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

/// An API key goes without `Bearer`, and a missing issue is an error with status 200.
fn linear(request: &Request) -> Option<Response> {
    let error = |status, message, code| {
        Response::json(
            status,
            json!({ "data": null, "errors": [{ "message": message, "extensions": { "code": code } }] }),
        )
    };
    (request.line() == "POST /graphql").then(|| {
        match request.fields()["variables"]["id"].as_str() {
            _ if request.header("authorization") != KEY => {
                error(400, "Authentication required", "AUTHENTICATION_ERROR")
            }
            Some("ENG-12") => Response::ok(
                json!({ "data": { "issue": { "title": "Paging", "description": MARKDOWN } } }),
            ),
            _ => error(200, "Entity not found: Issue", "INPUT_ERROR"),
        }
    })
}

/// Wrong credentials look like a missing issue.
fn jira(request: &Request, authorization: &str) -> Option<Response> {
    let key = request
        .line()
        .strip_prefix("GET /rest/api/2/issue/")?
        .to_owned();
    Some(
        if key == "ENG-12" && request.header("authorization") == authorization {
            Response::ok(
                json!({ "key": key, "fields": { "summary": "Paging", "description": WIKI } }),
            )
        } else {
            Response::json(
                404,
                json!({ "errorMessages": ["Issue does not exist or you do not have permission to see it."] }),
            )
        },
    )
}
