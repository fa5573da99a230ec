//! Finds the functions, procedures and triggers that SQL defines. Defining one does not run its body.

use std::{collections::HashSet, ops::Range};

use bstr::ByteSlice;

use super::sql_text::BATCH_END;
use crate::redact::Pattern;

static DEFINITION: Pattern = Pattern::new(
    &["create"],
    r"(?x) \bcreate \s+ (?:or \s+ \w+ \s+)? (?:definer \s* = [^;]{1,80}? \s | (?:temp\w*|constraint|\w*editionable) \s+)?
      (?<kind>function|proc(?:edure)?|trigger|event|rule|package) \s+ (?:if \s+ not \s+ exists \s+)? (?<name>[\w.]+)",
);
static BODY_OPENING: Pattern = Pattern::new(&[], r"(?<tag>\$\w*\$)|\b(?<begin>begin)\b|;");
static BARE_BODY: Pattern = Pattern::new(&[], r"\b(?:as|is)\s+[a-z]");
static BLOCK_WORD: Pattern = Pattern::new(
    &[],
    r"(?x) \b(?: begin \s+ tran\w* | end \s+ (?:if|loop|while|repeat)
      | (?<open>begin|case) | (?<close>end (?:\s+case)?) )\b",
);
static CALL: Pattern = Pattern::new(
    &[],
    r"\b(?:call|select|perform|exec|execute)\s+(?:\*\s+from\s+)?([\w.]+)",
);

pub struct Routine {
    pub span: Range<usize>,
    /// Whether the same file calls it.
    pub is_called: bool,
}

/// Finds the routines in the output of `sql_text::of`.
pub fn find(sql: &[u8]) -> Vec<Routine> {
    if !DEFINITION.is_match(sql) {
        return Vec::new();
    }
    let called: HashSet<&[u8]> = CALL
        .captures(sql)
        .filter_map(|found| Some(found.get(1)?.as_bytes()))
        .collect();
    let batch_ends: Vec<usize> = sql.find_iter(BATCH_END).collect();
    let mut routines: Vec<Routine> = Vec::new();
    for found in DEFINITION.captures(sql) {
        let header = found.get_match().range();
        if routines
            .last()
            .is_some_and(|last| header.start < last.span.end)
        {
            continue;
        }
        let batch_end = batch_ends.get(batch_ends.partition_point(|end| *end < header.end));
        let is_procedure = found["kind"].starts_with(b"proc");
        let end = batch_end.copied().unwrap_or_else(|| {
            let rest = &sql[header.end..];
            header.end + length_of_rest(rest, is_procedure).unwrap_or(rest.len())
        });
        routines.push(Routine {
            span: header.start..end,
            is_called: called.contains(&found["name"]),
        });
    }
    routines
}

/// The length of a definition after its name. `None` if it lasts to the end of the text.
fn length_of_rest(rest: &[u8], is_procedure: bool) -> Option<usize> {
    let found = BODY_OPENING.captures(rest).next()?;
    let opening = found.get_match();
    if found.name("tag").is_some() {
        return Some(opening.end() + rest[opening.end()..].find(opening.as_bytes())?);
    }
    if found.name("begin").is_none() {
        // In SQL Server, the body is the rest of the batch.
        let is_bare = is_procedure && BARE_BODY.is_match(&rest[..opening.start()]);
        return (!is_bare).then_some(opening.start());
    }
    let mut depth = 0_usize;
    for word in BLOCK_WORD.captures(&rest[opening.start()..]) {
        depth += usize::from(word.name("open").is_some());
        depth = depth.saturating_sub(usize::from(word.name("close").is_some()));
        if depth == 0 {
            return Some(opening.start() + word.get_match().end());
        }
    }
    None
}
