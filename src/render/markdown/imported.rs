//! Quotes the text of an imported review.

use itertools::Itertools;

use crate::{
    render::{fit::SizeLimits, inert},
    state::Review,
};

/// Returns the notes of an imported review as a block quote. They hold its whole text, which may go beyond its
/// findings.
pub fn quoted_text(review: &Review, limits: SizeLimits) -> Option<String> {
    let notes = review
        .notes
        .iter()
        .filter(|note| note.trim().trim_end_matches('.') != "Looks good to me")
        .join("\n\n");
    let heading = |line: &str| {
        Some(
            line.strip_prefix("##")?
                .trim_start_matches('#')
                .strip_prefix(' ')?
                .trim()
                .to_owned(),
        )
    };
    let notes = notes
        .lines()
        .map(|line| heading(line).map_or(line.to_owned(), |title| format!("**{title}**\n")))
        .join("\n");
    let text = inert::markdown_with_bold(&inert::clip(&inert::plain(&notes), limits.chars));
    // In a block quote, no line of the text can be parsed as the start of the history.
    (!text.is_empty()).then(|| text.lines().map(|line| format!("> {line}")).join("\n"))
}
