//! Findings that need no model. `docs/checks.md` lists them, and says how their certainty was measured.

mod check;
mod destructive_migration;
mod disabled_test;
mod exemption;
mod file_kind;
mod hidden_unicode;
mod secret;
mod source;
mod swallowed_error;
mod syntax;
#[cfg(test)]
mod testing;

use std::collections::HashMap;

pub(crate) use check::{Check, Form, Hit};
pub use exemption::{Exemption, MARKER as EXEMPTION_MARKER, exemption_of};
pub use file_kind::FileKind;
use itertools::Itertools;
use source::{Side, Source};

use crate::{
    change::{FileChange, Status},
    digest::short_digest,
    findings::{self, Finding},
    git::Tree,
    record::{Label, Verification},
    redact,
};

const CHECKS: [Check; 5] = [
    secret::CHECK,
    destructive_migration::CHECK,
    swallowed_error::CHECK,
    disabled_test::CHECK,
    hidden_unicode::CHECK,
];

/// More findings of one check in one file are reported together, as one.
const MAX_PER_FILE: usize = 20;
const MAX_QUOTED_LINES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Raised {
    pub finding: Finding,
    pub exemption: Option<Exemption>,
}

/// The same for code that was moved, indented or quoted differently.
type Identity = (String, Vec<u8>);

/// Takes the change before it is masked. With `head`, hunks are read in the context of their whole file.
pub fn run(files: &[&FileChange], head: Option<&Tree>) -> Vec<Raised> {
    let mut raised = Vec::new();
    // Most changes raise nothing, and then their old side is never read.
    let mut taken_out = CHECKS.map(|_| None);
    for file in files {
        let hunks = hunks_of(file, Side::New);
        for (check, taken_out) in CHECKS.iter().zip(&mut taken_out) {
            let sources = check.sources(file, &hunks, head, Side::New);
            let found = sources
                .iter()
                .flat_map(|source| check.touched_hits(source).map(move |hit| (source, hit)));
            let is_new = |(source, hit): &(&Source, Hit)| {
                let taken_out = taken_out.get_or_insert_with(|| check.taken_out(files, head));
                taken_out
                    .get_mut(&hit.identity(source))
                    .filter(|left| **left > 0)
                    .map(|left| *left -= 1)
                    .is_none()
            };
            let new = found
                .filter(is_new)
                .unique_by(|(source, hit)| source.rows[source.row_at(hit.span.start)].number);
            raised.extend(capped(
                new.map(|(source, hit)| {
                    (check.raise(&file.path, source, &hit), hit.identity(source))
                })
                .collect(),
            ));
        }
    }
    raised
        .sort_by(|a, b| (&a.finding.file, a.finding.line).cmp(&(&b.finding.file, b.finding.line)));
    raised
}

impl Check {
    /// The whole file if it can be had, else its hunks; nothing if no hunk is suspect.
    fn sources(
        &self,
        file: &FileChange,
        hunks: &[Source],
        head: Option<&Tree>,
        side: Side,
    ) -> Vec<Source> {
        if !hunks.iter().any(self.suspects) {
            return Vec::new();
        }
        let head = head.filter(|_| !matches!(file.status, Status::Added | Status::Deleted));
        match head.and_then(|head| source::whole_file(file, &head.text(&file.path).ok()??)) {
            Some(lines) => vec![Source::new(kind_of(file, side), &lines, side)],
            None => hunks_of(file, side),
        }
    }

    /// The certain ones first.
    fn touched_hits(&self, source: &Source) -> impl Iterator<Item = Hit> {
        let hits = (self.find)(source)
            .into_iter()
            .filter(|hit| source.is_touched(source.rows_of(&hit.span)));
        hits.sorted_by_key(|hit| !hit.form.is_certain)
    }

    /// What the change removes it may put back elsewhere, as many times.
    fn taken_out(&self, files: &[&FileChange], head: Option<&Tree>) -> HashMap<Identity, usize> {
        let sources = files
            .iter()
            .flat_map(|file| self.sources(file, &hunks_of(file, Side::Old), head, Side::Old));
        sources
            .flat_map(|source| {
                self.touched_hits(&source)
                    .map(|hit| hit.identity(&source))
                    .collect_vec()
            })
            .counts()
    }

    fn raise(&self, path: &str, source: &Source, hit: &Hit) -> Raised {
        let rows = source.rows_of(&hit.span);
        let quoted = rows.start..rows.end.min(rows.start + MAX_QUOTED_LINES);
        let finding = Finding {
            severity: hit.form.severity,
            label: Label::Issue,
            category: self.category.to_string(),
            file: path.to_owned(),
            line: Some(source.rows[quoted.start].number),
            end_line: (quoted.len() > 1).then(|| source.rows[quoted.end - 1].number),
            quote: source.masked(quoted).join("\n"),
            description: redact::mask(&hit.description()).into_owned(),
            remediation: Some(hit.form.remediation.to_owned()),
            actionable: true,
            found_by: vec![findings::Source::Check(self.category.to_string())],
            verification: if hit.form.is_certain {
                Verification::Certain
            } else {
                Verification::Unverified
            },
            ..Finding::default()
        };
        Raised {
            finding,
            exemption: exemption::find(source, rows, self.category),
        }
    }
}

