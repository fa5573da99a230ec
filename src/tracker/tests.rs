//! The real clients against fake Linear and Jira servers.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Json, Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use rstest::rstest;
use serde_json::{Value, json};
use url::Url;

use super::*;
use crate::forge::Dialect;

const KEY: &str = "made-up-tracker-key";
const EMAIL: &str = "bot@example.test";

fn authorization(headers: &HeaderMap) -> &str {
    headers["authorization"].to_str().unwrap()
}

fn linear(headers: &HeaderMap, request: &Value, calls: usize) -> (StatusCode, Json<Value>) {
    let error = |code: &str, message: &str| {
        Json(json!({ "errors": [{ "message": message, "extensions": { "code": code } }] }))
    };
    assert!(
        request["query"]
            .as_str()
            .unwrap()
            .contains("issue(id: $id)")
    );
    match request["variables"]["id"].as_str().unwrap() {
        _ if authorization(headers) != KEY => (
            StatusCode::BAD_REQUEST,
            error(
                "AUTHENTICATION_ERROR",
                &format!("Refused {}", authorization(headers)),
            ),
        ),
        "ENG-2" if calls == 0 => (
            StatusCode::BAD_REQUEST,
            error("RATELIMITED", "Rate limit exceeded"),
        ),
        "ENG-1" | "ENG-2" => {
            let issue = json!({ "title": "Refunds", "description": "## Acceptance criteria\n\n- [ ] From Linear" });
            (StatusCode::OK, Json(json!({ "data": { "issue": issue } })))
        }
        "ENG-5" | "ENG-6" => {
            let state = if request["variables"]["id"] == "ENG-5" {
                "completed"
            } else {
                "canceled"
            };
            let issue = json!({ "title": "Old", "description": null, "state": { "type": state } });
            (StatusCode::OK, Json(json!({ "data": { "issue": issue } })))
        }
        "ENG-503" => (StatusCode::SERVICE_UNAVAILABLE, Json(Value::Null)),
        _ => (
            StatusCode::OK,
            error("INPUT_ERROR", "Entity not found: Issue"),
        ),
    }
}

/// A fake Jira. Like Jira Cloud, it treats wrong credentials as an anonymous request.
async fn jira(headers: HeaderMap, Path(key): Path<String>) -> (StatusCode, Json<Value>) {
    let known = [
        format!("Bearer {KEY}"),
        format!("Basic {}", BASE64_STANDARD.encode(format!("{EMAIL}:{KEY}"))),
    ];
    let issue = |description: Value| {
        (
            StatusCode::OK,
            Json(json!({ "fields": { "summary": "Tax", "description": description } })),
        )
    };
    match (
        known.iter().any(|known| known == authorization(&headers)),
        key.as_str(),
    ) {
        (true, "PROJ-1") => issue(json!("*Acceptance criteria*\r\n# From Jira")),
        (true, "PROJ-2") => issue(Value::Null),
        (true, "PROJ-3") => issue(json!({ "type": "doc", "version": 1, "content": [] })),
        (true, "PROJ-5") => {
            let status = json!({ "name": "Shipped", "statusCategory": { "key": "done" } });
            let fields = json!({ "summary": "Old", "description": null, "status": status });
            (StatusCode::OK, Json(json!({ "fields": fields })))
        }
        (true, "PROJ-503") => (StatusCode::SERVICE_UNAVAILABLE, Json(Value::Null)),
        _ => (
            StatusCode::NOT_FOUND,
            Json(json!({ "errorMessages": ["Issue does not exist"] })),
        ),
    }
}

