//! The report that `fs-review stats` makes from a ledger.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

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
    recent
        .expect_said("was on 2020-03-03")
        .expect_said("raise --days");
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
fn the_page_has_plots_and_escapes_names() {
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

/// Builds a finding from its fields: id, status, location, category, agent, title, who decided and why.
fn finding(words: &str) -> Value {
    let words: Vec<_> = words.split(" | ").chain(["", ""]).collect();
    let (file, line) = words[2].rsplit_once(':').unwrap();
    json!({
        "id": words[0], "status": words[1], "file": file, "line": line.parse::<u32>().unwrap(), "category": words[3],
        "found_by": [words[4]], "title": words[5], "by": words[6], "reason": words[7],
    })
}

fn reviewed(number: u32, findings: &[&str], overrides: Value) -> String {
    let findings: Vec<_> = findings.iter().copied().map(finding).collect();
    let score = |agent: &str| {
        let raised = findings.iter().filter(|it| it["found_by"][0] == agent);
        json!({"agent": agent, "model": "test/model", "prompt_version": "c0ffee00", "reviews": 1, "valid": raised.count()})
    };
    let agents = ["correctness", "security", "style"].map(score);
    let more = json!({"pr_number": number, "agents": agents, "findings": findings, "overrides": overrides});
    line(number, "request-changes", "", more)
}

fn report(lines: &[String], format: &str) -> String {
    let folder = TempDir::new().unwrap();
    let job = Job::new(folder.path(), &["stats", "-", "--format", format]);
    job.stdin(lines.concat()).succeeds().stdout
}

fn a_week() -> [String; 3] {
    let first = [
        "a | fixed | src/page.py:6 | logic-error | correctness | The last item of a page is skipped",
        "b | dismissed | app/[id]/page.tsx:4 | convention | style | Default export | maintainer | The router needs a default export.",
        "c | duplicate | src/page.py:7 | logic-error | correctness | A page is one item short",
    ];
    let second = [
        "d | dismissed | app/[id]/layout.tsx:2 | convention | style | Default export | maintainer | the router needs a default export",
        "e | withdrawn | src/cart.py:31 | logic-error | correctness | An empty cart divides by zero | author | `checkout` refuses an empty cart.",
        "f | dismissed | src/cart.py:8 | convention | style | Unclear name | maintainer",
    ];
    let third = [
        "g | open | src/login.py:12 | injection | security | The user's name goes into SQL",
        "h | withdrawn | src/login.py:40 | error-handling | correctness | A timeout is not caught |  | The caller retries.",
    ];
    let overrides = json!([{"head_sha": "3c".repeat(20), "by": "maintainer", "reason": "Hotfix for the outage"}]);
    [
        reviewed(7, &first, json!([])),
        reviewed(8, &second, json!([])),
        reviewed(9, &third, overrides),
    ]
}

#[test]
fn a_weeks_report_starts_with_what_needs_a_decision() {
    insta::assert_snapshot!(report(&a_week(), "text"));
}

#[test]
fn every_format_has_the_reasons_and_the_rule() {
    for format in ["text", "json", "html"] {
        let report = report(&a_week(), format);
        for words in [
            "Hotfix for the outage",
            "refuses an empty cart",
            "Do not report convention findings",
        ] {
            expect_in(&report, words);
        }
        expect_not_in(&report, "one item short");
    }
}

#[test]
fn a_reopened_finding_counts_as_open_and_not_as_noise() {
    let dismissed = ["a | dismissed | a.py:1 | other | style | Typo | maintainer | Intended"];
    let reopened = finding("a | open | a.py:1 | other | style | Typo");
    let update = json!({"version": 2, "kind": "update", "agents": [], "findings": [reopened]});
    let lines = [
        line(8, "comment", "", update),
        reviewed(7, &dismissed, json!([])),
    ];
    let text = report(&lines, "text");
    expect_in(&text, "Findings open: 1 of 1");
    expect_not_in(&text, "Noisiest");
}

#[test]
fn the_text_cuts_a_long_list_and_the_page_does_not() {
    let fixed = ["a | fixed | a.py:1 | other | style | Typo"];
    let lines: Vec<_> = (1..=12).map(|it| reviewed(it, &fixed, json!([]))).collect();
    let text = report(&lines, "text");
    assert_eq!(text.matches("Typo").count(), 10);
    expect_in(&text, "and 2 more");
    assert_eq!(report(&lines, "html").matches("Typo").count(), 12);
}

#[test]
fn what_people_wrote_is_escaped() {
    let words = "<script>\u{1b}[2J\u{202e}\n::error::x ##[group]";
    let dismissed =
        format!("a | dismissed | {words}:1 | {words} | {words} | {words} | {words} | {words}");
    let overrides = json!([{"head_sha": null, "by": words, "reason": words}]);
    let lines = [1, 2].map(|it| reviewed(it, &[&dismissed], overrides.clone()));
    for format in ["text", "json", "html"] {
        let report = report(&lines, format);
        expect_in(&report, "Do not report");
        for active in ["\u{1b}", "\u{202e}", "##["] {
            expect_not_in(&report, active);
        }
        assert!(
            !report
                .lines()
                .any(|line| line.trim_start().starts_with("::"))
        );
    }
    expect_not_in(&report(&lines, "html"), "<script");
}

#[test]
fn released_lines_and_later_ones_count_together() {
    let released = include_str!("../fixtures/ledger-v1.jsonl").to_owned();
    let stats = |lines: &[String]| serde_json::from_str::<Value>(&report(lines, "json")).unwrap();
    let alone = stats(std::slice::from_ref(&released));
    assert_eq!([&alone["reviews"], &alone["findings"]["open"]], [2, 2]);

    let both = stats(&[
        released,
        include_str!("../fixtures/ledger-v2.jsonl").to_owned(),
    ]);
    assert_eq!([&both["reviews"], &both["findings"]["dismissed"]], [3, 2]);
}
