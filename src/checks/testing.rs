//! Test support that runs the checks on small changes.

use super::{Allowlist, Input, Raised, run};
use crate::{change::Change, record::Verification};

pub fn check(change: &Change) -> Vec<Raised> {
    run(&Input {
        files: &change.files.iter().collect::<Vec<_>>(),
        head: change.head.as_ref(),
        allowlist: &Allowlist::of(change.base.as_ref()),
    })
}

/// Runs the checks on a patch that adds one file.
pub fn added(path: &str, text: &str) -> Vec<Raised> {
    let lines: Vec<_> = text
        .split_terminator('\n')
        .map(|line| format!("+{line}\n"))
        .collect();
    let patch = format!(
        "--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{}",
        lines.len(),
        lines.concat()
    );
    check(&Change::from_patch(patch.as_bytes()).unwrap())
}

/// Runs the checks on an edit of one file.
pub fn edited(path: &str, before: &str, after: &str) -> Vec<Raised> {
    check(&Change::of(&[(path, before)], &[(path, after)]))
}

/// How each finding of a change is verified.
pub fn verifications(before: &[(&str, &str)], after: &[(&str, &str)]) -> Vec<Verification> {
    let raised = check(&Change::of(before, after));
    raised.iter().map(|it| it.finding.verification).collect()
}

/// Asserts that adding each file gives exactly one finding with this verification, or no finding for `QUIET`.
#[track_caller]
pub fn expect(verification: Option<Verification>, files: &[(&str, &str)]) {
    let is_wrong = |(path, text): &&(&str, &str)| {
        !added(path, text)
            .iter()
            .map(|raised| raised.finding.verification)
            .eq(verification)
    };
    let wrong: Vec<_> = files.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "expected {verification:?} for {wrong:#?}");
}

pub const CERTAIN: Option<Verification> = Some(Verification::Certain);
pub const POSSIBLE: Option<Verification> = Some(Verification::Unverified);
pub const QUIET: Option<Verification> = None;
