//! Makes a proposed replacement right for the whole lines that a forge will swap for it, or drops it.

use itertools::Itertools;

use super::lines::{Span, normalise, split_margin};
use crate::redact::{is_masked, mask};

pub fn fit(span: &Span, quote: &str, proposed: &str) -> Option<String> {
    let proposed = proposed.lines().join("\n");
    let proposed = proposed.trim_matches('\n');
    // Applying it would write a mask over the real secret, or publish a new one.
    let touches_secret = is_masked(&span.text) || is_masked(proposed) || mask(proposed) != proposed;
    let quote_is_exact = normalise(&span.text).contains(&normalise(quote));
    let has_margins = proposed
        .lines()
        .any(|line| split_margin(line).1 != line || line.starts_with("```"));
    if proposed.trim().is_empty() || touches_secret || (!quote_is_exact && has_margins) {
        return None;
    }
    let fitted = if span.is_whole() {
        indented(span, quote, proposed)
    } else {
        widened(span, proposed)?
    };
    (fitted.trim_end() != span.text.trim_end()).then_some(fitted)
}

/// Only part of a line was quoted.
fn widened(span: &Span, proposed: &str) -> Option<String> {
    let (before, after, proposed) = (span.before.trim(), span.after.trim(), proposed.trim());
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

/// A model that leaves the indentation out of its quote leaves it out of the replacement too: of its first line, or of
/// all of them.
fn indented(span: &Span, quote: &str, proposed: &str) -> String {
    let indent = indentation(&span.text);
    if quote.trim_start_matches('\n').starts_with(indent) || !indentation(proposed).is_empty() {
        return proposed.to_owned();
    }
    let (first, rest) = proposed.split_once('\n').unwrap_or((proposed, ""));
    let mut depths = rest
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| indentation(line).len());
    let opens_block = first.trim_end().ends_with([':', '{', '(', '[']);
    let body_is_shallow = opens_block
        && depths
            .clone()
            .next()
            .is_some_and(|depth| depth <= indent.len());
    if body_is_shallow || depths.any(|depth| depth < indent.len()) {
        return proposed
            .lines()
            .map(|line| {
                if line.is_empty() {
                    String::new()
                } else {
                    format!("{indent}{line}")
                }
            })
            .join("\n");
    }
    format!("{indent}{proposed}")
}

fn indentation(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches([' ', '\t']).len()]
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::lines::SearchableLines, fit};

    #[rstest]
    #[case("    x = f(a) + 1", "    x = g(a)\r\n", Some("    x = g(a)"))]
    #[case("x = f(a) + 1", "x = g(a)", Some("    x = g(a)"))]
    #[case("x = f(a) + 1", "if a:\n    x = 1", Some("    if a:\n        x = 1"))]
    #[case("x = f(a) + 1", "y = 1\nx = y", Some("    y = 1\n    x = y"))]
    #[case("x = f(a) + 1", "y = 1\n    x = y", Some("    y = 1\n    x = y"))]
    #[case("f(a)", "g(a)", Some("    x = g(a) + 1"))]
    #[case("f(a)", "x = g(a) + 1", Some("    x = g(a) + 1"))]
    #[case("f(a)", "x = g(a)", None)]
    #[case("f(a)", "g(\na)", None)]
    #[case("f(a)", "f(a)", None)]
    #[case("x = f(a) + 1", "", None)]
    fn a_replacement_is_right_for_whole_lines(
        #[case] quote: &str,
        #[case] new: &str,
        #[case] fitted: Option<&str>,
    ) {
        let span = SearchableLines::new(1, ["    x = f(a) + 1"])
            .find(quote)
            .remove(0);
        assert_eq!(fit(&span, quote, new).as_deref(), fitted);
    }
}
