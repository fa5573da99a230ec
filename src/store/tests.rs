//! Checks that what released versions stored can be read without loss. The fixtures never change: a new format gets new
//! ones.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::Value;

use super::{
    StateCodec, hidden_findings, ledger::LedgerEntry, memory_v1, result, result_v1, state_v2,
};
use crate::findings::Status;

/// Asserts that every value in the `stored` JSON is also in `decoded`, at the same place.
#[track_caller]
fn assert_nothing_lost(stored: &str, decoded: impl Serialize) {
    let mut unvisited = vec![(
        String::new(),
        serde_json::from_str::<Value>(stored).unwrap(),
    )];
    // Convert through text, as storing does, so that numbers compare equal.
    let decoded: Value = serde_json::from_str(&serde_json::to_string(&decoded).unwrap()).unwrap();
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
            leaf => assert_eq!(decoded.pointer(&place), Some(&leaf), "{place}"),
        }
    }
}

fn line_with<'a>(comment: &'a str, marker: &str) -> &'a str {
    comment.lines().find(|line| line.contains(marker)).unwrap()
}

fn codec() -> StateCodec {
    StateCodec {
        key: Some("a-key".into()),
        scope: "acme/shop#7#".into(),
        max_comment_bytes: 65_000,
    }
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
    assert_nothing_lost(stored, result::parse(stored).unwrap());
}

#[test]
fn a_signed_state_of_version_1() {
    let line = line_with(
        include_str!("../../tests/fixtures/sticky-v1.md"),
        "fs-review:state:",
    );
    let state = codec().decode(line).unwrap();
    let mut stored: Value = serde_json::from_str(&payload(line)).unwrap();
    let migrated = serde_json::to_value(state_v2::State::from(&state)).unwrap();
    for field in ["result", "published", "handled", "runs", "scores"] {
        assert_nothing_lost(&stored[field].to_string(), &migrated[field]);
    }
    for field in [
        "head_sha", "basis", "coverage", "tally", "agents", "criteria", "reading",
    ] {
        assert_nothing_lost(
            &stored["review"][field].to_string(),
            &migrated["review"][field],
        );
    }
    let [open, dismissed] = &state.findings[..] else {
        panic!("{:?}", state.findings)
    };
    let dismissal = dismissed.status.dismissal().unwrap();
    assert_eq!(open.status, Status::Open);
    assert_eq!(
        [&dismissal.by, &dismissal.reason],
        ["by", "reason"].map(|field| stored["dismissals"][0][field].as_str().unwrap())
    );
    for (place, finding) in [
        ("/review/findings/0", open),
        ("/dismissals/0/finding", dismissed),
    ] {
        // Format 2 does not store whether a finding blocks. The verdict decides that.
        let stored = stored.pointer_mut(place).unwrap();
        stored["blocking"] = false.into();
        assert_nothing_lost(&stored.to_string(), result_v1::Finding::from(finding));
    }
}

#[test]
fn a_signed_state_of_version_2() {
    let line = line_with(
        include_str!("../../tests/fixtures/sticky-v2.md"),
        "fs-review:state:",
    );
    let mut stored: Value = serde_json::from_str(&payload(line)).unwrap();
    // The fixture has a field that is not read. It only repeats what the comment's text shows.
    stored.as_object_mut().unwrap().remove("refusals");
    assert_nothing_lost(
        &stored.to_string(),
        state_v2::State::from(&codec().decode(line).unwrap()),
    );
}

#[test]
fn a_reviews_findings_of_version_1() {
    let comment = include_str!("../../tests/fixtures/review-findings-v1.md");
    let decoded: Vec<_> = hidden_findings(comment)
        .iter()
        .map(state_v2::Finding::from)
        .collect();
    assert_nothing_lost(&payload(line_with(comment, "fs-review:findings:")), decoded);
}

#[test]
fn a_threads_finding_of_version_1() {
    let comment = include_str!("../../tests/fixtures/thread-v1.md");
    assert_nothing_lost(
        &payload(line_with(comment, "fs-review:finding:")),
        result_v1::Finding::from(&hidden_findings(comment)[0]),
    );
}

#[rstest::rstest]
#[case::version_1(include_str!("../../tests/fixtures/ledger-v1.jsonl"))]
#[case::version_2(include_str!("../../tests/fixtures/ledger-v2.jsonl"))]
fn a_ledger(#[case] ledger: &str) {
    let lines: Vec<&str> = ledger.lines().collect();
    assert_eq!(lines.len(), 2);
    lines.iter().for_each(|line| {
        assert_nothing_lost(line, serde_json::from_str::<LedgerEntry>(line).unwrap())
    });
}

#[test]
fn local_reviews_and_a_local_dismissal_of_version_1() {
    let content = |file: &str| serde_json::from_str::<Value>(file).unwrap()["content"].take();
    let stored = include_str!("../../tests/fixtures/local-reviews-v1.json");
    let reviews = memory_v1::decode_reviews(stored.as_bytes()).unwrap();
    let written = memory_v1::encode_reviews(&reviews).unwrap();
    assert_nothing_lost(&content(stored).to_string(), content(&written));

    let stored = include_str!("../../tests/fixtures/local-dismissal-v1.json");
    let dismissed = memory_v1::decode_dismissal(stored.as_bytes()).unwrap();
    let written = memory_v1::encode_dismissal(&dismissed).unwrap();
    assert_nothing_lost(&content(stored).to_string(), content(&written));
}
