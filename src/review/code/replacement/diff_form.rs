//! Parses a replacement that the model wrote as a diff of the quoted lines.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::placing::{indentation, reindented};
use crate::text::pattern;

/// The form of a proposed replacement.
pub enum Proposal {
    /// It is not a diff.
    Code,
    /// Every line starts with `+`. Holds the lines without that sign.
    OnlyAdded(String),
    /// It is a diff. Holds the old lines with the diff applied.
    Applied(String),
    /// It is a diff that does not apply to the old lines.
    Unclear,
}

/// Detects whether `new` is a diff of the `old` lines, and applies it if so.
pub fn parse(old: &str, new: &str) -> Proposal {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:@@.*@@|@@$|diff --git |index [0-9a-f]+\.\.|--- \S|\+\+\+ \S|\\ No newline)")
    });
    let starts_a_line =
        |text: &str, sign| text.lines().any(|line| line.trim_start().starts_with(sign));
    let has_header = new
        .lines()
        .any(|line| line.starts_with("@@ ") || line.starts_with("+++ "));
    let rows = new
        .trim_matches('\n')
        .lines()
        .filter(|line| !(has_header && HEADER.is_match(line)))
        .map(Row::of)
        .collect_vec();
    let has = |sign| rows.iter().any(|row| row.sign == sign);
    let is_only_added = rows.iter().all(|row| row.sign == Sign::Added);
    let old_lines = old.lines().collect_vec();
    if is_only_added && !starts_a_line(old, '+') && !new.starts_with("++") {
        return Proposal::OnlyAdded(rows.iter().map(|row| row.text).join("\n"));
    }
    let removes_old_line = rows.iter().any(|row| {
        row.sign == Sign::Removed && old_lines.iter().any(|line| line.trim() == row.text.trim())
    });
    let adds = has(Sign::Added) && (removes_old_line || !starts_a_line(old, '+'));
    // A list item has one space after its dash.
    let has_removed_line = removes_old_line || new.lines().any(|line| line.starts_with("-  "));
    let removes = has_removed_line && !starts_a_line(old, '-');
    if !has_header && !adds && !removes {
        return Proposal::Code;
    }
    apply(&old_lines, &rows).map_or(Proposal::Unclear, Proposal::Applied)
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Context,
    Added,
    Removed,
}

struct Row<'a> {
    sign: Sign,
    text: &'a str,
}

impl<'a> Row<'a> {
    fn of(line: &'a str) -> Self {
        let (sign, text) = match line.split_at_checked(1) {
            Some(("+", text)) => (Sign::Added, text),
            Some(("-", text)) => (Sign::Removed, text),
            Some((" ", text)) => (Sign::Context, text),
            _ => (Sign::Context, line),
        };
        Self { sign, text }
    }
}

/// Applies the rows to the old lines, ignoring the rows' indentation and any context outside the old lines.
fn apply(old: &[&str], rows: &[Row]) -> Option<String> {
    let is_change = |row: &Row| row.sign != Sign::Context;
    let mut first = rows.iter().position(is_change)?;
    let mut last = rows.iter().rposition(is_change)?;
    // A pure insertion needs one line of context, to say where it goes.
    if rows.iter().all(|row| row.sign != Sign::Removed) {
        let is_old = |row: &Row| old.iter().any(|line| line.trim() == row.text.trim());
        if first > 0 && is_old(&rows[first - 1]) {
            first -= 1;
        } else if rows.get(last + 1).is_some_and(is_old) {
            last += 1;
        }
    }
    let rows = &rows[first..=last];
    let side = |without| rows.iter().filter(move |row| row.sign != without);
    let before = side(Sign::Added).map(|row| row.text).collect_vec();
    let written_indent = indentation(before.first()?);
    let is_before = |lines: &[&str]| {
        let mut pairs = lines.iter().zip(&before);
        pairs.all(|(line, row)| line.trim() == row.trim())
    };
    let places = old.windows(before.len()).positions(is_before);
    let start = places.exactly_one().ok()?;
    let mut kept = old[start..].iter();
    let mut lines = old[..start]
        .iter()
        .map(|line| line.to_string())
        .collect_vec();
    for row in rows {
        match row.sign {
            Sign::Context => lines.push(kept.next()?.to_string()),
            Sign::Removed => _ = kept.next(),
            Sign::Added => lines.push(reindented(
                row.text,
                written_indent,
                indentation(old[start]),
            )?),
        }
    }
    lines.extend(kept.map(|line| line.to_string()));
    Some(lines.join("\n"))
}
