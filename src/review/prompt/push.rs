//! Prepares what agents are shown after a push to a change that was already reviewed.

use std::collections::HashSet;

use itertools::Itertools;

use super::{
    batch::{Batch, Piece, pieces, text_bytes},
    excerpts::{Subject, excerpts},
};
use crate::{
    change::{Change, FileChange, LineKind},
    context::{Context, Sources},
    symbols::{is_distinctive, words_in},
    target::Pushed,
};

/// Agents are shown one eighth of the related parts of the change, or as much as was pushed if that is more.
const AFFECTED_SHARE: usize = 8;
const MIN_AFFECTED_BYTES: usize = 3_000;
const MAX_AFFECTED_BYTES: usize = 24_000;
/// How many rows are shown on each side of a related row.
const AFFECTED_MARGIN: usize = 8;

/// The edits since the last review, prepared for prompts.
pub struct Push {
    pub pushed: Pushed,
    /// The context of only the pushed lines.
    pub context: Context,
    /// The diff of the push.
    pub pieces: Vec<Piece>,
    /// The parts of the whole change's diff that share names with the pushed lines.
    pub affected: String,
}

impl Push {
    /// Prepares a push. `sources` and `full_context` are those of the whole change.
    pub fn new(pushed: Pushed, sources: Sources, full_context: &Context) -> Self {
        let files = &pushed.change.files;
        let context = Context::of_push(Sources {
            change: &pushed.change,
            files: &files.iter().collect_vec(),
            ..sources
        });
        let pushed_pieces = files
            .iter()
            .flat_map(|file| pieces(&context, file))
            .collect_vec();
        let changed = files
            .iter()
            .flat_map(FileChange::lines)
            .filter(|line| line.kind != LineKind::Context)
            .map(|line| &line.text)
            .join("\n");
        let subject = Subject {
            text: &changed,
            names: &context.changed_names,
            margin: AFFECTED_MARGIN,
        };
        let related = related_pieces(&pushed.change, &subject, sources.files, full_context);
        let rest = without_rows_of(related, &pushed_pieces);
        let max_bytes = (text_bytes(&rest) / AFFECTED_SHARE).max(text_bytes(&pushed_pieces));
        let affected = Batch {
            pieces: excerpts(
                rest,
                &subject,
                max_bytes.clamp(MIN_AFFECTED_BYTES, MAX_AFFECTED_BYTES),
            ),
            limit: 0,
        };
        Self {
            affected: affected.text(),
            pieces: pushed_pieces,
            pushed,
            context,
        }
    }

    pub fn files(&self) -> Vec<&FileChange> {
        self.pushed.change.files.iter().collect()
    }

    /// Returns the symbols of the whole change that appear in the pushed lines or in the code around them.
    pub fn changed_names_nearby(&self, full_context: &Context) -> HashSet<String> {
        let words: HashSet<&str> = self
            .pieces
            .iter()
            .flat_map(|it| words_in(&it.text))
            .collect();
        let names = full_context.changed_names.iter();
        names
            .filter(|name| words.contains(name.as_str()))
            .cloned()
            .collect()
    }

    /// Returns whether the change did not touch this file before the push.
    pub fn is_new(&self, path: &str) -> bool {
        let earlier = &self.pushed.earlier;
        earlier
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .is_err()
    }
}

/// Returns the pieces of the whole change that are related to the push.
///
/// These are the diffs of the pushed files, of the files that use them and of the files that they use, and any other
/// piece that shares a name with the push.
fn related_pieces(
    pushed: &Change,
    subject: &Subject,
    source: &[&FileChange],
    full_context: &Context,
) -> Vec<Piece> {
    let names: HashSet<&str> = words_in(subject.text)
        .filter(|word| is_distinctive(word))
        .chain(subject.names.iter().map(String::as_str))
        .collect();
    let used: HashSet<&str> = (pushed.files.iter())
        .flat_map(|file| full_context.depends_on(&file.path))
        .collect();
    let is_pushed = |path: &str| pushed.file(path).is_some();
    let related = |file: &&FileChange| {
        let path = file.path.as_str();
        let is_linked = is_pushed(path)
            || used.contains(path)
            || full_context.depends_on(path).into_iter().any(is_pushed);
        let mut pieces = pieces(full_context, file);
        pieces.retain(|piece| is_linked || words_in(&piece.text).any(|word| names.contains(word)));
        pieces
    };
    source.iter().flat_map(related).collect()
}

/// Removes from `all` the numbered rows that are already in `shown`.
fn without_rows_of(all: Vec<Piece>, shown: &[Piece]) -> Vec<Piece> {
    let number = |row: &str| row.split_whitespace().next()?.parse::<u32>().ok();
    let shown_lines: HashSet<(&str, u32)> = shown
        .iter()
        .flat_map(|piece| (piece.text.lines()).filter_map(|row| Some((&*piece.path, number(row)?))))
        .collect();
    let rest_of = |piece: Piece| {
        let is_shown = |row: &&str| {
            number(row).is_some_and(|line| shown_lines.contains(&(&*piece.path, line)))
        };
        let rows = piece.text.lines().collect_vec();
        rows.split(is_shown)
            .filter(|run| run.iter().any(|row| !row.starts_with(['@', '['])))
            .map(|run| piece.with_lines(run))
            .collect_vec()
    };
    all.into_iter().flat_map(rest_of).collect()
}
