//! The inline comments, such as `gitleaks:allow`, with which other scanners allow a secret.

use std::collections::HashSet;

use crate::{
    change::{FileChange, Line, LineKind},
    redact::Pattern,
};

static ON_ITS_LINE: Pattern = Pattern::new(
    &["gitleaks:allow", "trufflehog:ignore", "ggignore", "pragma:"],
    r"gitleaks:allow|trufflehog:ignore|\bggignore\b|pragma: ?(?:allow|white)list[ -]secret",
);
static ON_NEXT_LINE: Pattern =
    Pattern::new(&["pragma:"], r"pragma: ?allowlist[ -]nextline[ -]secret");

/// Whether a marker applies to `line`.
pub fn is_marked(line_above: &str, line: &str) -> bool {
    ON_ITS_LINE.is_match(line.as_bytes()) || ON_NEXT_LINE.is_match(line_above.as_bytes())
}

/// The numbers of the lines in the hunks to which a marker applies that was there before the change.
pub fn lines_with_old_marker(file: &FileChange) -> HashSet<u32> {
    let mut marked = HashSet::new();
    let edits = file.hunks.iter().flat_map(|hunk| {
        hunk.lines.chunk_by(|one, next| {
            (one.kind == LineKind::Context) == (next.kind == LineKind::Context)
        })
    });
    for edit in edits {
        for (marker, distance) in [(&ON_ITS_LINE, 0), (&ON_NEXT_LINE, 1)] {
            let (removed, present): (Vec<&Line>, Vec<&Line>) = edit
                .iter()
                .filter(|line| marker.is_match(line.text.as_bytes()))
                .partition(|line| line.kind == LineKind::Removed);
            if edit[0].kind == LineKind::Context || present.len() <= removed.len() {
                marked.extend(present.iter().map(|line| line.new.saturating_add(distance)));
            }
        }
    }
    marked
}
