//! Destructive SQL, in a file of its own or in a migration's strings.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use regex::bytes::Captures;

use super::forms::POSSIBLE;
use crate::{
    checks::{Form, Hit, file_kind::Language, source::Source, syntax::Syntax},
    redact::Pattern,
};

/// These are matched against what `statements` gives.
static WHOLE: Pattern = Pattern::new(
    &["drop", "truncate", "delete"],
    r"(?mx) \b
    (?<statement>
        drop \s+ (?<what>table|schema|database) \s+ (?:if\s+exists\s+)? (?<dropped>[\w.]+) \ * (?:$|[;,]|cascade|restrict|purge)
      | truncate \s+ (?:table\s+)? (?:only\s+)? (?<truncated>[\w.]+) \ * (?:$|[;,]|cascade|restart)
      | delete \s+ from \s+ (?<deleted>[\w.]+) \s* (?:;|\z) )",
);
static ALTER: Pattern = Pattern::new(
    &["alter"],
    r"\balter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?(?<table>[\w.]*)[^;]*",
);
static DROPPED_COLUMN: Pattern = Pattern::new(
    &["drop"],
    r"\bdrop\s+(?<keyword>column\s+)?(?:if\s+exists\s+)?(?<name>\w+)",
);
static ADDED_COLUMN: Pattern = Pattern::new(
    &["add"],
    r"\badd\s+(?:column\s+)?(?:if\s+not\s+exists\s+)?(?<name>\w+)",
);
static CREATED: Pattern = Pattern::new(
    &["create", "rename"],
    r"(?x) \b (?: create \s+ (?:\w+\s+)? table | (?<renamed>rename \s+ to) )
      \s+ (?:if\s+not\s+exists\s+)? (?<name>[\w.]+)",
);

/// What `ALTER TABLE` can drop without losing a value.
const NO_COLUMN: &str = "constraint index key primary foreign unique check default not identity expression trigger \
    table view procedure function system period";

pub fn find(source: &Source, form: &'static Form) -> Vec<Hit> {
    let sql = statements(source);
    let made = Made::in_sql(&sql);
    let mut hits: Vec<_> = WHOLE
        .captures(&sql)
        .filter_map(|found| whole_table(&sql, &found, &made, source, form))
        .collect();
    let mut added = HashSet::new();
    for statement in ALTER.captures(&sql) {
        let (alter, table) = (statement.get_match(), statement["table"].to_vec());
        for found in DROPPED_COLUMN.captures(alter.as_bytes()) {
            let (name, span) = (found["name"].as_bstr(), found.get_match().range());
            let is_column =
                found.name("keyword").is_some() || !NO_COLUMN.split(' ').any(|word| name == word);
            if is_column && !added.contains(&(table.clone(), name.to_vec())) {
                let span = alter.start() + span.start..alter.start() + span.end;
                hits.push(Hit::new(form, span).about(format!("drops the column `{name}`")));
            }
        }
        added.extend(
            ADDED_COLUMN
                .captures(alter.as_bytes())
                .map(|found| (table.clone(), found["name"].to_vec())),
        );
    }
    hits
}

fn whole_table(
    sql: &[u8],
    found: &Captures,
    made: &Made,
    source: &Source,
    form: &'static Form,
) -> Option<Hit> {
    let start = found.name("statement")?.start();
    let before = sql[..start].trim_end_with(|letter| letter == ' ' || letter == '\t');
    if !before.is_empty()
        && !["\n", ";", "begin", "then", "not null"]
            .iter()
            .any(|end| before.ends_with_str(end))
    {
        return None;
    }
    let name = found
        .name("dropped")
        .or(found.name("truncated"))
        .or(found.name("deleted"))?;
    let subject = match found.name("what") {
        Some(what) => format!(
            "drops the {} `{}`",
            what.as_bytes().as_bstr(),
            name.as_bytes().as_bstr()
        ),
        None => format!("deletes every row of `{}`", name.as_bytes().as_bstr()),
    };
    let form = match made.tables.get(name.as_bytes()) {
        // A scratch table, or one that is rebuilt under another name and then put in its place.
        _ if made.renamed.contains_key(name.as_bytes()) => return None,
        Some(created) if *created < start || !source.kind.is_migration => return None,
        Some(_) => &POSSIBLE,
        None => form,
    };
    Some(Hit::new(form, start..name.end()).about(subject))
}

/// Where the file itself first makes each name.
#[derive(Default)]
struct Made<'a> {
    tables: HashMap<&'a [u8], usize>,
    renamed: HashMap<&'a [u8], usize>,
}

impl<'a> Made<'a> {
    fn in_sql(sql: &'a [u8]) -> Self {
        let mut made = Self::default();
        for found in CREATED.captures(sql) {
            let names = if found.name("renamed").is_some() {
                &mut made.renamed
            } else {
                &mut made.tables
            };
            if let Some(name) = found.name("name") {
                names.entry(name.as_bytes()).or_insert(name.start());
            }
        }
        made
    }
}

/// The SQL alone, in lower case and without the quotes around names, at the offsets it has in the source.
fn statements(source: &Source) -> Vec<u8> {
    let mut sql = if source.kind.language == Language::Sql {
        source.code().to_vec()
    } else {
        embedded(source)
    };
    sql.make_ascii_lowercase();
    // SQL Server's scripts end a statement with `GO`.
    for line in sql
        .split_mut(|byte| *byte == b'\n')
        .filter(|line| line.trim_ascii() == b"go")
    {
        line.fill(b';');
    }
    let is_quote = |byte: &u8| b"\"`[]\\".contains(byte);
    for word in sql.split_mut(|byte| byte.is_ascii_whitespace() || b";,()".contains(byte)) {
        if word.iter().any(is_quote) {
            let bare: Vec<u8> = word
                .iter()
                .copied()
                .filter(|byte| !is_quote(byte))
                .collect();
            word.fill(b' ');
            word[..bare.len()].copy_from_slice(&bare);
        }
    }
    sql
}

/// Any code between two strings ends a statement, except the `+` that joins them.
fn embedded(source: &Source) -> Vec<u8> {
    let is_glue = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`+\\".contains(byte);
    let mut sql: Vec<u8> = source
        .code()
        .iter()
        .map(|byte| if is_glue(byte) { b' ' } else { b';' })
        .collect();
    for span in source
        .syntax()
        .strings
        .iter()
        .filter(|span| !is_docstring(source, span.start))
    {
        sql[span.clone()].copy_from_slice(
            &Syntax::of(&source.text.as_bytes()[span.clone()], Language::Sql).code,
        );
    }
    sql
}

fn is_docstring(source: &Source, content_start: usize) -> bool {
    let before = &source.code()[..content_start];
    let before = before
        .strip_suffix(b"\"\"\"")
        .or(before.strip_suffix(b"'''"));
    source.kind.language == Language::Python
        && before.is_some_and(|before| matches!(before.trim_ascii_end().last(), None | Some(b':')))
}
