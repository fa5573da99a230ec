//! Computes the hunks between two versions of a file, for when git gives none or its hunks are not useful to a review.

use std::collections::HashSet;

use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::{Hunk, Line, LineKind};
use crate::digest::digest;

/// The number of unchanged lines around an edit. This is git's default.
pub const CONTEXT: usize = 3;

/// A line's number in its file, and its text.
pub type Numbered<'a> = (u32, &'a str);

/// Returns the hunks that turn `old` into `new`. A hunk is split wherever the line numbers skip, as they do between a
/// notebook's cells.
pub fn hunks(old: &[Numbered], new: &[Numbered], context: usize) -> impl Iterator<Item = Hunk> {
    let old_keys = comparison_keys(old, Side::Old);
    let new_keys = comparison_keys(new, Side::New);
    let edits = capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys);
    let number = |side: &[Numbered], index: usize| match side.get(index) {
        Some((number, _)) => *number,
        None => side.last().map_or(1, |(number, _)| number + 1),
    };
    let groups = group_diff_ops(edits, context).into_iter();
    groups.flat_map(move |group| {
        let mut lines = Vec::new();
        for edit in group {
            let mut old_at = edit.old_range().start;
            let mut new_at = edit.new_range().start;
            for change in edit.iter_changes(&old_keys, &new_keys) {
                let kind = match change.tag() {
                    ChangeTag::Equal => LineKind::Context,
                    ChangeTag::Insert => LineKind::Added,
                    ChangeTag::Delete => LineKind::Removed,
                };
                lines.push(Line {
                    kind,
                    old: number(old, old_at),
                    new: number(new, new_at),
                    text: change.value().0.to_owned(),
                });
                old_at += usize::from(kind != LineKind::Added);
                new_at += usize::from(kind != LineKind::Removed);
            }
        }
        split_at_jumps(lines)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Old,
    New,
}

/// Returns the values by which lines are compared.
///
/// Two lines with undecodable bytes look the same but may differ in those bytes. They get a flag on the new side only,
/// so that they never match.
fn comparison_keys<'a>(lines: &[Numbered<'a>], side: Side) -> Vec<(&'a str, bool)> {
    let key = |(_, text): &Numbered<'a>| {
        (
            *text,
            side == Side::New && text.contains(char::REPLACEMENT_CHARACTER),
        )
    };
    lines.iter().map(key).collect()
}

/// Splits `lines` into hunks wherever the old or the new line numbers skip. Hunks without an edit are dropped.
fn split_at_jumps(lines: Vec<Line>) -> Vec<Hunk> {
    let mut runs: Vec<Vec<Line>> = Vec::new();
    let mut last: [Option<u32>; 2] = [None, None];
    for line in lines {
        let numbers = [
            (line.kind != LineKind::Added).then_some(line.old),
            (line.kind != LineKind::Removed).then_some(line.new),
        ];
        let jumps = (0..2).any(|side| {
            last[side]
                .zip(numbers[side])
                .is_some_and(|(last, now)| now > last + 1)
        });
        match runs.last_mut().filter(|_| !jumps) {
            Some(run) => {
                run.push(line);
                last = [numbers[0].or(last[0]), numbers[1].or(last[1])];
            }
            None => {
                runs.push(vec![line]);
                last = numbers;
            }
        }
    }
    let has_edit = |run: &Vec<Line>| run.iter().any(|line| line.kind != LineKind::Context);
    runs.into_iter().filter(has_edit).map(hunk).collect()
}

fn hunk(lines: Vec<Line>) -> Hunk {
    let parts = lines.iter().flat_map(|line| {
        let sign = match line.kind {
            LineKind::Context => " ",
            LineKind::Added => "+",
            LineKind::Removed => "-",
        };
        [sign, line.text.as_str()]
    });
    Hunk {
        digest: digest(parts),
        heading: String::new(),
        lines,
    }
}

/// Returns the edits that remain in a hunk when line endings are ignored.
///
/// Returns `None` unless at least half of the removed lines changed only in their line ending.
pub fn without_line_endings(hunk: &Hunk) -> Option<Vec<Hunk>> {
    let texts = |kind| {
        let lines = hunk.lines.iter().filter(move |line| line.kind == kind);
        lines.map(|line| line.text.as_str())
    };
    // At least two lines are needed, because a single one may be a file's last line that gained a line break.
    let min_matches = texts(LineKind::Removed).count().div_ceil(2).max(2);
    let added: HashSet<&str> = texts(LineKind::Added).collect();
    texts(LineKind::Removed)
        .filter(|text| added.contains(text))
        .nth(min_matches - 1)?;

    let old: Vec<Numbered> = hunk.old_side().map(|it| (it.old, &*it.text)).collect();
    let new: Vec<Numbered> = hunk.new_side().map(|it| (it.new, &*it.text)).collect();
    let edits: Vec<Hunk> = hunks(&old, &new, CONTEXT).collect();
    let lines = edits.iter().flat_map(|edit| &edit.lines);
    let still_removed = lines.filter(|line| line.kind == LineKind::Removed).count();
    (still_removed + min_matches <= texts(LineKind::Removed).count()).then_some(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn applying_the_hunks_to_the_old_version_gives_the_new_one() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut version = || -> Vec<Numbered> {
                let words = ["a", "b", "c", "d", "\u{fffd}"];
                (1..=random.u32(..20))
                    .map(|number| (number, words[random.usize(..5)]))
                    .collect()
            };
            let old = version();
            let new = version();
            let lines: Vec<Line> = hunks(&old, &new, CONTEXT).flat_map(|it| it.lines).collect();

            let mut patched: Vec<&str> = old.iter().map(|(_, text)| *text).collect();
            for line in &lines {
                let at = line.new as usize - 1;
                match line.kind {
                    LineKind::Context => assert_eq!(patched[at], line.text),
                    LineKind::Added => patched.insert(at, &line.text),
                    LineKind::Removed => {
                        assert_eq!(patched.remove(at), old[line.old as usize - 1].1)
                    }
                }
            }
            assert!(patched.iter().eq(new.iter().map(|(_, text)| text)));
        }
    }
}
