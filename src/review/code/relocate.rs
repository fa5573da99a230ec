//! Follows a finding's code from one commit to the next.

use std::ops::RangeInclusive;

use itertools::Itertools;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::{
    lines::{SearchableLines, Span},
    replacement,
    reviewed::{ReviewedCode, move_to_span},
};
use crate::{
    change::FileChange,
    findings::{Finding, NO_FILE, Status},
    git::Tree,
    redact,
    store::quote_digest,
};

/// How a finding's quote was found again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relocation {
    /// The edits to its file did not touch these lines.
    Stayed,
    /// The quote is at another location or in another file, and occurs there at most once.
    Moved,
    /// The quote occurs several times, and the most likely occurrence was chosen.
    Guessed,
}

/// Updates a finding's file and lines to where its quote is in the reviewed code.
///
/// `previous` is the head of the last review, if it is available. If the quote is gone, this sets `tracking.quote_gone`
/// and points the finding at the lines that replaced it.
pub fn relocate(code: &ReviewedCode, previous: Option<&Tree>, finding: &mut Finding) -> Relocation {
    let before = previous
        .filter(|_| !finding.removed)
        .and_then(|tree| redact::read(tree, &finding.file).ok()?);
    let before = before.map(|text| SearchableLines::new(1, text.lines()));
    restore_quote(code, before.as_ref(), finding);
    let renamed = new_path(code, previous, finding);
    let mut has_stayed = renamed.is_none();
    if let Some(path) = renamed {
        finding.file = path;
    }
    let Some(line) = finding.line.filter(|_| finding.status != Status::Unlocated) else {
        return Relocation::Stayed;
    };
    let spans = code.occurrences(finding);
    let found = match before.and_then(|before| map_lines(code, finding, &before)) {
        Some(mapped) => {
            finding.line = Some(mapped.line);
            let stayed = spans.iter().find(|span| span.line == mapped.line);
            has_stayed &= stayed.is_some();
            // If there are fewer copies than before, ours was removed and the remaining ones are other code.
            let found = stayed
                .or_else(|| nearest(&spans, mapped.line).filter(|_| spans.len() >= mapped.copies));
            if found.is_none() {
                finding.line = Some(*mapped.replaced_by.start());
                finding.end_line = Some(*mapped.replaced_by.end());
            }
            found
        }
        None => {
            has_stayed = false;
            let same = spans
                .iter()
                .enumerate()
                .find(|(occurrence, _)| code.id_at(finding, *occurrence) == finding.id);
            same.map(|(_, span)| span).or_else(|| nearest(&spans, line))
        }
    };
    match found {
        Some(span) => {
            move_to_span(finding, span);
            finding
                .replacement
                .take_if(|new| !replacement::still_fits(code, &finding.file, span, new));
        }
        None => {
            finding.replacement = None;
            finding.tracking.quote_gone = true;
        }
    }
    match spans.len() {
        _ if has_stayed => Relocation::Stayed,
        0 | 1 => Relocation::Moved,
        _ => Relocation::Guessed,
    }
}

/// Restores a quote that was dropped from the state, by searching for lines with its digest.
fn restore_quote(code: &ReviewedCode, before: Option<&SearchableLines>, finding: &mut Finding) {
    let Some((count, digest)) = &finding.tracking.dropped_quote else {
        return;
    };
    let renamed = code
        .change
        .files
        .iter()
        .find(|file| file.old_path() == finding.file);
    let now = code.side(
        renamed.map_or(&finding.file, |file| &file.path),
        finding.removed,
    );
    if let Some(quote) = now
        .iter()
        .chain(before)
        .find_map(|lines| lines.find_run(*count, |text| quote_digest(text) == *digest))
    {
        finding.quote = quote;
        finding.tracking.dropped_quote = None;
    }
}

fn nearest(spans: &[Span], line: u32) -> Option<&Span> {
    spans.iter().min_by_key(|span| span.line.abs_diff(line))
}

