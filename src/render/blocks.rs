//! Helpers that build Markdown lists, paragraphs, sections and folded blocks.

use itertools::Itertools;

use super::inert;

pub const LINE_CHARS: usize = 400;
pub const LIST_ITEMS: usize = 20;
/// Ends a line inside a paragraph. GitLab would otherwise join it with the next.
pub const LINE_BREAK: &str = "  \n";

/// Escapes untrusted text and shortens it to one line.
pub fn line(text: &str) -> String {
    inert::line(text, LINE_CHARS)
}

/// Returns a bullet list of the first `LIST_ITEMS` items, with a count of the rest.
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

/// Returns `body` under a heading, or `None` if it is empty.
pub fn section(title: &str, body: &str) -> Option<String> {
    (!body.is_empty()).then(|| format!("### {title}\n\n{body}"))
}

/// Returns a folded block, or `None` if `body` is empty. `title` is HTML, so it must not contain untrusted text.
pub fn folded(title: &str, body: &str) -> Option<String> {
    (!body.is_empty())
        .then(|| format!("<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>"))
}

/// Joins `lead` and `text`. Text that starts with a code fence goes on a new line, where the fence takes effect.
pub fn after(lead: &str, text: &str) -> String {
    let gap = if text.starts_with("```") { "\n" } else { " " };
    format!("{lead}{gap}{text}")
}
