//! Extracts the SQL from a file and normalises it for matching.

use std::ops::Range;

use bstr::ByteSlice;

use crate::{
    checks::{file_kind::Language, source::Source, syntax::Syntax},
    redact::Pattern,
};

/// Replaces a line of `GO` or `/`, which ends a batch of statements in SQL Server and Oracle.
pub const BATCH_END: &str = ";\0";

/// The code just before a string that is a message or a description.
static MESSAGE: Pattern = Pattern::new(
    &[],
    r"(?ix) \b(?: print\w* | puts | say\w* | echo | log | info | debug | warn\w* | error\w* | write\w* | raise
      | comment | description | remarks | help_text | verbose_name | (?:module)?doc ) [\s(=:f]* [\x22'`]+ \z",
);
static SENTENCE: Pattern = Pattern::new(&[], r"\A\s*(?:Drop|Delete|Truncate) [a-z]");
/// Liquibase's raw SQL, in XML and in YAML.
static MARKUP_SQL: Pattern = Pattern::new(
    &["<sql", "sql:"],
    r#"<sql\b[^<>]*>\s*(?:<!\[CDATA\[)?([^<\]]*)|\bsql: +([^"\n][^\n]*)"#,
);
/// An operator that joins a string with a computed one.
static CONCATENATION: Pattern = Pattern::new(&[], r#"\A["'`]+\s*(?:\+|\.[\s$]|<>)"#);

/// The file's SQL, in lower case and without quotes around names.
///
/// Each word starts at its offset in the source. Removing quotes shifts the bytes within a word, so an offset in the
/// result may not be a character boundary of the source.
pub fn of(source: &Source) -> Vec<u8> {
    let mut sql = if source.kind.language == Language::Sql {
        source.code().to_vec()
    } else {
        embedded(source)
    };
    sql.make_ascii_lowercase();
    let batch_ends: Vec<_> = source
        .rows
        .iter()
        .filter(|row| matches!(sql[row.span.clone()].trim_ascii(), b"go" | b"/"))
        .collect();
    for row in batch_ends {
        let line = &mut sql[row.span.start..=row.span.end];
        line.fill(b';');
        line[..BATCH_END.len()].copy_from_slice(BATCH_END.as_bytes());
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

/// The SQL in a file's strings. Code between two strings ends a statement, unless it only concatenates them.
///
/// A `?` is put after a string that continues with something unknown.
fn embedded(source: &Source) -> Vec<u8> {
    let code = source.code();
    let is_glue = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`+.\\".contains(byte);
    let mut sql: Vec<u8> = code
        .iter()
        .map(|byte| if is_glue(byte) { b' ' } else { b';' })
        .collect();
    let strings = &source.syntax().strings;
    for (index, span) in strings.iter().enumerate() {
        if is_prose(source, span) {
            continue;
        }
        copy_sql(source, span.clone(), &mut sql);
        let gap = span.end..strings.get(index + 1).map_or(code.len(), |next| next.start);
        let is_cut_off = code.get(span.end) == Some(&b'\n');
        if (is_cut_off || CONCATENATION.is_match(&code[gap.clone()]))
            && let Some(end) = sql[gap].iter_mut().find(|byte| **byte == b';')
        {
            *end = b'?';
        }
    }
    if source.kind.language == Language::Other {
        for found in MARKUP_SQL.captures(code) {
            let content = found.get(1).or(found.get(2)).map(|it| it.range());
            let content = content.unwrap_or_default();
            copy_sql(source, content.clone(), &mut sql);
            if let Some(end) = sql.get_mut(content.end) {
                *end = b';';
            }
        }
    }
    sql
}

fn copy_sql(source: &Source, span: Range<usize>, sql: &mut [u8]) {
    let text = &source.text.as_bytes()[span.clone()];
    sql[span].copy_from_slice(&Syntax::of(text, Language::Sql).code);
}

/// Whether a string is a docstring, a description or a message.
fn is_prose(source: &Source, string: &Range<usize>) -> bool {
    const LOOKED_BACK_BYTES: usize = 40;
    let before = &source.code()[..string.start];
    let docstring = before
        .strip_suffix(b"\"\"\"")
        .or(before.strip_suffix(b"'''"));
    let is_docstring = source.kind.language == Language::Python
        && docstring.is_some_and(|before| matches!(before.trim_end().last(), None | Some(b':')));
    is_docstring
        || MESSAGE.is_match(&before[before.len().saturating_sub(LOOKED_BACK_BYTES)..])
        || SENTENCE.is_match(&source.text.as_bytes()[string.clone()])
}
