//! Finds the steps of a migration's SQL, in an SQL file or in strings.

use std::ops::Range;

use bstr::ByteSlice;
use regex::bytes::Captures;

use super::{
    routines,
    spans::Spans,
    sql_text,
    step::{Action, Step},
};
use crate::{checks::source::Source, redact::Pattern};

/// A statement that drops or empties whole tables. All patterns here are matched against the output of `sql_text::of`.
static WHOLE: Pattern = Pattern::new(
    &["drop", "truncate", "delete"],
    r"(?mx) \b (?:
        (?: drop \s+ (?<what>table|schema|database) \s+ (?:if\s+exists\s+)? | truncate \s+ (?:table\s+)? (?:only\s+)? )
        (?<names> [^\s;,()]+ (?: \s*,\s* [^\s;,()]+ )* ) \ * (?: $ | ; | cascade | restrict | restart | purge | sync | on\ cluster )
      | delete \s+ from \s+ (?:only\s+)? (?<deleted>[\w.]+) (?: \s+ where \s+ (?:true|1\ ?=\ ?1) )? \s* (?:;|\z) )",
);
static LISTED_NAME: Pattern = Pattern::new(&[], r"[^\s,]+");
static ALTER: Pattern = Pattern::new(
    &["alter"],
    r"\balter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?(?<table>[^\s;]*)(?<clauses>[^;]*)",
);
/// A clause that drops a column. If `column` is left out, it is recognised by having a single word after `drop`.
static DROPPED_COLUMN: Pattern = Pattern::new(
    &["drop"],
    r"(?x) \b(?<clause> drop \s+ column \s+ (?:if\s+exists\s+)? (?<name>[^\s,()]+) )
    | \A\s* (?<bare_clause> drop \s+ (?:if\s+exists\s+)? (?<bare_name>\w+) ) \s* (?:cascade|restrict)? \s*\z",
);
static NEW_COLUMN: Pattern = Pattern::new(
    &["add", "rename", "change"],
    r"(?x) \b (?: add \s+ (?:column\s+)? (?:if\s+not\s+exists\s+)?
      | (?<renamed> rename \s+ (?:column\s+)? \w+ \s+ to | change \s+ (?:column\s+)? \w+ ) \s+ ) (?<name>\w+)",
);
static NEW_TABLE: Pattern = Pattern::new(
    &["create", "rename"],
    r"(?x) \b (?: create \s+ (?:\w+\s+){0,3}? (?: table | (?<view>view) ) | (?<renamed> rename \s+ (?:table \s+ [\w.]+ \s+)? to ) )
      \s+ (?:if\s+not\s+exists\s+)? (?<name>[^\s;,()]+)",
);
/// Statements in which `drop table` or `truncate` is a clause or a privilege, or is not executed.
static HARMLESS: Pattern = Pattern::new(
    &[],
    r"(?mx) (?:^|;) \s* (?: (?:alter|create) \s+ (?:publication|extension|policy|default\s+privileges|replication)
      | grant | revoke | prepare | audit ) \s [^;]*",
);

/// What may come before a statement on its line.
const BEFORE_STATEMENT: [&str; 7] = ["\n", ";", "\0", "begin", "then", "else", "not null"];
const DEFAULT_SCHEMAS: [&str; 2] = ["public.", "dbo."];

pub fn steps(source: &Source) -> Vec<Step> {
    let sql = sql_text::of(source);
    let mut steps: Vec<Step> = NEW_TABLE.captures(&sql).filter_map(new_table).collect();
    steps.extend(
        WHOLE
            .captures(&sql)
            .flat_map(|found| whole_tables(&sql, &found)),
    );
    steps.extend(ALTER.captures(&sql).flat_map(|found| columns(&found)));

    let (called, uncalled): (Vec<_>, Vec<_>) = routines::find(&sql)
        .into_iter()
        .partition(|it| it.is_called);
    let called: Spans = called.into_iter().map(|routine| routine.span).collect();
    let harmless = HARMLESS.captures(&sql).map(|it| it.get_match().range());
    let not_run: Spans = uncalled
        .into_iter()
        .map(|it| it.span)
        .chain(harmless)
        .collect();
    steps.retain(|step| !not_run.contains(step.span.start));
    for step in &mut steps {
        if called.contains(step.span.start) || step.name().is_empty() {
            step.mark_uncertain();
        }
    }
    steps
}

