//! What released versions stored opens whole. These fixtures never change: a new version gets new ones.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::Value;

use super::{hidden, ledger::LedgerEntry, result_file};

#[track_caller]
fn expect_whole(stored: &str, opened: impl Serialize) {
    let mut unvisited = vec![(
        String::new(),
        serde_json::from_str::<Value>(stored).unwrap(),
    )];
    // Through text, as it is stored, so that numbers compare equal.
    let opened: Value = serde_json::from_str(&serde_json::to_string(&opened).unwrap()).unwrap();
    while let Some((place, value)) = unvisited.pop() {
        let below =
            |step: &dyn ToString| format!("{place}/{}", step.to_string().replace('/', "~1"));
        match value {
            Value::Object(fields) => unvisited.extend(
                fields
                    .into_iter()
                    .map(|(name, field)| (below(&name), field)),
            ),
            Value::Array(items) => unvisited.extend(
                items
                    .into_iter()
                    .enumerate()
                    .map(|(nth, item)| (below(&nth), item)),
            ),
            leaf => assert_eq!(opened.pointer(&place), Some(&leaf), "{place}"),
        }
    }
}

fn line_with<'a>(comment: &'a str, marker: &str) -> &'a str {
    comment.lines().find(|line| line.contains(marker)).unwrap()
}

fn payload(line: &str) -> String {
    let deflated = BASE64_STANDARD
        .decode(line.split(':').nth(3).unwrap().trim_end_matches(" -->"))
        .unwrap();
    let mut json = String::new();
    flate2::read::ZlibDecoder::new(deflated.as_slice())
        .read_to_string(&mut json)
        .unwrap();
    json
}

#[test]
fn a_result_of_version_1() {
    let stored = include_str!("../../tests/fixtures/result-v1.json");
    expect_whole(stored, result_file::parse(stored).unwrap());
}

#[test]
fn a_signed_state_of_version_1() {
    let line = line_with(
        include_str!("../../tests/fixtures/sticky-v1.md"),
        "fs-review:state:",
    );
    let seal = hidden::Seal {
        key: Some("a-key".into()),
        scope: "acme/shop#7#".into(),
    };
    let state = seal.open(line).unwrap();
    assert_eq!(
        (state.review.findings.len(), state.dismissals.len()),
        (1, 1)
    );
    expect_whole(&payload(line), state);
}

#[test]
fn a_threads_finding_of_version_1() {
    let comment = include_str!("../../tests/fixtures/thread-v1.md");
    expect_whole(
        &payload(line_with(comment, "fs-review:finding:")),
        hidden::hidden_finding(comment).unwrap(),
    );
}

#[test]
fn a_ledger_of_version_1() {
    let lines: Vec<&str> = include_str!("../../tests/fixtures/ledger-v1.jsonl")
        .lines()
        .collect();
    assert_eq!(lines.len(), 2);
    lines
        .iter()
        .for_each(|line| expect_whole(line, serde_json::from_str::<LedgerEntry>(line).unwrap()));
}
