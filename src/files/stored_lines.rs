//! Finds quoted lines in a file as it is stored, with its line endings and its byte-order mark.

use std::ops::Range;

use itertools::Itertools;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Whole lines of a file.
pub struct StoredLines {
    /// Without the last line's ending, and without a byte-order mark.
    pub bytes: Range<usize>,
    ending: &'static str,
    follows_mark: bool,
}

impl StoredLines {
    /// Finds `quote` at this line number. `None` unless it equals whole lines of `file`.
    pub fn find(file: &str, line: u32, quote: &str) -> Option<Self> {
        let text = file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file);
        let mut lines = text.split_inclusive('\n');
        let above = lines.by_ref().take((line as usize).checked_sub(1)?);
        let start = file.len() - text.len() + above.map(str::len).sum::<usize>();
        let mut end = start;
        let mut next = start;
        for quoted in quote.split('\n') {
            let stored = lines.next()?;
            if !matches!(stored.strip_prefix(quoted)?, "" | "\n" | "\r\n") {
                return None;
            }
            end = next + quoted.len();
            next += stored.len();
        }
        // If the last line has no ending, the ending of the line above is used.
        let line_feed = file[..next].rfind('\n');
        let is_crlf = line_feed.is_some_and(|at| file[..at].ends_with('\r'));
        Some(Self {
            bytes: start..end,
            ending: if is_crlf { "\r\n" } else { "\n" },
            follows_mark: line == 1 && text.len() < file.len(),
        })
    }

    /// Gives `text` the line endings of these lines.
    pub fn with_own_endings(&self, text: &str) -> String {
        text.split('\n').join(self.ending)
    }

    /// Whether a forge's suggestion can replace these lines. Forges write LF endings and no byte-order mark.
    pub fn takes_suggestion(&self) -> bool {
        self.ending == "\n" && !self.follows_mark
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("a\nb\nc\n", 2, "b", "a\nx\ny\nc\n", true)]
    #[case("a\nb", 2, "b", "a\nx\ny", true)]
    #[case("a\r\nb\r\nc\r\n", 2, "b\nc", "a\r\nx\r\ny\r\n", false)]
    #[case("a\r\nb", 2, "b", "a\r\nx\r\ny", false)]
    #[case("a\r\nb\nc\r\n", 2, "b", "a\r\nx\ny\nc\r\n", true)]
    #[case("\u{feff}a\nb\n", 1, "a", "\u{feff}x\ny\nb\n", false)]
    #[case("\u{feff}a\nb\n", 2, "b", "\u{feff}a\nx\ny\n", true)]
    fn a_replacement_keeps_what_is_around_the_lines(
        #[case] file: &str,
        #[case] line: u32,
        #[case] quote: &str,
        #[case] replaced: &str,
        #[case] takes_suggestion: bool,
    ) {
        let lines = StoredLines::find(file, line, quote).unwrap();
        let mut text = file.to_owned();
        text.replace_range(lines.bytes.clone(), &lines.with_own_endings("x\ny"));

        assert_eq!(text, replaced);
        assert_eq!(lines.takes_suggestion(), takes_suggestion);
    }

    #[rstest]
    #[case(0, "ab")]
    #[case(1, "a")]
    #[case(2, "ab")]
    #[case(2, "c\nd")]
    #[case(u32::MAX, "c")]
    fn only_the_whole_lines_at_that_place_match(#[case] line: u32, #[case] quote: &str) {
        assert!(StoredLines::find("ab\nc\n", line, quote).is_none());
    }
}
