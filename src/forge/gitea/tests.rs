//! Tests of what the client caches, and what it reads again.

use http::StatusCode;
use serde_json::{Value, json};

use super::Gitea;
use crate::forge::{Account, Forge, Job, Role, testing::serve};

fn respond(path: &str) -> (StatusCode, Value) {
    let side = json!({ "label": "main", "sha": "a".repeat(40), "repo_id": 1 });
    let time = "2026-01-01T00:00:00Z";
    let body = match path.trim_start_matches("/repos/acme/shop") {
        "" => json!({ "full_name": "acme/shop" }),
        "/assignees" => json!([{ "id": 1, "login": "author" }, { "id": 2, "login": "teammate" }]),
        "/pulls/7" => json!({
            "number": 7, "html_url": "", "title": "", "body": "", "state": "open", "merged": false, "head": side,
            "base": side, "merge_base": "", "comments": 0, "created_at": time, "updated_at": time,
        }),
        _ => json!([]),
    };
    (StatusCode::OK, body)
}

#[tokio::test]
async fn the_teams_are_read_once_for_all_people() {
    let server = serve(respond).await;
    let gitea = Gitea::new(server.site.clone(), "acme/shop", Job::default());
    for login in ["author", "teammate"] {
        let account = Account {
            login: login.into(),
            ..Account::default()
        };
        assert_eq!(gitea.role(&account).await.unwrap(), Role::Write);
    }
    assert_eq!(server.requests_to("/teams"), 1);
}

#[tokio::test]
async fn the_push_and_the_retarget_share_a_timeline_until_the_pull_request_is_read_again() {
    let server = serve(respond).await;
    let gitea = Gitea::new(server.site.clone(), "acme/shop", Job::default());
    let pull = gitea.pull(7).await.unwrap();
    gitea.head_pushed_at(&pull).await.unwrap();
    let pages = server.requests_to("/timeline");
    gitea.retargeted_at(&pull).await.unwrap();
    assert_eq!(server.requests_to("/timeline"), pages);

    gitea.head_pushed_at(&pull).await.unwrap();
    assert_eq!(server.requests_to("/timeline"), 2 * pages);

    let pull = gitea.pull(7).await.unwrap();
    gitea.retargeted_at(&pull).await.unwrap();
    assert_eq!(server.requests_to("/timeline"), 3 * pages);
}
