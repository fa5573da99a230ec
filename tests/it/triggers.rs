//! Which events start a review, and for whom.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

#[rstest]
fn an_outsider_waits_for_a_maintainer_whose_command_covers_one_commit(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).by(OUTSIDER).opens(CLEAN);
    pr.ci_runs().expect_said("permission");
    pr.expect_nothing_happened();

    let command = pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(pr.reactions_to(command), ["eyes"]);

    pr.model.forget_calls();
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.model.expect_no_calls();
    pr.expect_standing(Standing::default());
}

#[rstest]
fn a_command_does_not_cover_a_commit_pushed_after_it(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).by(OUTSIDER).opens(CLEAN);
    let command = pr.says(MAINTAINER, "/fs-review");
    pr.author_pushes(UNRELATED);
    pr.late_job_is_for(command);
    pr.ci_runs();

    pr.model.expect_no_calls();
    pr.expect_not_mergeable();
}

#[rstest]
fn triage_permission_or_being_a_bot_starts_a_review(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let first = Scenario::on(forge).by(TRIAGER).opens(CLEAN);
    for pr in [first.another(8).by(forge.bot()).opens(UNRELATED), first] {
        pr.ci_runs();
        pr.expect_approved();
    }
}

#[rstest]
fn a_failed_permission_lookup_denies(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.server
        .inject(Fault::on("/collaborators/|/members/", Upset::status(403)).always());
    pr.ci().run();

    pr.model.expect_no_calls();
    pr.expect_not_mergeable();
}

#[rstest]
fn a_read_only_user_a_bot_or_an_ordinary_comment_starts_no_review(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).by(OUTSIDER).opens(CLEAN);
    let comments = [
        (READER, "/fs-review"),
        (forge.reviewer(), "/fs-review"),
        (MAINTAINER, "Should we /fs-review?"),
    ];
    for (person, words) in comments {
        pr.says(person, words);
        pr.ci_runs().expect_said("skip");
    }

    pr.model.expect_no_calls();
    let writes = pr.server.writes();
    assert_eq!(writes.len(), 1);
    expect_in(text(&writes[0].fields()["body"]), "needs triage permission");
}

#[rstest]
fn a_draft_waits_unless_asked_for_and_is_approved_only_once_ready(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).draft().opens(CLEAN);
    pr.ci_runs().expect_said("draft");
    pr.expect_nothing_happened();

    pr.says(TRIAGER, "/fs-review");
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.author_marks_ready();
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_closed_pull_request_is_skipped(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.is_closed_by(MAINTAINER);
    pr.ci_runs().expect_said("closed");
    pr.expect_nothing_happened();

    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_approved();
}

#[test]
fn only_the_ready_for_review_label_starts_a_review() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.is_labelled(TRIAGER, "bug");
    pr.ci_runs();
    pr.expect_nothing_happened();

    pr.is_labelled(TRIAGER, "ready-for-review");
    pr.ci()
        .env("GITHUB_EVENT_NAME", "pull_request_target")
        .succeeds();
    pr.expect_approved();
    assert!(pr.pull().labels.contains("ready-for-review"));
}

#[test]
fn a_command_on_a_plain_issue_is_skipped() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.says(MAINTAINER, "/fs-review");
    let job = pr.ci();
    let mut event = read_json(pr.file("event.json"));
    event["issue"] = json!({ "number": 3 });
    std::fs::write(pr.file("event.json"), event.to_string()).unwrap();

    job.succeeds().expect_said("issue");
    pr.expect_nothing_happened();
}

#[rstest]
fn a_skipped_author_gets_a_green_status_and_nothing_else(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    pr.ci()
        .env("REVIEW_SKIP_AUTHORS", "app/renovate, AUTHOR")
        .succeeds();

    pr.expect_waved_through("skipped");
    pr.model.expect_no_calls();
}

#[rstest]
fn a_change_outside_the_paths_is_skipped(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("paths: ['billing/**']")
        .opens_with_bug();
    pr.ci_runs();

    pr.expect_waved_through("skipped");
    pr.model.expect_no_calls();
}
