//! A scheduled poll of GitLab: what it finds, what it skips, and how it recovers from failures.

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::support::{fixtures::*, *};

/// A job of a scheduled pipeline, which has no merge request variables.
fn poll<'a>(mr: &'a Scenario, options: &[&str]) -> Job<'a> {
    let job = mr
        .job(&[&["poll"], options].concat())
        .env("CI_PIPELINE_SOURCE", "schedule")
        .env("CI_JOB_IMAGE", "reviewer:1");
    ["IID", "PROJECT_ID", "PROJECT_PATH"]
        .iter()
        .fold(job, |job, name| {
            job.without(&format!("CI_MERGE_REQUEST_{name}"))
        })
}

#[track_caller]
fn polled(mr: Scenario) -> Scenario {
    poll(&mr, &[]).succeeds();
    mr.model.forget_calls();
    mr
}

#[track_caller]
fn expect_a_quiet_poll(mr: &Scenario) {
    mr.model.forget_calls();
    mr.server.forget_requests();
    poll(mr, &[]).succeeds().expect_said("nothing is due");
    mr.expect_nothing_happened();
}

fn last_moved(mr: &Scenario, days_ago: i64) {
    mr.world().pulls.get_mut(&mr.number).unwrap().updated = Utc::now() - TimeDelta::days(days_ago);
}

fn emitted(mr: &Scenario, options: &[&str]) -> Value {
    let file = mr.file("child.yml");
    poll(mr, &[&["--emit-pipeline", &file], options].concat()).succeeds();
    serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
}

#[test]
fn a_new_merge_request_is_reviewed_once_with_or_without_the_watermark() {
    let mr = polled(Scenario::on(GitLab).opens_with_bug());
    mr.expect_changes_requested();
    mr.expect_threads_at(&["src/page.py:6"]);

    expect_a_quiet_poll(&mr);
    mr.world().variables.clear();
    expect_a_quiet_poll(&mr);
}

#[test]
fn a_push_has_no_green_status_until_the_poll_that_reviews_it() {
    let mr = polled(Scenario::on(GitLab).opens(CLEAN));
    mr.expect_approved();
    mr.model.finds(off_by_one());
    mr.author_pushes(BUGGY);
    assert!(mr.status().is_none());

    poll(&mr, &[]).succeeds();
    mr.expect_changes_requested();
    assert_eq!(mr.status().unwrap().pipeline, Some(mr.pull().version().id));
}

#[test]
fn a_push_during_missed_days_is_found_although_it_is_before_the_start() {
    let mr = polled(Scenario::on(GitLab).opens(CLEAN));
    mr.model.finds(off_by_one());
    mr.author_pushes(BUGGY);
    last_moved(&mr, 3);
    mr.world().variables.clear();

    poll(&mr, &[]).succeeds();
    mr.expect_changes_requested();
}

#[test]
fn a_draft_waits_for_the_label_or_for_leaving_draft() {
    let mr = polled(Scenario::on(GitLab).draft().opens(CLEAN));
    mr.expect_nothing_happened();
    mr.is_labelled(TRIAGER, "ready-for-review");
    poll(&mr, &[]).succeeds();
    mr.expect_left_to_a_person();

    mr.author_pushes(UNRELATED);
    mr.model.forget_calls();
    poll(&mr, &[]).succeeds();
    mr.model.expect_no_calls();

    mr.author_marks_ready();
    poll(&mr, &[]).succeeds();
    assert_eq!(mr.status().unwrap().state, "success");
}

#[test]
fn an_outsiders_commit_needs_a_command_and_the_next_loses_its_approval() {
    let mr = Scenario::on(GitLab).by(OUTSIDER).forked().opens(CLEAN);
    let refused = mr.says(OUTSIDER, "/fs-review");
    poll(&mr, &[]).succeeds();
    mr.expect_answer(refused, "needs triage permission");
    mr.server.forget_requests();
    expect_a_quiet_poll(&mr);
    let command = mr.says(MAINTAINER, "/fs-review");
    let mr = polled(mr);
    mr.expect_approved();
    assert_eq!(mr.reactions_to(command), ["eyes"]);

    mr.author_pushes(UNRELATED);
    poll(&mr, &[]).succeeds();
    mr.model.expect_no_calls();
    mr.expect_not_mergeable();
    expect_a_quiet_poll(&mr);
}

#[test]
fn a_command_is_found_although_the_merge_request_was_not_updated() {
    let mr = polled(Scenario::on(GitLab).opens_with_bug());
    mr.replies(MAINTAINER, &mr.thread(), "/fs-dismiss it is a footer");
    last_moved(&mr, 3);
    poll(&mr, &[]).succeeds();

    mr.expect_approved();
    mr.model.expect_no_calls();
}

