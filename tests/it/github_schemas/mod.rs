//! Compares fs-review with GitHub's published descriptions of its REST API, its GraphQL API and its events.
//!
//! These tests are ignored, because they need npm packages and the requests that the other tests recorded.
//! `.ci/run test schemas` provides both.

mod events;
mod graphql;
mod rest;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use self::{graphql::GraphQl, rest::Rest};
use crate::support::{RECORDINGS_VARIABLE, Recorded, expect_in, read_json};

/// Names the folder `node_modules/@octokit`.
const PACKAGES_VARIABLE: &str = "FS_REVIEW_TEST_OCTOKIT";

fn folder_in(variable: &str) -> PathBuf {
    env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set\nhelp: run `.ci/run test schemas`"))
        .into()
}

fn package_file(path: &str) -> PathBuf {
    folder_in(PACKAGES_VARIABLE).join(path)
}

/// What a valid request used.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Used {
    Route(String),
    Document(String),
}

struct Apis {
    public: Rest,
    /// The oldest Enterprise Server that the package describes.
    enterprise: Rest,
    graphql: GraphQl,
}

impl Apis {
    fn load() -> Self {
        let rest = |name| Rest::new(read_json(package_file("openapi/generated").join(name)));
        Self {
            public: rest("api.github.com.json"),
            enterprise: rest("ghes-3.17.json"),
            graphql: GraphQl::load(&package_file("graphql-schema/schema.graphql")),
        }
    }

    fn check(&mut self, request: &Recorded) -> Result<Used, String> {
        let path = request.path.as_str();
        if request.method == "POST" && matches!(path, "/graphql" | "/api/graphql") {
            return self.graphql.check(&request.body).map(Used::Document);
        }
        let route = match path.strip_prefix("/api/v3") {
            Some(path) => self.enterprise.check(path, request),
            None => self.public.check(path, request),
        };
        route.map(Used::Route)
    }
}

fn recordings(folder: &Path) -> Vec<Recorded> {
    let mut requests = Vec::new();
    for file in fs::read_dir(folder).into_iter().flatten() {
        let lines = fs::read_to_string(file.unwrap().path()).unwrap();
        for line in lines.lines() {
            requests.push(serde_json::from_str(line).unwrap());
        }
    }
    requests
}

/// Whether this is a write that `doctor` sends to test a token. It is empty on purpose, so that it changes nothing.
fn is_probe(request: &Recorded) -> bool {
    let no_commit = format!("/statuses/{}", "0".repeat(40));
    let labels = format!("{}/labels", crate::support::PROJECT);
    [no_commit, labels]
        .iter()
        .any(|path| request.path.ends_with(path))
        && request.body == "{}"
}

#[test]
#[ignore = "run by `.ci/run schemas`"]
fn the_recorded_requests_are_valid() {
    let mut requests = recordings(&folder_in(RECORDINGS_VARIABLE));
    requests.retain(|request| !is_probe(request));
    assert!(
        !requests.is_empty(),
        "no request was recorded\nhelp: run `.ci/run test schemas`"
    );
    let mut apis = Apis::load();
    let mut checked = BTreeSet::new();
    let mut used = BTreeSet::new();
    let mut problems = BTreeMap::new();
    for request in &requests {
        if !checked.insert((
            &request.method,
            &request.path,
            &request.query,
            &request.body,
        )) {
            continue;
        }
        match apis.check(request) {
            Ok(what) => {
                used.insert(what);
            }
            Err(problem) => {
                problems.entry(problem).or_insert(&request.test);
            }
        }
    }
    let report: String = problems
        .iter()
        .map(|(problem, test)| format!("\n{problem}\n  sent in {test}"))
        .collect();
    assert!(problems.is_empty(), "invalid requests:{report}");

    let is_route = |what: &&Used| matches!(what, Used::Route(_));
    let routes = used.iter().filter(is_route).count();
    eprintln!(
        "{} requests are valid: {} distinct, on {routes} routes and with {} GraphQL documents",
        requests.len(),
        checked.len(),
        used.len() - routes
    );
}

