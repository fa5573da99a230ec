//! Shows a finding's replacement as a diff in the terminal. anstream strips the ANSI styles where they are not wanted.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use similar::{Algorithm, ChangeTag, DiffOp, capture_diff_slices, group_diff_ops};

use super::inert;

const CONTEXT_LINES: usize = 2;
const LINE_CHARS: usize = 400;
/// The spaces that replace a tab, as many as in the excerpt above the diff.
const TAB: &str = "    ";
const HELP: Style = AnsiColor::BrightCyan.on_default().bold();
const GUTTER: Style = AnsiColor::BrightBlue.on_default().bold();

struct Row {
    tag: ChangeTag,
    number: usize,
    text: String,
}

/// Shows what `replacement` removes from `quote`, which starts at `first_line`, and what it adds.
///
/// A removed line has its present number, and any other line the number that it will have. `None` if nothing changes.
pub fn suggested_change(quote: &str, replacement: &str, first_line: u32) -> Option<String> {
    let quote = inert::plain(quote);
    let replacement = inert::plain(replacement);
    let old = lines(&quote);
    let new = lines(&replacement);
    let looks_the_same = old
        .iter()
        .copied()
        .map(shown)
        .eq(new.iter().copied().map(shown));
    let rows = |edits: &Vec<DiffOp>| {
        let changes = edits.iter().flat_map(|edit| edit.iter_changes(&old, &new));
        changes
            .map(|change| {
                let index = change.new_index().or(change.old_index());
                let text = if looks_the_same && change.tag() != ChangeTag::Equal {
                    with_visible_spaces(change.value())
                } else {
                    shown(change.value())
                };
                Row {
                    tag: change.tag(),
                    number: (first_line as usize).saturating_add(index.unwrap_or_default()),
                    text,
                }
            })
            .collect_vec()
    };
    let edits = capture_diff_slices(Algorithm::Myers, &old, &new);
    let hunks = group_diff_ops(edits, CONTEXT_LINES);
    let hunks = hunks.iter().map(rows).collect_vec();
    let last_number = hunks.iter().flatten().map(|row| row.number).max()?;
    let width = last_number.to_string().len();
    let body = hunks
        .iter()
        .map(|rows| rows.iter().map(|row| row.render(width)).join("\n"))
        .join(&format!("\n{GUTTER}...{GUTTER:#}\n"));
    let edge = format!("{:width$} {GUTTER}|{GUTTER:#}", "");
    Some(format!(
        "{HELP}help{HELP:#}: suggested change\n{edge}\n{body}\n{edge}"
    ))
}

impl Row {
    fn render(&self, width: usize) -> String {
        let (sign, style) = match self.tag {
            ChangeTag::Delete => ('-', AnsiColor::BrightRed.on_default()),
            ChangeTag::Insert => ('+', AnsiColor::BrightGreen.on_default()),
            ChangeTag::Equal => ('|', Style::new()),
        };
        let text = inert::escape_log_commands(&inert::clip(&self.text, LINE_CHARS));
        let line = format!("{sign} {text}");
        format!(
            "{GUTTER}{:>width$}{GUTTER:#} {style}{}{style:#}",
            self.number,
            line.trim_end()
        )
    }
}

/// Splits text as a forge splits a suggestion: a final line break adds no line, and empty text has none.
fn lines(text: &str) -> Vec<&str> {
    match text.strip_suffix('\n').unwrap_or(text) {
        "" => Vec::new(),
        text => text.split('\n').collect(),
    }
}

fn shown(line: &str) -> String {
    line.trim_end().replace('\t', TAB)
}

/// Marks tabs and trailing spaces, for a change that could not be seen otherwise.
fn with_visible_spaces(line: &str) -> String {
    let text = line.trim_end_matches(' ');
    let spaces = "·".repeat(line.len() - text.len());
    format!("{}{spaces}", text.replace('\t', "→   "))
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::split("a; b", "a;\nb", &["5 - a; b", "5 + a;", "6 + b"])]
    #[case::join("a\nb", "a b", &["5 - a", "6 - b", "5 + a b"])]
    #[case::insertion_before("a", "b\na", &["5 + b", "6 | a"])]
    #[case::insertion_after("a", "a\nb\n", &["5 | a", "6 + b"])]
    #[case::blank_line("a\nb", "a\n\nb", &["5 | a", "6 +", "7 | b"])]
    #[case::deletion("a\nb", "", &["5 - a", "6 - b"])]
    #[case::deletion_inside("a\nb\nc", "a\nc", &["5 | a", "6 - b", "6 | c"])]
    #[case::indentation("a", "  a", &["5 - a", "5 +   a"])]
    #[case::tab_to_spaces("\ta", "    a", &["5 - →   a", "5 +     a"])]
    #[case::trailing_space("a ", "a", &["5 - a·", "5 + a"])]
    #[case::addition_inside_a_line("f(a)", "f(a, b)", &["5 - f(a)", "5 + f(a, b)"])]
    #[case::line_endings("a\r\nb\r\n", "a\nc", &["5 | a", "6 - b", "6 + c"])]
    #[case::far_apart(
        "a\n1\n2\n3\n4\n5\nb",
        "1\n2\n3\n4\n5\nc",
        &[" 5 - a", " 5 | 1", " 6 | 2", "...", " 8 | 4", " 9 | 5", "11 - b", "10 + c"]
    )]
    fn removed_and_added_lines_are_shown_with_their_numbers(
        #[case] quote: &str,
        #[case] replacement: &str,
        #[case] expected: &[&str],
    ) {
        let text = strip_str(&suggested_change(quote, replacement, 5).unwrap()).to_string();
        let rows = text.lines().skip(2).collect_vec();
        assert_eq!(&rows[..rows.len() - 1], expected);
    }

    #[test]
    fn a_replacement_that_changes_nothing_is_not_shown() {
        assert_eq!(suggested_change("a", "a\n", 5), None);
        assert_eq!(suggested_change("", "", u32::MAX), None);
    }
}
