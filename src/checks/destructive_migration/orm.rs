//! Finds the steps of a migration that calls a framework, such as Rails, Django or Liquibase.

use std::{collections::HashSet, ops::Range};

use bstr::ByteSlice;

use super::{
    arguments::arguments,
    step::{Action, Step},
};
use crate::{
    checks::{file_kind::Language, source::Source},
    redact::Pattern,
};

/// A framework call. The name of the matching group says what it does: see `KINDS`.
static CALL: Pattern = Pattern::new(
    &[],
    r#"(?x) (?:
      \b(?<drop_table> [dD]rop_?(?:join_)?[tT]able(?:IfExists)? | DeleteModel | dropCollection | dropAllTables
          | Schema::drop | dropIfExists | Delete\.Table )
    | (?: Schema::connection\([^()]*\) | \$table ) \s* -> (?<drop_table_on> drop )
    | \b(?<drop_column> [dD]rop_?[cC]olumns? | remove_?[cC]olumns? | RemoveField | t\.remove | Delete\.Column
          | remove_(?:references?|belongs_to|timestamps)
          | drop(?:Timestamps|SoftDeletes)(?:Tz)? | dropMorphs | dropRememberToken | dropConstrainedForeignId(?:For)? )
    | \b(?<create_table> [cC]reate_?[tT]able(?:IfNotExists)? | CreateModel | Schema::create )
    | \b(?<add_column> [aA]dd_?[cC]olumn | AddField ) (?:<[\w?\[\]]+>)?
    | \b(?<rename_table> [rR]ename_?[tT]able | RenameModel | Schema::rename )
    | \b(?<rename_column> [rR]ename_?[cC]olumn | RenameField | alter_column | t\.rename )
    ) (?<next> \( | \ +[:"'\w] | (?m::?\ *$) )"#,
);
static ECTO_CALL: Pattern = Pattern::new(
    &[],
    r#"(?mx) ^\s* (?:
      (?<drop_table> drop(?:_if_exists)? [\ (]\s* table )
    | (?<drop_column> remove(?:_if_exists)? )
    | (?<create_table> create(?:_if_not_exists)? [\ (]\s* table )
    | (?<add_column> add(?:_if_not_exists)? )
    ) (?<next> \( | \ +[:"] )"#,
);
/// A string or a symbol, with its keyword argument's name. Matched against `Source::text`, where strings are intact.
static NAME: Pattern = Pattern::new(
    &[],
    r#"(?x) (?: (?<keyword>\w+) \s* (?:=|:\ ) \s* )?
    (?: ["'`] (?<string>[^"'`\n]*) ["'`] | (?:^|[\s(\[]) : (?<symbol>\w+) )"#,
);
static YAML_NAME: Pattern = Pattern::new(&[], r#"(?<keyword>\w+Name): *["']?(?<string>\w+)"#);
static DEFINED: Pattern = Pattern::new(&[], r"\b(?:defp?|fn|fun|func|function|const|void) +(\w+)");
/// The options of a Django model that has no table of its own.
static NO_TABLE: Pattern = Pattern::new(
    &["proxy", "managed"],
    r#"proxy["']: True|managed["']: False"#,
);

const TABLE_KEYWORDS: [&str; 3] = ["table", "tablename", "model_name"];
const MAX_MARKUP_ROWS: usize = 4;

pub fn steps(source: &Source) -> Vec<Step> {
    let code = source.code();
    let call = match source.kind.language {
        Language::Elixir => &ECTO_CALL,
        _ => &CALL,
    };
    // A function that the migration defines may have the name of a framework call. Only its body counts.
    let helpers: HashSet<&[u8]> = DEFINED
        .captures(code)
        .filter_map(|found| Some(found.get(1)?.as_bytes()))
        .collect();
    let mut steps = Vec::new();
    let mut seen = HashSet::new();
    let mut calls = call.captures(code).peekable();
    while let Some(found) = calls.next() {
        let limit = calls.peek().map_or(code.len(), |it| it.get_match().start());
        let matched = KINDS
            .iter()
            .find_map(|(group, kind)| Some((found.name(group)?, *kind)));
        let (Some((callee, kind)), Some(next)) = (matched, found.name("next")) else {
            continue;
        };
        let has_receiver = code[..callee.start()].ends_with(b".")
            || code[..callee.start()].ends_with(b"->")
                && !code[..callee.start()].ends_with(b"$this->");
        let is_helper = !has_receiver && helpers.contains(callee.as_bytes());
        if !is_helper && seen.insert((source.row_at(callee.start()), kind)) {
            steps.extend(step(source, kind, callee.start()..next.start(), limit));
        }
    }
    steps
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    DropTable,
    DropColumn,
    CreateTable,
    AddColumn,
    RenameTable,
    RenameColumn,
}

const KINDS: [(&str, Kind); 7] = [
    ("drop_table", Kind::DropTable),
    ("drop_table_on", Kind::DropTable),
    ("drop_column", Kind::DropColumn),
    ("create_table", Kind::CreateTable),
    ("add_column", Kind::AddColumn),
    ("rename_table", Kind::RenameTable),
    ("rename_column", Kind::RenameColumn),
];

/// The step of one call. `limit` is the offset at which the next call starts.
fn step(source: &Source, kind: Kind, callee: Range<usize>, limit: usize) -> Option<Step> {
    let row = source.row_at(callee.start);
    let extent = extent_of_arguments(source, callee.end, limit);
    let mut names = Names::of(source, extent.clone());
    let new_name = names.take(|keyword| keyword.starts_with("new"));
    let table = names.take(|keyword| TABLE_KEYWORDS.contains(&keyword));
    let (table, column) = match kind {
        Kind::DropTable | Kind::CreateTable => (table.or_else(|| names.next()), None),
        Kind::RenameTable => (new_name.or_else(|| names.last()), None),
        Kind::DropColumn | Kind::AddColumn | Kind::RenameColumn => {
            let table = table
                .or_else(|| table_of_block(source, row, callee.start))
                .or_else(|| names.next());
            let column = match kind {
                Kind::RenameColumn if source.text[callee.clone()] == *"alter_column" => new_name,
                Kind::RenameColumn => new_name.or_else(|| names.last()),
                _ => names.next(),
            };
            (table, Some(column.unwrap_or_default()))
        }
    };
    let action = match kind {
        Kind::DropTable => Action::Destroy("drops a table".to_owned()),
        Kind::DropColumn => Action::Destroy("drops a column".to_owned()),
        Kind::CreateTable if NO_TABLE.is_match(source.text.as_bytes().get(extent)?) => {
            Action::CreateView
        }
        Kind::CreateTable | Kind::AddColumn => Action::Create,
        Kind::RenameTable | Kind::RenameColumn => Action::RenameTo,
    };
    Some(Step {
        action,
        table: table.unwrap_or_default(),
        column,
        span: callee.start..end_of_quote(source, row),
    })
}

fn extent_of_arguments(source: &Source, start: usize, limit: usize) -> Range<usize> {
    let code = &source.code()[..limit];
    if source.kind.language != Language::Other {
        return start..arguments(code, start).last().map_or(start, |last| last.end);
    }
    let last = (source.row_at(start) + MAX_MARKUP_ROWS).min(source.rows.len() - 1);
    let rest = &code[start..source.rows[last].span.end.clamp(start, limit)];
    start..start + rest.find_byte(b'>').unwrap_or(rest.len())
}

/// The offset at which the quote of a call ends. It includes arguments on the next lines, which say what is dropped.
fn end_of_quote(source: &Source, row: usize) -> usize {
    let is_open = source.row_code(row).trim_ascii_end().ends_with(b"(");
    let last = (row..row + 6)
        .take_while(|_| is_open)
        .find(|row| source.row_code(*row).trim_start().starts_with(b")"));
    source.rows[last.unwrap_or(row)].span.end
}

/// The table that the block around a call alters, as in `Schema::table('orders', …)` or `change_table :orders do`.
fn table_of_block(source: &Source, row: usize, call: usize) -> Option<String> {
    static OPENING: Pattern = Pattern::new(
        &[],
        r"(?:(?:::|\.|alter |alter\()table|(?:alter|change)_?[tT]able)[ (]",
    );
    let own = source.rows[row].span.start..call;
    let around = source
        .enclosing_rows(row)
        .map(|row| source.rows[row].span.clone());
    std::iter::once(own).chain(around).find_map(|span| {
        let found = OPENING.captures(&source.code()[span.clone()]).next()?;
        let rest = span.start + found.get_match().end() - 1..span.end;
        Some(Names::of(source, rest).next().unwrap_or_default())
    })
}

/// The names among a call's arguments, each with its keyword, in lower case.
struct Names(Vec<(String, String)>);

impl Names {
    fn of(source: &Source, span: Range<usize>) -> Self {
        const MAX_NAMES: usize = 6;
        let text = source.text.as_bytes().get(span).unwrap_or_default();
        let is_yaml = source.kind.language == Language::Other && text.starts_with(b":");
        let pattern = if is_yaml { &YAML_NAME } else { &NAME };
        let lower = |part: Option<regex::bytes::Match>| {
            part.map_or(String::new(), |it| {
                it.as_bytes().to_str_lossy().to_lowercase()
            })
        };
        let names = pattern.captures(text).take(MAX_NAMES).map(|found| {
            (
                lower(found.name("keyword")),
                lower(found.name("string").or(found.name("symbol"))),
            )
        });
        Self(
            names
                .filter(|(keyword, _)| !keyword.starts_with("schema"))
                .collect(),
        )
    }

    fn take(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let index = self.0.iter().position(|(keyword, _)| is_wanted(keyword))?;
        Some(self.0.remove(index).1)
    }

    fn next(&mut self) -> Option<String> {
        self.take(|_| true)
    }

    fn last(&mut self) -> Option<String> {
        self.0.pop().map(|(_, name)| name)
    }
}