#[test]
fn an_approval_satisfies_a_manual_review_until_it_is_withdrawn() {
    let mr = Scenario::on(GitLab).opens(BUGGY);
    mr.model.finds(off_by_one().with("label", "question"));
    let mr = polled(mr);
    mr.is_approved_by(MAINTAINER);
    poll(&mr, &[]).succeeds();
    assert_eq!(mr.status().unwrap().state, "success");

    mr.is_unapproved_by(MAINTAINER);
    poll(&mr, &[]).succeeds();
    mr.expect_left_to_a_person();
    mr.model.expect_no_calls();
}

#[test]
fn a_retarget_and_a_new_description_are_each_handled_once() {
    let mr = polled(Scenario::on(GitLab).opens(CLEAN));
    mr.branch_gains("release", UNRELATED);
    mr.author_retargets("release");
    poll(&mr, &[]).succeeds().expect_said("1 handled");
    mr.author_describes("Also rewrites the billing.");
    poll(&mr, &[]).succeeds().expect_said("1 handled");
    expect_a_quiet_poll(&mr);
}

#[test]
fn a_skip_by_the_repositorys_rule_is_not_due_again() {
    let mr = polled(
        Scenario::on(GitLab)
            .with_settings("skip_authors: [author]")
            .opens(CLEAN),
    );
    mr.expect_status_says("skipped");
    mr.world().variables.clear();
    expect_a_quiet_poll(&mr);
}

#[test]
fn the_backlog_waits_for_an_earlier_start_or_a_backfill() {
    let old = Scenario::on(GitLab).opens(CLEAN);
    let older = old.another(8).opens(UNRELATED);
    older.says(READER, "Any news?");
    last_moved(&old, 3);
    last_moved(&older, 30);
    expect_a_quiet_poll(&old);

    poll(
        &old,
        &[
            "--since",
            &(Utc::now() - TimeDelta::days(9)).date_naive().to_string(),
        ],
    )
    .succeeds();
    old.expect_approved();
    assert!(older.status().is_none());
    poll(&old, &["--backfill"]).succeeds();
    older.expect_approved();
}

#[test]
fn merge_requests_over_the_cap_are_reviewed_by_the_next_poll() {
    let first = Scenario::on(GitLab).opens(CLEAN);
    let second = first.another(8).opens(UNRELATED);
    poll(&first, &["--max-reviews-per-poll", "1"])
        .succeeds()
        .expect_said("1 handled, 1 left for the next poll");
    poll(&first, &["--max-reviews-per-poll", "1"]).succeeds();
    first.expect_approved();
    second.expect_approved();
}

#[test]
fn a_review_that_keeps_failing_is_tried_three_times_and_then_only_when_asked() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    for _ in 0..3 {
        poll(&mr, &[]).without_model().exits(3);
    }
    mr.expect_incomplete();
    mr.expect_sticky_says("give up after 3 tries");
    mr.world().variables.clear();
    expect_a_quiet_poll(&mr);

    mr.says(MAINTAINER, "/fs-review");
    poll(&mr, &[]).succeeds();
    mr.expect_approved();
}

#[test]
fn an_unreadable_merge_request_blocks_no_other_and_is_given_up_with_the_reason() {
    let broken = Scenario::on(GitLab).opens(CLEAN);
    let sound = broken.another(8).opens(UNRELATED);
    broken
        .server
        .inject(Fault::on("GET .*/merge_requests/7/discussions", Upset::status(400)).always());
    poll(&broken, &[]).fails_with("acme/shop!7");
    sound.expect_approved();

    for _ in 0..4 {
        poll(&broken, &[]).run();
    }
    assert_eq!(broken.notes().len(), 1);
    expect_in(broken.notes()[0].body(), "gave up");
    expect_in(broken.notes()[0].body(), "cannot read the discussions");
    expect_a_quiet_poll(&broken);
}

#[test]
fn a_failed_lookup_is_an_error_and_the_next_poll_reviews() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    mr.server
        .inject(Fault::on("GET .*/members/", Upset::status(403)).always());
    poll(&mr, &[]).fails_with("role");
    mr.expect_incomplete();
    mr.server.recovers();
    poll(&mr, &[]).succeeds();
    mr.expect_approved();
}

#[test]
fn a_poll_that_is_killed_is_finished_by_the_next() {
    let mr = Scenario::on(GitLab).opens_with_bug();
    mr.server
        .inject(Fault::on("POST .*/discussions", Upset::KILL));
    assert_eq!(poll(&mr, &[]).run().code, None);
    poll(&mr, &[]).succeeds();
    mr.expect_changes_requested();
    mr.expect_threads_at(&["src/page.py:6"]);
}

