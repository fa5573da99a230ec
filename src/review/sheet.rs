//! Consecutive lines of code, and finding a quote in them whatever its whitespace.

use itertools::Itertools;

pub struct Sheet {
    first_line: u32,
    lines: Vec<String>,
    /// The words of all lines, with one space after each.
    words: String,
    /// Where each line starts in `words`.
    starts: Vec<usize>,
}

/// The whole lines that hold a quote.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    pub line: u32,
    pub end_line: u32,
    pub text: String,
    /// What the first line has before the quote, indentation included, and the last line after it.
    pub before: String,
    pub after: String,
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_blank).filter(|word| !word.is_empty())
}

pub fn normalise(text: &str) -> String {
    words(text).join(" ")
}

impl Sheet {
    pub fn new<'a>(first_line: u32, lines: impl IntoIterator<Item = &'a str>) -> Self {
        let mut sheet = Self {
            first_line,
            lines: Vec::new(),
            words: String::new(),
            starts: Vec::new(),
        };
        for line in lines {
            sheet.starts.push(sheet.words.len());
            sheet.words.extend(words(line).flat_map(|word| [word, " "]));
            sheet.lines.push(line.to_owned());
        }
        sheet
    }

    pub fn numbered(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines
            .iter()
            .enumerate()
            .map(|(index, line)| (self.number(index), line.as_str()))
    }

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
        let one_a_line =
            whole_words.dedup_by(|one, next| self.index_at(one.0) == self.index_at(next.0));
        one_a_line
            .map(|(start, end)| self.span(start, end))
            .collect()
    }

    fn number(&self, index: usize) -> u32 {
        self.first_line
            .saturating_add(u32::try_from(index).unwrap_or(u32::MAX))
    }

    fn splits_a_word(&self, offset: usize) -> bool {
        let in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        self.words[..offset].ends_with(in_word) && self.words[offset..].starts_with(in_word)
    }

    fn index_at(&self, offset: usize) -> usize {
        self.starts
            .partition_point(|&start| start <= offset)
            .saturating_sub(1)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let (first, last) = (self.index_at(start), self.index_at(end - 1));
        Span {
            line: self.number(first),
            end_line: self.number(last),
            text: self.lines[first..=last].join("\n"),
            before: self.lines[first][..self.column(first, start)].to_owned(),
            after: self.after(last, end).to_owned(),
        }
    }

    /// Where in a line the first visible character at or after this offset of `words` is.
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
    pub fn is_whole(&self) -> bool {
        self.before.chars().chain(self.after.chars()).all(is_blank)
    }

    pub fn holds(&self, line: u32) -> bool {
        (self.line..=self.end_line).contains(&line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_found_across_lines_and_not_inside_a_word() {
        let sheet = Sheet::new(
            10,
            ["subtotal = 1", "", "\tx = total(a,", "", "   b)  # sum"],
        );
        let [span] = &sheet.find("total(a, b)")[..] else {
            panic!()
        };
        assert_eq!(
            (span.line, span.end_line, &*span.before, &*span.after),
            (12, 14, "\tx = ", "  # sum")
        );
        assert!(sheet.find("total = 1").is_empty());
        assert!(sheet.find(" \n").is_empty());
    }

    #[test]
    fn any_run_of_lines_is_found_where_it_is() {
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
            let (first, more) = (random.usize(..4), random.usize(..3));
            let quote = lines[first..=first + more].join("\r\n");
            let found = Sheet::new(1, lines.iter().map(String::as_str)).find(&quote);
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
