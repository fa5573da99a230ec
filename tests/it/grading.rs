//! Verification decides an issue's severity, and so whether it blocks.

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// A push to the file of `off_by_one` that leaves its line alone.
fn pushes_beside_the_bug(pr: &Scenario, comment: &str) {
    pr.author_pushes(&[(PAGE, &format!("# {comment}\n{PAGE_BUGGY}"))]);
}

fn finds_only(pr: &Scenario, bug: Bug) {
    pr.model.finds_nothing();
    pr.model.finds(bug);
}

#[rstest]
fn an_issue_that_verification_grades_low_is_shown_and_does_not_block(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model.finds(off_by_one().graded("low"));
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_sticky_says(off_by_one().description());

    pushes_beside_the_bug(&pr, "Pages");
    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(pr.thread().comments.len(), 1);
}

#[test]
fn an_issue_that_its_agent_calls_low_blocks_if_verification_grades_it_higher() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model
        .finds(off_by_one().with("severity", "low").graded("medium"));
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn verification_is_not_told_the_agents_severity() {
    let prompt = |bug: Bug| {
        let laptop = Laptop::new();
        laptop.commits(BUGGY);
        laptop.model.finds(bug.graded("low"));
        laptop.review();
        laptop.model.calls_at(Stage::Verification).remove(0).prompt
    };
    let worst = off_by_one().with("severity", "critical");
    assert_eq!(
        prompt(worst.with("unrepairable", true)),
        prompt(off_by_one().with("severity", "low"))
    );
}

#[test]
fn agents_are_not_told_what_blocks() {
    let laptop = Laptop::new();
    laptop.commits(BUGGY);
    laptop.review();

    let call = laptop.model.calls_at(Stage::Agent).remove(0);
    let instructions = call.request["messages"][0]["content"].as_str().unwrap();
    for words in ["block", "the merge", "before merging"] {
        expect_not_in(instructions, words);
    }
}

#[rstest]
fn a_push_that_lowers_the_severity_unblocks_and_the_thread_says_so(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    finds_only(&pr, off_by_one().graded("low").on_seeing("never shown"));
    pushes_beside_the_bug(&pr, "Only for previews");
    pr.ci_runs();
    pr.expect_approved();
    expect_in(&pr.model.prompts(), "graded it `high`");
    expect_in(&pr.thread().comments[1].body, "Less severe");

    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(pr.thread().comments.len(), 2);
}

#[test]
fn asking_again_does_not_lower_a_grade() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model.finds(off_by_one().graded("medium"));
    pr.ci_runs();
    finds_only(&pr, off_by_one().graded("low"));
    pr.says(AUTHOR, "/fs-review");
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn a_rejection_does_not_close_a_finding_that_is_reported_again_above_its_grade() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model.finds(off_by_one().graded("medium"));
    pr.ci_runs();
    finds_only(&pr, off_by_one().rejected());
    pushes_beside_the_bug(&pr, "Pages");
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn an_issue_that_the_threshold_hides_is_still_verified_after_a_failure() {
    let pr = Scenario::on(GitHub).with_settings("severity_threshold: medium");
    let pr = pr.opens(BUGGY);
    pr.model
        .finds(off_by_one().with("severity", "low").graded("high"));
    pr.model.answers(Stage::Verification, Reply::Refusal);
    pr.ci().exits(3);

    pr.model.recovers();
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn a_failed_verification_is_graded_by_the_next_run() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model.finds(off_by_one().graded("low"));
    pr.model.answers(Stage::Verification, Reply::Refusal);
    pr.ci().exits(3);

    pr.model.recovers();
    for _ in 0..2 {
        pr.ci_runs();
        pr.expect_approved();
    }
}

#[test]
fn a_checks_finding_keeps_its_grade_and_is_not_verified_on_every_push() {
    let swallows =
        "def load(path):\n    try:\n        return read(path)\n    except OSError:\n        pass\n";
    let pr = Scenario::on(GitHub).opens(&[("src/load.py", swallows)]);
    let grade = serde_json::json!({ "verdict": "confirmed", "severity": "low" });
    pr.model.answers(Stage::Verification, Reply::Json(grade));
    pr.ci_runs();
    assert_eq!(pr.model.calls_at(Stage::Verification).len(), 1);
    pr.expect_approved();

    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    assert_eq!(pr.model.calls_at(Stage::Verification).len(), 1);
    pr.expect_approved();
}

