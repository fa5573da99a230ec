//! Converts a diff into table rows for the review page.

use serde::Serialize;

use super::inert;
use crate::{
    change::{Change, FileChange, Hunk, Line, LineKind},
    findings::Finding,
};

const CONTEXT_ROWS: usize = 4;
const ROW_CHARS: usize = 1000;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Row {
    kind: &'static str,
    old: Option<u32>,
    new: Option<u32>,
    text: String,
    /// Whether the finding is about this line.
    cited: bool,
}

impl Row {
    fn new(kind: &'static str, text: &str) -> Self {
        Self {
            kind,
            text: inert::clip(&inert::plain(text), ROW_CHARS).into_owned(),
            ..Self::default()
        }
    }

    fn of(line: &Line) -> Self {
        let old = Some(line.old);
        let new = Some(line.new);
        match line.kind {
            LineKind::Context => Self {
                old,
                new,
                ..Self::new("context", &line.text)
            },
            LineKind::Added => Self {
                new,
                ..Self::new("added", &line.text)
            },
            LineKind::Removed => Self {
                old,
                ..Self::new("removed", &line.text)
            },
        }
    }
}

/// Returns the rows of a file's whole diff.
pub fn whole(file: &FileChange) -> Vec<Row> {
    let heading = |hunk: &Hunk| Row::new("heading", &format!("⋯ {}", hunk.heading));
    file.hunks
        .iter()
        .flat_map(|hunk| {
            [heading(hunk)]
                .into_iter()
                .chain(hunk.lines.iter().map(Row::of))
        })
        .collect()
}

/// Returns the rows around a finding's lines, or its quote if the diff does not have those lines.
pub fn around(finding: &Finding, change: Option<&Change>) -> Vec<Row> {
    let hunks = change
        .and_then(|change| change.file(&finding.file))
        .map_or(&[][..], |file| &file.hunks);
    hunks
        .iter()
        .find_map(|hunk| excerpt(finding, hunk))
        .unwrap_or_else(|| quote(finding))
}

fn excerpt(finding: &Finding, hunk: &Hunk) -> Option<Vec<Row>> {
    let lines = finding.lines()?;
    let is_cited = |line: &Line| match finding.removed {
        true => line.kind != LineKind::Added && lines.contains(&line.old),
        false => line.kind != LineKind::Removed && lines.contains(&line.new),
    };
    let first = hunk.lines.iter().position(is_cited)?;
    let last = hunk.lines.iter().rposition(is_cited)?;
    let shown = hunk
        .lines
        .iter()
        .take(last + 1 + CONTEXT_ROWS)
        .skip(first.saturating_sub(CONTEXT_ROWS));
    Some(
        shown
            .map(|line| Row {
                cited: is_cited(line),
                ..Row::of(line)
            })
            .collect(),
    )
}

fn quote(finding: &Finding) -> Vec<Row> {
    let row = |(text, offset)| {
        let number = finding.line.map(|line| line.saturating_add(offset));
        match finding.removed {
            true => Row {
                old: number,
                ..Row::new("removed", text)
            },
            false => Row {
                new: number,
                ..Row::new("context", text)
            },
        }
    };
    finding.quote.lines().zip(0..).map(row).collect()
}

/// Returns the rows of a finding's suggested change.
pub fn patch(finding: &Finding) -> Vec<Row> {
    let Some(replacement) = &finding.replacement else {
        return Vec::new();
    };
    let before = finding.quote.lines().map(|text| Row::new("removed", text));
    before
        .chain(replacement.lines().map(|text| Row::new("added", text)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::testing::{change, finding};

    #[test]
    fn a_finding_is_shown_on_its_own_side_of_the_diff() {
        let change = change();
        let cited = |finding: Finding| {
            around(&finding, Some(&change))
                .into_iter()
                .filter(|row| row.cited)
                .map(|row| row.kind)
                .collect::<Vec<_>>()
        };
        assert_eq!(cited(finding()), ["added"]);
        assert_eq!(
            cited(Finding {
                removed: true,
                ..finding()
            }),
            ["removed"]
        );
        let elsewhere = around(
            &Finding {
                line: Some(90),
                ..finding()
            },
            Some(&change),
        );
        assert_eq!(
            elsewhere,
            [Row {
                new: Some(90),
                ..Row::new("context", &finding().quote)
            }]
        );
    }
}
