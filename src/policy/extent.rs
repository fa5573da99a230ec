//! Measures a change for `approve: low-risk`.

use crate::{
    change::{Change, Content, FileChange, LineKind},
    config::Rules,
};

/// A line longer than this counts as several lines, so that minified code does not look small.
const LINE_BYTES: usize = 200;

/// The size of a change, and the files that make it risky. Ignored and skipped files count too, as no agent read them.
#[derive(Clone, Default)]
pub struct Extent<'a> {
    /// The number of added and removed lines.
    pub(super) lines: usize,
    /// The first file whose lines cannot be counted, such as a binary.
    pub(super) uncounted: Option<&'a str>,
    /// The first sensitive path.
    pub(super) sensitive: Option<&'a str>,
}

impl<'a> Extent<'a> {
    pub fn of(change: &'a Change, rules: &Rules) -> Self {
        let files = || change.files.iter();
        Self {
            lines: files().map(counted_lines).sum(),
            uncounted: files()
                .find(|file| file.content != Content::Text)
                .map(|file| file.path.as_str()),
            sensitive: files()
                .flat_map(FileChange::paths)
                .find(|path| rules.is_sensitive(path)),
        }
    }
}

/// Counts the lines that the forge shows as added or removed. A file with none, such as a renamed one, counts as one.
fn counted_lines(file: &FileChange) -> usize {
    let hunks = file.forge_hunks.as_ref().unwrap_or(&file.hunks);
    let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
    lines
        .filter(|line| line.kind != LineKind::Context)
        .map(|line| line.text.len().div_ceil(LINE_BYTES).max(1))
        .sum::<usize>()
        .max(1)
}
