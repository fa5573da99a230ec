//! Combines successive edits of one file into one edit, using only the lines in their hunks.

use std::time::Instant;

use bstr::ByteSlice;
use itertools::Itertools;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, group_diff_ops};

use super::reader::Entry;
use crate::change::{LineKind, compare::CONTEXT};

/// An edit of a file, as pieces that start at its first line. Everything after the last piece is unchanged.
pub struct Edit<'a>(Vec<Piece<'a>>);

#[derive(Clone, Copy)]
enum Piece<'a> {
    /// A number of unchanged lines that are in no hunk.
    Unchanged(u64),
    Line(Row<'a>),
}

#[derive(Clone, Copy)]
struct Row<'a> {
    kind: LineKind,
    text: Text<'a>,
    /// The heading of the hunk that contains the line.
    heading: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Text<'a> {
    bytes: &'a [u8],
    has_newline: bool,
}

impl<'a> Edit<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let mut pieces = Vec::new();
        let mut next_old = None;
        for (hunk, raw) in entry.file.hunks.iter().zip(&entry.raw_hunks) {
            let Some(first) = hunk.lines.first() else {
                continue;
            };
            // Like git, place the first hunk by its new line number. Then a diff can be split into several patches.
            let unchanged = next_old.map_or(first.new - 1, |next| first.old.saturating_sub(next));
            pieces.extend((unchanged > 0).then_some(Piece::Unchanged(unchanged.into())));
            next_old = Some(
                hunk.old_side()
                    .last()
                    .map_or(first.old, |last| last.old + 1),
            );
            let rows = hunk.lines.iter().zip(texts(raw)).map(|(line, text)| Row {
                kind: line.kind,
                text,
                heading: &hunk.heading,
            });
            pieces.extend(rows.map(Piece::Line));
        }
        Self(pieces)
    }

    /// Returns this edit followed by `next`, or `None` if they disagree about a line of the version between them.
    pub fn then(self, next: Self) -> Option<Self> {
        // Both are stacks, with the first piece on top.
        let [mut first, mut second] = [self.0, next.0].map(|it| it.into_iter().rev().collect_vec());
        let mut pieces = Vec::new();
        while let (Some(&one), Some(&other)) = (first.last(), second.last()) {
            if one.is(LineKind::Removed) {
                pieces.extend(first.pop());
                continue;
            }
            if other.is(LineKind::Added) {
                pieces.extend(second.pop());
                continue;
            }
            let lines = one.lines().min(other.lines());
            match (one, other) {
                (Piece::Unchanged(_), Piece::Unchanged(_)) => pieces.push(Piece::Unchanged(lines)),
                (Piece::Unchanged(_), line) | (line, Piece::Unchanged(_)) => pieces.push(line),
                (Piece::Line(before), Piece::Line(after)) => {
                    if before.text.bytes.trim_ascii_end() != after.text.bytes.trim_ascii_end() {
                        return None;
                    }
                    match (before.kind, after.kind) {
                        (LineKind::Added, LineKind::Removed) => {}
                        (LineKind::Added, _) => pieces.push(one),
                        _ => pieces.push(other),
                    }
                }
            }
            advance(&mut first, lines);
            advance(&mut second, lines);
        }
        pieces.extend(first.into_iter().rev().chain(second.into_iter().rev()));
        Some(Self(pieces))
    }

    /// Returns whether the edit consists only of lines of `kind`.
    pub fn has_only(&self, kind: LineKind) -> bool {
        self.0.iter().all(|piece| piece.is(kind))
    }

    /// Formats the edit as hunks. Lines that were removed and then put back count as unchanged.
    ///
    /// After `deadline`, the hunks are still correct but may be longer than necessary.
    pub fn to_hunks(&self, deadline: Instant) -> Vec<u8> {
        let mut out = Vec::new();
        let mut start = Position::default();
        for run in self
            .0
            .chunk_by(|a, b| a.row().is_some() == b.row().is_some())
        {
            let side = |excluded| {
                let rows = run.iter().filter_map(Piece::row);
                rows.filter(|row| row.kind != excluded).collect_vec()
            };
            let old = side(LineKind::Added);
            let new = side(LineKind::Removed);
            let texts = |rows: &[Row<'a>]| rows.iter().map(|row| row.text).collect_vec();
            let steps = capture_diff_slices_deadline(
                Algorithm::Myers,
                &texts(&old),
                &texts(&new),
                Some(deadline),
            );
            for group in group_diff_ops(steps, CONTEXT) {
                write_hunk(&mut out, &group, start, &old, &new);
            }
            let count = |excluded| {
                let pieces = run.iter().filter(|piece| !piece.is(excluded));
                pieces.map(|piece| piece.lines()).sum::<u64>()
            };
            start.old += count(LineKind::Added);
            start.new += count(LineKind::Removed);
        }
        out
    }
}

