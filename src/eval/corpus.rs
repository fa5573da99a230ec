//! Reads and samples a corpus: a list of changes whose bugs are known, with one JSON line for each.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{EvalError, jsonl};
use crate::{digest::digest, git::Oid};

pub const CORPUS_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    #[serde(default = "first_version")]
    pub version: u32,
    pub id: String,
    #[serde(default)]
    pub repo: String,
    pub base: Oid,
    pub head: Oid,
    pub kind: Kind,
    #[serde(default)]
    pub language: String,
    #[serde(default)]
    pub fixed_by: Option<Oid>,
    #[serde(default)]
    pub bugs: Vec<Bug>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Bug,
    Clean,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bug {
    pub file: String,
    /// The first and the last line, numbered as in the head.
    pub lines: (u32, u32),
    pub what: String,
    #[serde(default)]
    pub needs_other_files: bool,
    /// The commit that fixed it, if that differs from the case's `fixed_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed_by: Option<Oid>,
}

fn first_version() -> u32 {
    1
}

impl Bug {
    pub fn place(&self) -> String {
        match self.lines {
            (first, last) if first == last => format!("{}:{first}", self.file),
            (first, last) => format!("{}:{first}-{last}", self.file),
        }
    }
}

impl Case {
    pub fn is_same_change(&self, other: &Self) -> bool {
        (&self.id, &self.base, &self.head) == (&other.id, &other.base, &other.head)
    }

    fn check(&self) -> Result<(), String> {
        jsonl::check_version(self.version, CORPUS_VERSION)?;
        let problem = match self.kind {
            _ if self.id.trim().is_empty() => "`id` is empty",
            _ if self.base == self.head => "`base` and `head` are the same commit",
            Kind::Bug if self.bugs.is_empty() => "its `kind` is `bug`, but it lists no `bugs`",
            Kind::Clean if !self.bugs.is_empty() => "its `kind` is `clean`, but it lists `bugs`",
            _ if self
                .bugs
                .iter()
                .any(|bug| !(1..=bug.lines.1).contains(&bug.lines.0)) =>
            {
                "`lines` must be the first line and the last, counted from 1"
            }
            _ if self.bugs.iter().any(|bug| bug.what.trim().is_empty()) => {
                "a bug's `what` is empty"
            }
            _ => return Ok(()),
        };
        Err(problem.to_owned())
    }
}

pub fn read(file: &str, text: &str) -> Result<Vec<Case>, EvalError> {
    let mut ids = HashSet::new();
    let cases = jsonl::read(file, text, |case: &Case| {
        match ids.insert(case.id.clone()) {
            true => case.check(),
            false => Err(format!("an earlier case has the id `{}`", case.id)),
        }
    })?;
    if cases.is_empty() {
        Err(EvalError::NoCases(file.to_owned()))
    } else {
        Ok(cases)
    }
}

/// Keeps the cases with these ids, or every case if `ids` is empty.
pub fn named(mut cases: Vec<Case>, ids: &[String]) -> Result<Vec<Case>, EvalError> {
    if let Some(unknown) = ids
        .iter()
        .find(|id| cases.iter().all(|case| case.id != **id))
    {
        return Err(EvalError::UnknownCase(unknown.clone()));
    }
    cases.retain(|case| ids.is_empty() || ids.contains(&case.id));
    Ok(cases)
}

/// Picks `size` cases at random.
///
/// The choice depends only on the seed and the ids. A larger sample contains a smaller one, so a run can be extended.
pub fn sample(mut cases: Vec<Case>, size: usize, seed: u64) -> Vec<Case> {
    cases.sort_by_cached_key(|case| digest([&seed.to_string(), &case.id]));
    cases.truncate(size);
    cases
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const STORED: &str = include_str!("../../tests/fixtures/eval/corpus-v1.jsonl");

    #[test]
    fn a_byte_order_mark_crlf_and_blank_lines_are_ignored() {
        let untidy = format!("\u{feff}{}", STORED.trim_end().replace('\n', "\r\n\r\n"));
        assert_eq!(
            read("corpus", &untidy).unwrap(),
            read("corpus", STORED).unwrap()
        );
    }

    #[rstest]
    #[case("[6,6]", "[7,6]", "line 1: `lines` must be")]
    #[case("[6,6]", "[0,6]", "line 1: `lines` must be")]
    #[case("\"clean\"", "\"bug\"", "line 3: its `kind` is `bug`")]
    #[case("\"clean\"", "\"fine\"", "line 3: unknown variant")]
    #[case("\"version\":1", "\"version\":2", "line 1: it has version 2")]
    #[case("shop-total", "shop-page", "line 2: an earlier case has the id")]
    #[case("\"bugs\":[]}", "\"bugs\":[", "line 3: EOF")]
    fn the_error_names_the_corrupt_line(
        #[case] good: &str,
        #[case] bad: &str,
        #[case] message: &str,
    ) {
        let error = read("corpus", &STORED.replace(good, bad))
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
    }

    #[test]
    fn a_sample_depends_on_its_seed_and_contains_every_smaller_sample() {
        let first = &read("corpus", STORED).unwrap()[0];
        let cases: Vec<_> = (0..30)
            .map(|number| Case {
                id: number.to_string(),
                ..first.clone()
            })
            .collect();
        let reversed = cases.iter().rev().cloned().collect();
        assert_eq!(sample(cases.clone(), 5, 1), sample(reversed, 9, 1)[..5]);
        assert_ne!(sample(cases.clone(), 5, 1), sample(cases, 5, 2));
    }
}
