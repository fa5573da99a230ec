//! Chooses the dismissals of merged pull requests that relate to some changed files. Pure.

use std::cell::LazyCell;

use itertools::Itertools;

use super::notes::clipped;
use crate::{
    change::FileChange,
    findings::Finding,
    redact::{mask, mask_prose},
};

const MAX_QUOTE_BYTES: usize = 300;
const MAX_TEXT_BYTES: usize = 500;
/// A shorter quote could be in another file by chance.
const DISTINCTIVE_CHARS: usize = 30;

/// A finding that a teammate dismissed on a pull request that was then merged.
#[derive(Clone, Debug)]
pub struct PastDismissal {
    pub pull: u64,
    pub finding: Finding,
}

/// How a dismissal relates to a file's diff. The closest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    SameCode,
    /// The code is in a file of another name, as after a move or an earlier rename.
    SameCodeElsewhere,
    LinesAway(u32),
}

/// The dismissals about one of the files, or about code in their diffs. The closest come first, then the latest.
pub fn related_to<'a>(all: &'a [PastDismissal], files: &[&FileChange]) -> Vec<&'a PastDismissal> {
    let diffs = LazyCell::new(|| {
        let code =
            |file: &&FileChange| without_whitespace(&file.lines().map(|line| &line.text).join(""));
        files.iter().map(code).collect_vec()
    });
    let closest = |past: &'a PastDismissal| {
        let quote = without_whitespace(&past.finding.quote);
        let relations = files.iter().zip(diffs.iter());
        let relations =
            relations.filter_map(|(file, diff)| relation(&past.finding, &quote, file, diff));
        Some((relations.min()?, past))
    };
    all.iter()
        .filter_map(closest)
        .sorted_by(|(one, _), (other, _)| one.cmp(other))
        .map(|(_, past)| past)
        .collect()
}

/// How a dismissed finding relates to a file, if it does. `quote` and `diff` must have no whitespace.
fn relation(finding: &Finding, quote: &str, file: &FileChange, diff: &str) -> Option<Relation> {
    let has_quote = !quote.is_empty() && diff.contains(quote);
    if !file.paths().contains(finding.file.as_str()) {
        return (has_quote && quote.len() >= DISTINCTIVE_CHARS)
            .then_some(Relation::SameCodeElsewhere);
    }
    if has_quote {
        return Some(Relation::SameCode);
    }
    let distances = file
        .lines()
        .filter_map(|line| Some(line.old.abs_diff(finding.line?)));
    Some(Relation::LinesAway(distances.min().unwrap_or(u32::MAX)))
}

fn without_whitespace(code: &str) -> String {
    code.split_whitespace().collect()
}

impl PastDismissal {
    /// The text for a prompt, masked and limited in length.
    pub fn text(&self) -> String {
        let finding = &self.finding;
        let dismissal = finding.status.dismissal().cloned().unwrap_or_default();
        let one_line = |text: &str| {
            clipped(
                &mask_prose(text).split_whitespace().join(" "),
                MAX_TEXT_BYTES,
            )
        };
        let reason = match dismissal.reason.trim() {
            "" => "none given",
            reason => reason,
        };
        format!(
            "## {}, in pull request {}\n{}\nFinding: {}\nDismissed by {}. Reason: {}",
            one_line(&finding.place()),
            self.pull,
            clipped(&mask(&finding.quote), MAX_QUOTE_BYTES),
            one_line(&finding.description),
            one_line(&dismissal.by),
            one_line(reason),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Change;

    #[test]
    fn the_same_code_comes_first_and_then_the_nearest() {
        let moved = "total = charge(customer, amount, retries=0)";
        let change = Change::of(&[], &[("a.py", &format!("x = 1\n{moved}\n"))]);
        let all = [
            (1, "a.py", 90, "far = 1"),
            (2, "a.py", 5, "near = 1"),
            (3, "other.py", 1, "x = 1"),
            (4, "other.py", 1, moved),
            (5, "a.py", 200, "  x  =  1"),
        ];
        let all = all.map(|(pull, file, line, quote)| PastDismissal {
            pull,
            finding: Finding {
                file: file.into(),
                line: Some(line),
                quote: quote.into(),
                ..Finding::default()
            },
        });
        let chosen = related_to(&all, &change.files.iter().collect_vec());
        assert_eq!(chosen.iter().map(|it| it.pull).collect_vec(), [5, 4, 2, 1]);
    }
}
