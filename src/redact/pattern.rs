//! A regex that is compiled only when a text might match it.

use std::sync::OnceLock;

use bstr::ByteSlice;
use regex::bytes::{Captures, Regex, RegexBuilder};

/// A regex with *hints*: strings of which every match contains at least one.
///
/// It is compiled when a text first contains a hint, because compiling every regex takes longer than checking a typical
/// commit.
pub struct Pattern {
    hints: &'static [&'static str],
    source: &'static str,
    regex: OnceLock<Regex>,
}

impl Pattern {
    /// Creates a pattern. With no `hints`, every text is searched. Character classes are ASCII only.
    pub const fn new(hints: &'static [&'static str], source: &'static str) -> Self {
        Self {
            hints,
            source,
            regex: OnceLock::new(),
        }
    }

    /// Whether the text might match. This does not compile the regex.
    pub fn is_hinted(&self, text: &[u8]) -> bool {
        self.hints.is_empty() || self.hints.iter().any(|hint| text.contains_str(hint))
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.is_hinted(text) && self.regex().is_match(text)
    }

    pub fn captures<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
        self.is_hinted(text)
            .then(|| self.regex().captures_iter(text))
            .into_iter()
            .flatten()
    }

    /// The first match from `start` on. The text is not searched for the hints again unless `start` is 0.
    pub fn captures_at<'a>(&self, text: &'a [u8], start: usize) -> Option<Captures<'a>> {
        (start > 0 || self.is_hinted(text)).then(|| self.regex().captures_at(text, start))?
    }

    #[expect(
        clippy::expect_used,
        reason = "the source is a constant, and tests compile it"
    )]
    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            RegexBuilder::new(self.source)
                .unicode(false)
                .build()
                .expect("a valid regex")
        })
    }
}
