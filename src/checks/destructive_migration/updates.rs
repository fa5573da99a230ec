//! Finds the updates in a migration. An update that names a column after it was dropped may restore its values.

use std::collections::HashMap;

use super::{spans::Spans, step::Step};
use crate::{checks::source::Source, redact::Pattern};

static UPDATE: Pattern = Pattern::new(&[], r"(?i)\bupdate(?:_all|_columns?)?\b");

/// How much text on each side of the word `update` counts as its statement.
const MAX_STATEMENT_BYTES: usize = 150;

/// For each word in an update, the offset and the lower-case text of the last update that has it.
pub struct Updates(HashMap<String, (usize, String)>);

impl Updates {
    pub fn in_source(source: &Source, rollbacks: &Spans) -> Self {
        let text = &source.text;
        let mut by_word = HashMap::new();
        for found in source.first_on_each_row(UPDATE.captures(text.as_bytes())) {
            let at = found.get_match().start();
            if rollbacks.contains(at) {
                continue;
            }
            let row_start = source.rows[source.row_at(at)].span.start;
            let start =
                text.floor_char_boundary(at.saturating_sub(MAX_STATEMENT_BYTES).max(row_start));
            let after = &text[at..text.floor_char_boundary(at + MAX_STATEMENT_BYTES)];
            let end = at + after.find(';').unwrap_or(after.len());
            let statement = text[start..end].to_lowercase();
            for word in words(&text[at..end].to_lowercase()) {
                by_word.insert(word.to_owned(), (at, statement.clone()));
            }
        }
        Self(by_word)
    }

    /// Whether a later update names the step's table and column.
    pub fn refills(&self, step: &Step) -> bool {
        let update = step.column.as_ref().and_then(|column| self.0.get(column));
        update.is_some_and(|(at, statement)| {
            *at > step.span.end && words(statement).any(|word| word == step.table)
        })
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}
