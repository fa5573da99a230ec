//! Parses a sticky comment that we or fullsend's review agent wrote.

use std::sync::LazyLock;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::{HISTORY_END, HISTORY_START, MARKER, NAME_PREFIX, PROMPT_START, STATE_PREFIX};
use crate::text::pattern;

/// The parts of an existing sticky comment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParsedSticky {
    /// The name of the job that wrote it.
    pub name: Option<String>,
    /// The commit that it is about.
    pub head: Option<String>,
    /// The review's text, without markers and the prompt for a coding agent. It can become an entry of the history.
    pub visible: String,
    /// The line that holds the state. It is not checked here, and may be forged.
    pub hidden: Option<String>,
    /// Earlier reviews, the newest first.
    pub history: Vec<String>,
}

/// Parses a sticky comment of ours or of fullsend, or returns `None` for any other comment.
///
/// The marker must be the first line, so that a comment that quotes it does not count.
pub fn parse_sticky(body: &str) -> Option<ParsedSticky> {
    static HEAD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:<!-- )?\*\*Head SHA:\*\* `?([0-9a-f]{7,64})\b"));
    let lines = body.trim_start_matches('\u{feff}').lines().collect_vec();
    let (_, lines) = lines
        .split_first()
        .filter(|(first, _)| first.trim_end() == MARKER)?;
    let (current, history) = lines.split_at(next_entry(lines));
    let review = current.split(|line| line.trim_end() == PROMPT_START).next();
    let name = current.iter().take(2).find_map(|line| {
        line.strip_prefix(NAME_PREFIX)?
            .trim_end()
            .strip_suffix(" -->")
    });
    Some(ParsedSticky {
        name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()),
        head: current
            .iter()
            .find_map(|line| Some(HEAD.captures(line)?[1].to_owned())),
        visible: without_markers(review.unwrap_or_default()),
        hidden: current
            .iter()
            .find(|line| line.starts_with(STATE_PREFIX))
            .map(|line| line.trim_end().to_owned()),
        history: entries(history),
    })
}

/// Returns the index of the line that starts the next history entry, or the number of lines if there is none.
fn next_entry(lines: &[&str]) -> usize {
    let opens = |at: &usize| match &lines[*at..] {
        ["<details>", title, ..] => title.starts_with("<summary>Previous run"),
        [line, ..] => *line == HISTORY_START || line.starts_with("<details><summary>Previous run"),
        [] => false,
    };
    (0..lines.len()).find(opens).unwrap_or(lines.len())
}

/// Returns the text of each history entry.
fn entries(mut lines: &[&str]) -> Vec<String> {
    let mut entries = Vec::new();
    while let Some((first, rest)) = lines.split_first() {
        let title_lines = usize::from(*first == "<details>");
        let rest = rest.get(title_lines..).unwrap_or_default();
        let start = rest.iter().find(|line| !line.is_empty());
        let end = if *first == HISTORY_START || start == Some(&HISTORY_START) {
            let end = rest
                .iter()
                .position(|line| *line == HISTORY_END)
                .unwrap_or(rest.len());
            entries.push(without_markers(&rest[..end]));
            end
        } else {
            let end = next_entry(rest);
            entries.push(legacy_entry(&rest[..end]));
            end
        };
        lines = &rest[end + next_entry(&rest[end..])..];
    }
    entries.retain(|entry| !entry.is_empty());
    entries
}

/// Returns the text of an entry in fullsend's older format, which nests entries and has no start and end markers.
///
/// The closing tags at its end, of the entry itself and of those around it, are removed.
fn legacy_entry(lines: &[&str]) -> String {
    let text = without_markers(lines);
    let surplus = text
        .matches("</details>")
        .count()
        .saturating_sub(text.matches("<details").count());
    (0..surplus)
        .fold(text.as_str(), |text, _| {
            text.strip_suffix("</details>").unwrap_or(text).trim_end()
        })
        .to_owned()
}

fn without_markers(lines: &[&str]) -> String {
    lines
        .iter()
        .filter(|line| !line.starts_with("<!--"))
        .join("\n")
        .trim()
        .to_owned()
}
