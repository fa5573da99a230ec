//! The summary of a change: when it is asked for, and that nothing depends on it.

use std::sync::{Mutex, mpsc};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const SIZES: &str = "src/sizes.py";

fn opens_large(pr: Scenario) -> Scenario {
    pr.opens(&[(PAGE, PAGE_BUGGY), (SIZES, &numbered("size", 20))])
}

fn summaries(pr: &Scenario) -> usize {
    pr.model.calls_at(Stage::Summary).len()
}

#[rstest]
fn the_summary_names_only_places_that_are_in_the_change(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opens_large(Scenario::on(forge));
    let place = |file, line| json!({ "file": file, "line": line, "why": "It matters" });
    let places = [
        ("README.md", 1),
        (PAGE, 6),
        (PAGE, 6),
        (SIZES, 900),
        (SIZES, 2),
        (SIZES, 3),
    ];
    let answer = json!({
        "summary": format!("It adds sizes.\nIts key is {}.", leaked_token()),
        "read_first": places.map(|(file, line)| place(file, line)),
    });
    pr.model.answers(Stage::Summary, Reply::Json(answer));
    let summary = &pr.ci_result()["summary"];

    expect_in(text(&summary["text"]), "It adds sizes. Its key is");
    expect_not_in(text(&summary["text"]), &leaked_token());
    let without_line = json!({ "file": SIZES, "why": "It matters" });
    assert_eq!(
        summary["read_first"],
        json!([place(PAGE, 6), without_line, place(SIZES, 2)])
    );
}

#[test]
fn a_large_change_takes_one_short_call_without_tools() {
    let files: Vec<_> = (0..150)
        .map(|index| {
            (
                format!("src/part_{index}.py"),
                numbered(&format!("part_{index}"), 200),
            )
        })
        .collect();
    let files: Vec<_> = files
        .iter()
        .map(|(path, text)| (&**path, &**text))
        .collect();
    let pr = Scenario::on(GitHub)
        .with_settings("mode: single")
        .opens(&files);
    pr.ci_runs();

    let [call] = &pr.model.calls_at(Stage::Summary)[..] else {
        panic!("{} calls", summaries(&pr));
    };
    assert!(!call.has_tools());
    assert!(call.prompt.len() < 14_000, "{}", call.prompt.len());
    expect_in(&call.prompt, "part_0_1 = 1");
}

#[rstest]
#[case::ten_lines("", 10, 0)]
#[case::eleven_lines("", 11, 1)]
#[case::turned_off("summary: false", 11, 0)]
#[case::gate("mode: gate", 11, 0)]
#[case::checks("mode: checks", 11, 0)]
fn the_size_and_the_settings_decide_whether_there_is_a_summary(
    #[case] settings: &str,
    #[case] lines: usize,
    #[case] calls: usize,
) {
    let pr = Scenario::on(GitHub)
        .with_settings(settings)
        .with_issue(3, "## Acceptance criteria\n- Sizes are listed\n")
        .described("Fixes #3")
        .opens(&[(SIZES, &numbered("size", lines))]);
    assert_eq!(pr.ci_result().get("summary").is_some(), calls == 1);
    assert_eq!(summaries(&pr), calls);
}

#[test]
fn the_commit_hook_requests_no_summary() {
    let laptop = Laptop::new();
    laptop.stages(&[(SIZES, &numbered("size", 20))]);
    laptop.job(&["local"]).succeeds();
    assert!(!laptop.model.calls_at(Stage::Agent).is_empty());
    assert!(laptop.model.calls_at(Stage::Summary).is_empty());
    assert_eq!(laptop.review()["summary"]["text"], SUMMARY);
}

#[rstest]
#[case(GitHub, "agents")]
#[case(GitLab, "agents")]
#[case(GitHub, "triage")]
fn the_summary_is_rewritten_only_after_a_large_push_or_a_request(
    #[case] forge: ForgeKind,
    #[case] mode: &str,
) {
    let pr = opens_large(Scenario::on(forge).with_settings(&format!("mode: {mode}"))).reviewed();
    let newer = Reply::Json(json!({ "summary": "It is newer." }));
    pr.model.answers(Stage::Summary, newer);
    let expect = |summary: &str, calls: usize| {
        assert_eq!(pr.ci_result()["summary"]["text"], summary);
        assert_eq!(summaries(&pr), calls);
    };
    expect(SUMMARY, 0);
    pr.author_pushes(&[(SIZES, &numbered("size", 22))]);
    expect(SUMMARY, 0);
    pr.author_describes("Lists the sizes of pages.");
    expect(SUMMARY, 0);
    pr.branch_gains("main", UNRELATED);
    pr.author_rebases(&[]);
    expect(SUMMARY, 0);
    pr.author_pushes(&[(SIZES, &numbered("size", 60))]);
    expect("It is newer.", 1);
    pr.says(MAINTAINER, "/fs-review");
    expect("It is newer.", 2);
}

#[rstest]
fn a_failed_summary_changes_nothing_else(
    #[values(Reply::Status(500), Reply::Status(429), Reply::Status(401), Reply::Refusal, Reply::Text("Fine.".into()))]
    failure: Reply,
) {
    let pr = opens_large(Scenario::on(GitHub));
    pr.model.finds(off_by_one());
    pr.model.answers(Stage::Summary, failure);
    let result = pr.ci_result();
    assert_eq!(result["complete"], true);
    assert_eq!(result["findings"][0]["verification"], "confirmed");
    assert_eq!(result["summary"], Value::Null);
    expect_in(&result["notes"].to_string(), "No summary was written");
}

#[test]
fn the_summary_runs_in_parallel_and_the_review_does_not_wait_for_it() {
    let pr = opens_large(Scenario::on(GitLab));
    pr.model.finds(off_by_one());
    let _held = pr.model.hangs_at(Stage::Summary);
    // Verification is answered only once the summary has been asked for.
    let (asked, was_asked) = mpsc::channel();
    let was_asked = Mutex::new(was_asked);
    pr.model.script(move |call| {
        match call.stage {
            Stage::Summary => asked.send(()).unwrap(),
            Stage::Verification => was_asked.lock().unwrap().recv().unwrap(),
            _ => {}
        }
        None
    });
    let result = pr.ci_result();
    assert_eq!(result["complete"], true);
    expect_in(&result["notes"].to_string(), "took too long");
    pr.expect_changes_requested();
}

#[rstest]
#[case("FS_REVIEW_CONCURRENCY", 1)]
#[case("FS_REVIEW_MAX_TOKENS", 80_000)]
fn with_low_concurrency_or_a_small_budget_the_summary_comes_last(
    #[case] limit: &str,
    #[case] value: u32,
) {
    let pr = opens_large(Scenario::on(GitHub));
    pr.model.finds(off_by_one());
    pr.ci().env(limit, value).succeeds();
    let stages: Vec<_> = pr.model.calls().iter().map(|call| call.stage).collect();
    assert!(
        stages.ends_with(&[Stage::Verification, Stage::Summary]),
        "{stages:?}"
    );
}
