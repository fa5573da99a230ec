//! `fs-review: allow(CATEGORY) reason`, in a comment on a finding's lines or on a line of its own just above.

use std::ops::{Range, RangeInclusive};

use super::{
    FileKind,
    source::{self, Side, Source},
};
use crate::{
    change::{Change, FileChange},
    record::Category,
    redact,
};

pub const MARKER: &str = "fs-review:";

#[derive(Clone, Debug, PartialEq)]
pub struct Exemption {
    pub reason: String,
    /// The change itself wrote it, so nobody has agreed to it yet.
    pub added: bool,
}

pub fn find(source: &Source, rows: Range<usize>, category: Category) -> Option<Exemption> {
    let above = rows
        .start
        .checked_sub(1)
        .filter(|row| source.row_code(*row).trim_ascii().is_empty());
    above
        .into_iter()
        .chain(rows)
        .find_map(|row| on_row(source, row, category))
}

/// The exemption on these lines of the head, for a finding that no check reported. `change` is masked.
pub fn exemption_of(
    change: &Change,
    path: &str,
    lines: RangeInclusive<u32>,
    category: Category,
) -> Option<Exemption> {
    let text = change.head.as_ref()?.text(path).ok()??;
    let untouched = FileChange::default();
    let whole = source::whole_file(
        change.file(path).unwrap_or(&untouched),
        &redact::mask(&text),
    )?;
    let source = Source::new(FileKind::of(path), &whole, Side::New);
    let first = source
        .rows
        .iter()
        .position(|row| lines.contains(&row.number))?;
    let last = source
        .rows
        .iter()
        .rposition(|row| lines.contains(&row.number))?;
    find(&source, first..last + 1, category)
}

fn on_row(source: &Source, row: usize, category: Category) -> Option<Exemption> {
    let row = &source.rows[row];
    let reason = source
        .syntax()
        .comments_in(row.span.clone())
        .find_map(|comment| {
            reason_in(
                source
                    .text
                    .get(comment.start.max(row.span.start)..comment.end.min(row.span.end))?,
                category,
            )
        })?;
    Some(Exemption {
        reason: redact::mask(reason).into_owned(),
        added: row.is_changed,
    })
}

fn reason_in(comment: &str, category: Category) -> Option<&str> {
    comment.split(MARKER).skip(1).find_map(|directive| {
        let (categories, reason) = directive
            .trim_start()
            .strip_prefix("allow(")?
            .split_once(')')?;
        let reason = reason
            .trim_end_matches("*/")
            .trim_end_matches("-->")
            .trim_start_matches([' ', ':', '-'])
            .trim();
        let is_named = categories
            .split(',')
            .any(|name| name.trim().parse() == Ok(category));
        (is_named && reason.contains(char::is_alphanumeric)).then_some(reason)
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        checks::testing::{added, edited},
        redact::testing::github_token,
    };

    fn reason(path: &str, text: &str) -> Option<String> {
        added(path, &text.replace("KEY", &github_token()))
            .remove(0)
            .exemption
            .map(|exemption| exemption.reason)
    }

    #[test]
    fn a_comment_on_the_line_or_above_exempts_it() {
        let cases = [
            (
                "a.py",
                "use('KEY')  # fs-review: allow(secret) it is revoked",
            ),
            (
                "a.go",
                "// fs-review: allow(disabled-test, secret): it is revoked\r\nuse(`KEY`)\r\n",
            ),
            (
                "a.ts",
                "use('KEY') /* fs-review: allow(secret) it is revoked */",
            ),
            ("a.yaml", "a: KEY # fs-review: allow(secret) it is revoked"),
            (
                "a.md",
                "<!-- fs-review: allow(secret) it is revoked -->\nKEY",
            ),
        ];
        for (path, text) in cases {
            assert_eq!(
                reason(path, text).as_deref(),
                Some("it is revoked"),
                "{path}"
            );
        }
    }

    #[test]
    fn it_needs_a_comment_a_reason_the_category_and_the_place() {
        let cases = [
            "use('KEY') // fs-review: allow(secret)",
            "use('KEY') /* fs-review: allow(secret) */ + more",
            "use('KEY') // fs-review: allow(disabled-test) why",
            "use('KEY', '// fs-review: allow(secret) why')",
            "// fs-review: allow(secret) why\n\nuse('KEY')",
            "other() // fs-review: allow(secret) why\nuse('KEY')",
        ];
        for text in cases {
            assert_eq!(reason("a.js", text), None, "{text}");
        }
    }

    #[test]
    fn the_example_in_the_docs_is_exempt() {
        let example = include_str!("../../docs/checks.md")
            .split("```sql")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        let raised = added("migrations/0008_tidy.sql", example);
        assert_eq!(
            raised[0].exemption.as_ref().unwrap().reason,
            "copied to refunds by 0007, unused since 2.4"
        );
    }

    #[test]
    fn it_says_whether_the_change_wrote_it() {
        let comment = "# fs-review: allow(secret) why\n";
        let after = format!("{comment}use('{}')\n", github_token());
        let is_added = |before| {
            edited("a.py", before, &after)
                .remove(0)
                .exemption
                .unwrap()
                .added
        };
        assert!(is_added("") && !is_added(comment));
    }
}
