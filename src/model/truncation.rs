//! Detects from a server's token count that it silently truncated a prompt.

use itertools::Itertools;

use super::{
    capabilities::TruncationCheck,
    exchange::{Request, Turn},
};

/// A lower count is unreliable, because some servers leave out the cached part of the prompt.
const MIN_RELIABLE_COUNT: u64 = 1024;
/// Code takes three to four characters a token.
const MAX_CHARS_PER_TOKEN: f64 = 4.5;
/// A count this close to a power of two suggests truncation at the context window, or at half of it.
const NEAR_WINDOW: u64 = 8;
const SMALLEST_WINDOW: u64 = 512;
/// A server may leave the tools out of the last turn's prompt.
const TOOL_TOKENS: u64 = 500;

/// The token counts of earlier prompts.
#[derive(Clone, Copy, Default)]
pub struct EarlierCounts {
    /// The count of the previous request in this conversation.
    pub last_turn: Option<u64>,
    /// The count of the last prompt that the server truncated.
    pub truncated_at: Option<u64>,
}

/// Returns whether the server's count of `read` tokens is too low for the request.
pub fn was_truncated(
    check: TruncationCheck,
    request: &Request<'_>,
    read: u64,
    earlier: EarlierCounts,
) -> bool {
    if check == TruncationCheck::Off {
        return false;
    }
    let length = Length::of(request.texts());
    let stops_as_before = earlier
        .truncated_at
        .is_some_and(|count| count.abs_diff(read) <= NEAR_WINDOW);
    let is_too_low = match check {
        TruncationCheck::Full => {
            (MIN_RELIABLE_COUNT..length.least()).contains(&read)
                || lost_a_message(request, read, earlier.last_turn)
        }
        _ => (2 * MIN_RELIABLE_COUNT..length.least() / 2).contains(&read),
    };
    stops_as_before || is_too_low || length.stops_at_window(read)
}

/// Returns whether the count grew by less than the added tool results. Ollama drops the oldest messages first.
fn lost_a_message(request: &Request<'_>, read: u64, read_before: Option<u64>) -> bool {
    let (Some(Turn::Tools { results, .. }), Some(before)) = (request.turns.last(), read_before)
    else {
        return false;
    };
    let added = Length::of(results.iter().map(|result| result.text.as_str()));
    read != 0 && read != before && read + TOOL_TOKENS < before + added.least()
}

/// Two low estimates of a text's tokens.
struct Length {
    by_words: u64,
    by_chars: u64,
}

impl Length {
    fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let (by_words, chars) = texts.fold((0, 0), |(words, chars), text| {
            (words + count_words(text), chars + text.chars().count())
        });
        Self {
            by_words,
            by_chars: (chars as f64 / MAX_CHARS_PER_TOKEN) as u64,
        }
    }

    fn least(&self) -> u64 {
        self.by_words.min(self.by_chars)
    }

    fn stops_at_window(&self, read: u64) -> bool {
        let window = read.saturating_sub(NEAR_WINDOW).next_power_of_two();
        window >= SMALLEST_WINDOW
            && window.abs_diff(read) <= NEAR_WINDOW
            && read < self.by_words.max(self.by_chars)
    }
}

/// Counts the words, and the runs of punctuation that no word follows. Tokenizers do not merge these.
fn count_words(text: &str) -> u64 {
    #[derive(PartialEq, Clone, Copy)]
    enum Kind {
        Word,
        Punctuation,
        Space,
    }
    let kind = |letter: char| match letter {
        _ if letter.is_alphanumeric() => Kind::Word,
        _ if letter.is_whitespace() => Kind::Space,
        _ => Kind::Punctuation,
    };
    let runs = text
        .chars()
        .map(kind)
        .chain([Kind::Space])
        .dedup()
        .tuple_windows();
    let tokens =
        runs.filter(|pair| matches!(pair, (Kind::Word, _) | (Kind::Punctuation, Kind::Space)));
    tokens.count() as u64
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        model::exchange::{ToolResult, ToolUse},
        record::Stage,
    };

    /// 1,000 of these are 27,000 characters, and about 9,000 tokens.
    const CODE: &str = "    total = add(total, 12)\n";
    const RULE: &str = "# ------------------------------------------------------------\n";

    fn request<'a>(task: &'a str, turns: &'a [Turn]) -> Request<'a> {
        Request {
            stage: Stage::Agent,
            system: "",
            prefix: "",
            task,
            turns,
            schema: None,
            tools: &[],
            tool_use: ToolUse::Allowed,
            is_worth_caching: false,
            cache_key: "",
        }
    }

    #[rstest]
    #[case::whole(CODE, 9000, false, false)]
    #[case::counted_as_a_quarter(CODE, 6750, false, false)]
    #[case::half_a_window(CODE, 2050, true, true)]
    #[case::an_odd_window(CODE, 5000, true, false)]
    #[case::a_small_odd_window(CODE, 2500, true, true)]
    #[case::just_over_the_window("a b c d e ", 4096, true, true)]
    #[case::placeholder(CODE, 10, false, false)]
    #[case::text_with_long_tokens(RULE, 3000, false, false)]
    fn a_low_token_count_means_truncation(
        #[case] line: &str,
        #[case] read: u64,
        #[case] full: bool,
        #[case] lenient: bool,
    ) {
        let task = line.repeat(1000);
        assert_eq!(
            was_truncated(
                TruncationCheck::Full,
                &request(&task, &[]),
                read,
                EarlierCounts::default()
            ),
            full
        );
        assert_eq!(
            was_truncated(
                TruncationCheck::Lenient,
                &request(&task, &[]),
                read,
                EarlierCounts::default()
            ),
            lenient
        );
    }

    #[rstest]
    #[case::whole(12_000, false)]
    #[case::without_the_first_message(8400, true)]
    fn a_count_that_grows_too_little_means_a_dropped_message(
        #[case] read: u64,
        #[case] is_truncated: bool,
    ) {
        let result = ToolResult {
            id: String::new(),
            name: String::new(),
            text: CODE.repeat(1000),
        };
        let turns = [Turn::Tools {
            model_output: Default::default(),
            results: vec![result],
        }];
        let task = CODE.repeat(330);
        assert_eq!(
            was_truncated(
                TruncationCheck::Full,
                &request(&task, &turns),
                read,
                EarlierCounts {
                    last_turn: Some(3000),
                    truncated_at: None
                }
            ),
            is_truncated
        );
    }

    #[test]
    fn the_count_of_an_earlier_truncated_prompt_means_truncation() {
        let task = CODE.repeat(400);
        let earlier = EarlierCounts {
            last_turn: None,
            truncated_at: Some(3000),
        };
        assert!(was_truncated(
            TruncationCheck::Full,
            &request(&task, &[]),
            3000,
            earlier
        ));
        assert!(!was_truncated(
            TruncationCheck::Full,
            &request(&task, &[]),
            2900,
            earlier
        ));
    }
}
