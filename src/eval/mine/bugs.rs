//! From a small fix, by blame, to the change that wrote the lines it repaired.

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
/// A subject with one of these is about upkeep, whatever else it says.
const UPKEEP_WORDS: &str = "typo typos spelling grammar doc docs docstring documentation javadoc comment comments \
    readme changelog lint linter linting clippy rubocop flake mypy pyright typing types annotation annotations warning \
    warnings style formatting rustfmt gofmt whitespace indentation test tests spec specs ci build chore refactor \
    cleanup perf deprecation deprecated";
const MAX_FIX_LINES: usize = 30;
/// Repaired lines that are further apart than this are not one place.
const MAX_GAP: u32 = 10;
/// How many repairs are gathered for each one wanted, so that there is a choice.
const SURPLUS: usize = 4;
const MAX_WHAT_CHARS: usize = 500;

pub struct Repair<'a> {
    pub fix: &'a Commit,
    pub culprit: &'a Commit,
    pub bug: Bug,
    evidence: u8,
}

/// The most convincing first.
pub fn repairs<'a>(history: &'a History, wanted: usize) -> Result<Vec<Repair<'a>>, EvalError> {
    let fixes = history
        .commits
        .iter()
        .filter(|commit| says_fix(&commit.subject));
    let traced = fixes.filter_map(|fix| trace(history, fix).transpose());
    let mut repairs: Vec<Repair> = traced.take(wanted.saturating_mul(SURPLUS)).try_collect()?;
    repairs.sort_by_key(|repair| Reverse(repair.evidence));
    Ok(repairs)
}

fn says_fix(subject: &str) -> bool {
    has_word(subject, FIX_WORDS) && !has_word(subject, UPKEEP_WORDS)
}

fn has_word(text: &str, words: &str) -> bool {
    let mut own = text.split(|letter: char| !letter.is_alphabetic());
    own.any(|word| {
        words
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(word))
    })
}

fn trace<'a>(history: &'a History, fix: &'a Commit) -> Result<Option<Repair<'a>>, EvalError> {
    let repair = history.change(fix)?;
    if product_files(&repair)
        .map(FileChange::changed_lines)
        .sum::<usize>()
        > MAX_FIX_LINES
    {
        return Ok(None);
    }
    let mut origins = Vec::new();
    for file in product_files(&repair) {
        let lines = file
            .removed()
            .filter(is_logic)
            .map(|line| line.old)
            .collect_vec();
        if !lines.is_empty() {
            origins.extend(history.blame(fix.parent.as_str(), file.old_path(), &lines)?);
        }
    }
    // Of several authors of the repaired lines, the latest is the likeliest to have broken them.
    let authors = origins
        .iter()
        .filter_map(|origin| history.find(&origin.commit));
    let Some(culprit) = authors.max_by_key(|commit| commit.time) else {
        return Ok(None);
    };
    let change = history.change(culprit)?;
    let own = origins
        .iter()
        .filter(|origin| origin.commit == culprit.id)
        .collect_vec();
    let Some((file, lines)) = place(&change, &own).filter(|_| is_small(&change)) else {
        return Ok(None);
    };

    let age = fix.time.saturating_sub(culprit.time);
    let message = format!("{} {}", fix.subject, fix.body);
    let signs = [
        (3, message.contains(culprit.id.short())),
        (
            2,
            has_word(&message, "regression regressed introduced broke"),
        ),
        (2, age < YEAR_SECONDS / 4),
        (1, age < YEAR_SECONDS),
        (
            2,
            repair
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
    Ok(Some(Repair {
        fix,
        culprit,
        bug,
        evidence,
    }))
}

/// The longest stretch of those lines that the change wrote, and did not merely move.
fn place(change: &Change, origins: &[&Origin]) -> Option<(String, (u32, u32))> {
    let old: HashSet<&str> = change
        .files
        .iter()
        .flat_map(FileChange::removed)
        .map(|line| line.text.trim())
        .collect();
    let stretches = product_files(change).filter_map(|file| {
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
    stretches.max().map(|(_, file, lines)| (file, lines))
}

/// The fix's own words, without trailers such as `Signed-off-by:`.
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
    fn upkeep_is_no_fix() {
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
