//! Decides which replacements can be applied to a file's text, and applies them. It does no I/O.

use std::ops::Range;

use super::OpenFinding;
use crate::{files::StoredLines, review::code::Relocation};

/// Why a finding's replacement is not applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Skip {
    #[error("it has no suggested change")]
    NoReplacement,
    #[error("its suggested change is already applied")]
    AlreadyApplied,
    #[error("its code has changed since the review")]
    CodeChanged,
    #[error("its code has moved, and the matching lines may be other code")]
    Ambiguous,
    #[error("it overlaps the change for {0}, so review again first")]
    Overlaps(String),
    /// The file cannot be read or written, for this reason.
    #[error("{0}")]
    File(String),
}

/// Applies the findings' replacements. Returns the new text, and whether each was applied. If two overlap, only the
/// first is applied.
pub fn replace(text: &str, findings: &[&OpenFinding]) -> (String, Vec<Result<(), Skip>>) {
    let mut edits: Vec<(Range<usize>, String, &str)> = Vec::new();
    let mut outcomes = Vec::new();
    for open in findings {
        outcomes.push(edit(text, open).and_then(|(bytes, new)| {
            let overlaps =
                |other: &Range<usize>| other.start <= bytes.end && bytes.start <= other.end;
            if let Some((.., id)) = edits.iter().find(|(other, ..)| overlaps(other)) {
                return Err(Skip::Overlaps((*id).to_owned()));
            }
            edits.push((bytes, new, &open.finding.id));
            Ok(())
        }));
    }
    edits.sort_by_key(|(bytes, ..)| bytes.start);
    let mut replaced = text.to_owned();
    for (bytes, new, _) in edits.into_iter().rev() {
        replaced.replace_range(bytes, &new);
    }
    (replaced, outcomes)
}

/// Returns the byte range that a finding's replacement overwrites, and the text to put there.
fn edit(text: &str, open: &OpenFinding) -> Result<(Range<usize>, String), Skip> {
    let finding = &open.finding;
    let new = open.replacement.as_ref().ok_or(Skip::NoReplacement)?;
    if is_applied(text, open, new) {
        return Err(Skip::AlreadyApplied);
    }
    // A replacement that contains the quote may have been applied and then edited. The quote would still match, so
    // changed neighbours are the only evidence of that.
    let keeps_quote = new.contains(&finding.quote);
    let fits = finding.replacement.is_some() && !(keeps_quote && open.changed_neighbours > 0);
    let lines = (finding.line.filter(|_| fits && !finding.removed))
        .and_then(|line| StoredLines::find(text, line, &finding.quote))
        .ok_or(Skip::CodeChanged)?;
    match open.relocation {
        Relocation::Guessed => Err(Skip::Ambiguous),
        Relocation::Moved if open.changed_neighbours == 2 => Err(Skip::Ambiguous),
        _ => Ok((lines.bytes.clone(), lines.with_own_endings(new))),
    }
}

/// Returns whether the file already contains the replacement `new`.
fn is_applied(text: &str, open: &OpenFinding, new: &str) -> bool {
    let finding = &open.finding;
    // A replacement that only adds lines leaves the quote where it was.
    let added = new
        .lines()
        .count()
        .saturating_sub(finding.quote.lines().count()) as u32;
    let surrounds_quote = |line: u32| {
        (line.saturating_sub(added)..=line)
            .any(|start| StoredLines::find(text, start, new).is_some())
    };
    let is_quote_gone_or_moved =
        finding.tracking.quote_gone || open.relocation != Relocation::Stayed;
    added > 0 && finding.line.is_some_and(surrounds_quote)
        || is_quote_gone_or_moved && open.has_gained_replacement
}
