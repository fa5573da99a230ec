//! Helpers for plain text.

use std::{borrow::Cow, fmt::Display};

use itertools::Itertools;
use regex::Regex;

/// Returns the name in `known` that is most similar to `typed`, if the similarity (from 0 to 1) is above `threshold`.
pub fn nearest<'a>(typed: &str, known: &[&'a str], threshold: f64) -> Option<&'a str> {
    let similarity = |name: &&str| strsim::jaro_winkler(typed, name);
    known
        .iter()
        .copied()
        .max_by(|one, other| similarity(one).total_cmp(&similarity(other)))
        .filter(|name| similarity(name) > threshold)
}

/// Decodes a file as UTF-8, or in the encoding that its byte-order mark names.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Splits Markdown into its front matter, which may be empty, and its body. `None` if the front matter never ends.
///
/// The front matter keeps its opening `---`, so its lines keep their numbers.
pub fn split_front_matter(content: &str) -> Option<(&str, &str)> {
    let mut lines = content.split_inclusive('\n').scan(0, |offset, line| {
        let start = std::mem::replace(offset, *offset + line.len());
        Some((start..*offset, line.trim_end()))
    });
    if lines
        .find(|(_, line)| !line.is_empty())
        .is_none_or(|(_, line)| line != "---")
    {
        return Some(("", content.trim()));
    }
    let (fence, _) = lines.find(|(_, line)| *line == "---")?;
    Some((&content[..fence.start], content[fence.end..].trim()))
}

#[derive(Clone, Copy)]
pub enum Limit {
    Bytes(usize),
    Chars(usize),
}

/// Keeps the start of `text` up to `limit`, and adds `mark` if anything was cut. The mark does not count towards the
/// limit. Mask secrets first, because half a secret is not recognised.
pub fn truncate<'a>(text: &'a str, limit: Limit, mark: &str) -> Cow<'a, str> {
    let end = match limit {
        Limit::Bytes(bytes) => text.floor_char_boundary(bytes),
        Limit::Chars(chars) => text
            .char_indices()
            .nth(chars)
            .map_or(text.len(), |(at, _)| at),
    };
    if end == text.len() {
        text.into()
    } else {
        format!("{}{mark}", &text[..end]).into()
    }
}

/// Compiles a constant regex. Avoid `(?i)` on large classes such as `[^\S\n]`: case folding one takes longer than the
/// whole commit hook.
#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and tests use each"
)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Clears the boxes of a Markdown task list. Ticking a box does not change what a text asks for.
pub fn unticked(markdown: &str) -> String {
    markdown.replace(" [x]", " [ ]").replace(" [X]", " [ ]")
}

/// Lists the first `shown` of `total` names, and says how many more there are.
pub fn some_of(
    names: impl IntoIterator<Item = impl Display>,
    shown: usize,
    total: usize,
) -> String {
    let named = names.into_iter().take(shown).collect_vec();
    match total.saturating_sub(named.len()) {
        more if more > 0 && !named.is_empty() => {
            format!("{} and {more} more", named.iter().join(", "))
        }
        _ => named.iter().join(", "),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Limit::Bytes(4), "aéb")]
    #[case(Limit::Bytes(2), "a…")]
    #[case(Limit::Chars(3), "aéb")]
    #[case(Limit::Chars(2), "aé…")]
    #[case(Limit::Chars(0), "…")]
    fn text_is_cut_between_characters(#[case] limit: Limit, #[case] expected: &str) {
        assert_eq!(truncate("aéb", limit, "…"), expected);
    }
}
