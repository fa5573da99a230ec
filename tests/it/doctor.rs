//! `doctor`: each failure is named, with the way to fix it.

use rstest::rstest;
use serde_json::json;

use crate::support::*;

fn healthy(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge)
        .with_settings("mode: verified\n")
        .opens(fixtures::BUGGY);
    pr.world()
        .roles
        .insert(forge.reviewer().into(), Role::Write);
    calls_the_tool(&pr.model);
    pr
}

fn calls_the_tool(model: &Model) {
    model.script(|call| {
        Some(
            call.tool_results()
                .first()
                .map_or(Reply::Tool("get_word", json!({})), |word| {
                    Reply::Json(json!({ "word": word }))
                }),
        )
    });
}

#[rstest]
fn a_working_setup_passes_and_nothing_is_posted(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = healthy(forge);
    let before = pr.transcript();
    let run = pr.job(&["doctor"]).succeeds();
    run.expect_said("mode verified (.fs-review.yaml, for the default branch)")
        .expect_said("called a tool");
    run.expect_said(forge.pick("statuses: write", "the `api` scope"))
        .expect_said("fetches the code");
    assert_eq!(pr.model.calls().last().unwrap().tool_results(), ["lantern"]);
    assert_eq!(pr.transcript(), before);
    assert!(pr.world().statuses.is_empty());
}

#[rstest]
fn the_setting_for_stale_approvals_is_named_unless_advisory(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let setting = forge.pick(
        "Dismiss stale pull request approvals when new commits are pushed",
        "Remove all approvals",
    );
    let pr = healthy(forge);
    pr.job(&["doctor"]).succeeds().expect_said(setting);

    let pr = pr.with_settings("advisory: true\n");
    expect_not_in(&pr.job(&["doctor"]).succeeds().said(), setting);
}

#[rstest]
fn a_token_that_only_reads_is_told_what_it_lacks(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let lack = forge.pick("add `pull-requests: write`", "lacks the `api` scope");
    healthy(forge)
        .job(&["doctor"])
        .token(READ_ONLY_TOKEN)
        .fails_with(lack)
        .expect_said("called a tool");
}

#[rstest]
fn a_wrong_or_missing_token_is_named(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let (pr, variable) = (healthy(forge), forge.pick("GITHUB_TOKEN", "GITLAB_TOKEN"));
    expect_not_in(
        &pr.job(&["doctor"])
            .token("a-token-that-ran-out")
            .fails_with("expired")
            .said(),
        "a-token-that-ran-out",
    );
    pr.job(&["doctor"])
        .without(variable)
        .fails_with(&format!("{variable} is not set"));
}

#[test]
fn on_gitlab_a_job_token_a_wrong_project_and_a_low_role_are_told_apart() {
    let pr = healthy(GitLab);
    pr.job(&["doctor"])
        .token("token-of-the-job")
        .fails_with("is a CI job token");
    pr.job(&["doctor"])
        .env("CI_MERGE_REQUEST_PROJECT_ID", 99)
        .fails_with("does not exist, or the token belongs to another");
    pr.world()
        .roles
        .insert(GitLab.reviewer().into(), Role::Triage);
    pr.job(&["doctor"])
        .fails_with("give the token's user the Developer role");
}

#[test]
fn outside_ci_the_token_is_tried_on_the_remote() {
    let (pr, laptop) = (healthy(GitLab), Laptop::new());
    let (server, project) = (pr.server.url.clone(), pr.world().web_url());
    laptop.git(&["remote", "add", "origin", &format!("{project}.git")]);
    laptop
        .job(&["doctor"])
        .succeeds()
        .expect_said("a local review needs none");
    let with_token = laptop
        .job(&["doctor"])
        .env("GITLAB_HOST", server)
        .env("GITLAB_TOKEN", TOKEN);
    with_token
        .succeeds()
        .expect_said("fetches the code of acme/shop");
}

#[test]
fn one_run_names_an_uncommitted_mistake_and_a_refused_key() {
    let laptop = Laptop::new();
    laptop.writes(&[(".fs-review.yaml", "ignroe: []\n")]);
    laptop
        .job(&["doctor"])
        .env("FS_REVIEW_API_KEY", "not-the-key")
        .fails_with("ignroe")
        .expect_said("Incorrect API key");
}

#[test]
fn a_model_is_needed_unless_the_mode_has_none() {
    let laptop = Laptop::new();
    laptop
        .job(&["doctor"])
        .without_model()
        .fails_with("FS_REVIEW_MODEL");
    laptop
        .job(&["doctor", "--mode", "checks"])
        .without_model()
        .succeeds()
        .expect_said("needs none");
}

#[test]
fn a_server_that_fails_on_a_tool_result_fails_and_one_that_ignores_tools_warns() {
    let laptop = Laptop::new();
    laptop
        .job(&["doctor"])
        .succeeds()
        .expect_said("without calling the tool");
    calls_the_tool(&laptop.model);
    laptop
        .model
        .script(|call| (!call.tool_results().is_empty()).then_some(Reply::Status(400)));
    laptop
        .job(&["doctor"])
        .fails_with("the scripted model failed");
}

#[test]
fn a_missing_git_is_named() {
    Laptop::new()
        .job(&["doctor"])
        .env("PATH", "/nonexistent")
        .fails_with("install git");
}

#[test]
fn the_fallback_is_tried_too_and_hides_no_failure() {
    let laptop = Laptop::new();
    let doctor = || {
        laptop
            .job(&["doctor"])
            .env("FS_REVIEW_FALLBACK_MODEL", "openai-compatible/spare")
    };
    calls_the_tool(&laptop.model);
    doctor()
        .succeeds()
        .expect_said("openai-compatible/spare called a tool");

    laptop
        .model
        .script(|call| (call.model() != "spare").then_some(Reply::Status(402)));
    doctor()
        .fails_with("the scripted model failed")
        .expect_said("openai-compatible/spare called a tool");
}
