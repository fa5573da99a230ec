//! Finds the parts of a migration that do not run when it is applied, such as its rollback.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{arguments::arguments, spans::Spans};
use crate::{
    checks::{file_kind::Language, source::Source},
    redact::Pattern,
};

/// The section markers of goose, dbmate, sql-migrate, Play, MyBatis, tern and Liquibase, and plain `-- Down`.
static SQL_MARKER: Pattern = Pattern::new(
    &["--"],
    r"(?imx) ^[\#\ \t]* --[-\ \t]* (?: (?:\+goose\ |\+migrate\ |migrate:|!|//\ ?@) (?:(?<down>downs?|undo)|ups?) \b
      | changeset\ | (?:(?<plain_down>down|rollback|create\ above\ /\ drop\ below)|up) (?:\ migration)? [-:\ \t]* $ )",
);

/// The first line of a rollback, or of Django's `state_operations`, which never change the database.
static BLOCK_OPENING: Pattern = Pattern::new(
    &[],
    r"(?x) (?: \b(?:def|fn|fun|func|function|const|async|void|Task) \ + (?:\([^()]*\)\ |self\.)?
        | \b(?:exports|dir|direction|d)\. | ^\s*(?:<|-\ )? )
      (?: (?: [dD]own(?:grade)? | [rR]ollback | revert | reverse | backwards? | undo ) (?:[A-Z_0-9]\w*)? \b )
    | \b(?:def|fn|fun|func|function|void) \ + \w+ (?: Down | _down | _downgrade | Rollback | _rollback ) \b
    | \b(?:reverse_sql|state_operations) \s* =",
);

/// Calls whose second argument is the rollback of the first: Django's, and goose's.
static REVERSIBLE_CALL: Pattern = Pattern::new(
    &["RunSQL", "RunPython", "AddMigration"],
    r"\b(?:RunSQL|RunPython|AddMigration\w*)\b",
);
static ECTO_EXECUTE: Pattern = Pattern::new(&["execute"], r"\bexecute\b");
static FORWARD_ARGUMENT: Pattern = Pattern::new(&[], r"^\s*(?:sql|code)\s*=");

static DEFINITION: Pattern = Pattern::new(
    &[],
    r"(?x) ^\s* (?:\w+\ +)*? (?:defp?|fn|fun|func|function|void) \ + (?:\([^()]*\)\ |self\.)? (?<function>\w+)
    | ^\s* (?:(?:private|async)\ +)+ (?<method>\w+) \(
    | ^ (?:const\ +)? (?<constant>\w+) \ *=",
);
/// The names of the functions that a migration tool calls.
static ENTRY_POINT: Pattern = Pattern::new(
    &[],
    r"(?i)^(?:safe|pre|post)?up|change|migrat|forward|apply|run|exec|handle|init|main",
);
static WORD: Pattern = Pattern::new(&[], r"\w+");

pub fn spans(source: &Source) -> Spans {
    if source.kind.language == Language::Sql {
        return marked_sections(&source.text).into_iter().collect();
    }
    let opens_rollback = |code| {
        let found = BLOCK_OPENING.captures(code).next()?;
        Some((found.get_match().start(), ()))
    };
    let rollbacks = blocks(source, opens_rollback).into_iter();
    let mut spans: Vec<_> = rollbacks.map(|(span, ())| span).collect();
    spans.extend(reverse_arguments(source));
    spans.extend(unused_definitions(source, &spans.iter().cloned().collect()));
    spans.into_iter().collect()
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

fn reverse_arguments(source: &Source) -> Vec<Range<usize>> {
    let code = source.code();
    let call = match source.kind.language {
        Language::Elixir => &ECTO_EXECUTE,
        _ => &REVERSIBLE_CALL,
    };
    let calls: Vec<_> = call
        .captures(code)
        .map(|found| found.get_match().end())
        .chain([code.len()])
        .collect();
    let reverse = calls
        .array_windows()
        .filter_map(|[start, next]| arguments(&code[..*next], *start).into_iter().nth(1));
    reverse
        .filter(|span| !FORWARD_ARGUMENT.is_match(&code[span.clone()]))
        .collect()
}

/// The functions and constants that only a rollback uses, and the functions that nothing calls.
fn unused_definitions(source: &Source, rollbacks: &Spans) -> Vec<Range<usize>> {
    let definitions = blocks(source, |code| {
        let found = DEFINITION.captures(code).next()?;
        let function = found.name("function").or(found.name("method"));
        let name = function.or(found.name("constant"))?;
        Some((0, (name.as_bytes(), function.is_some())))
    });
    let mut uses: HashMap<&[u8], usize> = HashMap::new();
    let mut used_by_rollback = HashSet::new();
    for word in WORD.captures(source.code()).map(|found| found.get_match()) {
        if rollbacks.contains(word.start()) {
            used_by_rollback.insert(word.as_bytes());
        } else {
            *uses.entry(word.as_bytes()).or_default() += 1;
        }
    }
    let has_up = definitions
        .iter()
        .any(|(_, (name, _))| matches!(*name, b"up" | b"upgrade" | b"change"));
    let is_unused = |name: &[u8], is_function: bool| {
        uses.get(name) == Some(&1)
            && !ENTRY_POINT.is_match(name)
            && (used_by_rollback.contains(name) || is_function && has_up)
    };
    definitions
        .into_iter()
        .filter(|(_, (name, is_function))| is_unused(name, *is_function))
        .map(|(span, _)| span)
        .collect()
}

/// Finds the outermost blocks whose first row `opens` accepts.
///
/// `opens` returns the block's offset in that row, and a value to return with the block. A block ends when the code
/// returns to the indentation of its first row.
fn blocks<'a, T>(
    source: &'a Source,
    opens: impl Fn(&'a [u8]) -> Option<(usize, T)>,
) -> Vec<(Range<usize>, T)> {
    let mut blocks = Vec::new();
    let mut open: Option<(usize, usize, T)> = None;
    for (index, row) in source.rows.iter().enumerate() {
        let Some(indent) = source.indent(index) else {
            continue;
        };
        let code = source.row_code(index);
        // YAML lets a list's items start in the column of their key.
        let indent = indent + usize::from(code[indent..].starts_with(b"- "));
        if let Some((start, _, value)) = open.take_if(|(_, opening, _)| indent <= *opening) {
            blocks.push((start..row.span.start, value));
        }
        if open.is_none() {
            open = opens(code).map(|(offset, value)| (row.span.start + offset, indent, value));
        }
    }
    blocks.extend(open.map(|(start, _, value)| (start..source.text.len(), value)));
    blocks
}
