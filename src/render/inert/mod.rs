//! Untrusted text stays text. Ordinary prose and code pass byte for byte, because fix agents search for them.

mod backticks;
mod prose;
mod shorthand;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use self::{
    backticks::{fence, longest_backticks, short_backticks},
    prose::Bold,
};
use crate::{
    redact,
    text::{Limit, pattern, truncate},
};

/// Markdown that reads as it was written: no HTML, link, image, mention, reference, emphasis, marker or command. Code,
/// lists and bare web addresses still work.
pub fn markdown(text: &str) -> String {
    disarm(&prose::escape(&plain(text), Bold::Escaped))
}

/// Like [`markdown`], for another reviewer's comment, whose layout needs bold text.
pub(super) fn markdown_with_bold(text: &str) -> String {
    disarm(&prose::escape(&plain(text), Bold::Kept))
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

/// For a terminal or a CI log.
pub fn terminal(text: &str) -> String {
    without_workflow_commands(&plain(text))
}

/// Like [`terminal`], on one line.
pub fn one_line(text: &str) -> String {
    without_workflow_commands(&flat(text))
}

/// Serialized JSON that reads the same, and means nothing to a terminal or to a CI runner that logs it.
pub fn json(serialized: &str) -> String {
    let mut shown = String::with_capacity(serialized.len());
    for character in serialized.chars() {
        if is_unseen(character) {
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

/// Masked, with line endings as `\n` and every character that cannot be seen spelled out.
pub(super) fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_unseen(character) {
            shown.extend(character.escape_unicode())
        } else {
            shown.push(character)
        }
    }
    redact::mask(&shown).into_owned()
}

pub(super) fn flat(text: &str) -> String {
    plain(text)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .join(" ")
}

/// Markdown on one line, of at most `limit` characters before escaping.
pub(super) fn line(text: &str, limit: usize) -> String {
    disarm(&prose::escape_line(&clip(&flat(text), limit)))
}

/// Like [`line`], for a title that shares its paragraph with a description.
pub(super) fn title(text: &str) -> String {
    disarm(&prose::escape_shared_line(&flat(text)))
}

/// Like [`markdown`], of at most `limit` characters before escaping.
pub(super) fn prose(text: &str, limit: usize) -> String {
    markdown(&clip(&plain(text), limit))
}

pub(super) fn code(text: &str) -> String {
    const MAX_CHARS: usize = 500;
    let text = disarm_anywhere(&short_backticks(&clip(&flat(text), MAX_CHARS)));
    let ticks = "`".repeat(longest_backticks(&text) + 1);
    let pad = if text.is_empty() || text.starts_with('`') || text.ends_with('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Inert Markdown of one line, made fit for a table. There a bare pipe would cut a code span open.
pub(super) fn cell(markdown: &str) -> String {
    markdown.replace("\\|", "\\ |").replace('|', "\\|")
}

/// A category, or the id of a finding or an agent: safe in any position.
pub(super) fn word(text: &str) -> String {
    let keep = |character: char| character.is_alphanumeric() || "-_:.".contains(character);
    flat(text)
        .chars()
        .take(64)
        .map(|character| if keep(character) { character } else { '-' })
        .collect()
}

pub(super) fn code_block(text: &str) -> String {
    fence("text", &disarm(&short_backticks(plain(text).trim_end())))
}

/// `None` if the text would have to be altered to be safe: applying an altered suggestion would damage the file.
pub(super) fn exact_code_block(info: &str, text: &str) -> Option<String> {
    (disarm(&short_backticks(&plain(text))) == text && !redact::is_masked(text))
        .then(|| fence(info, text))
}

/// Breaks what is acted on wherever it stands, code included: markers, quick actions and commands.
pub(super) fn disarm(text: &str) -> String {
    static SLASH_COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)(/(?i:fs-)|/(?i:[a-z])[\w-]*(?:[^\S\n]|$))"));
    without_workflow_commands(&disarm_anywhere(&SLASH_COMMAND.replace_all(text, r"$1\$2")))
}

fn disarm_anywhere(text: &str) -> String {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)<(!--\s*(?:fullsend|fs-review|sticky|finding|\*\*Head))"));
    without_log_commands(&MARKER.replace_all(text, r"<\$1"))
}

fn without_workflow_commands(text: &str) -> String {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([^\S\n]*)::"));
    without_log_commands(&COMMAND.replace_all(text, r"$1\::"))
}

/// Runners obey this older form in the middle of a line too.
pub(super) fn without_log_commands(text: &str) -> String {
    text.replace("##[", r"##\[").replace("##vso[", r"##vso\[")
}

/// Shortens to `limit` characters, the mark included. Mask before clipping: half a secret is no longer recognised.
pub(super) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => truncate(text, Limit::Chars(limit.saturating_sub(1)), "…"),
    }
}

fn is_unseen(character: char) -> bool {
    let formatting = matches!(
        character,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}'
    );
    formatting || (character.is_control() && !matches!(character, '\n' | '\t'))
}
