//! Makes untrusted text *inert*: it is displayed as written, and no forge, terminal or CI runner acts on it.
//!
//! Ordinary prose and code are left unchanged, because fix agents search for them.

mod backticks;
mod prose;
mod shorthand;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use self::{
    backticks::{fence, longest_backticks, shorten_backticks},
    prose::Bold,
};
use crate::{
    redact,
    text::{Limit, pattern, truncate},
};

/// Escapes text for Markdown, so that it has no HTML, link, image, mention, reference, emphasis, marker or command.
///
/// Code, lists and bare URLs still work.
pub fn markdown(text: &str) -> String {
    escape_commands(&prose::escape(&plain(text), Bold::Escaped))
}

/// Like [`markdown`], but keeps bold text. The layout of another reviewer's comment needs it.
pub(super) fn markdown_with_bold(text: &str) -> String {
    escape_commands(&prose::escape(&plain(text), Bold::Kept))
}

/// Like [`line`], but a reference such as `#12` links to its issue.
pub(super) fn issue(reference: &str) -> String {
    const MAX_CHARS: usize = 40;
    let number = reference.strip_prefix('#').unwrap_or_default();
    if !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()) {
        clip(reference, MAX_CHARS).into_owned()
    } else {
        line(reference, MAX_CHARS)
    }
}

/// Escapes text for a terminal or a CI log.
pub fn terminal(text: &str) -> String {
    escape_workflow_commands(&plain(text))
}

/// Like [`terminal`], on one line.
pub fn one_line(text: &str) -> String {
    escape_workflow_commands(&flat(text))
}

/// Escapes serialized JSON so that a terminal or a CI runner does not act on it. It still parses to the same value.
pub fn json(serialized: &str) -> String {
    let mut shown = String::with_capacity(serialized.len());
    for character in serialized.chars() {
        if is_invisible(character) {
            shown.extend(
                character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            shown.push(character);
        }
    }
    shown
        .replace("##[", r"##\u005b")
        .replace("##vso[", r"##vso\u005b")
}

/// Masks secrets, converts line endings to `\n`, and writes invisible characters as escapes.
///
/// This does not escape Markdown or commands.
pub(super) fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_invisible(character) {
            shown.extend(character.escape_unicode())
        } else {
            shown.push(character)
        }
    }
    redact::mask(&shown).into_owned()
}

/// Like [`plain`], with the lines joined into one.
pub(super) fn flat(text: &str) -> String {
    plain(text)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .join(" ")
}

/// Escapes text as one line of Markdown, after shortening it to `limit` characters.
pub(super) fn line(text: &str, limit: usize) -> String {
    escape_commands(&prose::escape_line(&clip(&flat(text), limit)))
}

/// Like [`line`], for a title that shares its paragraph with a description.
pub(super) fn title(text: &str) -> String {
    escape_commands(&prose::escape_shared_line(&flat(text)))
}

/// Like [`markdown`], after shortening the text to `limit` characters.
pub(super) fn prose(text: &str, limit: usize) -> String {
    markdown(&clip(&plain(text), limit))
}

/// Returns the text as a code span on one line.
pub(super) fn code(text: &str) -> String {
    const MAX_CHARS: usize = 500;
    let text = escape_markers(&shorten_backticks(&clip(&flat(text), MAX_CHARS)));
    let ticks = "`".repeat(longest_backticks(&text) + 1);
    let pad = if text.is_empty() || text.starts_with('`') || text.ends_with('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Escapes the pipes in a line of inert Markdown, for a table cell. An unescaped pipe would split a code span.
pub(super) fn cell(markdown: &str) -> String {
    markdown.replace("\\|", "\\ |").replace('|', "\\|")
}

/// Reduces a category or an id to characters that are safe in any position.
pub(super) fn word(text: &str) -> String {
    let keep = |character: char| character.is_alphanumeric() || "-_:.".contains(character);
    flat(text)
        .chars()
        .take(64)
        .map(|character| if keep(character) { character } else { '-' })
        .collect()
}

/// Returns the text as a fenced code block.
pub(super) fn code_block(text: &str) -> String {
    fence(
        "text",
        &escape_commands(&shorten_backticks(plain(text).trim_end())),
    )
}

/// Returns a code block with exactly this text, or `None` if it would need escaping or masking.
///
/// Applying an altered suggestion would damage the file.
pub(super) fn exact_code_block(info: &str, text: &str) -> Option<String> {
    (escape_commands(&shorten_backticks(&plain(text))) == text && !redact::is_masked(text))
        .then(|| fence(info, text))
}

/// Escapes markers, quick actions and commands. These take effect even inside code.
pub(super) fn escape_commands(text: &str) -> String {
    static SLASH_COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)(/(?i:fs-)|/(?i:[a-z])[\w-]*(?:[^\S\n]|$))"));
    escape_workflow_commands(&escape_markers(&SLASH_COMMAND.replace_all(text, r"$1\$2")))
}

/// Escapes the markers and log commands that take effect in the middle of a line.
fn escape_markers(text: &str) -> String {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)<(!--\s*(?:fullsend|fs-review|sticky|finding|\*\*Head))"));
    escape_log_commands(&MARKER.replace_all(text, r"<\$1"))
}

/// Escapes the commands of CI runners: `::name::` at the start of a line, and the older form.
fn escape_workflow_commands(text: &str) -> String {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)::"));
    escape_log_commands(&COMMAND.replace_all(text, r"$1\::"))
}

/// Escapes the older form of a runner's commands, which also takes effect in the middle of a line.
pub(super) fn escape_log_commands(text: &str) -> String {
    text.replace("##[", r"##\[").replace("##vso[", r"##vso\[")
}

/// Shortens text to `limit` characters, including the ellipsis. Mask first, as half a secret is not recognised.
pub(super) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => truncate(text, Limit::Chars(limit.saturating_sub(1)), "…"),
    }
}

fn is_invisible(character: char) -> bool {
    let formatting = matches!(
        character,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}'
    );
    formatting || (character.is_control() && !matches!(character, '\n' | '\t'))
}
