//! The text that a check reads: one side of a changed file, with its changed lines marked.

use std::{cell::OnceCell, ops::Range};

use itertools::Itertools;
use regex::bytes::Captures;

use super::{file_kind::FileKind, syntax::Syntax};
use crate::{
    change::{FileChange, Line, LineKind, Status},
    git::Tree,
    redact,
    text::decode,
};

const MAX_BLOCK_ROWS: usize = 300;

/// The old or the new side of a whole file, or of one hunk if the file cannot be read.
pub struct Source {
    pub kind: FileKind,
    pub side: Side,
    /// Every line ends with `\n`.
    pub text: String,
    pub rows: Vec<Row>,
    syntax: OnceCell<Syntax>,
    masked: OnceCell<Vec<String>>,
}

/// One line of a source. A *row* is an index into `Source::rows`, which in a hunk differs from the line number.
pub struct Row {
    /// The line number on the new side.
    pub number: u32,
    pub span: Range<usize>,
    /// The line was added (on the new side) or removed (on the old side).
    pub is_changed: bool,
    indent: usize,
    /// The other side has more lines just above this one.
    follows_gap: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Old,
    New,
}

impl Source {
    pub fn new(kind: FileKind, lines: &[Line], side: Side) -> Self {
        let mut text = String::new();
        let mut rows = Vec::new();
        let mut follows_gap = false;
        let absent = if side == Side::New {
            LineKind::Removed
        } else {
            LineKind::Added
        };
        for line in lines {
            if line.kind != absent {
                let start = text.len();
                if rows.is_empty() && line.new <= 1 {
                    text.push_str(&decode(line.text.as_bytes()));
                } else {
                    text.push_str(&line.text);
                }
                let is_changed = line.kind != LineKind::Context;
                let indent = line.text.len() - line.text.trim_ascii_start().len();
                rows.push(Row {
                    number: line.new,
                    indent,
                    span: start..text.len(),
                    is_changed,
                    follows_gap,
                });
                text.push('\n');
            }
            follows_gap = line.kind == absent;
        }
        Self {
            kind,
            side,
            text,
            rows,
            syntax: OnceCell::new(),
            masked: OnceCell::new(),
        }
    }

    /// A whole file, with no line marked as changed.
    pub fn of_text(path: &str, text: &str) -> Self {
        let lines = whole_file(&FileChange::default(), text).unwrap_or_default();
        Self::new(FileKind::of(path), &lines, Side::New)
    }

    pub fn syntax(&self) -> &Syntax {
        self.syntax
            .get_or_init(|| Syntax::of(self.text.as_bytes(), self.kind.language))
    }

    /// The text with comments and the content of strings replaced by spaces.
    pub fn code(&self) -> &[u8] {
        &self.syntax().code
    }

    /// One row of `code`. Empty if there is no such row.
    pub fn row_code(&self, row: usize) -> &[u8] {
        self.rows
            .get(row)
            .map_or(&[], |row| &self.code()[row.span.clone()])
    }

    /// One row of `text`. Empty if there is no such row.
    pub fn row_text(&self, row: usize) -> &str {
        self.rows
            .get(row)
            .map_or("", |row| &self.text[row.span.clone()])
    }

    /// The row that holds the byte at `offset`.
    pub fn row_at(&self, offset: usize) -> usize {
        self.rows
            .partition_point(|row| row.span.start <= offset)
            .saturating_sub(1)
    }

    /// The rows that a range of bytes covers.
    pub fn rows_of(&self, span: &Range<usize>) -> Range<usize> {
        self.row_at(span.start)..self.row_at(span.end.saturating_sub(1).max(span.start)) + 1
    }

    /// Keeps only the first match on each row, so that a line with very many matches takes linear time.
    pub fn first_on_each_row<'a>(
        &self,
        matches: impl Iterator<Item = Captures<'a>>,
    ) -> impl Iterator<Item = Captures<'a>> {
        matches.unique_by(|found| self.row_at(found.get_match().start()))
    }

    /// The indentation of a row that starts a statement.
    ///
    /// `None` if the row is blank, a comment, part of a string or the end of a signature.
    pub fn indent(&self, row: usize) -> Option<usize> {
        let indent = self.rows.get(row)?.indent;
        self.row_code(row)
            .get(indent)
            .filter(|first| !b" \"'`){".contains(first))
            .map(|_| indent)
    }

    /// The rows that open the blocks around `row`, innermost first. Blocks are found by indentation.
    pub fn enclosing_rows(&self, row: usize) -> impl Iterator<Item = usize> {
        let mut depth = self.rows[row].indent;
        (row.saturating_sub(MAX_BLOCK_ROWS)..row)
            .rev()
            .filter(move |row| {
                self.indent(*row)
                    .filter(|indent| *indent < depth)
                    .inspect(|indent| depth = *indent)
                    .is_some()
            })
    }

    /// Whether the change edits these rows. Removing lines between them counts, because that can empty an error
    /// handler.
    pub fn is_touched(&self, rows: Range<usize>) -> bool {
        self.rows[rows]
            .iter()
            .enumerate()
            .any(|(index, row)| row.is_changed || index > 0 && row.follows_gap)
    }

    /// These rows with their secrets masked.
    pub fn masked(&self, rows: Range<usize>) -> &[String] {
        &self.masked.get_or_init(|| {
            redact::mask(&self.text)
                .split('\n')
                .map(str::to_owned)
                .collect()
        })[rows]
    }
}

/// One side of the whole file if it can be read, else of its hunks.
pub fn sources_of(file: &FileChange, head: Option<&Tree>, side: Side) -> Vec<Source> {
    let head = head.filter(|_| !matches!(file.status, Status::Added | Status::Deleted));
    match head.and_then(|head| whole_file(file, &head.text(&file.path).ok()??)) {
        Some(lines) => vec![Source::new(kind_of(file, side), &lines, side)],
        None => hunks_of(file, side),
    }
}

/// One side of each hunk.
pub fn hunks_of(file: &FileChange, side: Side) -> Vec<Source> {
    let kind = kind_of(file, side);
    file.hunks
        .iter()
        .map(|hunk| Source::new(kind, &hunk.lines, side))
        .filter(|source| !source.rows.is_empty())
        .collect()
}

fn kind_of(file: &FileChange, side: Side) -> FileKind {
    let mut kind = FileKind::of(match side {
        Side::New => &file.path,
        Side::Old => file.old_path(),
    });
    kind.is_third_party |= file.is_vendored;
    kind
}

/// The diff with the whole file as its context. `None` if `head_text` does not match the hunks.
fn whole_file(file: &FileChange, head_text: &str) -> Option<Vec<Line>> {
    let context = |(text, new): (&str, u32)| Line {
        kind: LineKind::Context,
        old: 0,
        new,
        text: text.to_owned(),
    };
    let mut head = head_text.lines().zip(1..).peekable();
    let mut lines = Vec::new();
    for line in file.lines() {
        lines.extend(
            std::iter::from_fn(|| head.next_if(|(_, number)| *number < line.new)).map(context),
        );
        if line.kind != LineKind::Removed
            && decode(head.next()?.0.as_bytes()).trim_end()
                != decode(line.text.as_bytes()).trim_end()
        {
            return None;
        }
        lines.push(line.clone());
    }
    lines.extend(head.map(context));
    Some(lines)
}
