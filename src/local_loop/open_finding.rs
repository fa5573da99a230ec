//! An open finding of an earlier review, moved to where its code is now.

use std::{slice, sync::Arc};

use itertools::Itertools;

use super::quotes::QuoteFinder;
use crate::{
    change::Change,
    findings::Finding,
    git::Tree,
    review::code::{Relocation, ReviewedCode, relocate},
};

pub struct OpenFinding {
    /// The finding, with its current line numbers.
    pub finding: Finding,
    pub blocking: bool,
    /// The URL of its thread, or else of the comment that lists it.
    pub url: Option<String>,
    /// The replacement as the review suggested it. The one in `finding` is dropped if it does not fit the current code.
    pub(super) replacement: Option<String>,
    pub(super) relocation: Relocation,
    /// How many of the two lines next to its quote have changed since the review.
    pub(super) changed_neighbours: usize,
    /// Whether its file has more copies of the replacement than it had when it was reviewed.
    pub(super) has_gained_replacement: bool,
}

impl OpenFinding {
    pub(super) fn new(finding: Finding, blocking: bool, url: Option<String>) -> Self {
        Self {
            replacement: finding.replacement.clone(),
            finding,
            blocking,
            url,
            relocation: Relocation::Stayed,
            changed_neighbours: 0,
            has_gained_replacement: false,
        }
    }

    /// Returns the finding's surroundings in `files`. They only matter for applying a replacement, so this returns
    /// `None` without reading the file if there is no replacement.
    fn surroundings(&self, files: &QuoteFinder) -> Option<Surroundings> {
        let replacement = self.replacement.as_ref()?;
        Some(Surroundings {
            neighbours: files.neighbours(&self.finding)?,
            replacements: files.count(&self.finding.file, replacement),
        })
    }
}

struct Surroundings {
    neighbours: [Option<String>; 2],
    /// How many copies of the finding's replacement the file has.
    replacements: usize,
}

/// Updates the findings of a review of `reviewed` to the file and the lines where their code is in `now`.
pub fn follow(findings: &mut [OpenFinding], reviewed: Option<&Tree>, now: &Tree) {
    // A finding on removed lines has the line numbers of the base. Its code is in neither tree.
    let in_files = findings
        .iter_mut()
        .filter(|it| it.finding.line.is_some() && !it.finding.removed)
        .collect_vec();
    let is_missing = |file: &str| matches!(now.entry(file), Ok(None));
    let renames = reviewed
        .filter(|_| in_files.iter().any(|it| is_missing(&it.finding.file)))
        .and_then(|then| Change::between(now.repo(), slice::from_ref(then.id()), now.id()).ok());
    let code = ReviewedCode::new(Arc::new(Change {
        head: Some(now.clone()),
        ..renames.unwrap_or_default()
    }));
    let reviewed_files = QuoteFinder::new(reviewed.cloned());
    let current_files = QuoteFinder::new(Some(now.clone()));
    for open in in_files {
        let before = open.surroundings(&reviewed_files);
        open.relocation = relocate(&code, reviewed, &mut open.finding);
        let Some(after) = open.surroundings(&current_files) else {
            continue;
        };
        open.has_gained_replacement =
            after.replacements > before.as_ref().map_or(0, |it| it.replacements);
        let pairs = before
            .iter()
            .flat_map(|it| &it.neighbours)
            .zip(&after.neighbours);
        open.changed_neighbours = pairs.filter(|(old, new)| old != new).count();
    }
}

/// Returns whether the files of `now` differ from those that were reviewed.
pub fn files_differ(reviewed: Option<&Tree>, now: &Tree) -> bool {
    reviewed.is_some_and(|then| then.list("").ok() != now.list("").ok())
}
