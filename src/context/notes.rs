//! Stores notes by file, and selects those that fit in a prompt.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use itertools::Itertools;

use super::diff_text::numbered_rows;
use crate::{
    change::FileChange,
    redact,
    text::{Limit, truncate},
};

/// One piece of context for a prompt, such as the callers of a function or a thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub source: &'static str,
    pub title: String,
    pub text: String,
    /// The name of the symbol that it is about.
    pub symbol: Option<String>,
    /// Whether to hide it from verification, because it may contain an argument against one of our findings.
    pub is_for_agents_only: bool,
    /// The file that the text quotes, if the text is numbered lines.
    quotes: Option<String>,
}

pub const MAX_QUOTES_PER_FILE: usize = 8;

/// The sources in the order shown, each with its limit in bytes for one prompt. `callers.rs` limits the callers itself.
const BUDGETS: [(&str, usize); 8] = [
    ("callers", usize::MAX),
    ("contracts", 8_000),
    ("definitions", 6_000),
    ("importers", 2_500),
    ("docs", 3_000),
    ("threads", 8_000),
    ("history", 2_000),
    ("samples", 4_000),
];

/// Notes by the path of a changed file. Those about the whole change are under `None`.
#[derive(Default)]
pub struct Notes(HashMap<Option<String>, Vec<Note>>);

impl Note {
    pub(super) fn new(source: &'static str, title: &str, text: &str) -> Self {
        let [title, text] = [title, text.trim_end()].map(|text| redact::mask(text).into_owned());
        Self {
            source,
            title,
            text,
            symbol: None,
            is_for_agents_only: false,
            quotes: None,
        }
    }

    pub(super) fn about(self, symbol: &str) -> Self {
        Self {
            symbol: Some(symbol.to_owned()),
            ..self
        }
    }

    /// Marks its text as numbered lines of a file. It is left out of a prompt whose diff has them.
    pub(super) fn quoting(self, path: &str) -> Self {
        Self {
            quotes: Some(path.to_owned()),
            ..self
        }
    }
}

impl Notes {
    pub fn add(&mut self, file: Option<&str>, note: Note) {
        self.0
            .entry(file.map(str::to_owned))
            .or_default()
            .push(note);
    }

    pub fn extend(&mut self, other: Self) {
        for (file, notes) in other.0 {
            self.0.entry(file).or_default().extend(notes);
        }
    }

    /// The notes for a prompt about these files. A note is left out if `diff` already shows all the lines it quotes.
    pub fn on(&self, files: &[&FileChange], diff: &str) -> Vec<Note> {
        let rows_in_diff = LazyCell::new(|| numbered_rows(diff).collect::<HashSet<_>>());
        let is_repeat = |note: &Note| {
            note.quotes
                .as_ref()
                .is_some_and(|path| files.iter().any(|file| file.path == *path))
                && numbered_rows(&note.text).all(|row| rows_in_diff.contains(&row))
        };
        let keys = files
            .iter()
            .map(|file| Some(file.path.clone()))
            .chain([None]);
        let lists = keys.filter_map(|key| self.0.get(&key)).map(|notes| {
            let (quotes, others): (Vec<_>, Vec<_>) =
                notes.iter().partition(|note| note.quotes.is_some());
            let quotes = quotes
                .into_iter()
                .filter(|note| !is_repeat(note))
                .take(MAX_QUOTES_PER_FILE);
            others.into_iter().chain(quotes).collect_vec()
        });
        let lists = lists.collect_vec();
        BUDGETS
            .iter()
            .flat_map(|&(source, budget)| within_budget(&lists, source, budget))
            .collect()
    }
}

/// Selects the notes of one source that fit in `room`. Every file's first note is tried before any file's second.
fn within_budget(lists: &[Vec<&Note>], source: &'static str, mut room: usize) -> Vec<Note> {
    let ranked = lists.iter().flat_map(|notes| {
        notes
            .iter()
            .filter(|note| note.source == source)
            .enumerate()
    });
    let mut shown = Vec::new();
    let mut left_out = 0;
    for note in ranked
        .sorted_by_key(|(rank, _)| *rank)
        .map(|(_, note)| *note)
        .unique()
    {
        match room.checked_sub(note.title.len() + note.text.len()) {
            Some(rest) => {
                room = rest;
                shown.push(note.clone());
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        shown.push(Note::new(
            source,
            &format!("More {source}"),
            &format!("[cut: {left_out} more not shown]"),
        ));
    }
    shown
}

/// Cuts a text to `limit` bytes and marks the cut. Mask the text first, because a cut secret is not recognised.
pub fn clipped(text: &str, limit: usize) -> String {
    truncate(text, Limit::Bytes(limit), " [cut]").into_owned()
}
