//! The checks, which find defects without a model.
//!
//! `docs/reference/checks.md` lists them, and says how their certainty was measured.

mod allowlist;
mod check;
mod destructive_migration;
mod disabled_test;
mod exemption;
mod file_kind;
mod hidden_unicode;
mod history;
mod raised;
mod secret;
mod source;
mod swallowed_error;
mod syntax;
#[cfg(test)]
mod testing;

use std::{collections::HashMap, rc::Rc};

pub use allowlist::Allowlist;
#[cfg(any(test, feature = "fuzzing"))]
pub use allowlist::fuzz_allowlists;
use check::Identity;
pub use check::Input;
pub(crate) use check::{Check, Form, Found, Hit};
pub use exemption::{
    Exemption, MARKER as EXEMPTION_MARKER, exemptable_lines, exemption_of, has_place_for_comment,
};
pub use file_kind::FileKind;
pub use history::{Commits, HistoryFinding, secrets_in_history, secrets_in_series};
use itertools::Itertools;
pub use raised::Raised;
use source::{Side, Source};

/// All checks. A new one must be added here.
const CHECKS: [Check; 5] = [
    secret::CHECK,
    destructive_migration::CHECK,
    swallowed_error::CHECK,
    disabled_test::CHECK,
    hidden_unicode::CHECK,
];

/// Runs every check on the change.
pub fn run(input: &Input) -> Vec<Raised> {
    let mut raised = Vec::new();
    for (check, found) in CHECKS.iter().zip(hits_on_changed_lines(input)) {
        let found = (check.reassess)(input, check.without_moved(input, found));
        for in_file in found.chunk_by(|one, next| one.file.path == next.file.path) {
            let hits = in_file
                .iter()
                .sorted_by_key(|found| !found.hit.form.is_certain)
                .unique_by(|Found { source, hit, .. }| {
                    source.rows[source.row_at(hit.span.start)].number
                })
                .map(|Found { file, source, hit }| {
                    (check.raise(&file.path, source, hit), hit.identity(source))
                });
            raised.extend(raised::capped(hits.collect()));
        }
    }
    raised
        .sort_by(|a, b| (&a.finding.file, a.finding.line).cmp(&(&b.finding.file, b.finding.line)));
    raised
}

/// For each check, its hits on changed lines, in the order of the files.
fn hits_on_changed_lines<'a>(input: &Input<'a>) -> [Vec<Found<'a>>; CHECKS.len()] {
    let mut touched = CHECKS.map(|_| Vec::new());
    for file in input.files {
        let hunks = source::hunks_of(file, Side::New);
        for (check, found) in CHECKS.iter().zip(&mut touched) {
            if !hunks.iter().any(check.may_match) {
                continue;
            }
            for source in source::sources_of(file, input.head, Side::New) {
                let source = Rc::new(source);
                found.extend(check.touched_hits(&source).map(|hit| Found {
                    file,
                    source: source.clone(),
                    hit,
                }));
            }
        }
    }
    touched
}

impl Check {
    /// Drops the hits that were only moved: one for each equal hit that the change removes.
    fn without_moved<'a>(&self, input: &Input, mut found: Vec<Found<'a>>) -> Vec<Found<'a>> {
        // Most changes have no hit, and then the old side need not be read.
        if found.is_empty() {
            return found;
        }
        let mut removed = self.removed_hits(input);
        found.retain(|Found { source, hit, .. }| {
            removed
                .get_mut(&hit.identity(source))
                .filter(|left| **left > 0)
                .map(|left| *left -= 1)
                .is_none()
        });
        found
    }

    fn touched_hits(&self, source: &Source) -> impl Iterator<Item = Hit> {
        (self.find)(source)
            .into_iter()
            .filter(|hit| source.is_touched(source.rows_of(&hit.span)))
    }

    /// Counts the hits that the change removes.
    fn removed_hits(&self, input: &Input) -> HashMap<Identity, usize> {
        let sources = input
            .files
            .iter()
            .filter(|file| source::hunks_of(file, Side::Old).iter().any(self.may_match))
            .flat_map(|file| source::sources_of(file, input.head, Side::Old));
        sources
            .flat_map(|source| {
                self.touched_hits(&source)
                    .map(|hit| hit.identity(&source))
                    .collect_vec()
            })
            .counts()
    }
}

#[cfg(test)]
mod tests {
    use super::{raised::MAX_PER_FILE, testing::*, *};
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
    fn hits_beyond_the_limit_become_one_finding() {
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
            DROP TABLE a|ALTER TABLE é DROP b|.drop_table(|dropColumn:|,|)|GO|$$|create function a |begin |RunSQL(|remove :a|<<<A|<sql>|\
            def down|it.skip('|#[ignore]|t.Skip(|fs-review: allow(secret) a";
        let pieces = pieces.split('|').collect_vec();
        let mut rng = fastrand::Rng::with_seed(1);
        for extension in [
            "py", "js", "go", "rs", "java", "rb", "sql", "xml", "php", "exs", "yml",
        ]
        .repeat(300)
        {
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
