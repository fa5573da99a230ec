//! People's decisions: dismissals, overrides and approvals.

use rstest::rstest;

use crate::support::{fixtures::*, *};

fn left_to_a_person(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model.finds(off_by_one().with("label", "question"));
    pr.reviewed()
}

#[rstest]
fn a_dismissal_persists_and_later_agents_get_its_reason(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let command = pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} the last row is a footer", pr.finding_id()),
    );
    pr.ci().without_model().succeeds();
    pr.expect_approved();
    pr.expect_sticky_says("the last row is a footer");
    assert_eq!(pr.reactions_to(command), ["eyes"]);

    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace("number * size", "size * number"))]);
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_in(&pr.model.prompts(), "the last row is a footer");
}

#[rstest]
fn a_dismissal_does_not_cover_a_more_severe_finding_on_the_same_code(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss");
    pr.ci_runs();
    pr.model.finds_nothing();
    pr.model.finds(
        off_by_one()
            .with("severity", "critical")
            .with("description", "Orders are lost."),
    );
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_sticky_says("Orders are lost.");
}

#[rstest]
fn neither_a_triager_nor_the_author_alone_can_clear_a_blocking_finding(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    for (person, why) in [
        (TRIAGER, "needs write permission"),
        (AUTHOR, "author_may_clear"),
    ] {
        for command in [
            format!("/fs-dismiss {}", pr.finding_id()),
            "/fs-override it is fine".into(),
        ] {
            let command = pr.says(person, &command);
            pr.ci_runs();
            pr.expect_changes_requested();
            pr.expect_answer(command, why);
        }
    }
}

#[rstest]
fn a_setting_lets_the_author_dismiss_a_blocking_finding(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("author_may_clear: true")
        .opens_with_bug()
        .reviewed();
    pr.replies(AUTHOR, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();

    pr.expect_approved();
}

#[test]
fn an_unknown_id_or_a_missing_reason_is_answered() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    for (command, answer) in [
        ("/fs-dismiss 0000aaaa", "0000aaaa"),
        ("/fs-override", "needs a reason"),
    ] {
        let command = pr.says(MAINTAINER, command);
        pr.ci_runs();
        pr.expect_answer(command, answer);
        pr.expect_changes_requested();
    }
}

#[rstest]
fn resolving_a_thread_does_not_dismiss_the_finding(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.resolves(AUTHOR, &pr.thread());
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says("resolving");
}

#[rstest]
fn an_override_turns_one_commit_green_during_an_outage(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.model.script(|_| Some(Reply::Status(401)));
    pr.ci().exits(3);

    pr.says(MAINTAINER, "/fs-override the provider is down");
    pr.model.forget_calls();
    pr.ci_runs();
    pr.model.expect_no_calls();
    pr.expect_waved_through(MAINTAINER);
    pr.expect_status_says("the provider is down");

    pr.author_pushes(UNRELATED);
    pr.ci().exits(3);
    pr.expect_incomplete();
}

#[rstest]
fn an_override_survives_a_rerun_and_does_not_approve(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci().without_model().succeeds();
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_waved_through("a hotfix");
    pr.expect_sticky_says("a hotfix");
}

#[rstest]
fn a_persons_approval_satisfies_a_manual_review_until_it_is_withdrawn(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = left_to_a_person(forge);
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);

    pr.is_unapproved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_left_to_a_person();
    pr.model.expect_no_calls();
}

#[rstest]
fn approvals_by_the_author_a_triager_or_a_bot_do_not_count(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = left_to_a_person(forge);
    for person in [forge.bot(), AUTHOR, TRIAGER] {
        pr.is_approved_by(person);
    }
    pr.ci_runs();

    pr.expect_left_to_a_person();
}

#[rstest]
fn an_approval_of_an_earlier_commit_does_not_count(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_to_a_person(forge);
    pr.is_approved_by(MAINTAINER);
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    pr.expect_left_to_a_person();
}

#[rstest]
fn an_approval_does_not_lift_a_change_request(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[rstest]
fn a_run_after_a_dismissal_writes_nothing(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    let pr = pr.reviewed();
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_nothing_happened();
}

#[rstest]
fn an_approval_satisfies_a_drafts_manual_review_as_its_comment_says(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).draft().opens(CLEAN);
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_sticky_says("must approve this commit");
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_waved_through(MAINTAINER);
}

#[rstest]
fn an_approval_against_another_target_does_not_count(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_to_a_person(forge);
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.branch_gains("release", UNRELATED);
    pr.author_retargets("release");
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.is_unapproved_by(MAINTAINER);
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through("approved by");
}

#[test]
fn a_dismissal_does_not_cover_another_defect_on_the_same_code() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss");
    pr.ci_runs();
    pr.expect_approved();
    pr.model.finds(Bug::new(
        PAGE,
        6,
        BUGGY_LINE,
        "Another customer's row is shown.",
    ));
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn a_more_severe_finding_on_the_same_code_does_not_hide_the_category_that_blocks() {
    let pr = Scenario::on(GitHub)
        .with_settings("blocking:\n  categories: [security]\n")
        .opens_with_bug();
    let leak = Bug::new(PAGE, 6, BUGGY_LINE, "Another customer's row is shown.");
    pr.model
        .finds(leak.with("category", "security").with("severity", "medium"));
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[rstest]
fn another_command_does_not_authorize_a_review_of_an_outsiders_commit(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).by(OUTSIDER).opens(CLEAN);
    pr.says(MAINTAINER, "/fs-dismiss deadbeef");
    pr.ci_runs();
    pr.author_describes("Now with a description.");
    pr.ci_runs();

    pr.model.expect_no_calls();
    pr.expect_standing(Standing::default());
}
