//! Another reviewer's own text.

use itertools::Itertools;

use crate::{
    render::{inert, room::Room},
    state::Review,
};

/// Quotes the notes of an imported review. They hold its whole text, which may say what no finding does.
pub fn quoted_text(review: &Review, room: Room) -> Option<String> {
    let said = review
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
    let said = said
        .lines()
        .map(|line| heading(line).map_or(line.to_owned(), |title| format!("**{title}**\n")))
        .join("\n");
    let text = inert::markdown_with_bold(&inert::clip(&inert::plain(&said), room.chars));
    // Quoted, so that no line of its code can pass for the start of the history.
    (!text.is_empty()).then(|| text.lines().map(|line| format!("> {line}")).join("\n"))
}