fn new_table(found: Captures) -> Option<Step> {
    let action = match (found.name("view"), found.name("renamed")) {
        (Some(_), _) => Action::CreateView,
        (_, Some(_)) => Action::RenameTo,
        _ => Action::Create,
    };
    Some(Step {
        action,
        table: plain_name(found.name("name")?.as_bytes()),
        column: None,
        span: found.get_match().range(),
    })
}

/// A step for each table that one statement drops or empties.
fn whole_tables(sql: &[u8], found: &Captures) -> Vec<Step> {
    let start = found.get_match().start();
    let before = sql[..start].trim_end_with(|letter| letter == ' ' || letter == '\t');
    let starts_statement =
        before.is_empty() || BEFORE_STATEMENT.iter().any(|end| before.ends_with_str(end));
    let names = found.name("names").or(found.name("deleted"));
    let Some(names) = names.filter(|_| starts_statement) else {
        return Vec::new();
    };
    let step = |listed: Captures| {
        let name = listed.get_match();
        let table = plain_name(name.as_bytes());
        let written = name.as_bytes().as_bstr();
        let what = match (
            found.name("what").map(|it| it.as_bytes().as_bstr()),
            &*table,
        ) {
            (Some(what), "") => format!("drops a {what}"),
            (Some(what), _) => format!("drops the {what} `{written}`"),
            (None, "") => "deletes every row of a table".to_owned(),
            (None, _) => format!("deletes every row of `{written}`"),
        };
        let span = shifted(name.range(), names.start());
        Step {
            action: Action::Destroy(what),
            table,
            column: None,
            span: if name.start() == 0 {
                start..span.end
            } else {
                span
            },
        }
    };
    LISTED_NAME.captures(names.as_bytes()).map(step).collect()
}

/// The steps of one `ALTER TABLE`.
fn columns(statement: &Captures) -> Vec<Step> {
    let table = plain_name(&statement["table"]);
    let mut offset = statement.name("clauses").map_or(0, |it| it.start());
    let mut steps = Vec::new();
    let mut push = |action, name: &[u8], span| {
        steps.push(Step {
            action,
            table: table.clone(),
            column: Some(plain_name(name)),
            span,
        });
    };
    for clause in statement["clauses"].split_str(",") {
        for found in DROPPED_COLUMN.captures(clause) {
            let whole = found.name("clause").or(found.name("bare_clause"));
            if let Some((whole, name)) = whole.zip(found.name("name").or(found.name("bare_name"))) {
                let what = format!("drops the column `{}`", name.as_bytes().as_bstr());
                push(
                    Action::Destroy(what),
                    name.as_bytes(),
                    shifted(whole.range(), offset),
                );
            }
        }
        for found in NEW_COLUMN.captures(clause) {
            let action = match found.name("renamed") {
                Some(_) => Action::RenameTo,
                None => Action::Create,
            };
            push(
                action,
                &found["name"],
                shifted(found.get_match().range(), offset),
            );
        }
        offset += clause.len() + 1;
    }
    steps
}

/// A name without the default schema. Empty if a part of it is computed.
fn plain_name(written: &[u8]) -> String {
    const MAX_NAME_BYTES: usize = 200;
    if written.len() > MAX_NAME_BYTES || written.find_byteset("{}$%?#@:'").is_some() {
        return String::new();
    }
    let mut bare = DEFAULT_SCHEMAS
        .iter()
        .filter_map(|it| written.strip_prefix(it.as_bytes()));
    bare.next().unwrap_or(written).to_str_lossy().into_owned()
}

fn shifted(span: Range<usize>, offset: usize) -> Range<usize> {
    offset + span.start..offset + span.end
}
