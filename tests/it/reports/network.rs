use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

/// anthropics/claude-code-security-review#60
#[rstest]
fn a_self_hosted_forge_gets_every_request(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).self_hosted().opens_with_bug();
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    assert!(
        pr.model
            .server
            .requests()
            .iter()
            .all(|request| !request.header("authorization").contains(TOKEN))
    );
}

/// The-PR-Agent/pr-agent#3189
#[rstest]
fn one_setting_makes_a_private_authority_trusted_everywhere(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.world().url = with_tls(&pr.server);
    let model = format!("{}/v1", with_tls(&pr.model.server));
    pr.ci()
        .env("FS_REVIEW_BASE_URL", &model)
        .fails_with("certificate");
    assert!(pr.server.requests().is_empty());

    pr.ci()
        .env("FS_REVIEW_BASE_URL", &model)
        .env("FS_REVIEW_CA_FILE", AUTHORITY)
        .succeeds();
    pr.expect_approved();
}

#[rstest]
fn git_gains_the_authority_however_it_is_named(
    #[values("FS_REVIEW_CA_FILE", "CI_SERVER_TLS_CA_FILE")] name: &str,
) {
    let pr = Scenario::on(GitLab).opens(CLEAN);
    pr.world().url = with_tls(&pr.server);
    let as_windows_saves_it = format!(
        "\u{feff}{}",
        fs::read_to_string(AUTHORITY).unwrap().replace('\n', "\r\n")
    );
    fs::write(pr.file("ca.pem"), as_windows_saves_it).unwrap();
    pr.ci()
        .env(name, "../ca.pem")
        .env("GIT_SSL_CAINFO", other_certificate())
        .succeeds();

    pr.expect_approved();
}

#[test]
fn git_keeps_the_authorities_that_it_had() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.world().url = with_tls(&pr.server);
    pr.ci()
        .env("SSL_CERT_FILE", AUTHORITY)
        .env("FS_REVIEW_CA_FILE", other_certificate())
        .succeeds();

    pr.expect_approved();
}

#[test]
fn a_shallow_checkout_is_deepened_with_the_authority_and_the_users_own_git_settings() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.world().url = with_tls(&pr.server);
    let login = format!(
        "Authorization: Basic {}",
        BASE64_STANDARD.encode(format!("someone:{TOKEN}"))
    );
    let own = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "http.extraHeader"),
        ("GIT_CONFIG_VALUE_0", &login),
    ];
    let job = pr.job_in(
        Checkout::Head,
        &["review", "--base", "origin/main", "--format", "json"],
    );

    assert_eq!(
        job.envs(own)
            .env("FS_REVIEW_CA_FILE", AUTHORITY)
            .succeeds()
            .json()["action"],
        "approve"
    );
}

fn other_certificate() -> String {
    AUTHORITY.replace("authority.pem", "unrelated.pem")
}

/// reviewdog/reviewdog#98
#[rstest]
#[case(GitHub, "http_proxy")]
#[case(GitLab, "HTTP_PROXY")]
fn the_proxy_and_its_exceptions_hold_for_the_forge_git_and_the_model(
    #[case] forge: ForgeKind,
    #[case] name: &str,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let proxy = Server::proxy_to(&[&pr.server, &pr.model.server]);
    pr.ci().env(name, &proxy.url).succeeds();
    pr.expect_approved();
    assert_eq!(
        proxy.requests().len(),
        pr.server.requests().len() + pr.model.server.requests().len()
    );

    proxy.forget_requests();
    pr.author_pushes(UNRELATED);
    pr.ci()
        .env(name, &proxy.url)
        .env("NO_PROXY", "127.0.0.1")
        .succeeds();
    pr.expect_approved();
    assert!(proxy.requests().is_empty());
}

/// alibaba/open-code-review#1276
#[test]
fn junk_after_valid_json_is_not_retried_and_junk_alone_gets_at_most_three_attempts() {
    let laptop = Laptop::with(&[(".fs-review.yaml", "mode: single")]);
    let finding = json!({
        "file": PAGE, "line": 6, "quote": BUGGY_LINE, "severity": "high", "label": "issue", "category": "logic-error",
        "description": "One short.", "remediation": "Add one.", "replacement": null,
    });
    let answer = format!("{}<|im_end|>", json!({ "findings": [finding] }));
    laptop
        .commits(BUGGY)
        .model
        .answers(Stage::Agent, Reply::Text(answer));
    assert_eq!(laptop.review()["action"], "request-changes");
    assert_eq!(laptop.model.calls().len(), 1);

    laptop.model.forget_calls();
    laptop
        .model
        .answers(Stage::Agent, Reply::Text("<|im_end|>".into()));
    laptop.job(&["review", "--fresh"]).exits(3);
    assert_eq!(laptop.model.calls().len(), 3);
}

/// alibaba/open-code-review#1357
#[test]
fn a_server_that_fails_after_a_tool_call_is_named_with_its_status() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN).model.script(|call| {
        let tool = call.request["tools"][0]["function"]["name"].as_str()?;
        Some(Reply::Tool(tool.to_owned().leak(), json!({ "path": PAGE })))
    });
    let follows_a_tool_call = |request: &Request| request.text().contains(r#""role":"tool""#);
    let empty_400 = Upset::Answer(Response::bytes(400, "text/plain", ""));
    laptop
        .model
        .server
        .inject(Fault::when(follows_a_tool_call, empty_400).always());

    laptop
        .job(&["review"])
        .fails_with("400")
        .expect_said("correctness");
    laptop
        .job(&["doctor"])
        .fails_with("400")
        .expect_said("tool");
}

/// The-PR-Agent/pr-agent#3483
#[rstest]
fn a_refused_model_key_leaves_no_green_job(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let run = pr
        .ci()
        .env("FS_REVIEW_API_KEY", "an-expired-key")
        .fails_with("401");

    pr.expect_incomplete();
    expect_not_in(&(run.said() + &pr.transcript()), "an-expired-key");
}
