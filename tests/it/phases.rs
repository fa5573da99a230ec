//! `begin`, `review` and `publish` as separate jobs, result files, and the merge queue.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

fn phase<'a>(pr: &'a Scenario, name: &str) -> Job<'a> {
    pr.job(&["run", "--phase", name, "--result", &pr.file("review.json")])
}

fn publish<'a>(pr: &'a Scenario, result: &Value) -> Job<'a> {
    fs::write(pr.file("review.json"), result.to_string()).unwrap();
    pr.job(&["publish", &pr.file("review.json")])
}

fn fullsend_result(pr: &Scenario, action: &str) -> Value {
    json!({ "action": action, "pr_number": pr.number, "repo": PROJECT, "head_sha": pr.head(), "body": "From fullsend." })
}

#[rstest]
fn the_job_with_the_model_key_needs_no_write_token(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).by(OUTSIDER).opens_with_bug();
    pr.says(MAINTAINER, "/fs-review");
    phase(&pr, "begin").without_model().succeeds();
    pr.expect_standing(Standing::of("pending", &[]));

    pr.server.forget_requests();
    phase(&pr, "review").token(READ_ONLY_TOKEN).succeeds();
    assert!(pr.server.writes().is_empty());

    pr.model.forget_calls();
    phase(&pr, "publish").succeeds();
    pr.model.expect_no_calls();
    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[rstest]
fn a_missing_result_publishes_failure(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    phase(&pr, "begin").succeeds();
    phase(&pr, "publish").fails_with("review.json");

    pr.expect_incomplete();
}

#[rstest]
fn a_skipped_pull_request_is_skipped_in_every_phase(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).draft().opens(CLEAN);
    for name in ["begin", "review", "publish"] {
        phase(&pr, name).succeeds();
    }

    pr.expect_nothing_happened();
}

#[rstest]
fn publish_recomputes_the_verdict(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    phase(&pr, "review").succeeds();
    let mut result = read_json(pr.file("review.json"));
    result["action"] = "approve".into();
    result["body"] = "All is well.".into();
    result["findings"][0]["blocking"] = false.into();
    publish(&pr, &result).succeeds();

    pr.expect_changes_requested();
    expect_not_in(&pr.transcript(), "All is well.");
}

#[rstest]
fn a_result_for_an_earlier_commit_approves_nothing(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    phase(&pr, "review").succeeds();
    pr.author_pushes(BUGGY);
    phase(&pr, "publish").run();

    pr.expect_not_mergeable();
}

#[test]
fn a_result_cannot_choose_another_pull_request() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    let other = pr.another(8).opens(BUGGY);
    publish(&pr, &fullsend_result(&other, "approve")).exits(3);

    pr.expect_not_mergeable();
    other.expect_standing(Standing::default());
}

#[rstest]
fn a_plain_fullsend_result_is_published(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let mut result = fullsend_result(&pr, "request-changes");
    result["findings"] = json!([{ "severity": "high", "category": "off-by-one", "file": PAGE, "line": 6, "description": "One short." }]);
    publish(&pr, &result).succeeds();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says("One short.");
}

#[rstest]
fn fullsends_approval_is_lowered_for_a_protected_path(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    publish(&pr, &fullsend_result(&pr, "approve")).succeeds();
    pr.expect_approved();

    pr.author_pushes(&[("CODEOWNERS", "* @author\n")]);
    publish(&pr, &fullsend_result(&pr, "approve")).succeeds();
    pr.expect_left_to_a_person();
}

#[test]
fn a_merge_group_gets_the_worst_verdict_of_its_pull_requests() {
    let clean = Scenario::on(GitHub).opens(UNRELATED).reviewed();
    let buggy = clean.another(8).opens_with_bug().reviewed();
    let unreviewed = clean.another(9).opens(&[("new.py", "new = 1\n")]);
    let status_behind = |pr: &Scenario, ahead: &[&Scenario]| {
        let group = pr.is_queued_behind(ahead);
        pr.ci().run();
        pr.status_of(&group, "fs-review").unwrap().state
    };

    assert_eq!(status_behind(&clean, &[]), "success");
    assert_eq!(status_behind(&clean, &[&buggy]), "failure");
    assert_ne!(status_behind(&unreviewed, &[&clean]), "success");
    clean.model.expect_no_calls();
}

#[test]
fn a_merge_group_is_never_left_waiting() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    let group = pr.is_queued_behind(&[]);
    pr.server
        .inject(Fault::on("GET .*/pulls/7$", Upset::status(404)));
    pr.ci().fails_with("#7");
    assert_eq!(pr.status_of(&group, "fs-review").unwrap().state, "error");

    pr.server
        .inject(Fault::on("POST .*/statuses/", Upset::DropBefore));
    pr.ci_runs();
    assert_eq!(pr.status_of(&group, "fs-review").unwrap().state, "success");
}

#[rstest]
fn a_result_cannot_skip_a_change_that_needs_a_review(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let coverage = json!([{ "path": PAGE, "change": "modified", "outcome": "read" }]);
    let repo = pr.world().project.clone();
    let skip = json!({
        "version": 1, "action": "failure", "skipped": "trust me", "repo": repo, "pr_number": 7, "coverage": coverage,
    });
    publish(&pr, &skip).exits(3);

    pr.expect_incomplete();
}