/// `line` is `METHOD PATH?QUERY`. A null `body` is none.
fn request(line: &str, body: Value) -> Recorded {
    let (method, target) = line.split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    Recorded {
        test: String::new(),
        method: method.into(),
        path: path.into(),
        query: url::form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect(),
        body: match body {
            Value::Null => String::new(),
            body => body.to_string(),
        },
    }
}

#[test]
#[ignore = "run by `.ci/run schemas`"]
fn wrong_requests_are_refused_and_their_corrections_accepted() {
    let bare = |line: &str| request(line, Value::Null);
    let get = |path: &str| bare(&format!("GET /repos/a/b/{path}"));
    let post = |path: &str, body| request(&format!("POST /repos/a/b/{path}"), body);
    let review = |comment| post("pulls/7/reviews", json!({ "comments": [comment] }));
    let graphql = |query: &str, variables| {
        request(
            "POST /graphql",
            json!({ "query": query, "variables": variables }),
        )
    };
    let commit = format!("commits/{}", "0".repeat(40));
    let node = "query($id: ID!) { node(id: $id) { id } }";
    let resolve = "mutation($input: ResolveReviewThreadInput!) { resolveReviewThread(input: $input) { thread { id } } }";

    // The wrong request, what the problem says, and the right request.
    let cases = [
        (
            get("pulls/7/review"),
            "no such route",
            get("pulls/7/reviews"),
        ),
        (get("pulls/seven"), "integer", get("pulls/7")),
        (
            get(&format!("{commit}/checks")),
            "no such route",
            get(&format!("{commit}/check-runs")),
        ),
        (
            get("rules/branch/release/1"),
            "no such route",
            get("rules/branches/release/1"),
        ),
        (
            bare("DELETE /api/v3/repos/a/b/pulls/7"),
            "no such route",
            bare("GET /api/v3/repos/a/b/pulls/7"),
        ),
        (get("pulls?limit=5"), "limit", get("pulls?per_page=5")),
        (get("pulls?state=opened"), "opened", get("pulls?state=open")),
        (
            get("issues?since=today"),
            "date-time",
            get("issues?since=2027-01-01T00:00:00Z"),
        ),
        (
            request("GET /repos/a/b/pulls", json!({})),
            "takes no body",
            get("pulls"),
        ),
        (
            post("issues/7/comments", Value::Null),
            "needs a body",
            post("issues/7/comments", json!({ "body": "a" })),
        ),
        (
            post("statuses/abc", json!({ "state": "failed" })),
            "failed",
            post(
                "statuses/abc",
                json!({ "state": "failure", "description": null }),
            ),
        ),
        (
            post(
                "issues/7/labels",
                json!({ "labels": ["a"], "color": "f00" }),
            ),
            "color",
            post("issues/7/labels", json!({ "labels": ["a"] })),
        ),
        (
            review(json!({ "path": "a", "body": "b", "new_line": 1 })),
            "new_line",
            review(json!({ "path": "a", "body": "b", "line": 1 })),
        ),
        (
            review(json!({ "body": "b" })),
            "path",
            review(json!({ "path": "a", "body": "b" })),
        ),
        (
            graphql("{ viewer { username } }", json!({})),
            "username",
            graphql("{ viewer { login } }", json!({})),
        ),
        (
            graphql(node, json!({})),
            "id",
            graphql(node, json!({ "id": "a" })),
        ),
        (
            graphql(node, json!({ "id": "a", "after": "b" })),
            "after",
            graphql(node, json!({ "id": "a" })),
        ),
        (
            graphql(resolve, json!({ "input": { "threadId": "a", "why": "b" } })),
            "why",
            graphql(resolve, json!({ "input": { "threadId": "a" } })),
        ),
    ];
    let mut apis = Apis::load();
    for (wrong, words, right) in cases {
        expect_in(&apis.check(&wrong).err().unwrap_or_default(), words);
        assert_eq!(apis.check(&right).err(), None);
    }
}
