//! The building blocks of our Markdown.

use itertools::Itertools;

use super::inert;

pub const LINE_CHARS: usize = 400;
pub const LIST_ITEMS: usize = 20;
/// Ends a line inside a paragraph. GitLab would otherwise join it with the next.
pub const LINE_BREAK: &str = "  \n";

/// Untrusted text on one line.
pub fn line(text: &str) -> String {
    inert::line(text, LINE_CHARS)
}

/// A list of the first items, and a count of the others.
pub fn list(items: impl IntoIterator<Item = String, IntoIter: ExactSizeIterator>) -> String {
    let items = items.into_iter();
    let more = items
        .len()
        .checked_sub(LIST_ITEMS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    items
        .take(LIST_ITEMS)
        .chain(more)
        .map(|item| format!("- {item}"))
        .join("\n")
}

/// Joins the blocks that are present and not empty.
pub fn paragraphs(blocks: impl IntoIterator<Item = Option<String>>) -> String {
    let present = blocks.into_iter().flatten();
    present.filter(|block| !block.is_empty()).join("\n\n")
}

pub fn section(title: &str, body: &str) -> Option<String> {
    (!body.is_empty()).then(|| format!("### {title}\n\n{body}"))
}

/// A folded block. `title` is HTML, so it must hold no untrusted text.
pub fn folded(title: &str, body: &str) -> Option<String> {
    (!body.is_empty())
        .then(|| format!("<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>"))
}

/// Puts `text` after `lead`. A fence opens a code block only at the start of a line.
pub fn after(lead: &str, text: &str) -> String {
    let gap = if text.starts_with("```") { "\n" } else { " " };
    format!("{lead}{gap}{text}")
}
