//! Finds a remembered finding's code in the new head, and tells whether what it rests on has changed.

use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{
    code::{Code, put_at},
    sheet::{Sheet, Span},
};
use crate::{
    change::FileChange,
    context::Context,
    digest::digest,
    git::Tree,
    record::{Category, Finding, NO_FILE},
    redact::mask,
};

pub struct Remembered {
    pub finding: Finding,
    /// Its quote is gone. Its line is then where the code that took its place begins.
    pub lost: bool,
}

pub fn relocate(code: &Code, previous: Option<&Tree>, mut finding: Finding) -> Remembered {
    let before = previous
        .filter(|_| !finding.removed)
        .and_then(|tree| tree.text(&finding.file).ok()?);
    if let Some(path) = new_path(code, previous, &finding) {
        finding.file = path;
    }
    let Some(line) = finding.line else {
        return Remembered {
            finding,
            lost: false,
        };
    };
    let spans = code.occurrences(&finding);
    let found = match before.and_then(|before| follow(code, &finding, &mask(&before))) {
        Some(trail) => {
            finding.end_line = finding
                .end_line
                .map(|end| trail.line.saturating_add(end.saturating_sub(line)));
            finding.line = Some(trail.line);
            let stayed = spans.iter().find(|span| span.line == trail.line);
            // With a copy fewer than before, the copies that remain are other code.
            stayed.or_else(|| nearest(&spans, trail.line).filter(|_| spans.len() >= trail.copies))
        }
        None => {
            let same = spans
                .iter()
                .enumerate()
                .find(|(occurrence, _)| code.id_at(&finding, *occurrence) == finding.id);
            same.map(|(_, span)| span).or_else(|| nearest(&spans, line))
        }
    };
    match found {
        Some(span) => put_at(&mut finding, span),
        None => finding.replacement = None,
    }
    Remembered {
        finding,
        lost: found.is_none(),
    }
}

fn nearest(spans: &[Span], line: u32) -> Option<&Span> {
    spans.iter().min_by_key(|span| span.line.abs_diff(line))
}

/// A file that the pull request added and then renamed shows as added, so it is known by the quote alone.
fn new_path(code: &Code, previous: Option<&Tree>, finding: &Finding) -> Option<String> {
    let files = &code.change.files;
    let is_there = !code.sheets(&finding.file).is_empty();
    if finding.file == NO_FILE
        || is_there
        || finding.removed && code.change.file(&finding.file).is_some()
    {
        return None;
    }
    let is_new =
        |file: &&FileChange| previous.is_none_or(|tree| matches!(tree.entry(&file.path), Ok(None)));
    let holds_quote = |file: &&FileChange| {
        code.find(&file.path, &finding.quote, finding.removed)
            .iter()
            .any(Span::is_whole)
    };
    let renamed = files
        .iter()
        .find(|file| file.renamed_from.as_ref() == Some(&finding.file));
    renamed
        .or_else(|| files.iter().filter(is_new).find(holds_quote))
        .map(|file| file.path.clone())
}

struct Trail {
    line: u32,
    /// How often the quote was in the file before.
    copies: usize,
}

/// Follows the finding's line from the previous head, if that is where it was.
fn follow(code: &Code, finding: &Finding, before: &str) -> Option<Trail> {
    let copies = Sheet::new(1, before.lines())
        .find(&finding.quote)
        .into_iter()
        .filter(Span::is_whole)
        .collect_vec();
    let index = copies
        .iter()
        .find(|span| Some(span.line) == finding.line)?
        .line as usize
        - 1;
    let sheets = code.sheets(&finding.file);
    let now = sheets
        .iter()
        .flat_map(Sheet::numbered)
        .map(|(_, line)| line)
        .collect_vec();
    let edits = capture_diff_slices(Algorithm::Patience, &before.lines().collect_vec(), &now);
    let edit = edits
        .iter()
        .find(|edit| edit.old_range().contains(&index))?;
    let (old, new) = (edit.old_range(), edit.new_range());
    let room = if edit.tag() == DiffTag::Equal {
        usize::MAX
    } else {
        new.len().saturating_sub(1)
    };
    let line = u32::try_from(new.start + (index - old.start).min(room) + 1).ok()?;
    Some(Trail {
        line,
        copies: copies.len(),
    })
}

/// Whether another changed file uses the finding's file, is used by it, or is named in the finding.
pub fn bears_on(context: &Context, finding: &Finding, path: &str) -> bool {
    let about_all = finding.file == NO_FILE
        || [
            Category::Documentation,
            Category::TestCoverage,
            Category::Scope,
        ]
        .into_iter()
        .any(|it| finding.is_in(it));
    let name = path.rsplit('/').next().unwrap_or(path);
    let named = finding
        .remediation
        .iter()
        .chain([&finding.description])
        .any(|text| text.contains(name));
    let uses = |user: &str, used: &str| context.depends_on(user).contains(&used);
    path != finding.file
        && (about_all || named || uses(&finding.file, path) || uses(path, &finding.file))
}

/// Covers the finding's file and the changed files that bear on it.
pub fn code_digest(code: &Code, context: &Context, finding: &Finding) -> String {
    let change = &code.change;
    let bears_on_it = |file: &&FileChange| bears_on(context, finding, &file.path);
    let edit = change.file(&finding.file);
    let blob = change
        .head
        .as_ref()
        .and_then(|head| head.entry(&finding.file).ok()?)
        .filter(|_| finding.line.is_some());
    let own = blob
        .map(|entry| entry.id.as_str().to_owned())
        .or_else(|| edit.map(FileChange::digest));
    let mut parts = own
        .into_iter()
        .chain(
            change
                .files
                .iter()
                .filter(bears_on_it)
                .map(FileChange::digest),
        )
        .collect_vec();
    if finding.is_in(Category::Scope) {
        let intent = &context.intent;
        parts.extend([intent.title.clone(), intent.description.clone()]);
        parts.extend(
            intent
                .issues
                .iter()
                .map(|issue| digest([&issue.title, &issue.body])),
        );
    }
    digest(parts)
}
