//! Searches lines of code for a quote, ignoring differences in whitespace.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::{files::notebook, text::pattern};

/// How many lines a quote with omissions may cover.
const MAX_SPREAD_LINES: u32 = 60;

/// Consecutive lines of a file, indexed for searching.
pub struct SearchableLines {
    first_line: u32,
    lines: Vec<String>,
    /// The words of all lines, with one space after each.
    words: String,
    /// Where each line starts in `words`.
    starts: Vec<usize>,
}

/// The whole lines that contain a quote.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    pub line: u32,
    pub end_line: u32,
    pub text: String,
    /// The text of the first line before the quote, including the indentation.
    pub before: String,
    /// The text of the last line after the quote.
    pub after: String,
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_blank).filter(|word| !word.is_empty())
}

/// Trims the text, and replaces each run of whitespace with one space.
pub fn normalise(text: &str) -> String {
    words(text).join(" ")
}

/// Matches a line number and a `+` or `-`, in either order. Models copy these from the diff into their quotes.
static MARGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:([+-]?)\s*[0-9]+\b(?:\s*[|:])?(?: {0,2}([+-]))?|([+-]))"));

/// Splits a line into its `+` or `-`, if any, and its code.
pub fn split_margin(line: &str) -> (&str, &str) {
    let Some(margin) = MARGIN.captures(line) else {
        return ("", line);
    };
    let sign = margin
        .iter()
        .skip(1)
        .flatten()
        .map(|sign| sign.as_str())
        .find(|sign| !sign.is_empty());
    (sign.unwrap_or_default(), &line[margin.get_match().end()..])
}

impl SearchableLines {
    pub fn new<'a>(first_line: u32, lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut searchable = Self {
            first_line,
            lines: Vec::new(),
            words: String::new(),
            starts: Vec::new(),
        };
        for line in lines {
            searchable.starts.push(searchable.words.len());
            searchable
                .words
                .extend(words(line).flat_map(|word| [word, " "]));
            searchable.lines.push(line.to_owned());
        }
        searchable
    }

    /// Returns each line with its line number.
    pub fn numbered(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines
            .iter()
            .enumerate()
            .map(|(index, line)| (self.number(index), line.as_str()))
    }

    /// Returns each match of the quote that does not start or end inside a word. At most one starts on each line.
    pub fn find(&self, quote: &str) -> Vec<Span> {
        let needle = normalise(quote);
        if needle.is_empty() {
            return Vec::new();
        }
        let places = self
            .words
            .match_indices(&needle)
            .map(|(start, _)| (start, start + needle.len()));
        let whole_words =
            places.filter(|&(start, end)| !self.splits_a_word(start) && !self.splits_a_word(end));
        let one_per_line =
            whole_words.dedup_by(|one, next| self.index_at(one.0) == self.index_at(next.0));
        one_per_line
            .map(|(start, end)| self.span(start, end))
            .collect()
    }

    /// Finds a quote that skips lines or contains `...`. Its parts must appear in order and close together.
    pub fn find_with_omissions(&self, quote: &str) -> Vec<Span> {
        let parts = quote
            .lines()
            .flat_map(|line| line.split("..."))
            .flat_map(|part| part.split('…'));
        let parts = parts
            .filter(|part| part.contains(char::is_alphanumeric))
            .map(|part| self.find(part))
            .collect_vec();
        let Some((first, rest)) = parts.split_first() else {
            return Vec::new();
        };
        let follow = |start: &Span| {
            let end = rest.iter().try_fold(start.end_line, |from, spans| {
                Some(
                    spans
                        .get(spans.partition_point(|span| span.line < from))?
                        .end_line,
                )
            })?;
            let index = |line: u32| (line - self.first_line) as usize;
            (end - start.line < MAX_SPREAD_LINES).then(|| Span {
                line: start.line,
                end_line: end,
                text: self.lines[index(start.line)..=index(end)].join("\n"),
                ..Span::default()
            })
        };
        first.iter().filter_map(follow).collect()
    }

    /// Returns the text of the first `count` consecutive lines for which `is_match` is true.
    pub fn find_run(&self, count: usize, is_match: impl Fn(&str) -> bool) -> Option<String> {
        self.lines
            .windows(count.max(1))
            .map(|run| run.join("\n"))
            .find(|text| is_match(text))
    }

    fn number(&self, index: usize) -> u32 {
        self.first_line
            .saturating_add(u32::try_from(index).unwrap_or(u32::MAX))
    }

    fn splits_a_word(&self, offset: usize) -> bool {
        let in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        self.words[..offset].ends_with(in_word) && self.words[offset..].starts_with(in_word)
    }

    /// Returns the index of the line that contains this offset of `words`.
    fn index_at(&self, offset: usize) -> usize {
        self.starts
            .partition_point(|&start| start <= offset)
            .saturating_sub(1)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let first = self.index_at(start);
        let last = self.index_at(end - 1);
        Span {
            line: self.number(first),
            end_line: self.number(last),
            text: self.lines[first..=last]
                .join("\n")
                .replace(notebook::LINE_BREAK, "\n"),
            before: self.lines[first][..self.column(first, start)].to_owned(),
            after: self.after(last, end).to_owned(),
        }
    }

    /// Converts an offset of `words` to a byte position in line `index`: that of the next non-blank character.
    fn column(&self, index: usize, offset: usize) -> usize {
        let skipped = self.words[self.starts[index]..offset]
            .chars()
            .filter(|character| *character != ' ')
            .count();
        let mut visible = self.lines[index]
            .char_indices()
            .filter(|(_, character)| !is_blank(*character));
        visible
            .nth(skipped)
            .map_or(self.lines[index].len(), |(column, _)| column)
    }

    fn after(&self, index: usize, offset: usize) -> &str {
        let line = &self.lines[index];
        &line[line[..self.column(index, offset)]
            .trim_end_matches(is_blank)
            .len()..]
    }
}

