//! `fs-review stats`, from ledgers and from pull requests.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{fixtures::*, *};

fn line(day: u32, action: &str, prompt: &str, more: Value) -> String {
    let mut entry = json!({
        "version": 1, "at": format!("2020-03-{day:02}T12:00:00Z"), "repo": "acme/shop", "pr_number": 7, "mode": "agents",
        "action": action, "complete": true, "input_tokens": 9000, "output_tokens": 500, "cost_usd": 0.05 * f64::from(day),
        "minutes": 0.5, "push_to_status_seconds": 40 * day, "open": [], "fixed": [], "dismissed": [],
        "agents": [
            {"agent": "correctness", "model": "test/model", "prompt_version": "c0ffee00", "reviews": 1, "valid": 1},
            {"agent": "style", "model": "test/model", "prompt_version": prompt, "reviews": 1, "valid": 1, "invalid": 2},
        ],
    });
    entry
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    format!("{entry}\n")
}

fn folder_with_ledger(last_line: &str) -> TempDir {
    let lines = [
        line(
            1,
            "request-changes",
            "aaaa0000",
            json!({"open": ["a", "b", "c", "d"]}),
        ),
        line(
            2,
            "comment",
            "aaaa0000",
            json!({"open": ["d"], "fixed": ["a", "b"], "dismissed": ["c"]}),
        ),
        line(3, "approve", "bbbb1111", json!({"cost_usd": null})),
    ];
    let folder = TempDir::new().unwrap();
    fs::write(
        folder.path().join("ledger.jsonl"),
        lines.concat() + last_line,
    )
    .unwrap();
    folder
}

#[test]
fn a_ledger_is_summed_up() {
    let folder = folder_with_ledger("");
    insta::assert_snapshot!(
        Job::new(folder.path(), &["stats", "ledger.jsonl"])
            .succeeds()
            .stdout
    );
    let recent = Job::new(folder.path(), &["stats", "--days", "7"])
        .env("FS_REVIEW_LEDGER", "ledger.jsonl")
        .succeeds();
    assert_eq!(recent.stdout, "0 reviews in the last 7 days\n");
}

#[test]
fn a_corrupt_line_is_named_and_the_report_says_so() {
    let folder = folder_with_ledger("{\"version\": 1, \"at\"");
    let run =
        Job::new(folder.path(), &["stats", "ledger.jsonl"]).fails_with("ledger.jsonl, line 4");
    expect_in(&run.stdout, "3 reviews");
    expect_in(&run.stdout, "leaves out 1 record that could not be read");
}

#[test]
fn a_missing_source_is_an_error() {
    let folder = TempDir::new().unwrap();
    Job::new(folder.path(), &["stats", "none.jsonl"]).fails_with("cannot read the ledger");
    Job::new(folder.path(), &["stats"]).fails_with("--repo");
}

#[test]
fn the_page_has_plots_and_keeps_names_as_text() {
    let agents = json!({"agents": [{"agent": "<script>", "reviews": 1, "invalid": 5}]});
    let folder = folder_with_ledger(&line(4, "approve", "", agents));
    Job::new(
        folder.path(),
        &["stats", "ledger.jsonl", "--output", "stats.html"],
    )
    .succeeds();
    let page = fs::read_to_string(folder.path().join("stats.html")).unwrap();
    expect_in(&page, "class=\"bar bad\"");
    expect_in(&page, "&lt;script&gt;");
    expect_not_in(&page, "<script");
}

#[rstest]
fn the_ledger_and_the_pull_requests_tell_the_same_story(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    let ledger = pr.file("ledger.jsonl");
    pr.job(&["run", "--ledger", &ledger]).succeeds();
    pr.model.sees_fixed(&off_by_one());
    for files in [CLEAN, UNRELATED] {
        pr.author_pushes(files);
        pr.job(&["run", "--ledger", &ledger]).succeeds();
    }
    pr.another(8).opens(UNRELATED);

    let from_ledger = pr
        .outside_ci(&["stats", &ledger, "--format", "json"])
        .succeeds()
        .json();
    let from_pulls = pr.job(&["stats", "--format", "json"]).succeeds().json();
    assert_eq!(
        from_pulls["verdicts"],
        json!({"approve": 2, "request-changes": 1})
    );
    assert_eq!(
        from_pulls["findings"],
        json!({"total": 1, "fixed": 1, "dismissed": 0, "open": 0})
    );
    assert!(from_pulls["cost"].is_null() && from_ledger["cost"].is_object());
    for figure in ["verdicts", "findings", "agents", "push_to_status"] {
        assert_eq!(from_pulls[figure], from_ledger[figure], "{figure}");
    }
}

#[test]
fn someone_elses_state_is_not_counted() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    let run = pr
        .job(&["stats", "--login", "another-bot"])
        .fails_with("name it with --login");
    expect_in(&run.stdout, "0 reviews");
}
