//! A poll that a webhook has triggered, and the report files of `run` and `poll`.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

fn merge_request_event(project: &str, number: u64) -> Value {
    json!({
        "object_kind": "merge_request", "user": { "username": AUTHOR },
        "project": { "id": 42, "path_with_namespace": project },
        "object_attributes": { "iid": number, "action": "update" },
    })
}

fn note_event(author: &str, note: &str) -> Value {
    json!({
        "object_kind": "note", "user": { "username": author }, "project": { "id": 42, "path_with_namespace": PROJECT },
        "object_attributes": { "note": note, "noteable_type": "MergeRequest" }, "merge_request": { "iid": 7 },
    })
}

/// A poll in a project of its own, with the payload in a file as GitLab passes it.
fn triggered<'a>(mr: &'a Scenario, payload: &impl ToString, options: &[&str]) -> Job<'a> {
    let file = mr.file("payload");
    fs::write(&file, payload.to_string()).unwrap();
    mr.scheduled_poll(options)
        .env("CI_PIPELINE_SOURCE", "trigger")
        .env("CI_PROJECT_PATH", "acme/poll")
        .env("CI_PROJECT_ID", 99)
        .env("FS_REVIEW_PROJECTS", PROJECT)
        .env("TRIGGER_PAYLOAD", file)
}

#[rstest]
fn only_the_events_merge_request_is_handled_and_the_schedule_finds_the_rest(
    #[values("FS_REVIEW_PROJECTS", "FS_REVIEW_GROUP")] named_by: &str,
) {
    let mr = Scenario::on(GitLab).opens_with_bug();
    let other = mr.another(8).opens(UNRELATED);
    let name = if named_by.ends_with("GROUP") {
        "acme"
    } else {
        PROJECT
    };
    triggered(&mr, &merge_request_event(PROJECT, 7), &[])
        .without("FS_REVIEW_PROJECTS")
        .env(named_by, name)
        .succeeds();
    mr.expect_changes_requested();
    assert!(other.status().is_none());

    mr.scheduled_poll(&[]).succeeds().expect_said("1 handled");
    other.expect_approved();
}

#[test]
fn a_payload_cannot_add_a_project() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    triggered(&mr, &merge_request_event(PROJECT, 7), &[])
        .env("FS_REVIEW_PROJECTS", "acme/other")
        .succeeds()
        .expect_said("a project that this job does not poll");

    assert!(mr.server.requests().is_empty());
}

#[test]
fn a_command_counts_only_if_gitlab_shows_it() {
    let mr = Scenario::on(GitLab).opens_with_bug().reviewed();
    let command = "/fs-override a hotfix";
    triggered(&mr, &note_event(MAINTAINER, command), &[]).succeeds();
    mr.expect_nothing_happened();

    mr.says(MAINTAINER, command);
    triggered(&mr, &note_event(MAINTAINER, command), &[]).succeeds();
    mr.expect_waved_through("overrid");
}

#[test]
fn a_payload_does_not_make_the_backlog_due() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    mr.world().pulls.get_mut(&7).unwrap().updated -= chrono::TimeDelta::days(3);
    triggered(&mr, &merge_request_event(PROJECT, 7), &[]).succeeds();

    mr.expect_nothing_happened();
}

#[rstest]
fn events_from_our_own_writes_cause_no_further_writes(#[values(true, false)] model_is_down: bool) {
    let mr = Scenario::on(GitLab).opens_with_bug();
    if model_is_down {
        mr.model.script(|_| Some(Reply::Status(400)));
    }
    triggered(&mr, &merge_request_event(PROJECT, 7), &[]).run();
    assert_eq!(mr.standing().status, Some("failure"));
    mr.model.forget_calls();
    mr.server.forget_requests();

    for thread in mr.pull().threads {
        triggered(&mr, &note_event(GitLab.reviewer(), thread.body()), &[]).succeeds();
    }
    for (action, changes) in [
        ("unapproved", json!({})),
        ("update", json!({ "labels": {} })),
    ] {
        let mut event = merge_request_event(PROJECT, 7);
        event["user"]["username"] = GitLab.reviewer().into();
        event["object_attributes"]["action"] = action.into();
        event["changes"] = changes;
        triggered(&mr, &event, &[]).succeeds();
    }
    mr.expect_nothing_happened();
}

#[test]
fn a_push_by_the_tokens_own_user_is_reviewed() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    let mut event = merge_request_event(PROJECT, 7);
    event["user"]["username"] = GitLab.reviewer().into();
    event["object_attributes"]["oldrev"] = "a".repeat(40).into();
    event["changes"] = json!({ "labels": {} });
    triggered(&mr, &event, &[]).succeeds();

    mr.expect_approved();
}

#[test]
fn other_payloads_are_ignored_refused_or_start_a_whole_poll() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    let issue = json!({ "object_kind": "note", "project": { "id": 42 }, "issue": { "iid": 7 } });
    triggered(&mr, &issue, &[]).succeeds();
    triggered(&mr, &"{\"object_kind\": ", &[]).fails_with("TRIGGER_PAYLOAD is not JSON");
    mr.expect_nothing_happened();

    triggered(&mr, &json!({ "id": "99", "ref": "main" }), &[]).succeeds();
    mr.expect_approved();
}

#[test]
fn an_emitted_pipeline_has_a_job_for_the_events_merge_request_alone() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    mr.another(8).opens(UNRELATED);
    let file = mr.file("child.yml");
    triggered(
        &mr,
        &merge_request_event(PROJECT, 8),
        &["--emit-pipeline", &file],
    )
    .succeeds();

    let pipeline = fs::read_to_string(file).unwrap();
    expect_in(&pipeline, "--merge-request 8");
    expect_not_in(&pipeline, "--merge-request 7");
}

#[rstest]
fn run_writes_sarif_and_code_quality_also_when_it_has_nothing_new_to_read(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    for job in ["first", "second"] {
        let sarif = pr.file(&format!("{job}.sarif"));
        let quality = pr.file(job);
        pr.job(&["run", "--sarif", &sarif, "--codequality", &quality])
            .succeeds();
        assert_eq!(
            each(&read_json(sarif)["runs"][0]["results"], "level").len(),
            1
        );
        assert_eq!(read_json(quality)[0]["location"]["path"], PAGE);
    }
}

#[test]
fn a_poll_writes_a_report_for_each_merge_request() {
    let mr = Scenario::on(GitLab).opens_with_bug();
    let file = mr.file("quality.json");
    let count = |name: &str| read_json(mr.file(name)).as_array().unwrap().len();
    triggered(
        &mr,
        &merge_request_event(PROJECT, 7),
        &["--codequality", &file],
    )
    .succeeds();
    assert_eq!(count("quality.json"), 1);

    mr.another(8).opens(UNRELATED);
    mr.another(9).opens(BUGGY);
    mr.scheduled_poll(&["--codequality", &file]).succeeds();
    assert_eq!(count("quality/acme/shop/8.json"), 0);
    assert_eq!(count("quality/acme/shop/9.json"), 1);
}
