//! Escapes the forges' shorthand: `#1`, `!1`, `~label`, `%milestone`, `:smile:` and the like.
//!
//! GitLab honours a backslash before its own signs. GitHub looks for references and emoji in the rendered text, so
//! only a code span or a zero-width space stops it.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::text::pattern;

/// What to write for the shorthand that starts `rest`, and how many bytes of `rest` that stands for.
pub fn escape<'a>(before: &str, rest: &'a str, in_url: bool) -> Option<(Cow<'a, str>, usize)> {
    static EMOJI: LazyLock<Regex> = LazyLock::new(|| pattern(r"^:[a-z0-9_+-]{1,60}:"));
    let sign = rest.chars().next()?;
    let after = &rest[sign.len_utf8()..];
    let precedes_digit = after.starts_with(|next: char| next.is_ascii_digit());
    let follows_word = before.ends_with(|last: char| last.is_alphanumeric() || last == ':');
    let with_backslash = || format!("\\{sign}");
    let with_gap = || format!("{sign}&#8203;");
    let written = match sign {
        '#' | '!' if precedes_digit => {
            let tail = after.trim_start_matches(|next: char| next.is_ascii_digit());
            let reference = &rest[..rest.len() - tail.len()];
            let stands_alone = (before.is_empty() || before.ends_with([' ', '(']))
                && tail
                    .trim_start_matches(['.', ',', ';', ':', '?', ')'])
                    .chars()
                    .next()
                    .is_none_or(|next| next == ' ');
            // Unlike a zero-width space, a code span can be copied and searched for.
            if stands_alone && !in_url {
                return Some((format!("`{reference}`").into(), reference.len()));
            }
            with_gap()
        }
        '-' if precedes_digit && (before.ends_with("GH") || before.ends_with("gh")) => with_gap(),
        ':' if !follows_word && EMOJI.is_match(rest) => with_gap(),
        '$' | '&' if precedes_digit => with_backslash(),
        '%' if after.starts_with(|next: char| next.is_alphanumeric() || next == '"') => {
            with_backslash()
        }
        '~' if after.starts_with(|next: char| next != ' ') || before.ends_with('~') => {
            with_backslash()
        }
        _ => return None,
    };
    Some((written.into(), 1))
}