/// Returns the new path of a finding whose file is gone. If git shows no rename, it looks for a new file that contains
/// the quote.
fn new_path(code: &ReviewedCode, previous: Option<&Tree>, finding: &Finding) -> Option<String> {
    let files = &code.change.files;
    let is_there = !code.lines(&finding.file).is_empty();
    if finding.file == NO_FILE
        || is_there
        || finding.removed && code.change.file(&finding.file).is_some()
    {
        return None;
    }
    let may_be_new = |file: &&FileChange| {
        previous.is_none_or(|tree| !matches!(tree.entry(&file.path), Ok(Some(_))))
    };
    let contains_quote = |file: &&FileChange| {
        code.find(&file.path, &finding.quote, finding.removed)
            .iter()
            .any(Span::is_whole)
    };
    let renamed = files
        .iter()
        .find(|file| file.renamed_from.as_ref() == Some(&finding.file));
    renamed
        .or_else(|| files.iter().filter(may_be_new).find(contains_quote))
        .map(|file| file.path.clone())
}

/// Where a finding's lines are after the edits since the previous head.
struct MappedLines {
    /// The new number of the first quoted line.
    line: u32,
    /// The lines that took the place of the quoted ones.
    replaced_by: RangeInclusive<u32>,
    /// How often the quote was in the file before.
    copies: usize,
}

/// Maps the finding's lines through the edits since `before`. Returns `None` if its quote was not at those lines.
fn map_lines(
    code: &ReviewedCode,
    finding: &Finding,
    before: &SearchableLines,
) -> Option<MappedLines> {
    let copies = before
        .find(&finding.quote)
        .into_iter()
        .filter(Span::is_whole)
        .collect_vec();
    let quoted = copies.iter().find(|span| Some(span.line) == finding.line)?;
    let edits = edits(
        code,
        &finding.file,
        &before.numbered().map(|(_, line)| line).collect_vec(),
    );
    // Maps an old line to its new number, and to the range of the whole edit that replaced it.
    let map = |line: u32| {
        let index = line as usize - 1;
        let edit = edits
            .iter()
            .find(|edit| edit.old_range().contains(&index))?;
        let new = edit.new_range();
        let last = new.start + new.len().saturating_sub(1);
        let own = (new.start + index - edit.old_range().start).min(last);
        let range = if edit.tag() == DiffTag::Equal {
            [own, own]
        } else {
            [new.start, last]
        };
        let number = |index: usize| u32::try_from(index + 1).unwrap_or(u32::MAX);
        Some((number(own), range.map(number)))
    };
    let (line, [start, _]) = map(quoted.line)?;
    let (_, [_, end]) = map(quoted.end_line)?;
    Some(MappedLines {
        line,
        replaced_by: start..=end,
        copies: copies.len(),
    })
}

fn edits(code: &ReviewedCode, path: &str, before: &[&str]) -> Vec<DiffOp> {
    let now = code.lines(path);
    let now = now
        .iter()
        .flat_map(SearchableLines::numbered)
        .map(|(_, line)| line)
        .collect_vec();
    capture_diff_slices(Algorithm::Patience, before, &now)
}

/// Describes for a prompt which lines of a file differ from the `previous` head. Returns `None` if that commit cannot
/// be read.
pub fn new_lines(code: &ReviewedCode, previous: &Tree, path: &str) -> Option<String> {
    let Some(before) = redact::read(previous, path).ok()? else {
        return Some("all of it".to_owned());
    };
    let describe = |edit: &DiffOp| {
        let new = edit.new_range();
        match (edit.tag(), new.len()) {
            (DiffTag::Equal, _) => None,
            (_, 0) => Some(format!("a removal after line {}", new.start)),
            (_, 1) => Some(format!("line {}", new.end)),
            _ => Some(format!("lines {}-{}", new.start + 1, new.end)),
        }
    };
    let described = edits(code, path, &before.lines().collect_vec())
        .iter()
        .filter_map(describe)
        .join(", ");
    Some(if described.is_empty() {
        "nothing".to_owned()
    } else {
        described
    })
}