#[test]
fn five_hundred_quiet_merge_requests_take_six_requests() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    last_moved(&mr, 3);
    let mr = mr.with(|pull| pull.versions[0].created = pull.updated);
    let quiet = mr.pull();
    mr.world().pulls.extend((100..599).map(|number| {
        (
            number,
            Pull {
                number,
                ..quiet.clone()
            },
        )
    }));
    expect_a_quiet_poll(&polled(mr.clone()));
    assert_eq!(mr.server.requests().len(), 6);
}

#[test]
fn the_watermark_can_be_kept_in_a_folder() {
    let mr = Scenario::on(GitLab).draft().opens(CLEAN);
    poll(&mr, &["--watermark-dir", &mr.file("cache")]).succeeds();
    mr.server.forget_requests();
    poll(&mr, &["--watermark-dir", &mr.file("cache")]).succeeds();
    assert!(
        mr.server
            .requests()
            .iter()
            .all(|request| !request.line().contains("/merge_requests/7"))
    );
    assert!(mr.world().variables.is_empty());
}

#[test]
fn a_group_is_polled_although_another_project_is_missing() {
    let mr = Scenario::on(GitLab).self_hosted().opens(CLEAN);
    poll(&mr, &["--project", "acme/gone", "--group", "acme"])
        .fails_with("`acme/gone` does not exist");
    mr.expect_approved();
}

#[test]
fn an_emitted_job_reviews_its_merge_request_with_the_polls_settings() {
    let mr = Scenario::on(GitLab).opens_with_bug();
    let pipeline = emitted(&mr, &["--mode", "single"]);
    mr.expect_nothing_happened();
    assert!(!pipeline.to_string().contains(TOKEN) && !pipeline.to_string().contains(MODEL_KEY));
    let job = &pipeline["fs-review acme/shop!7"];
    assert_eq!(
        (text(&job["image"]["name"]), text(&job["resource_group"])),
        ("reviewer:1", "fs-review/acme/shop/7")
    );

    let options: Vec<_> = text(&job["script"][0])
        .strip_prefix("fs-review poll ")
        .unwrap()
        .split(' ')
        .collect();
    let variables = job["variables"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name, text(value)));
    poll(&mr, &options)
        .without_model()
        .env("FS_REVIEW_API_KEY", MODEL_KEY)
        .envs(variables)
        .succeeds();
    mr.expect_changes_requested();
    assert_eq!(
        mr.model.calls().len(),
        1,
        "mode `single` has one reader and no verification"
    );

    poll(&mr, &options)
        .env("FS_REVIEW_MODE", "single")
        .succeeds()
        .expect_said("nothing is due");
    assert_eq!(
        emitted(&mr, &["--mode", "single"])
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["nothing is due"]
    );
}

#[test]
fn a_token_that_cannot_do_the_work_is_explained() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    poll(&mr, &[])
        .token("token-of-the-job")
        .fails_with("is a CI job token");
    poll(&mr, &[])
        .without("GITLAB_TOKEN")
        .fails_with("GITLAB_TOKEN is not set");
    poll(&mr, &[])
        .token(READ_ONLY_TOKEN)
        .fails_with("lacks the `api` scope");
}

#[test]
fn a_new_description_is_tried_although_the_old_one_was_given_up() {
    let mr = Scenario::on(GitLab).described("Closes #12").opens(CLEAN);
    mr.server
        .inject(Fault::on("GET .*/issues/12", Upset::status(403)).always());
    for _ in 0..3 {
        poll(&mr, &[]).exits(3);
    }
    expect_a_quiet_poll(&mr);

    mr.author_describes("No issue after all.");
    poll(&mr, &[]).succeeds();
    mr.expect_approved();
}

#[rstest::rstest]
fn past_the_daily_limit_each_event_is_handled_once(#[values(false, true)] advisory: bool) {
    let mr = polled(
        Scenario::on(GitLab)
            .with_settings(&format!("advisory: {advisory}"))
            .opens(CLEAN),
    );
    let limited = || poll(&mr, &["--max-reviews-per-day", "1"]);
    let expect_quiet = || {
        mr.server.forget_requests();
        limited().succeeds().expect_said("nothing is due");
        mr.expect_nothing_happened();
    };
    mr.author_pushes(UNRELATED);
    limited().exits(3);
    mr.expect_not_mergeable();
    expect_quiet();

    let refused = mr.says(TRIAGER, "/fs-review");
    limited().exits(3);
    mr.expect_answer(refused, "past the daily limit");
    expect_quiet();

    mr.says(MAINTAINER, "/fs-override a hotfix");
    limited().run();
    mr.expect_waved_through("a hotfix");
    expect_quiet();
}