impl Hit {
    fn description(&self) -> String {
        self.form.description.replace("{}", &self.subject)
    }

    fn identity(&self, source: &Source) -> Identity {
        let bytes = source.text.as_bytes()[self.span.clone()].iter().copied();
        (
            self.description(),
            bytes
                .filter(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_punctuation())
                .collect(),
        )
    }
}

fn kind_of(file: &FileChange, side: Side) -> FileKind {
    FileKind::of(if side == Side::New {
        &file.path
    } else {
        file.old_path()
    })
}

fn hunks_of(file: &FileChange, side: Side) -> Vec<Source> {
    let kind = kind_of(file, side);
    file.hunks
        .iter()
        .map(|hunk| Source::new(kind, &hunk.lines, side))
        .filter(|source| !source.rows.is_empty())
        .collect()
}

/// Makes one finding of the hits past the limit. Exempted findings take no room from the others.
///
/// Its description has a digest of those hits, so that dismissing it covers no hit that is added later.
fn capped(hits: Vec<(Raised, Identity)>) -> Vec<Raised> {
    let (exempted, mut open): (Vec<_>, Vec<_>) = hits
        .into_iter()
        .partition(|(raised, _)| raised.exemption.is_some());
    let rest = open.get(MAX_PER_FILE..).unwrap_or_default();
    let more = rest.len().saturating_sub(1);
    let digest = short_digest(rest.iter().map(|(_, (_, code))| code));
    open.truncate(MAX_PER_FILE + 1);
    if let Some((last, _)) = open.last_mut().filter(|_| more > 0) {
        last.finding.description +=
            &format!(" This finding also stands for {more} more in this file (set {digest}).");
    }
    open.into_iter()
        .chain(exempted)
        .map(|(raised, _)| raised)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{testing::*, *};
    use crate::{change::Change, redact::testing::*};

    #[test]
    fn a_moved_line_is_quiet_but_its_copy_is_not() {
        let line = format!("use('{}')\n", github_token());
        let indented = format!("if x:\n    {}", line.replace('\'', "\""));
        let before = [("a.py", line.as_str())];
        assert_eq!(
            check(&Change::of(
                &before,
                &[("a.py", "other()\n"), ("b.py", &indented)]
            )),
            []
        );
        assert_eq!(
            check(&Change::of(
                &before,
                &[("a.py", ""), ("b.py", &indented), ("c.py", &indented)]
            ))
            .len(),
            1
        );
    }

    #[test]
    fn a_flood_is_counted() {
        let text: String = (0..25)
            .map(|seed| format!("ghp_{}\n", random(36, seed)))
            .collect();
        let raised = added("tokens.txt", &text);
        assert_eq!(raised.len(), MAX_PER_FILE + 1);
        assert!(
            raised[MAX_PER_FILE]
                .finding
                .description
                .contains("4 more in this file")
        );
    }

    #[test]
    fn the_bundled_example_raises_four_checks() {
        let raised =
            check(&Change::from_patch(include_bytes!("../../examples/refunds.patch")).unwrap());
        let seen = raised
            .iter()
            .map(|raised| format!("{} {}", raised.finding.place(), raised.finding.category));
        assert_eq!(
            seen.collect_vec(),
            [
                "migrations/0007_refunds.sql:7 destructive-migration",
                "shop/refunds.py:3 secret",
                "shop/refunds.py:11 swallowed-error",
                "tests/test_refunds.py:6 disabled-test",
            ]
        );
    }

    #[test]
    fn any_text_gives_findings_that_quote_their_own_lines() {
        let pieces = "\n|\n  |\n\t| |'|\"|\"\"\"|`|\\|/|/*|#|--|r#\"|<<~A|é|\u{feff}|\u{202e}|;|(|{|}|except:|pass|catch {}|rescue|end|\
            DROP TABLE a|ALTER TABLE é DROP b|.drop_table(|def down|it.skip('|#[ignore]|t.Skip(|fs-review: allow(secret) a";
        let pieces = pieces.split('|').collect_vec();
        let mut rng = fastrand::Rng::with_seed(1);
        for extension in ["py", "js", "go", "rs", "java", "rb", "sql", "xml"].repeat(300) {
            let text: String = (0..rng.usize(..25))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let text = format!("a\n{text}");
            for Raised { finding, .. } in added(&format!("migrations/1.{extension}"), &text) {
                let cited = text
                    .lines()
                    .zip(1..)
                    .filter(|(_, number)| finding.lines().unwrap().contains(number));
                assert_eq!(
                    finding.quote,
                    cited.map(|(line, _)| line).join("\n"),
                    "{text:?}"
                );
            }
        }
    }
}
