//! Finds commits that introduced a bug, by running `git blame` on the lines that a small fix replaced.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use super::{
    filters::{is_logic, is_small, product_files},
    history::{Commit, History, Origin, YEAR_SECONDS},
};
use crate::{
    change::{Change, FileChange},
    checks,
    eval::{EvalError, corpus::Bug},
    redact,
};

const FIX_WORDS: &str =
    "fix fixes fixed fixing bug bugfix hotfix regression crash panic broken incorrect wrong repair";
/// A commit whose subject has one of these is maintenance, even if it also says "fix".
const MAINTENANCE_WORDS: &str = "typo typos spelling grammar doc docs docstring documentation javadoc comment comments \
    readme changelog lint linter linting clippy rubocop flake mypy pyright typing types annotation annotations warning \
    warnings style formatting rustfmt gofmt whitespace indentation test tests spec specs ci build chore refactor \
    cleanup perf deprecation deprecated";
const MAX_FIX_LINES: usize = 30;
/// Fixed lines that are further apart than this count as separate places.
const MAX_GAP: u32 = 10;
/// How many fixes are traced for each case that is wanted, so that the best can be chosen.
const FIXES_PER_CASE: usize = 4;
const MAX_WHAT_CHARS: usize = 500;

/// A fix, and the commit that probably introduced its bug.
pub struct TracedFix<'a> {
    pub fix: &'a Commit,
    pub introduced_by: &'a Commit,
    pub bug: Bug,
    /// A score for how likely the blame is to be right.
    evidence: u8,
}

/// Traces the fixes in the history. Those with the strongest evidence come first.
pub fn traced_fixes<'a>(
    history: &'a History,
    wanted: usize,
) -> Result<Vec<TracedFix<'a>>, EvalError> {
    let fixes = history
        .commits
        .iter()
        .filter(|commit| says_fix(&commit.subject));
    let traced = fixes.filter_map(|fix| trace(history, fix).transpose());
    let mut found: Vec<TracedFix> = traced
        .take(wanted.saturating_mul(FIXES_PER_CASE))
        .try_collect()?;
    found.sort_by_key(|fix| Reverse(fix.evidence));
    Ok(found)
}

fn says_fix(subject: &str) -> bool {
    has_word(subject, FIX_WORDS) && !has_word(subject, MAINTENANCE_WORDS)
}

fn has_word(text: &str, words: &str) -> bool {
    let mut own = text.split(|letter: char| !letter.is_alphabetic());
    own.any(|word| {
        words
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(word))
    })
}

/// Finds the commit that introduced the bug. `None` if there is none, or if it or the fix is too large.
fn trace<'a>(history: &'a History, fix: &'a Commit) -> Result<Option<TracedFix<'a>>, EvalError> {
    let fix_change = history.change(fix)?;
    if product_files(&fix_change)
        .map(FileChange::changed_lines)
        .sum::<usize>()
        > MAX_FIX_LINES
    {
        return Ok(None);
    }
    let mut origins = Vec::new();
    for file in product_files(&fix_change) {
        let lines = file
            .removed()
            .filter(is_logic)
            .map(|line| line.old)
            .collect_vec();
        if !lines.is_empty() {
            origins.extend(history.blame(fix.parent.as_str(), file.old_path(), &lines)?);
        }
    }
    // If several commits wrote the fixed lines, the latest most likely introduced the bug.
    let blamed = origins
        .iter()
        .filter_map(|origin| history.find(&origin.commit));
    let Some(introduced_by) = blamed.max_by_key(|commit| commit.time) else {
        return Ok(None);
    };
    let change = history.change(introduced_by)?;
    let own = origins
        .iter()
        .filter(|origin| origin.commit == introduced_by.id)
        .collect_vec();
    let Some((file, lines)) = place(&change, &own).filter(|_| is_small(&change)) else {
        return Ok(None);
    };

    let age = fix.time.saturating_sub(introduced_by.time);
    let message = format!("{} {}", fix.subject, fix.body);
    let signs = [
        (3, message.contains(introduced_by.id.short())),
        (
            2,
            has_word(&message, "regression regressed introduced broke"),
        ),
        (2, age < YEAR_SECONDS / 4),
        (1, age < YEAR_SECONDS),
        (
            2,
            fix_change
                .files
                .iter()
                .any(|file| checks::FileKind::of(&file.path).is_test),
        ),
        (1, own.len() == origins.len()),
    ];
    let evidence = signs
        .iter()
        .filter(|(_, holds)| *holds)
        .map(|(weight, _)| weight)
        .sum();
    let bug = Bug {
        file,
        lines,
        what: what(fix),
        needs_other_files: false,
        fixed_by: Some(fix.id.clone()),
    };
    Ok(Some(TracedFix {
        fix,
        introduced_by,
        bug,
        evidence,
    }))
}

/// The file and range of the largest group of blamed lines that the change wrote. Moved lines do not count.
fn place(change: &Change, origins: &[&Origin]) -> Option<(String, (u32, u32))> {
    let old: HashSet<&str> = change
        .files
        .iter()
        .flat_map(FileChange::removed)
        .map(|line| line.text.trim())
        .collect();
    let groups = product_files(change).filter_map(|file| {
        let is_blamed = |line| {
            origins
                .iter()
                .any(|origin| origin.file == file.path && origin.line == line)
        };
        let written = file
            .added()
            .filter(|line| is_blamed(line.new) && !old.contains(line.text.trim()));
        let lines = written.map(|line| line.new).collect_vec();
        let longest = lines
            .chunk_by(|before, after| after.abs_diff(*before) <= MAX_GAP)
            .max_by_key(|run| run.len())?;
        Some((
            longest.len(),
            file.path.clone(),
            (*longest.first()?, *longest.last()?),
        ))
    });
    groups.max().map(|(_, file, lines)| (file, lines))
}

/// Describes the bug with the fix's commit message, without trailers such as `Signed-off-by:`.
fn what(fix: &Commit) -> String {
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| key.to_lowercase().ends_with("-by"))
    };
    let body = fix
        .body
        .lines()
        .filter(|line| !is_trailer(line))
        .flat_map(str::split_whitespace)
        .join(" ");
    let text = format!(
        "Later repaired by: {}. {body}",
        fix.subject.trim_end_matches('.')
    );
    redact::mask(text.trim_end())
        .chars()
        .take(MAX_WHAT_CHARS)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_maintenance_commit_is_not_a_fix() {
        assert!(
            says_fix("fix(router): keep the last segment")
                && says_fix("Avoid a panic on empty input")
        );
        assert!(
            !says_fix("Fix typo")
                && !says_fix("docs: fix a link")
                && !says_fix("Add a prefix option")
        );
    }
}
