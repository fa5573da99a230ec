//! Which changes, files and lines can make a case.

use crate::{
    change::{Change, FileChange, Line},
    checks,
    symbols::FileKind,
};

/// Larger changes cost more to review, and are often blamed for bugs that they did not cause.
const MAX_CHANGED_LINES: usize = 400;

/// The changed files that are product code: not tests, samples, settings or third-party code.
pub fn product_files(change: &Change) -> impl Iterator<Item = &FileChange> {
    change.files.iter().filter(|file| {
        let kind = checks::FileKind::of(&file.path);
        let is_hidden = file.path.starts_with('.');
        FileKind::of(&file.path).is_code()
            && !(kind.is_test || kind.is_sample || kind.is_third_party || is_hidden)
    })
}

pub fn is_small(change: &Change) -> bool {
    change
        .files
        .iter()
        .map(FileChange::changed_lines)
        .sum::<usize>()
        <= MAX_CHANGED_LINES
}

/// Whether a line is logic: not blank, a lone bracket, a comment or an import.
pub fn is_logic(line: &&Line) -> bool {
    let text = line.text.trim();
    let is_comment = ["//", "#", "/*", "* ", "-- ", "\"\"\""]
        .iter()
        .any(|start| text.starts_with(start));
    text.contains(char::is_alphanumeric) && !is_comment && !crate::symbols::is_import(text)
}
