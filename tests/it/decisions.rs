//! What a person's dismissal, override or approval covers, and what it survives.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use regex::Regex;
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

/// A change on top of the branch `stack`, which holds `BUGGY`. Against `main`, its diff would hold that too.
fn stacked(forge: ForgeKind, bug_in_the_stack: Bug) -> Scenario {
    let pr = Scenario::on(forge).with(|pull| pull.target = "stack".into());
    pr.branch_gains("stack", BUGGY);
    pr.model.finds(bug_in_the_stack);
    pr.model.finds(wrong_discount().with("label", "question"));
    let pr = pr.opens(&[(PRICE, PRICE_BUGGY)]).reviewed();
    pr.expect_left_to_a_person();
    pr
}

#[rstest]
fn an_override_that_is_read_after_a_retarget_does_not_cover_the_new_diff(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = stacked(forge, off_by_one());
    let command = pr.says(MAINTAINER, "/fs-override the price is right");
    pr.author_retargets("main");
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.late_job_is_for(command);
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[rstest]
fn deleting_the_summary_does_not_extend_an_override_to_a_new_target(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = stacked(forge, off_by_one());
    pr.says(MAINTAINER, "/fs-override the price is right");
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);
    pr.summary_is_deleted();
    pr.author_retargets("main");
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[rstest]
fn deleting_the_summary_does_not_extend_an_approval_to_a_new_target(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = stacked(forge, off_by_one().with("label", "question"));
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);
    pr.summary_is_deleted();
    pr.author_retargets("main");
    pr.ci_runs();

    pr.expect_left_to_a_person();
}

#[rstest]
fn the_author_cannot_dismiss_a_question_alone(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_question().reviewed();
    pr.says(AUTHOR, &format!("/fs-dismiss {}", pr.finding_id()));
    pr.ci_runs();

    pr.expect_left_to_a_person();
    expect_in(&pr.transcript(), "author_may_clear");
}

#[test]
fn a_setting_lets_the_author_dismiss_a_question() {
    let pr = Scenario::on(GitHub)
        .with_settings("author_may_clear: true")
        .opens_with_question()
        .reviewed();
    pr.says(AUTHOR, &format!("/fs-dismiss {}", pr.finding_id()));
    pr.ci_runs();

    pr.expect_approved();
}

fn without_findings(sticky: &str) -> String {
    let state = Regex::new(r"fs-review:state:v\d+:([^:]+):").unwrap();
    let payload = &state.captures(sticky).unwrap()[1];
    let deflated = BASE64_STANDARD.decode(payload).unwrap();
    let mut state: Value = serde_json::from_reader(ZlibDecoder::new(&deflated[..])).unwrap();
    // The first format keeps them under `review`.
    for list in ["/findings", "/review/findings"] {
        if let Some(findings) = state.pointer_mut(list) {
            *findings = json!([]);
        }
    }
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::default());
    deflater.write_all(state.to_string().as_bytes()).unwrap();
    sticky.replace(payload, &BASE64_STANDARD.encode(deflater.finish().unwrap()))
}

#[rstest]
fn a_state_that_lacks_the_finding_of_an_open_thread_is_not_trusted(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(false, true)] pushes: bool,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.sticky_is_rewritten(without_findings);
    pr.model.finds_nothing();
    if pushes {
        pr.author_pushes(UNRELATED);
    }
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(1);
}

#[rstest]
fn a_dismissal_is_recovered_when_the_summary_is_deleted(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} a footer", pr.finding_id()),
    );
    pr.ci_runs();
    pr.summary_is_deleted();
    pr.is_approved_by(MAINTAINER);
    pr.ci().run();
    pr.expect_headline("Approved");
    pr.expect_sticky_says("dismissed by maintainer");

    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nPAGE_SIZE = 20\n"))]);
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[rstest]
fn an_override_is_recovered_when_the_summary_is_deleted(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci_runs();
    pr.summary_is_deleted();
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_waved_through("a hotfix");
    pr.expect_headline("Overridden");
}

#[rstest]
fn a_review_with_a_personal_token_follows_dismissals_or_says_why_not(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();
    // The fake has one login for all tokens, so the comments are given to another.
    let pr = pr.with(|pull| {
        let comments = pull.threads.iter_mut().flat_map(|it| &mut it.comments);
        for comment in comments.filter(|it| it.author == forge.reviewer()) {
            comment.author = forge.bot().into();
        }
    });
    let url = pr.world().pull_url(pr.number);
    let job = pr
        .outside_ci(&["review", "--pr", &url, "--exit-code"])
        .env(forge.pick("GITHUB_TOKEN", "GITLAB_TOKEN"), TOKEN)
        .env(
            forge.pick("GITHUB_SERVER_URL", "CI_SERVER_URL"),
            &pr.server.url,
        )
        .env("GITHUB_API_URL", &pr.server.url);
    let run = job.run();

    let is_explained = run.code == Some(1) && run.said().contains("--login");
    assert!(run.code == Some(0) || is_explained, "{run:?}");
}

#[rstest]
fn a_failed_permission_lookup_is_an_error(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.server
        .inject(Fault::on("/collaborators/|/members/", Upset::status(502)).always());
    let run = pr.ci().exits(3);

    expect_not_in(&run.said(), "lacks triage");
    pr.model.expect_no_calls();
    pr.expect_not_mergeable();
}

#[rstest]
fn a_dismissal_does_not_cover_a_line_that_was_rewritten_after_the_review(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let dismissed = pr.finding_id();
    let line = BUGGY_LINE.replace("- 1", "- 2");
    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace(BUGGY_LINE, &line))]);
    pr.model
        .finds(off_by_one().on_seeing(&line).with("quote", line));
    pr.says(MAINTAINER, &format!("/fs-dismiss {dismissed}"));
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(1);
    assert_ne!(pr.open_threads()[0].finding_id(), dismissed);
}
