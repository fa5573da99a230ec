//! Reads both versions of each changed file, and finds the symbols and calls that differ.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;

use crate::{
    change::{Change, FileChange, Line, LineKind, Status},
    git::GitError,
    record::SourceProblem,
    redact,
    symbols::{Alteration, Source, Symbol, altered_symbols, read_sources},
    text::{pattern, some_of},
};

const MAX_CALLED_NAMES: usize = 40;
const MAX_DROPPED_CALLS: usize = 10;
const MAX_SYMBOLS: usize = 20_000;
const MIN_SYMBOLS_PER_FILE: usize = 10;

/// The old and new source of the changed files, by path. Empty for a patch that has no repository.
#[derive(Default)]
pub struct Versions {
    old: HashMap<String, Source>,
    pub new: HashMap<String, Source>,
    /// The files of which either version did not fit in the budget for reading.
    left_out: BTreeSet<String>,
}

/// A changed file, with the symbols that it alters and the names that it calls.
pub struct ChangedFile<'a> {
    pub file: &'a FileChange,
    pub source: Option<&'a Source>,
    pub symbols: Vec<Symbol>,
    /// Sorted.
    pub added_lines: Vec<u32>,
    /// First the names that only removed lines call, then those that added lines call.
    pub called: Vec<&'a str>,
}

/// Limits the number of symbols to look up, and reports the files that lost some.
///
/// A table of constants can define more names than one search can hold. Removed and altered symbols are kept first.
pub fn cap_symbols(changed: &mut [ChangedFile]) -> Option<SourceProblem> {
    let share = (MAX_SYMBOLS / changed.len().max(1)).max(MIN_SYMBOLS_PER_FILE);
    let mut cut = Vec::new();
    for ChangedFile { file, symbols, .. } in changed
        .iter_mut()
        .filter(|changed| changed.symbols.len() > share)
    {
        cut.extend((symbols[share].alteration != Alteration::Added).then_some(&file.path));
        symbols.truncate(share);
        symbols.shrink_to_fit();
    }
    let problem = format!(
        "only {share} of the changed symbols were looked up in {}",
        some_of(&cut, 3, cut.len())
    );
    (!cut.is_empty()).then(|| SourceProblem {
        source: "callers".into(),
        problem: redact::mask(&problem).into(),
    })
}

/// The first few names that removed lines call and that no added line calls.
fn no_longer_called(file: &FileChange) -> impl Iterator<Item = &str> {
    let kept: HashSet<&str> = file.added().flat_map(calls).collect();
    file.removed()
        .flat_map(calls)
        .filter(move |name| !kept.contains(name))
        .unique()
        .take(MAX_DROPPED_CALLS)
}

fn calls(line: &Line) -> impl Iterator<Item = &str> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u:\w){3,}\("));
    let calls = CALL.find_iter(&line.text);
    calls.map(|call| call.as_str().trim_end_matches('('))
}

impl Versions {
    pub fn read(change: &Change, files: &[&FileChange]) -> Result<Self, GitError> {
        let (Some(base), Some(head)) = (&change.base, &change.head) else {
            return Ok(Self::default());
        };
        let edited = || files.iter().filter(|file| !file.hunks.is_empty());
        let (old, new) = rayon::join(
            || {
                read_sources(
                    base,
                    edited()
                        .filter(|file| file.status != Status::Added)
                        .map(|file| file.old_path()),
                )
            },
            || read_sources(head, edited().map(|file| file.path.as_str())),
        );
        let (mut old, old_left_out) = old?;
        let (mut new, new_left_out) = new?;
        let mut left_out = BTreeSet::new();
        // With only one version, every symbol would look added or removed.
        for file in edited().filter(|file| {
            old_left_out.contains(file.old_path()) || new_left_out.contains(&file.path)
        }) {
            old.remove(file.old_path());
            new.remove(&file.path);
            left_out.insert(file.path.clone());
        }
        Ok(Self { old, new, left_out })
    }

    pub fn problem(&self) -> Option<SourceProblem> {
        let count = self.left_out.len();
        let first = redact::mask(self.left_out.first()?);
        let problem = format!(
            "the change is so large that {count} of its files, from {first} on, are shown without their functions, \
             callers and definitions"
        );
        Some(SourceProblem {
            source: "surroundings".into(),
            problem,
        })
    }

    pub fn compare<'a>(&'a self, files: &[&'a FileChange]) -> Vec<ChangedFile<'a>> {
        files
            .par_iter()
            .filter(|file| !self.left_out.contains(&file.path))
            .map(|file| self.compare_one(file))
            .collect()
    }

    fn compare_one<'a>(&'a self, file: &'a FileChange) -> ChangedFile<'a> {
        let old = self.old.get(file.old_path());
        let source = self.new.get(&file.path);
        let added_lines: Vec<u32> = file.added().map(|line| line.new).sorted().collect();
        let called = source
            .map(|source| source.names_called_on(&added_lines))
            .unwrap_or_default();
        let called = no_longer_called(file)
            .chain(called)
            .filter(|name| name.len() > 2)
            .unique()
            .take(MAX_CALLED_NAMES)
            .collect();
        ChangedFile {
            file,
            source,
            symbols: altered_symbols(file, old, source),
            added_lines,
            called,
        }
    }

    /// The exact text of a changed line. `None` if masking or decoding may have made two different lines look alike.
    pub fn exact<'a>(&'a self, file: &FileChange, line: &'a Line) -> Option<&'a str> {
        let (source, number) = match line.kind {
            LineKind::Removed => (self.old.get(file.old_path()), line.old),
            _ => (self.new.get(&file.path), line.new),
        };
        if line.text.contains(char::REPLACEMENT_CHARACTER) || self.left_out.contains(&file.path) {
            return None;
        }
        match source {
            Some(source) => source
                .raw_line(number)
                .filter(|raw| raw.trim_end_matches(['\r', '\n']) == line.text),
            None => (!redact::is_masked(&line.text)).then_some(&line.text),
        }
    }
}
