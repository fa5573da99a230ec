//! Finds many whole words in one pass over a text.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, MatchKind};
use bstr::ByteSlice;

use crate::git::GitError;

const MAX_WORD_BYTES: usize = 200;

/// How far to look, on either side of a word, for the ends of its line.
const LINE_REACH: usize = 200;

pub struct Words {
    pub(super) sorted: Vec<String>,
    automaton: AhoCorasick,
}

impl Words {
    pub fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self, GitError> {
        let unique: BTreeSet<&str> = words
            .into_iter()
            .filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len()))
            .collect();
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&unique);
        let automaton = automaton.map_err(|error| GitError::Failed {
            command: "grep".into(),
            reason: error.to_string(),
        })?;
        Ok(Self {
            sorted: unique.into_iter().map(str::to_owned).collect(),
            automaton,
        })
    }

    pub fn get(&self, word: usize) -> &str {
        &self.sorted[word]
    }

    /// Finds each occurrence of a whole word, as the word's index and its range in the text.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
        let in_word = |at: usize| {
            text.get(at)
                .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        let is_edge = move |at: usize| at == 0 || !in_word(at - 1) || !in_word(at);
        let whole = self
            .automaton
            .find_iter(text)
            .filter(move |found| is_edge(found.start()) && is_edge(found.end()));
        whole.map(|found| (found.pattern().as_usize(), found.range()))
    }
}

/// The ranges of the line before and after `place`, each at most `LINE_REACH` bytes long.
pub fn around(text: &[u8], place: &Range<usize>) -> (Range<usize>, Range<usize>) {
    let from = place.start.saturating_sub(LINE_REACH);
    let to = text.len().min(place.end + LINE_REACH);
    let start = text[from..place.start]
        .rfind_byte(b'\n')
        .map_or(from, |at| from + at + 1);
    let end = text[place.end..to]
        .find_byte(b'\n')
        .map_or(to, |at| place.end + at);
    (start..place.start, place.end..end)
}
