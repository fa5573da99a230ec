//! Extends a replacement to whole lines, because a forge replaces whole lines.
//!
//! This restores the indentation and the code around the quote, which models often leave out.

use itertools::Itertools;

use crate::review::code::lines::Span;

/// Returns the whole lines that `proposed` could mean, the most likely first.
///
/// `neighbours` is the file's text before and after `span`.
pub fn candidates(
    span: &Span,
    quote: &str,
    proposed: &str,
    neighbours: (&str, &str),
) -> Vec<String> {
    if !span.is_whole() {
        return Vec::from_iter(widened(span, proposed));
    }
    let without_repeats = |lines: &str| without_neighbours(&span.text, lines, neighbours);
    indented(&span.text, quote, &without_repeats(proposed))
        .iter()
        .map(|lines| without_repeats(lines))
        .unique()
        .collect()
}

/// Returns the whole new line for a quote of only part of a line, or `None` if the proposal is ambiguous.
fn widened(span: &Span, proposed: &str) -> Option<String> {
    let before = span.before.trim();
    let after = span.after.trim();
    let proposed = proposed.trim();
    let repeats = [
        (before, proposed.starts_with(before)),
        (after, proposed.ends_with(after)),
    ];
    let mut repeats = repeats
        .into_iter()
        .filter(|(rest, _)| !rest.is_empty())
        .map(|(_, repeated)| repeated);
    match repeats.all_equal_value().ok()? {
        _ if proposed.contains('\n') => None,
        // A bracket or a semicolon may be repeated by chance.
        true if before.len() + after.len() < 3 => None,
        true => Some(format!("{}{proposed}", indentation(&span.text))),
        false => Some(format!("{}{proposed}{}", span.before, span.after)),
    }
}

/// Returns the ways to indent `proposed` like `old`, the most likely first.
///
/// A model may omit the indentation of the first line or of all lines, or copy a wrong one from its own quote.
fn indented(old: &str, quote: &str, proposed: &str) -> Vec<String> {
    let indent = indentation(old);
    let written = indentation(proposed);
    let all_lines = reindented(proposed, written, indent);
    if written == indent {
        // Only the first line may have been indented.
        let (first, rest) = proposed.split_once('\n').unwrap_or((proposed, ""));
        let other_lines = reindented(rest, "", indent).filter(|_| !rest.is_empty());
        let other_lines = other_lines.map(|rest| format!("{first}\n{rest}"));
        let is_shallow = depths(rest).any(|depth| depth == 0) && depths(old).all(|depth| depth > 0);
        return match other_lines {
            Some(other_lines) if is_shallow => vec![other_lines, proposed.to_owned()],
            _ => vec![proposed.to_owned()],
        };
    }
    if !written.is_empty() {
        let is_as_quoted = indentation(quote.trim_start_matches('\n')) == written;
        let has_other_characters = !written.starts_with(indent) && !indent.starts_with(written);
        let is_off_by_one = written.len().abs_diff(indent.len()) == 1 && written.starts_with(' ');
        // Otherwise the new indentation may be the fix.
        let is_mistake = is_as_quoted || has_other_characters || is_off_by_one;
        let as_written = (!is_mistake).then(|| proposed.to_owned());
        return as_written.into_iter().chain(all_lines).collect();
    }
    let (first, rest) = proposed.split_once('\n').unwrap_or((proposed, ""));
    let opens_block = first.trim_end().ends_with([':', '{', '(', '[']);
    let body_is_shallow = opens_block
        && depths(rest)
            .next()
            .is_some_and(|depth| depth <= indent.len());
    let first_line = Some(format!("{indent}{proposed}"));
    let candidates = if body_is_shallow || depths(rest).any(|depth| depth < indent.len()) {
        [all_lines, first_line]
    } else {
        [first_line, all_lines]
    };
    candidates.into_iter().flatten().collect()
}

/// Removes lines from both ends of `new` if they repeat the surrounding code, which would then appear twice.
fn without_neighbours(old: &str, new: &str, (before, after): (&str, &str)) -> String {
    let lines = new.lines().collect_vec();
    let old = old.lines().collect_vec();
    let mut above = before.lines().rev().take(lines.len()).collect_vec();
    above.reverse();
    let below = after.lines().skip(1).take(lines.len()).collect_vec();
    // A closing bracket may be repeated on purpose.
    let has_words = |lines: &[&str]| {
        let is_closer = |line: &str| ["end", "fi", "done"].contains(&line.trim());
        lines
            .iter()
            .any(|line| line.contains(char::is_alphanumeric) && !is_closer(line))
    };
    let start = (1..lines.len())
        .rfind(|&count| above.ends_with(&lines[..count]) && !old.starts_with(&lines[..count]))
        .filter(|&count| has_words(&lines[..count]))
        .unwrap_or(0);
    let end = (start + 1..lines.len())
        .find(|&from| below.starts_with(&lines[from..]) && !old.ends_with(&lines[from..]))
        .filter(|&from| start > 0 || has_words(&lines[from..]))
        .unwrap_or(lines.len());
    lines[start..end].join("\n")
}

/// Replaces the indentation `from` with `to` on every line. Returns `None` if a line does not start with `from`.
pub fn reindented(text: &str, from: &str, to: &str) -> Option<String> {
    let line = |line: &str| match line.trim() {
        "" => Some(String::new()),
        _ => Some(format!("{to}{}", line.strip_prefix(from)?)),
    };
    let lines: Option<Vec<String>> = text.split('\n').map(line).collect();
    Some(lines?.join("\n"))
}

/// Returns the width of the indentation of each line that is not blank.
fn depths(text: &str) -> impl Iterator<Item = usize> {
    text.lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| indentation(line).len())
}

/// Returns the spaces and tabs at the start of the text.
pub fn indentation(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches([' ', '\t']).len()]
}
