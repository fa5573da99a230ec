//! The headings that open and end an issue's acceptance criteria.

use std::sync::LazyLock;

use itertools::Itertools as _;
use regex::Regex;

use crate::text::pattern;

const BUILT_IN: [&str; 3] = [
    "acceptance criteria",
    "acceptance criterion",
    "definition of done",
];

/// The criteria headings, built in or from the settings. Each is stored as its lower-case words.
pub struct Headings(Vec<String>);

impl Headings {
    pub fn new(more: &[String]) -> Self {
        let all = BUILT_IN.into_iter().chain(more.iter().map(String::as_str));
        Self(all.map(words).filter(|words| !words.is_empty()).collect())
    }

    /// Whether the text starts with one of the headings.
    pub fn starts(&self, text: &str) -> bool {
        self.rest_of(&words(text)).is_some()
    }

    /// Whether the text is only a heading, apart from decoration, a remark or a second heading.
    pub fn is_whole(&self, text: &str) -> bool {
        let text = without_emoji(text);
        let text = text.trim_start_matches(|character: char| !character.is_alphabetic());
        let before_remark = text
            .split(['(', '（', ':', '：'])
            .next()
            .unwrap_or_default();
        let has_no_other_words = self
            .rest_of(&words(before_remark))
            .is_some_and(|rest| rest.is_empty() || self.rest_of(rest).is_some());
        has_no_other_words || self.0.contains(&words(text))
    }

    /// The words after the longest heading that `words` starts with.
    fn rest_of<'a>(&self, words: &'a str) -> Option<&'a str> {
        self.0
            .iter()
            .filter_map(|heading| words.strip_prefix(heading))
            .filter(|rest| rest.is_empty() || rest.starts_with(' '))
            .map(str::trim_start)
            .min_by_key(|rest| rest.len())
    }
}

/// Whether a heading is one of a template's other sections, which ends the criteria at any level.
pub fn is_other_topic(text: &str) -> bool {
    static OTHER_TOPIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "^(?:out of scope|not in scope|non ?goals|notes?|nice to haves?|references|links|open questions|\
             (?:steps |how )?to reproduce|additional (?:context|information|notes)|screenshots|environment|\
             alternatives(?: considered)?|related issues|code of conduct)$",
        )
    });
    OTHER_TOPIC.is_match(&words(text))
}

/// The words in lower case, without numbers, punctuation and emoji.
fn words(text: &str) -> String {
    without_emoji(text)
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty())
        .join(" ")
        .to_lowercase()
}

fn without_emoji(text: &str) -> std::borrow::Cow<'_, str> {
    static EMOJI: LazyLock<Regex> = LazyLock::new(|| pattern(":[a-z_]+:"));
    EMOJI.replace_all(text, " ")
}