/// A position in a file, as the number of lines before it on each side.
#[derive(Clone, Copy, Default)]
struct Position {
    old: u64,
    new: u64,
}

impl<'a> Piece<'a> {
    fn row(&self) -> Option<Row<'a>> {
        match self {
            Self::Line(row) => Some(*row),
            Self::Unchanged(_) => None,
        }
    }

    fn is(self, kind: LineKind) -> bool {
        self.row().is_some_and(|row| row.kind == kind)
    }

    fn lines(self) -> u64 {
        match self {
            Self::Unchanged(lines) => lines,
            Self::Line(_) => 1,
        }
    }
}

/// Removes `lines` lines from the piece on top of the stack.
fn advance(stack: &mut Vec<Piece>, lines: u64) {
    match stack.last_mut() {
        Some(Piece::Unchanged(left)) if *left > lines => *left -= lines,
        _ => drop(stack.pop()),
    }
}

/// Returns the exact text of a hunk's lines, without the leading `+`, `-` or space.
fn texts(raw_hunk: &[u8]) -> Vec<Text<'_>> {
    let mut texts: Vec<Text> = Vec::new();
    for line in raw_hunk.lines_with_terminator().skip(1) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        match (line, texts.last_mut()) {
            ([b'\\', ..], Some(last)) => last.has_newline = false,
            ([b'\\', ..], None) => {}
            ([b'+' | b'-' | b' ', bytes @ ..] | bytes, _) => texts.push(Text {
                bytes,
                has_newline: true,
            }),
        }
    }
    texts
}

/// Writes one hunk. `old` and `new` are consecutive known lines that begin at `start` in the file.
fn write_hunk(out: &mut Vec<u8>, steps: &[DiffOp], start: Position, old: &[Row], new: &[Row]) {
    let Some(first) = steps.first() else { return };
    let mut rows = Vec::new();
    for step in steps {
        let removed = old[step.old_range()].iter();
        if matches!(step, DiffOp::Equal { .. }) {
            rows.extend(removed.map(|row| (b' ', row)));
        } else {
            rows.extend(removed.map(|row| (b'-', row)));
            rows.extend(new[step.new_range()].iter().map(|row| (b'+', row)));
        }
    }
    let range = |before: u64, within: usize, excluded: u8| {
        let count = rows.iter().filter(|(sign, _)| *sign != excluded).count();
        // The header of an empty range has the number of the line before it.
        format!("{},{count}", before + within as u64 + u64::from(count > 0))
    };
    let header = format!(
        "@@ -{} +{} @@ {}\n",
        range(start.old, first.old_range().start, b'+'),
        range(start.new, first.new_range().start, b'-'),
        rows.first().map_or("", |(_, row)| row.heading)
    );
    out.extend(header.as_bytes());
    for (sign, row) in rows {
        out.push(sign);
        out.extend(row.text.bytes);
        out.push(b'\n');
        if !row.text.has_newline {
            out.extend(b"\\ No newline at end of file\n");
        }
    }
}