impl Span {
    /// Returns whether the quote covers its lines completely, apart from whitespace.
    pub fn is_whole(&self) -> bool {
        self.before.chars().chain(self.after.chars()).all(is_blank)
    }

    pub fn contains_line(&self, line: u32) -> bool {
        (self.line..=self.end_line).contains(&line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_found_across_lines_but_not_inside_a_word() {
        let searchable = SearchableLines::new(
            10,
            ["subtotal = 1", "", "\tx = total(a,", "", "   b)  # sum"],
        );
        let [span] = &searchable.find("total(a, b)")[..] else {
            panic!()
        };
        assert_eq!(
            (span.line, span.end_line, &*span.before, &*span.after),
            (12, 14, "\tx = ", "  # sum")
        );
        assert!(searchable.find("total = 1").is_empty());
        assert!(searchable.find(" \n").is_empty());
    }

    #[test]
    fn any_consecutive_lines_are_found_at_their_own_line_number() {
        let mut random = fastrand::Rng::with_seed(7);
        let parts = ["é", "a", " ", "\t", "\u{feff}", "(", "字", "\u{a0}", "_"];
        for _ in 0..500 {
            let mut line = |n| {
                format!(
                    "{}<{n}>{}",
                    parts[random.usize(..9)],
                    parts[random.usize(..9)].repeat(2)
                )
            };
            let lines: Vec<String> = (0..6).map(&mut line).collect();
            let first = random.usize(..4);
            let more = random.usize(..3);
            let quote = lines[first..=first + more].join("\r\n");
            let found = SearchableLines::new(1, lines.iter().map(String::as_str)).find(&quote);
            assert_eq!(
                found
                    .iter()
                    .map(|span| (span.line as usize, span.is_whole()))
                    .collect_vec(),
                [(first + 1, true)]
            );
        }
    }
}
