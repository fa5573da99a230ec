//! `doctor`: it reports each failure and how to fix it.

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
    pr.model.calls_doctors_tool();
    pr
}

#[rstest]
fn a_working_setup_passes_and_nothing_is_posted(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = healthy(forge);
    let before = pr.transcript();
    let run = pr.job(&["doctor"]).succeeds();
    run.expect_said("mode `verified`, with .fs-review.yaml from the default branch")
        .expect_said("called a tool");
    run.expect_said(forge.pick("statuses: write", "the `api` scope"))
        .expect_said("can fetch the code");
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
    pr.world().branch_rules.protection = Some(json!({}));
    pr.job(&["doctor"])
        .succeeds()
        .expect_said("the token cannot see this setting")
        .expect_said(setting);

    let pr = pr.with_settings("advisory: true\n");
    expect_not_in(&pr.job(&["doctor"]).succeeds().said(), setting);
}

#[rstest]
fn the_permissions_that_a_read_only_token_lacks_are_listed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let lack = forge.pick("add `pull-requests: write`", "lacks the `api` scope");
    healthy(forge)
        .job(&["doctor"])
        .token(READ_ONLY_TOKEN)
        .fails_with(lack)
        .expect_said("called a tool");
}

#[rstest]
fn a_wrong_or_missing_token_is_named(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = healthy(forge);
    let variable = forge.pick("GITHUB_TOKEN", "GITLAB_TOKEN");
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
fn on_gitlab_a_job_token_a_wrong_project_and_a_low_role_get_different_errors() {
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
    let pr = healthy(GitLab);
    let laptop = Laptop::new();
    let server = pr.server.url.clone();
    let project = pr.world().web_url();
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
        .expect_said("can fetch the code of acme/shop");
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
        .expect_said("needs no model");
}

#[test]
fn a_server_that_fails_on_a_tool_result_fails_and_one_that_ignores_tools_warns() {
    let laptop = Laptop::new();
    laptop
        .job(&["doctor"])
        .succeeds()
        .expect_said("without calling the tool");
    laptop.model.calls_doctors_tool();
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
    laptop.model.calls_doctors_tool();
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

const WORKFLOW: &str = ".github/workflows/review.yml";

fn workflow(job: &str, action: &str) -> String {
    format!("jobs:\n  {job}:\n    steps:\n      - uses: {action}\n")
}

#[rstest]
#[case("review", "OWNER/fs-review@v1.2.0", 3, "still has the placeholder")]
#[case("review", "acme/fs-review@main", 0, "looks like a branch")]
#[case("fs-review", "acme/fs-review@v1.2.0", 0, "has a job named `fs-review`")]
fn a_mistake_in_a_workflow_is_named(
    #[case] job: &str,
    #[case] action: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let laptop = Laptop::new();
    let saved_on_windows = format!("\u{feff}{}", workflow(job, action).replace('\n', "\r\n"));
    laptop.writes(&[(WORKFLOW, &saved_on_windows)]);
    laptop
        .job(&["doctor"])
        .exits(code)
        .expect_said(words)
        .expect_said(WORKFLOW);

    for pinned in ["v1.2.0", &"a1".repeat(20)] {
        let action = format!("acme/fs-review@{pinned}");
        laptop.writes(&[(WORKFLOW, &workflow("review", &action))]);
        expect_not_in(&laptop.job(&["doctor"]).succeeds().said(), WORKFLOW);
    }
}

#[rstest]
fn on_github_it_says_whether_the_status_is_required(#[values(true, false)] by_ruleset: bool) {
    let pr = healthy(GitHub);
    let doctor_under = |check: &str, dismisses: bool| {
        let mut world = pr.world();
        let rules = &mut world.branch_rules;
        if by_ruleset {
            let reviews = json!({ "required_approving_review_count": 1, "dismiss_stale_reviews_on_push": dismisses });
            rules.rules = vec![
                json!({ "type": "required_status_checks", "parameters": { "required_status_checks": [{ "context": check }] } }),
                json!({ "type": "pull_request", "parameters": reviews }),
            ];
        } else {
            let reviews =
                json!({ "required_approving_review_count": 1, "dismiss_stale_reviews": dismisses });
            rules.is_admin = true;
            rules.protection = Some(json!({
                "required_status_checks": { "contexts": [check] }, "required_pull_request_reviews": reviews,
            }));
        }
        drop(world);
        pr.job(&["doctor"]).succeeds()
    };
    doctor_under("review", false)
        .expect_said("warning merge     `main` does not require the status `fs-review`")
        .expect_said("help: turn on \"Dismiss stale pull request approvals");
    doctor_under("fs-review", true)
        .expect_said("ok      merge     `main` requires the status `fs-review`")
        .expect_said("ok      approvals a push removes");

    let refusal = Upset::Answer(Response::error(403, "Not for this token"));
    pr.server
        .inject(Fault::on("/rules/branches/", refusal).always());
    doctor_under("review", true).expect_said("the token cannot see whether `main` requires");
}

#[test]
fn it_says_that_an_advisory_workflows_threads_can_block() {
    let workflow = include_str!("../../examples/github/fs-review.yml").replace("OWNER", "acme");
    let pr = healthy(GitHub).with_files(&[(WORKFLOW, &workflow)]);
    pr.world().branch_rules.rules = vec![
        json!({ "type": "pull_request", "parameters": { "required_review_thread_resolution": true } }),
    ];

    pr.job(&["doctor"])
        .succeeds()
        .expect_said("the review is advisory, and not required")
        .expect_said("threads must be resolved");
}

#[test]
fn a_token_that_cannot_create_labels_gets_a_warning() {
    let pr = healthy(GitHub);
    let labels = pr.world().labels.clone();
    pr.job(&["doctor"])
        .succeeds()
        .expect_said("ok      token     issues: write");
    assert_eq!(pr.world().labels, labels);

    pr.world().permits.scopes["issues"] = "read".into();
    pr.job(&["doctor"])
        .succeeds()
        .expect_said("warning token     cannot create a label");
}

const OWN_JOB: &str = "test:\n  script: make\n";
const REQUIRED: &str = include_str!("../../examples/gitlab/required.yml");

fn gitlab_with(pipeline: &str) -> Scenario {
    healthy(GitLab).with_files(&[(".gitlab-ci.yml", &format!("{pipeline}{OWN_JOB}"))])
}

#[test]
fn on_gitlab_it_says_whether_a_merge_waits_for_the_review() {
    let doctor = |mr: &Scenario| mr.job(&["doctor"]).succeeds();
    doctor(&healthy(GitLab))
        .expect_said("ok      merge     pipelines must succeed, and with no CI jobs");
    doctor(&gitlab_with("")).expect_said("warning merge     no job `fs-review-hold`");

    let mr = gitlab_with(REQUIRED);
    doctor(&mr).expect_said("ok      merge     pipelines must succeed");
    mr.job(&["doctor", "--advisory"])
        .succeeds()
        .expect_said("the advisory review can block a merge");
    for (setting, value, words) in [
        (
            "allow_merge_on_skipped_pipeline",
            json!(true),
            "turn off \"Skipped pipelines",
        ),
        (
            "only_allow_merge_if_pipeline_succeeds",
            json!(false),
            "to require it, turn on \"Pipelines must succeed",
        ),
        (
            "only_allow_merge_if_pipeline_succeeds",
            json!(null),
            "cannot see the merge settings",
        ),
    ] {
        mr.world().gitlab.settings.insert(setting.into(), value);
        doctor(&mr).expect_said(words);
    }
}

#[test]
fn on_gitlab_an_approval_rule_is_checked_with_its_two_settings() {
    let mr = gitlab_with("");
    mr.world().gitlab.approval_rules = Some(vec![vec![GitLab.reviewer()]]);
    mr.job(&["doctor"])
        .succeeds()
        .expect_said("ok      merge     an approval rule requires")
        .expect_said("turn on \"Prevent editing approval rules")
        .expect_said("turn on \"Remove all approvals");

    mr.world().gitlab.strict_approvals = true;
    expect_not_in(&mr.job(&["doctor"]).succeeds().said(), "help: turn on");
}

#[test]
fn on_gitlab_a_job_with_the_name_of_the_status_fails() {
    gitlab_with("fs-review:\n  when: manual\n")
        .job(&["doctor"])
        .fails_with(".gitlab-ci.yml has a job named `fs-review`");
    gitlab_with(REQUIRED)
        .with_files(&[(
            ".fs-review/gitlab-ci.yml",
            "spec: {}\n---\nfs-review:\n  stage: .post\n",
        )])
        .job(&["doctor"])
        .fails_with("delete this copy of the component");

    let mr = gitlab_with("");
    mr.pipeline_starts(&[("fs-review", "manual")]);
    mr.job(&["doctor"])
        .fails_with("the pipeline of !7 has a job named `fs-review`");
}

#[test]
fn on_gitlab_a_personal_token_and_a_poll_beside_other_jobs_get_a_warning() {
    let mr = gitlab_with(include_str!("../../examples/gitlab/schedule.yml"));
    mr.world().gitlab.personal_token = true;
    mr.job(&["doctor"])
        .succeeds()
        .expect_said("use the token of a service account")
        .expect_said("polls beside the project's own jobs");
}

#[test]
fn on_gitlab_a_wrong_reviewer_and_a_placeholder_image_fail() {
    let with_input =
        |input: &str| gitlab_with(&format!("spec: {{}}\n---\n{REQUIRED}      {input}\n"));
    with_input("reviewer: LOGIN")
        .job(&["doctor"])
        .fails_with("the hold job accepts only `LOGIN`");
    with_input("image: registry.example.test/OWNER/fs-review:1")
        .job(&["doctor"])
        .fails_with("still has the placeholder");
    with_input(&format!("reviewer: other|{}", GitLab.reviewer()))
        .job(&["doctor"])
        .succeeds();
}
