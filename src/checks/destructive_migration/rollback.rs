//! The parts of a migration that undo it, where dropping things is the point.

use std::ops::Range;

use crate::{
    checks::{file_kind::Language, source::Source},
    redact::Pattern,
};

/// The section markers of goose, dbmate, sql-migrate, Play and MyBatis, and plain `-- Down`.
static SQL_MARKER: Pattern = Pattern::new(
    &["--"],
    r"(?imx) ^[\#\ \t]* --[-\ \t]* (?: (?:\+goose\ |\+migrate\ |migrate:|!|//\ ?@) (?:(?<down>downs?|undo)|ups?) \b
      | (?:(?<plain_down>down|rollback)|up) (?:\ migration)? [-:\ \t]* $ )",
);

/// Django's `state_operations` never touch the database.
static BLOCK_OPENING: Pattern = Pattern::new(
    &[],
    r"(?x) (?: \b(?:def|fn|func|function|const|async|void) \ + (?:\([^()]*\)\ |self\.)? | \b(?:exports|dir|direction|d)\. | ^\s*<? )
      (?: [dD]own(?:grade)? | [rR]ollback | revert | reverse | backwards? | undo ) (?:[A-Z_0-9]\w*)? \b
    | \b(?:reverse_sql|state_operations) \s* =",
);

/// In order, and apart from each other.
pub fn spans(source: &Source) -> Vec<Range<usize>> {
    if source.kind.language == Language::Sql {
        marked_sections(&source.text)
    } else {
        blocks(source)
    }
}

fn marked_sections(text: &str) -> Vec<Range<usize>> {
    let markers = SQL_MARKER.captures(text.as_bytes());
    let markers: Vec<_> = markers
        .map(|found| {
            (
                found.get_match().start(),
                found.name("down").or(found.name("plain_down")).is_some(),
            )
        })
        .chain([(text.len(), false)])
        .collect();
    markers
        .array_windows()
        .filter(|[(_, is_down), _]| *is_down)
        .map(|[(start, _), (end, _)]| *start..*end)
        .collect()
}

/// A block lasts until the code comes back to the indentation of its opening.
fn blocks(source: &Source) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut open: Option<(usize, usize)> = None;
    for (index, row) in source.rows.iter().enumerate() {
        let Some(indent) = source.indent(index) else {
            continue;
        };
        if let Some((start, _)) = open.take_if(|(_, opening)| indent <= *opening) {
            blocks.push(start..row.span.start);
        }
        if open.is_none() {
            let opening = BLOCK_OPENING.captures(source.row_code(index)).next();
            open = opening.map(|found| (row.span.start + found.get_match().start(), indent));
        }
    }
    blocks.extend(open.map(|(start, _)| start..source.text.len()));
    blocks
}