#[test]
fn a_finding_that_is_reported_again_on_a_rewritten_line_is_graded_beside_its_old_grade() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    let line = BUGGY_LINE.replace("size - 1", "size-1");
    finds_only(&pr, Bug::new(PAGE, 6, &line, off_by_one().description()));
    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace(BUGGY_LINE, &line))]);
    pr.ci_runs();

    pr.expect_changes_requested();
    let calls = pr.model.calls_at(Stage::Verification);
    expect_in(calls[0].claim(), "graded it `high`");
}

#[rstest]
#[case::reported_again("low", BUGGY_LINE)]
#[case::hidden_and_not_reported("info", "never shown")]
fn a_push_that_makes_a_small_issue_serious_blocks(#[case] grade: &'static str, #[case] cue: &str) {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    let small = off_by_one().with("severity", "low");
    pr.model.finds(small.clone().graded(grade));
    pr.ci_runs();
    pr.expect_approved();

    finds_only(&pr, small.graded("high").on_seeing(cue));
    pushes_beside_the_bug(&pr, "Now also for invoices");
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn a_claim_that_is_grouped_under_a_small_one_is_graded_too() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    let cosmetic = "The last item of every page is skipped in the preview.";
    let serious = "The last item of every page is skipped, so nobody is billed.";
    let lead = Bug::new(PAGE, 6, BUGGY_LINE, cosmetic).with("severity", "critical");
    pr.model
        .finds(lead.graded("low").on_seeing("# Your part: Correctness"));
    pr.model
        .finds(Bug::new(PAGE, 6, BUGGY_LINE, serious).on_seeing("# Your part: Security"));
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_sticky_says(serious);
}

#[rstest]
fn a_blocking_category_survives_when_two_claims_are_one_defect(
    #[values(false, true)] is_dismissed: bool,
) {
    let pr = Scenario::on(GitHub).with_settings("blocking: {categories: [security]}");
    let pr = pr.opens_with_bug().reviewed();
    pr.expect_approved();
    let id = pr.finding_id();
    if is_dismissed {
        pr.says(AUTHOR, &format!("/fs-dismiss {id}"));
        pr.ci_runs();
    }

    let leak = leak_on_the_same_line().with("category", "injection");
    let mut answer = leak.confirmation();
    answer["same_as"] = id.into();
    pr.model.verifies(&leak, answer);
    finds_only(&pr, leak);
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn a_lowered_finding_without_a_thread_can_be_dismissed() {
    let pr = Scenario::on(GitHub)
        .with_files(&[(PRICE, PRICE_BUGGY)])
        .opens(CLEAN);
    let outside = Bug::new(PRICE, 2, "    return price * rate", "page.py overcharges.");
    pr.model.finds(outside.clone().on_seeing("# The diff"));
    pr.ci_runs();
    pr.expect_changes_requested();
    let id = first_finding_id(&pr.sticky());

    finds_only(&pr, outside.graded("low").on_seeing("never shown"));
    pr.author_pushes(&[(PAGE, &format!("# Previews only\n{PAGE_CLEAN}"))]);
    pr.ci_runs();
    pr.says(MAINTAINER, &format!("/fs-dismiss {id}"));
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_sticky_says("1 finding dismissed");
}

#[rstest]
#[case("medium", "pending")]
#[case("low", "success")]
fn a_question_blocks_the_status_only_if_verification_agrees(
    #[case] grade: &'static str,
    #[case] status: &str,
) {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    let question = off_by_one().with("label", "question");
    pr.model
        .finds(question.with("severity", "medium").graded(grade));
    pr.ci_runs();

    assert_eq!(pr.standing().status, Some(status));
    pr.expect_sticky_says(off_by_one().description());
}
