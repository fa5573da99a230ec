//! Every thread shows the present state of its finding.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

/// With the first workflow's permissions, under which a thread can be answered but not resolved.
fn blocked_with_replies_only(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug();
    pr.world().permits.resolve = false;
    pr.reviewed()
}

#[rstest]
fn one_rejection_does_not_close_unchanged_code_that_is_reported_again(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.model
        .verifies(&off_by_one(), json!({ "verdict": "rejected" }));
    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nPAGE_SIZE = 20\n"))]);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(1);
}

#[rstest]
fn a_bug_that_comes_back_is_called_open_again(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked_with_replies_only(forge);
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();
    expect_in(&pr.thread().last_reply(), "Fixed");

    pr.author_pushes(BUGGY);
    pr.model.finds(off_by_one());
    pr.ci_runs();
    pr.expect_changes_requested();
    expect_in(&pr.thread().last_reply(), "Open again");
    pr.expect_open_threads(1);
}

#[rstest]
fn a_finding_that_a_new_rule_allows_is_withdrawn(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked_with_replies_only(forge);
    pr.branch_gains(
        "main",
        &[("AGENTS.md", "Pages leave out their last row.\n")],
    );
    pr.model.sees_fixed(&off_by_one());
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_approved();
    pr.expect_open_threads(0);
    expect_in(&pr.thread().last_reply(), "Withdrawn");
    let verifications = pr.model.calls_at(Stage::Verification);
    expect_in(&verifications[0].prompt, "Pages leave out their last row.");
}

#[rstest]
fn a_finding_with_a_new_exemption_is_called_exempt(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked_with_replies_only(forge);
    let exempted =
        format!("    # fs-review: allow(logic-error) the last row is a footer\n{BUGGY_LINE}");
    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace(BUGGY_LINE, &exempted))]);
    pr.ci_runs();

    pr.expect_left_to_a_person();
    let thread = pr.thread_about(&off_by_one());
    assert!(pr.shows_closed(&thread));
    expect_in(&thread.last_reply(), "Exempt");
}

#[rstest]
fn a_dismissed_finding_is_called_dismissed(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked_with_replies_only(forge);
    pr.says(MAINTAINER, &format!("/fs-dismiss {}", pr.finding_id()));
    pr.ci_runs();

    pr.expect_open_threads(0);
    expect_in(&pr.thread().last_reply(), "Dismissed");
}

#[rstest]
fn a_partly_fixed_finding_gets_a_thread_at_the_remaining_place(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let remaining = "    return items[len(items) - size : -1]";
    let with_last_page = |first: &str| format!("{first}\n\ndef last(items, size):\n{remaining}\n");
    let pr = Scenario::on(forge).opens(&[(PAGE, &with_last_page(PAGE_BUGGY))]);
    pr.model.finds(off_by_one());
    let pr = pr.reviewed();
    let id = pr.finding_id();
    let moved = off_by_one().with("line", 10).with("quote", remaining);
    pr.model.verifies(&off_by_one(), moved.confirmation());
    pr.model.finds_nothing();
    pr.author_pushes(&[(PAGE, &with_last_page(PAGE_CLEAN))]);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6", "src/page.py:10"]);
    expect_in(&pr.threads()[0].last_reply(), "Partly fixed");
    assert_eq!(pr.threads()[1].finding_id(), id);
    assert!(!pr.shows_closed(&pr.threads()[1]));
}

#[rstest]
fn a_fixed_finding_whose_thread_a_person_resolved_stays_fixed_without_the_summary(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_two_bugs().reviewed();
    pr.resolves(AUTHOR, &pr.thread_about(&off_by_one()));
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();
    pr.summary_is_deleted();
    pr.replies(
        MAINTAINER,
        &pr.thread_about(&wrong_discount()),
        "/fs-dismiss",
    );
    pr.ci().run();

    pr.expect_headline("Approved");
}

#[rstest]
fn removing_an_exemption_opens_the_finding_again(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked_with_replies_only(forge);
    let exempted =
        format!("    # fs-review: allow(logic-error) the last row is a footer\n{BUGGY_LINE}");
    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace(BUGGY_LINE, &exempted))]);
    pr.ci_runs();
    pr.model.finds_nothing();
    pr.author_pushes(BUGGY);
    pr.ci_runs();

    pr.expect_changes_requested();
    assert!(!pr.shows_closed(&pr.thread_about(&off_by_one())));
}

#[rstest]
fn verification_cannot_withdraw_what_a_certain_check_still_reports(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(&[("key.py", &format!("KEY = '{}'\n", leaked_token()))]);
    let also_by_an_agent = Bug::new("key.py", 1, "KEY = ", "A token is committed.");
    pr.model.finds(
        also_by_an_agent
            .with("severity", "critical")
            .with("category", "secret"),
    );
    let pr = pr.reviewed();
    pr.branch_gains("main", &[("AGENTS.md", "Use tabs.\n")]);
    let rejection = Reply::Json(json!({ "verdict": "rejected" }));
    pr.model.answers(Stage::Verification, rejection);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(1);
}
