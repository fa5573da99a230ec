//! Bad input gives exit status 3, the cause and a next step, and never leaves a green status.

use std::fs;

use rstest::rstest;

use crate::support::{fixtures::*, *};

#[test]
fn a_broken_event_is_an_error() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    for event in ["", "{\"action\": \"ope", "[]", "{\"action\": \"opened\"}"] {
        let job = pr.ci();
        fs::write(pr.file("event.json"), event).unwrap();
        job.fails_with("event");
    }
    pr.ci()
        .env("GITHUB_EVENT_PATH", pr.file("missing.json"))
        .fails_with("missing.json");

    pr.expect_nothing_happened();
}

#[test]
fn a_push_whose_event_is_broken_still_loses_its_approval() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.author_pushes(BUGGY);
    let job = pr.ci().env("GITHUB_REF", "refs/pull/7/merge");
    fs::write(pr.file("event.json"), "{").unwrap();
    job.fails_with("event");

    pr.expect_not_mergeable();
}

#[test]
fn a_broken_patch_or_an_unknown_revision_is_an_error() {
    let laptop = Laptop::new();
    let cut_short = "--- a/a.py\n+++ b/a.py\n@@ -1,5 +1,5 @@\n-a\n";
    for patch in ["Dear reviewer, this is no patch.\n", cut_short] {
        laptop
            .job(&["review", "--patch", "-"])
            .stdin(patch)
            .fails_with("patch");
    }
    laptop
        .job(&["review", "--patch", "missing.diff"])
        .fails_with("missing.diff");
    laptop
        .job(&["review", "--base", "no-such-branch"])
        .fails_with("no-such-branch");

    laptop.model.expect_no_calls();
}

#[test]
fn a_wrong_flag_is_not_mistaken_for_a_verdict() {
    Laptop::new()
        .job(&["review", "--exit-code", "--formt", "json"])
        .exits(3)
        .expect_said("--format");
}

#[test]
fn running_outside_a_repository_or_ci_is_an_error() {
    let pr = Scenario::on(GitHub);
    pr.outside_ci(&["review"]).fails_with("repository");
    pr.outside_ci(&["run"]).fails_with("CI");
}

#[rstest]
fn a_broken_result_file_withdraws_our_approval(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    let file = pr.file("review.json");
    for result in [
        "{\"action\": \"appr",
        "{\"action\": \"approve\"}",
        "{\"version\": 99, \"action\": \"approve\"}",
    ] {
        fs::write(&file, result).unwrap();
        pr.job(&["publish", &file]).fails_with("review.json");
        pr.expect_not_mergeable();
    }
}

#[rstest]
fn a_missing_refused_or_read_only_token_is_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let variable = forge.pick("GITHUB_TOKEN", "GITLAB_TOKEN");
    pr.ci().without(variable).fails_with(variable);
    let refused = pr.ci().token("expired-token-value").fails_with("401");
    pr.ci()
        .token(READ_ONLY_TOKEN)
        .fails_with(forge.pick("pull-requests: write", "scope"));

    expect_not_in(&refused.said(), "expired-token-value");
    pr.expect_not_mergeable();
}

#[rstest]
fn an_unreachable_forge_is_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.server.inject(Fault::on("", Upset::DropBefore).always());
    pr.ci().fails_with("connection");

    pr.model.expect_no_calls();
}

#[rstest]
fn a_failed_fetch_is_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.author_pushes(UNRELATED);
    pr.server
        .inject(Fault::when(Request::is_git, Upset::status(403)).always());
    pr.ci().fails_with("fetch");

    pr.expect_incomplete();
}

#[test]
fn an_unreachable_model_is_an_error() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.model
        .server
        .inject(Fault::on("", Upset::DropBefore).always());
    pr.ci().fails_with("connection");

    pr.expect_incomplete();
}

#[rstest]
fn a_missing_model_key_is_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.author_pushes(UNRELATED);
    pr.ci()
        .env("FS_REVIEW_MODEL", "anthropic/claude-sonnet-4-5")
        .without("FS_REVIEW_API_KEY")
        .fails_with("API_KEY");

    pr.expect_incomplete();
}

#[rstest]
fn broken_settings_on_the_target_branch_are_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).with_settings("mode: [").opens(CLEAN);
    pr.ci().fails_with(".fs-review.yaml");

    pr.expect_incomplete();
}

#[test]
fn an_unknown_severity_threshold_is_an_error() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.ci()
        .env("REVIEW_FINDING_SEVERITY_THRESHOLD", "severe")
        .exits(3)
        .expect_said("severe")
        .expect_said("critical");

    pr.expect_not_mergeable();
}

#[test]
fn a_protected_path_that_could_match_nothing_is_refused() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.ci()
        .env("REVIEW_PROTECTED_PATHS", "docs/,deploy/*.yml")
        .fails_with("`deploy/*.yml`");

    pr.expect_not_mergeable();
}
