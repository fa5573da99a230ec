//! Forge rate limits, pagination and gateway errors.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

#[test]
fn a_review_that_github_rejects_as_too_quick_is_retried() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let body = json!({ "message": "Validation Failed", "errors": ["was submitted too quickly"] });
    let too_quick = Upset::Answer(Response::json(422, body).header("retry-after", 0));
    pr.server
        .inject(Fault::on("POST .*/reviews$", too_quick).times(3));
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[test]
fn a_status_that_gitlab_has_locked_is_sent_again() {
    let pr = Scenario::on(GitLab).opens(CLEAN);
    let locked = Upset::Answer(Response::error(
        409,
        "Another update to this commit status is in progress",
    ));
    pr.server.inject(Fault::when(
        |request| request.fields()["state"] == "success",
        locked,
    ));
    pr.ci_runs();

    pr.expect_approved();
}

#[test]
fn a_position_that_breaks_gitlab_does_not_block_other_comments() {
    let pr = Scenario::on(GitLab).opens(&[("a.py", &numbered("value", 30))]);
    for line in [5, 15, 25] {
        pr.model.finds(Bug::new(
            "a.py",
            line,
            &format!("value_{line} = {line}"),
            &format!("Number {line} is wrong."),
        ));
    }
    let places_the_second = |request: &Request| request.fields()["position"]["new_line"] == "15";
    pr.server
        .inject(Fault::when(places_the_second, Upset::status(500)).always());
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["a.py:5", "a.py:25"]);
}

#[rstest]
#[case(json!({ "type": "RATE_LIMITED", "message": "API rate limit exceeded" }))]
#[case(json!({ "message": "Something went wrong while executing your query." }))]
fn a_transient_graphql_failure_is_retried(#[case] error: serde_json::Value) {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.server.inject(Fault::on(
        "/graphql",
        Upset::Answer(Response::ok(json!({ "errors": [error] }))),
    ));
    pr.ci_runs();

    pr.expect_approved();
}

#[test]
fn a_failed_check_beyond_the_first_hundred_is_seen() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    (0..120).for_each(|index| pr.check_is(&format!("shard {index}"), Some(index != 110)));
    pr.job(&["run", "--result", &pr.file("review.json")])
        .succeeds();

    let result = read_json(pr.file("review.json"));
    assert!(each(&result["context"]["ci"], "result").contains(&"failed"));
}

#[rstest]
fn a_sign_in_page_does_not_count_as_a_successful_write(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let page = Upset::Answer(Response::bytes(200, "text/html", "<h1>Sign in</h1>"));
    pr.server
        .inject(Fault::on("POST .*/statuses/", page).always());

    pr.ci().run().expect_said("sign-in page");
}

#[rstest]
fn a_command_runs_where_github_shows_no_activity(#[values(403, 404)] status: u16) {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    pr.server.inject(
        Fault::on(
            "/activity$",
            Upset::Answer(Response::error(status, "Not for this token")),
        )
        .always(),
    );
    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci_runs();

    assert_eq!(pr.standing().status, Some("success"));
}

/// The committer chooses the only other date, so an outage must not make us rely on it.
#[test]
fn a_command_waits_for_the_next_run_while_the_activity_is_down() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    pr.server
        .inject(Fault::on("/activity$", Upset::status(503)).always());
    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci().fails_with("503");
    pr.expect_changes_requested();

    pr.server.recovers();
    pr.ci_runs();
    assert_eq!(pr.standing().status, Some("success"));
}
