//! `fs-review replay`

use rstest::rstest;

use crate::support::{fixtures::*, *};

#[rstest]
fn merged_pull_requests_are_reviewed_as_they_were_at_the_time(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let buggy = Scenario::on(forge).opens_with_bug();
    let clean = buggy.another(8).opens(UNRELATED);
    buggy.is_merged();
    clean.is_merged();
    buggy.branch_gains(
        "main",
        &[
            (PAGE, PAGE_CLEAN),
            (".fs-review.yaml", "ignore: ['**']\n"),
            ("AGENTS.md", "Hindsight."),
        ],
    );

    let run = buggy.job(&["replay", "7", "#8", "7"]).succeeds();

    run.expect_said("#7 Tidy the paging code")
        .expect_said(off_by_one().description());
    assert_eq!(run.stdout.lines().last(), Some("flagged 1 of 2"));
    expect_not_in(&buggy.model.prompts(), "Hindsight");
    assert!(buggy.server.writes().is_empty());
}

#[rstest]
fn what_cannot_be_replayed_is_counted_separately(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let merged = Scenario::on(forge).opens_with_bug();
    merged.another(8).opens(UNRELATED);
    merged.is_merged();

    let run = merged
        .job(&["replay", "8", "7"])
        .fails_with("cannot replay #8: it is not merged");

    assert_eq!(
        run.stdout.lines().last(),
        Some("flagged 1 of 1 (1 more could not be reviewed)")
    );
}

#[test]
fn a_failed_review_does_not_count_as_a_pass() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    pr.is_merged();
    pr.model.script(|_| Some(Reply::Status(401)));

    let result = pr.job(&["replay", "7", "--format", "json"]).exits(3).json();

    assert_eq!(
        result["summary"],
        serde_json::json!({"flagged": 0, "approved": 0, "judged": 0, "unjudged": 1})
    );
    assert_eq!(result["reviews"][0]["pr_number"], 7);
}

#[test]
fn the_gate_flags_a_change_that_linked_no_issue() {
    let pr = Scenario::on(GitHub)
        .with_settings("mode: gate\n")
        .opens(CLEAN);
    pr.is_merged();
    pr.job(&["replay", "7"])
        .succeeds()
        .expect_said("flagged 1 of 1");
    pr.model.expect_no_calls();
}

#[test]
fn outside_ci_the_repository_is_the_checkouts_origin() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    pr.is_merged();
    let job = pr
        .job_in(Checkout::Main, &["replay", "7"])
        .without("GITHUB_ACTIONS")
        .without("GITHUB_REPOSITORY");
    job.succeeds().expect_said("flagged 1 of 1");
}

#[rstest]
fn the_current_approval_policy_can_be_tried(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let small = Scenario::on(forge).opens(CLEAN);
    let sensitive = small.another(8).opens(&[("src/login.py", "tries = 3\n")]);
    small.is_merged();
    sensitive.is_merged();
    small.branch_gains("main", &[(".fs-review.yaml", "approve: low-risk")]);
    let replay = |more: &[&str]| {
        let args = [&["replay", "7", "8"], more].concat();
        small.job_in(Checkout::Main, &args).succeeds()
    };

    replay(&[]).expect_said("would have approved 2 of 2 (100%)");
    replay(&["--rules", "HEAD"])
        .expect_said("because it touches the sensitive path src/login.py")
        .expect_said("would have approved 1 of 2 (50%)\nflagged 0 of 2");
}
