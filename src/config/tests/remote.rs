use axum::{Router, routing::get};
use sha2::{Digest as _, Sha256};

use super::*;
use crate::{change::Change, record::Mode};

const TEAM: &str = "base: all.yaml\nskills: [skills/issue-labels]\n";

/// Starts a server. Returns its address, and overrides that allow its folder `acme`.
async fn server() -> (String, Overrides) {
    let app = Router::new()
        .route("/acme/team.yaml", get(async || TEAM))
        .route("/acme/all.yaml", get(async || "mode: verified"))
        .route(
            "/acme/skills/issue-labels/SKILL.md",
            get(async || "Label by team."),
        )
        .route("/acme/leaves.yaml", get(async || "base: ../other/all.yaml"))
        .route("/acme/huge.yaml", get(async || "#".repeat(1 << 20)));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    (
        site.clone(),
        Overrides {
            remote_bases: vec![format!("{site}/acme")],
            ..Overrides::default()
        },
    )
}

#[tokio::test]
async fn an_allowed_remote_base_brings_its_own_base_and_skills() {
    let (site, operator) = server().await;
    let file = format!(
        "base: {site}/acme/team.yaml#sha256={}",
        hex::encode(Sha256::digest(TEAM))
    );
    let rules = load_with(&[(SETTINGS_FILE, &file)], &operator)
        .await
        .unwrap();
    assert_eq!(
        (rules.settings.mode, &*rules.label_skill.body),
        (Mode::Verified, "Label by team.")
    );
    assert!(
        error(&[(SETTINGS_FILE, &file)])
            .await
            .contains("only the operator")
    );
}

#[tokio::test]
async fn a_remote_base_that_cannot_be_used_is_an_error() {
    let (site, operator) = server().await;
    for (path, expected) in [
        ("acme-fork/all.yaml", "only the operator"),
        ("acme/../other/all.yaml", "only the operator"),
        ("acme/..%2Fother/all.yaml", "only the operator"),
        ("acme/leaves.yaml", "only the operator"),
        ("acme/all.yaml#sha256=00", "SHA-256"),
        ("acme/huge.yaml", "larger than"),
        (
            "acme/gone.yaml?token=hunter2",
            "gone.yaml: the server answered 404",
        ),
    ] {
        let error = load_with(
            &[(SETTINGS_FILE, &format!("base: {site}/{path}"))],
            &operator,
        )
        .await
        .unwrap_err();
        assert!(error.to_string().contains(expected), "{path}: {error}");
    }
}

#[tokio::test]
async fn a_base_that_a_change_proposes_is_not_fetched() {
    let (site, operator) = server().await;
    let change = Change::of(
        &[],
        &[(SETTINGS_FILE, &format!("base: {site}/acme/huge.yaml"))],
    );
    let head = change.head.as_ref().unwrap();
    assert_eq!(check_proposed(head, &change, &operator), None);
    assert!(check_proposed(head, &change, &Overrides::default()).is_some());
}
