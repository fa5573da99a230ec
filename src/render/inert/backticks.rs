//! Code fences and runs of backticks.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::text::pattern;

/// The longest run of backticks that we write. Markdown parsers disagree about very long runs.
pub const MAX_BACKTICKS: usize = 32;

/// Returns a fenced code block. The fence is longer than any run of backticks in `body`.
pub fn fence(info: &str, body: &str) -> String {
    let ticks = "`".repeat(longest_backticks(body).max(2) + 1);
    let end = if body.is_empty() { "" } else { "\n" };
    format!("{ticks}{info}\n{body}{end}{ticks}")
}

pub fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

/// Shortens each run of backticks to `MAX_BACKTICKS`.
pub fn shorten_backticks(text: &str) -> Cow<'_, str> {
    static LONG_RUN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(`{{{MAX_BACKTICKS}}})`+")));
    LONG_RUN.replace_all(text, "$1")
}
