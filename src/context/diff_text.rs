//! Formats a file's hunks for an agent: numbered, widened to their functions, and with moved code folded.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use super::changed::Versions;
use crate::{
    change::{Content, FileChange, Hunk, Line, LineKind, Status, moved},
    files::{self, notebook},
    redact,
    symbols::Source,
    text::{Limit, truncate},
};

/// Of a longer function, only the first line and `NEARBY_LINES` on each side of an edit are shown.
const MAX_FUNCTION_LINES: u32 = 80;
const NEARBY_LINES: u32 = 10;
const MAX_WIDENED_LINE_BYTES: usize = 400;
/// The limit for an unchanged or removed line in a hunk.
const MAX_OLD_LINE_BYTES: usize = 4000;
/// How many lines stay visible at each end of a moved block, so that an agent can judge its new place.
const FOLD_MARGIN: u32 = 1;

/// What is needed to format the changed files: their new source, and the blocks that moved.
#[derive(Default)]
pub struct Layout {
    sources: HashMap<String, Source>,
    folds: HashMap<String, Folds>,
}

/// The folds of one file, by first line.
#[derive(Default)]
struct Folds {
    removed: BTreeMap<u32, Fold>,
    added: BTreeMap<u32, Fold>,
}

/// A block of moved lines, and the text that is shown instead.
struct Fold {
    length: u32,
    text: String,
}

/// Hunks that are shown together, and the range of lines in the new file that is shown with them.
struct Piece<'a> {
    hunks: Vec<&'a Hunk>,
    window: RangeInclusive<u32>,
}

impl Layout {
    pub fn new(files: &[&FileChange], versions: Versions) -> Self {
        let mut folds: HashMap<String, Folds> = HashMap::new();
        for found in moved::find(files, |file, line| versions.exact(file, line)) {
            let from = files[found.from_file];
            let to = files[found.to_file];
            let old = found.old_line + FOLD_MARGIN;
            let new = found.new_line + FOLD_MARGIN;
            let length = found.length - 2 * FOLD_MARGIN;
            let how = if found.reindented {
                "re-indented but otherwise unchanged"
            } else {
                "unchanged"
            };
            let moved_away = format!("[{length} lines moved to {}:{new}, {how}]", to.path);
            let moved_here = format!(
                "[{length} lines moved here from {}:{old}, {how}]",
                from.old_path()
            );
            folds.entry(from.path.clone()).or_default().removed.insert(
                old,
                Fold {
                    length,
                    text: moved_away,
                },
            );
            folds.entry(to.path.clone()).or_default().added.insert(
                new,
                Fold {
                    length,
                    text: moved_here,
                },
            );
        }
        Self {
            sources: versions.new,
            folds,
        }
    }

    pub fn pieces(&self, file: &FileChange) -> Vec<String> {
        let source = self.sources.get(&file.path);
        let mut texts: Vec<String> = pieces_of(file, source)
            .iter()
            .map(|piece| format_piece(piece, source, self.folds.get(&file.path)))
            .collect();
        let facts = redact::mask(&facts_about(file)).into_owned();
        match texts.first_mut() {
            Some(first) => first.insert_str(0, &facts),
            None if facts.is_empty() => texts.push("[no line changed]\n".to_owned()),
            None => texts.push(facts),
        }
        texts
    }
}

/// Describes what the hunks do not show, such as a rename or a changed mode.
fn facts_about(file: &FileChange) -> String {
    let status = match file.status {
        Status::Added => Some("new file".to_owned()),
        Status::Deleted => Some("file deleted".to_owned()),
        Status::Renamed | Status::Modified => file
            .renamed_from
            .as_ref()
            .map(|old| format!("renamed from {old}")),
    };
    let mode = match (file.old_mode.as_deref(), file.new_mode.as_deref()) {
        (_, Some("120000")) => Some("a symlink: its text is its target".to_owned()),
        (Some(old), Some(new)) if old != new => Some(format!("mode changed from {old} to {new}")),
        (None, Some("100755")) => Some("executable".to_owned()),
        _ => None,
    };
    let content = match file.content {
        Content::Text => None,
        Content::Binary | Content::Executable | Content::Opaque => {
            Some("not text, so not shown".to_owned())
        }
        Content::Submodule => Some("a submodule: its files are not shown".to_owned()),
        Content::TooLarge => Some("too large to show".to_owned()),
    };
    [status, mode, content, file.note.map(str::to_owned)]
        .into_iter()
        .flatten()
        .map(|fact| format!("[{fact}]\n"))
        .collect()
}

/// Groups the hunks whose windows overlap.
fn pieces_of<'a>(file: &'a FileChange, source: Option<&Source>) -> Vec<Piece<'a>> {
    let mut pieces: Vec<Piece> = Vec::new();
    for hunk in &file.hunks {
        let mut piece = Piece {
            hunks: vec![hunk],
            window: window_of(hunk, source),
        };
        while let Some(mut last) =
            pieces.pop_if(|last| source.is_some() && piece.window.start() <= last.window.end())
        {
            last.hunks.append(&mut piece.hunks);
            let window = *last.window.start().min(piece.window.start())
                ..=*last.window.end().max(piece.window.end());
            piece = Piece {
                hunks: last.hunks,
                window,
            };
        }
        pieces.push(piece);
    }
    pieces
}

