//! A pull request that version 0.1.0 reviewed keeps its ids, threads and decisions.
//!
//! The files in `tests/fixtures/upgrade-0.1.0` hold what that version's binary left on the fake forges after
//! `opens_with_bug`, and the result of its review phase. Never edit them: add files for a later version.

use std::fs;

use rstest::rstest;
use serde_json::Value;

use crate::support::{fixtures::*, *};

/// The id that 0.1.0 gave to `off_by_one`.
const ID: &str = "91ab01e0";
const KEY: &str = "FS_REVIEW_STATE_KEY";

fn fixture(forge: ForgeKind, story: &str) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    let forge = forge.pick("github", "gitlab");
    format!("{root}/tests/fixtures/upgrade-0.1.0/{forge}-{story}.json")
}

fn left_by_the_release(forge: ForgeKind, story: &str) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug();
    let recorded = fs::read_to_string(fixture(forge, story)).unwrap();
    let recorded: Value =
        serde_json::from_str(&recorded.replace("https://forge.example", &pr.server.url)).unwrap();
    assert_eq!(recorded["head"], pr.head(), "the fake's commit ids changed");
    for entry in recorded["entries"].as_array().unwrap() {
        load(&mut pr.world(), pr.number, entry);
    }
    pr
}

/// Adds a comment, a review, a label or a status. Comments keep their ids, which the hidden state refers to.
fn load(world: &mut World, pull: u64, entry: &Value) {
    let id = number(&entry["id"]).unwrap();
    let [kind, author, body] = ["kind", "author", "body"].map(|field| text(&entry[field]));
    let version = world.pulls[&pull].version().clone();
    while world.new_id() < id {}
    match kind {
        "comment" => {
            let place = entry["path"].as_str().map(|path| Place {
                path: path.into(),
                old_path: path.into(),
                start_line: None,
                line: number(&entry["line"]),
                old_line: None,
                commit: version.head,
            });
            let thread = world.start_thread(pull, author, body, place);
            thread.id = id;
            thread.resolvable = entry["resolvable"] == true;
            thread.resolved_by = entry["resolved_by"].as_str().map(String::from);
            thread.comments[0].id = id;
            thread.comments[0].reactions =
                serde_json::from_value(entry["reactions"].clone()).unwrap();
        }
        "review" => {
            let verdict = match text(&entry["verdict"]) {
                "Approved" => Verdict::Approved,
                "ChangesRequested" => Verdict::ChangesRequested,
                "Dismissed" => Verdict::Dismissed,
                other => panic!("unknown verdict {other}"),
            };
            world.add_review(pull, author, verdict, &version.head, body);
        }
        "label" => {
            world.set_label(pull, author, body, entry["added"] == true);
        }
        "status" => {
            let status = Status {
                id,
                commit: version.head,
                name: "fs-review".into(),
                state: text(&entry["state"]).into(),
                description: body.into(),
                url: entry["url"].clone(),
                pipeline: world.forge.pick(None, Some(version.id)),
                created: world.now(),
            };
            world.statuses.push(status);
        }
        other => panic!("unknown entry {other}"),
    }
}

#[rstest]
fn a_rerun_keeps_the_verdict_and_calls_no_model(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("blocked", "dismissed", "overridden")] story: &str,
) {
    let pr = left_by_the_release(forge, story);
    let standing = pr.standing();
    let summary = pr.sticky_thread().id;
    pr.ci_runs();

    pr.model.expect_no_calls();
    pr.expect_standing(standing);
    assert_eq!(pr.sticky_thread().id, summary);
    assert_eq!(pr.finding_id(), ID);
}

#[rstest]
fn an_open_finding_keeps_its_id_and_thread_through_a_push(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = left_by_the_release(forge, "blocked");
    pr.author_pushes(&[(PAGE, &format!("import math\n{PAGE_BUGGY}"))]);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says(ID);

    pr.says(MAINTAINER, &format!("/fs-dismiss {ID}"));
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_fix_resolves_the_old_thread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_by_the_release(forge, "blocked");
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();

    pr.expect_headline("Approved");
    assert_eq!(pr.thread().resolved_by.as_deref(), Some(forge.reviewer()));
}

#[rstest]
fn a_dismissal_holds_after_a_push(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_by_the_release(forge, "dismissed");
    pr.author_pushes(&[(PAGE, &format!("import math\n{PAGE_BUGGY}"))]);
    pr.ci_runs();

    pr.expect_headline("Approved");
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_in(&pr.model.prompts(), "the last row is a footer");
}

#[rstest]
fn an_override_holds_until_the_next_push(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_by_the_release(forge, "overridden");
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through("a hotfix");

    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[rstest]
fn a_signed_state_is_trusted_only_with_its_key(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = left_by_the_release(forge, "signed");
    let before = pr.world().save();
    pr.ci().env(KEY, "the-operators-key").succeeds();
    pr.model.expect_no_calls();
    pr.expect_changes_requested();

    pr.world().restore(&before);
    pr.ci().env(KEY, "another-key").succeeds();
    pr.expect_sticky_says("signature");
    pr.expect_changes_requested();
    assert_eq!(pr.finding_id(), ID);
}

#[rstest]
fn a_result_of_the_old_review_phase_is_published(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let result = fixture(forge, "result");
    pr.job(&["run", "--phase", "publish", "--result", &result])
        .without_model()
        .succeeds();

    pr.expect_headline("Changes requested");
    assert_eq!(pr.finding_id(), ID);
}

#[rstest]
fn a_dismissal_holds_when_a_person_unresolves_its_thread(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = left_by_the_release(forge, "dismissed");
    pr.ci_runs();
    let thread = pr.thread().id;
    pr.world().thread_mut(thread).unwrap().resolved_by = None;
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    pr.expect_headline("Approved");
}

#[rstest]
fn its_dismissal_is_shown_on_a_later_pull_request(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let earlier = left_by_the_release(forge, "dismissed");
    earlier.is_merged();
    let pr = earlier.another(8).opens(CLEAN);
    expect_in(
        &pr.ci_result()["notes"].to_string(),
        "in merged pull request 7.",
    );
}
