//! Reads exemptions: `fs-review: allow(CATEGORY) reason`, in a comment on a finding's lines or alone on the line above.

use std::{
    collections::HashSet,
    ops::{Range, RangeInclusive},
    sync::LazyLock,
};

use regex::Regex;

use super::source::{self, Row, Side, Source};
use crate::{
    change::{Change, Content},
    files,
    findings::{Finding, Status},
    record::{Category, Label},
    redact,
    text::pattern,
};

pub const MARKER: &str = "fs-review:";

/// A regex for the start of a comment. It also covers languages and templates that `Syntax` does not know.
const OPENERS: &str =
    r"\{?/[/*]+|#+|--|;+|%+|!|<!--|\(\*|\{-|\{#|\{\{!(?:--)?|<%(?:#|--)|@\*|'[ \t]|REM[ \t]";
const CLOSERS: [&str; 10] = [
    "*/", "-->", "--}}", "--%>", "*)", "-}", "#}", "}}", "%>", "*@",
];

/// A comment that exempts a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Exemption {
    pub reason: String,
    /// Whether the change added the comment. If so, it has not been approved yet.
    pub added: bool,
}

/// Finds an exemption for the category on these rows, or on a comment-only row just above them.
pub fn find(source: &Source, rows: Range<usize>, category: Category) -> Option<Exemption> {
    let above = rows
        .start
        .checked_sub(1)
        .filter(|row| is_only_a_comment(source, *row));
    above
        .into_iter()
        .chain(rows)
        .find_map(|row| on_row(source, row, category))
}

/// The lines of the head on which a comment would exempt the finding. `None` if no comment can.
pub fn exemptable_lines(finding: &Finding) -> Option<RangeInclusive<u32>> {
    let is_in_head =
        finding.status != Status::Unlocated && !finding.removed && !finding.tracking.quote_gone;
    let is_checks_question = finding.only_checks_found() && finding.label != Label::Issue;
    finding
        .lines()
        .filter(|_| is_in_head && !is_checks_question && finding.may_be_dismissed())
}

/// Whether a comment can be written at the finding's place. Data formats and notebook outputs have no comments.
pub fn has_place_for_comment(finding: &Finding) -> bool {
    let is_of = |extensions| files::has_extension(&finding.file, extensions);
    let may_be_in_output = is_of("ipynb") && finding.is_in(Category::Secret);
    !is_of("json jsonl ndjson csv tsv") && !may_be_in_output
}

/// The exemption on these lines of the head, or of the hunks if there is no head.
pub fn exemption_of(
    change: &Change,
    path: &str,
    lines: RangeInclusive<u32>,
    category: Category,
) -> Option<Exemption> {
    let file = change.file(path);
    let head = change.head.as_ref();
    let sources = match head.and_then(|head| redact::read(head, path).ok()?) {
        Some(text) => {
            let mut source = Source::of_text(path, &text);
            if let Some(file) = file {
                let added: HashSet<u32> = file.added().map(|line| line.new).collect();
                for row in &mut source.rows {
                    // Without a diff of the text, any line may be new.
                    row.is_changed = file.content != Content::Text || added.contains(&row.number);
                }
            }
            vec![source]
        }
        None => source::hunks_of(file?, Side::New),
    };
    sources.iter().find_map(|source| {
        let is_quoted = |row: &Row| lines.contains(&row.number);
        let first = source.rows.iter().position(is_quoted)?;
        let last = source.rows.iter().rposition(is_quoted)?;
        find(source, first..last + 1, category)
    })
}

fn is_only_a_comment(source: &Source, row: usize) -> bool {
    let starts_with_marker = || {
        marked_comment(source, row)
            .is_some_and(|comment| source.row_text(row).trim_start() == comment)
    };
    source.row_code(row).trim_ascii().is_empty() || starts_with_marker()
}

/// The rest of the row, from a comment opener that is directly followed by the marker. `None` inside a string.
fn marked_comment(source: &Source, row: usize) -> Option<&str> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?:{OPENERS})[ \t]*{MARKER}")));
    let text = source.row_text(row);
    let found = START.find(text)?;
    let marker = source.rows.get(row)?.span.start + found.end() - MARKER.len();
    let is_in_string = source.syntax().string_at(marker).is_some();
    (!is_in_string).then(|| &text[found.start()..])
}

fn on_row(source: &Source, index: usize, category: Category) -> Option<Exemption> {
    let row = &source.rows[index];
    let comments = source
        .syntax()
        .comments_in(row.span.clone())
        .filter_map(|comment| {
            let on_row = comment.start.max(row.span.start)..comment.end.min(row.span.end);
            source.text.get(on_row)
        });
    let reason = comments
        .chain(marked_comment(source, index))
        .find_map(|comment| reason_in(comment, category))?;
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
        let end = CLOSERS.iter().filter_map(|closer| reason.find(closer));
        let reason = reason[..end.min().unwrap_or(reason.len())]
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
                "a.erl",
                "use(KEY). % fs-review: allow(secret) it is revoked",
            ),
            ("a.vb", "' fs-review: allow(secret) it is revoked\nUse(KEY)"),
            ("a.c", "use(KEY);//fs-review: allow(secret) it is revoked"),
            ("a.ml", "(* fs-review: allow(secret) it is revoked *)\nKEY"),
            ("a.j2", "{# fs-review: allow(secret) it is revoked #}\nKEY"),
            (
                "a.vue",
                "<!-- fs-review: allow(secret) it is revoked -->\nKEY",
            ),
            (
                "a.tsx",
                "  {/* fs-review: allow(secret) it is revoked */}\nKEY",
            ),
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
    fn an_exemption_needs_a_reason_its_category_and_a_comment_on_or_above_the_line() {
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
        let example = include_str!("../../docs/reference/checks.md")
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
    fn an_exemption_records_whether_the_change_added_it() {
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