/// The lines to show for a hunk: its own, and the functions around its first and last edit.
fn window_of(hunk: &Hunk, source: Option<&Source>) -> RangeInclusive<u32> {
    let first = hunk.lines.first().map_or(1, |line| line.new);
    let last = hunk.new_side().last().map_or(first, |line| line.new);
    let mut edits = hunk
        .lines
        .iter()
        .filter(|line| line.kind != LineKind::Context)
        .map(|line| line.new);
    let first_edit = edits.next();
    let last_edit = edits.next_back();
    let span = |line: Option<u32>| {
        let line = line?;
        let mut around = functions_around(source?, line).peekable();
        around.peek()?;
        let whole = around.find(|function| function.end() - function.start() < MAX_FUNCTION_LINES);
        Some(whole.cloned().unwrap_or(
            line.saturating_sub(NEARBY_LINES).max(1)..=line.saturating_add(NEARBY_LINES),
        ))
    };
    let start = span(first_edit).map_or(first, |span| first.min(*span.start()));
    start..=span(last_edit.or(first_edit)).map_or(last, |span| last.max(*span.end()))
}

/// The functions that contain a line, the outermost first.
fn functions_around(source: &Source, line: u32) -> impl Iterator<Item = &RangeInclusive<u32>> {
    let functions = &source.outline().functions;
    functions[..functions.partition_point(|function| *function.start() <= line)]
        .iter()
        .filter(move |function| *function.end() >= line)
}

fn format_piece(piece: &Piece, source: Option<&Source>, folds: Option<&Folds>) -> String {
    let mut next = *piece.window.start();
    let mut text = heading(piece, source);
    for hunk in &piece.hunks {
        let first = hunk.lines.first().map_or(next, |line| line.new);
        text.extend((next..first).filter_map(|number| unchanged_line(source?, number)));
        text.extend(hunk.lines.iter().filter_map(|line| hunk_line(line, folds)));
        next = hunk
            .new_side()
            .last()
            .map_or(first, |line| line.new.saturating_add(1))
            .max(next);
    }
    text.extend((next..=*piece.window.end()).filter_map(|number| unchanged_line(source?, number)));
    text
}

/// The `@@` line of a piece. It names the function in which the piece starts, unless its first line is shown.
fn heading(piece: &Piece, source: Option<&Source>) -> String {
    let start = *piece.window.start();
    let name = match source.filter(|source| !source.outline().functions.is_empty()) {
        Some(source) => {
            let cut = functions_around(source, start)
                .find(|function| *function.start() < start && *function.end() > start + 2);
            cut.map(|function| source.excerpt(*function.start()))
        }
        None => piece.hunks.first().map(|hunk| hunk.heading.clone()),
    };
    format!(
        "{}\n",
        format!("@@ {}", name.unwrap_or_default()).trim_end()
    )
}

fn unchanged_line(source: &Source, number: u32) -> Option<String> {
    let line = source.line(number)?;
    Some(if line.len() > MAX_WIDENED_LINE_BYTES {
        row(number, ' ', &source.excerpt(number))
    } else {
        row(number, ' ', line)
    })
}

/// Formats a line of a hunk. In a fold, the first line gives the fold's text and the others give `None`.
fn hunk_line(line: &Line, folds: Option<&Folds>) -> Option<String> {
    let (number, folds) = match line.kind {
        LineKind::Context => return Some(row(line.new, ' ', &line.text)),
        LineKind::Added => (line.new, folds.map(|folds| &folds.added)),
        LineKind::Removed => (line.old, folds.map(|folds| &folds.removed)),
    };
    match folds.and_then(|folds| folds.range(..=number).next_back()) {
        // Every row of code starts with a number or a sign, so code cannot imitate this text.
        Some((first, fold)) if number - first < fold.length => {
            (number == *first).then(|| format!("{}\n", redact::mask(&fold.text)))
        }
        _ if line.kind == LineKind::Added => Some(row(line.new, '+', &line.text)),
        _ => Some(row("", '-', &line.text)),
    }
}

/// Formats a line of code with its number and sign.
pub fn row(number: impl std::fmt::Display, sign: char, text: &str) -> String {
    let rows = text.split(notebook::LINE_BREAK);
    rows.map(|text| format!("{number:>4} {sign} {}\n", shortened(text, sign == '+')))
        .collect()
}

/// Leaves out embedded data, and the end of a very long line unless the change adds it.
fn shortened(line: &str, is_added: bool) -> Cow<'_, str> {
    if line.len() <= MAX_OLD_LINE_BYTES {
        return line.into();
    }
    match files::without_encoded_data(line) {
        line if is_added => line,
        line => truncate(&line, Limit::Bytes(MAX_OLD_LINE_BYTES), "…")
            .into_owned()
            .into(),
    }
}

/// Parses the output of `row` back into numbers and code. Rows that lack either are skipped.
pub fn numbered_rows(text: &str) -> impl Iterator<Item = (u32, &str)> {
    text.lines().filter_map(|row| {
        let (number, rest) = row.trim().split_once(' ')?;
        Some((number.parse().ok()?, rest.get(2..)?))
    })
}