async fn read(
    description: &str,
    key: &str,
    email: Option<&str>,
) -> Result<Vec<LinkedIssue>, TrackerError> {
    let calls = Arc::new(AtomicUsize::new(0));
    let graphql = move |headers: HeaderMap, Json(request): Json<Value>| async move {
        linear(&headers, &request, calls.fetch_add(1, Ordering::SeqCst))
    };
    let app = Router::new()
        .route("/graphql", post(graphql))
        .route("/jira/rest/api/2/issue/{key}", get(jira));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());

    let linear = LinearSettings {
        url: site.join("graphql").unwrap(),
        key: key.into(),
        teams: vec!["eng".into()],
    };
    let url = site.join("jira/").unwrap();
    let email = email.map(Into::into);
    let jira = JiraSettings {
        url,
        email,
        token: key.into(),
        projects: vec!["PROJ".into()],
    };
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let trackers = Trackers::new(
        TrackerSettings {
            linear: Some(linear),
            jira: Some(jira),
        },
        http,
    );
    let links = trackers.links(&PullTexts {
        title: "",
        description: &description.replace("SITE/", site.as_str()),
        branch: "",
        project: "acme/shop",
        url: "https://forge.test/acme/shop/pull/7",
        dialect: Dialect::GITHUB,
    });
    let on_forge = |number| async move {
        Ok((number != 404).then(|| Issue {
            title: "Own".into(),
            body: "- [ ] From the forge".into(),
            private: false,
            state: IssueState::Open,
        }))
    };
    let settings = Settings {
        mode: Mode::Gate,
        ..Settings::default()
    };
    let linked = trackers.read_all(links, &settings, None, on_forge);
    Ok(linked.await?.open)
}

#[rstest]
#[tokio::test]
async fn issues_come_from_the_forge_linear_and_both_kinds_of_jira(
    #[values(None, Some(EMAIL))] email: Option<&str>,
) {
    let issues = read(
        "Fixes #1, #404, ENG-1. Refs SITE/jira/browse/PROJ-1, PROJ-2",
        KEY,
        email,
    )
    .await
    .unwrap();
    let seen: Vec<_> = issues
        .iter()
        .map(|issue| {
            (
                &*issue.reference,
                issue.closes,
                issue.private,
                issue.criteria.join("|"),
            )
        })
        .collect();
    let expected = [
        ("#1", true, false, "From the forge".to_owned()),
        ("ENG-1", true, true, "From Linear".to_owned()),
        ("PROJ-1", false, true, "From Jira".to_owned()),
        ("PROJ-2", false, true, String::new()),
    ];
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn other_projects_and_other_sites_are_not_requested() {
    let description = "Fixes UTF-8, OPS-1, https://jira.example.test/browse/PROJ-1, https://example.test/issue/ENG-1";
    assert_eq!(read(description, KEY, None).await.unwrap(), []);
}

#[tokio::test]
async fn a_rate_limited_request_is_retried() {
    assert_eq!(
        read("Fixes ENG-2", KEY, None).await.unwrap()[0].title,
        "Refunds"
    );
}

#[rstest]
#[case("ENG-1", "a-revoked-tracker-key", "key is valid")]
#[case("PROJ-1", "a-revoked-tracker-key", "a wrong key")]
#[case("ENG-404", KEY, "Entity not found")]
#[case("ENG-503", KEY, "when the tracker is available")]
#[case("PROJ-503", KEY, "when the tracker is available")]
#[case("PROJ-3", KEY, "not from its API")]
#[tokio::test]
async fn a_tracker_error_explains_the_failure_and_hides_the_api_key(
    #[case] issue: &str,
    #[case] key: &str,
    #[case] says: &str,
) {
    let error = read(&format!("Fixes #1, {issue}"), key, None)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(issue) && error.contains(says) && !error.contains(key),
        "{error}"
    );
}

#[tokio::test]
async fn too_many_open_issues_are_an_error() {
    let description: String = (1..=MAX_OPEN_ISSUES + 1)
        .map(|number| format!("Fixes #{number}\n"))
        .collect();
    assert!(matches!(
        read(&description, KEY, None).await,
        Err(TrackerError::TooManyLinks)
    ));
}

#[tokio::test]
async fn issues_that_are_done_or_cancelled_are_left_out() {
    assert_eq!(
        read("Fixes ENG-5, ENG-6, PROJ-5", KEY, None).await.unwrap(),
        []
    );
}
