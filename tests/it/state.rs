//! Whose state is trusted, and what happens without one.

use regex::Regex;
use rstest::rstest;

use crate::support::{fixtures::*, *};

const KEY: &str = "FS_REVIEW_STATE_KEY";

fn replace(text: &str, pattern: &str, with: &str) -> String {
    Regex::new(pattern)
        .unwrap()
        .replace(text, with)
        .into_owned()
}

#[track_caller]
fn expect_a_full_review_that_says(pr: &Scenario, why: &str) {
    assert!(
        pr.model
            .calls_at(Stage::Agent)
            .iter()
            .any(|call| call.prompt.contains("start = number * size"))
    );
    pr.expect_sticky_says(why);
}

#[rstest]
#[case::truncated(r"(state:v2:.{40})\S*", "$1", "truncated")]
#[case::newer("state:v2:", "state:v3:", "newer")]
fn a_damaged_state_is_not_trusted_and_findings_come_back_from_threads(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] pattern: &str,
    #[case] with: &str,
    #[case] why: &str,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.sticky_is_rewritten(|body| replace(body, pattern, with));
    pr.model.finds_nothing();
    pr.ci_runs();

    expect_a_full_review_that_says(&pr, why);
    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[rstest]
fn with_a_key_an_edited_state_is_not_trusted(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.ci().env(KEY, "a-guess-at-the-key").succeeds();
    pr.expect_approved();

    pr.model.forget_calls();
    pr.model.finds(off_by_one());
    pr.ci().env(KEY, "the-operators-key").succeeds();
    expect_a_full_review_that_says(&pr, "signature");
    pr.expect_changes_requested();

    pr.model.forget_calls();
    pr.ci().env(KEY, "the-operators-key").succeeds();
    pr.model.expect_no_calls();
}

#[rstest]
fn someone_elses_copy_of_the_comment_is_left_alone(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let approving = Scenario::on(forge).opens(BUGGY).reviewed().sticky_thread();
    let pr = Scenario::on(forge).opens_with_bug();
    let copy = pr
        .world()
        .start_thread(pr.number, AUTHOR, approving.body(), None)
        .id;
    pr.ci_runs();

    expect_a_full_review_that_says(&pr, "someone else");
    pr.expect_changes_requested();
    assert_eq!(
        pr.world().find_comment(copy).unwrap().2.body,
        approving.body()
    );
}

#[rstest]
fn a_deleted_comment_loses_no_open_finding(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let sticky = pr.sticky_thread().id;
    pr.world()
        .touch(pr.number)
        .threads
        .retain(|thread| thread.id != sticky);
    pr.model.finds_nothing();
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_sticky_says(off_by_one().description());
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[rstest]
#[case(GitHub, "acme-review[bot]")]
#[case(GitHub, GitHub.reviewer())]
#[case(GitLab, GitLab.reviewer())]
fn fullsends_comment_is_adopted_with_its_history(#[case] forge: ForgeKind, #[case] fullsend: &str) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let body = format!(
        "{STICKY_MARKER}\n<!-- **Head SHA:** 0123abc -->\n## Review\n\nThe latest from fullsend\n\n<details>\n\
         <summary>Previous run</summary>\n\n<!-- sticky:history-start -->\nThe first from fullsend\n\
         <!-- sticky:history-end -->\n\n</details>"
    );
    let id = pr.world().start_thread(pr.number, fullsend, &body, None).id;
    if fullsend == forge.reviewer() {
        pr.ci_runs();
    } else {
        pr.ci().env(KEY, "the-operators-key").succeeds();
    }

    pr.expect_approved();
    let general: Vec<_> = pr
        .pull()
        .threads
        .into_iter()
        .filter(|thread| !thread.system)
        .collect();
    assert_eq!(
        general.iter().map(|thread| thread.id).collect::<Vec<_>>(),
        [id]
    );
    for kept in [
        &pr.head(),
        "The latest from fullsend",
        "The first from fullsend",
        "Previous run (2)",
    ] {
        expect_in(general[0].body(), kept);
    }
}

#[test]
fn the_change_request_that_fullsend_left_does_not_block_approval() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    mr.world().start_thread(
        mr.number,
        GitLab.reviewer(),
        &format!("{FIX_MARKER}\n\nSee the review."),
        None,
    );
    mr.ci_runs();

    mr.expect_approved();
}

#[test]
fn without_a_key_a_state_in_fullsends_comment_is_not_trusted() {
    let approving = Scenario::on(GitHub).opens(BUGGY).reviewed().sticky_thread();
    let pr = Scenario::on(GitHub).opens_with_bug();
    let forged = pr
        .world()
        .start_thread(pr.number, "fullsend-ai-review[bot]", approving.body(), None)
        .id;
    pr.ci_runs();

    expect_a_full_review_that_says(&pr, "fullsend-ai-review[bot]");
    pr.expect_changes_requested();
    assert_eq!(
        pr.world().find_comment(forged).unwrap().2.body,
        approving.body()
    );
}
