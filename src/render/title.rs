//! Chooses the short title of a finding, as unescaped text.

use super::inert;
use crate::findings::Finding;

const MAX_CHARS: usize = 100;
/// The number of characters that are taken from a first sentence that is too long for a title.
const OPENING_CHARS: usize = 70;
const MIN_CLAUSE_WORDS: usize = 4;

/// Returns the finding's own title if it is usable, or else the start of its description.
pub fn title(finding: &Finding) -> String {
    let own = inert::flat(&finding.title);
    let own = own.trim_matches(['#', '*', ' ']).trim_end_matches('.');
    if is_usable(own) {
        return inert::clip(own, MAX_CHARS).into_owned();
    }
    let sentence = first_sentence(&finding.description);
    if sentence.chars().count() <= MAX_CHARS {
        sentence
    } else {
        opening(&sentence)
    }
}

/// Returns the title to show above the description, or `None` if the description starts with the same sentence.
pub fn heading(finding: &Finding) -> Option<String> {
    let title = title(finding);
    let sentence = first_sentence(&finding.description);
    (title.to_lowercase() != sentence.to_lowercase()).then_some(title)
}

/// Returns whether a model's text has content, and is not a placeholder such as `N/A` or `string`.
pub fn is_usable(text: &str) -> bool {
    let text = text.trim();
    let is_one_word = text.is_ascii() && !text.contains(char::is_whitespace);
    !is_one_word && text.contains(char::is_alphabetic)
}

/// Returns the first sentence, without its full stop.
fn first_sentence(description: &str) -> String {
    let plain = inert::plain(description);
    let line = plain.trim().lines().next().unwrap_or_default();
    let end = breaks(line, &[". ", "? ", "。"])
        .find(|at| !["e.g", "i.e"].iter().any(|it| line[..*at].ends_with(it)));
    let sentence = &line[..end.unwrap_or(line.len())];
    sentence.trim().trim_end_matches('.').to_owned()
}

/// Returns the first clause of a long sentence, or else its first words.
fn opening(sentence: &str) -> String {
    let fits = |text: &&str| text.chars().count() <= OPENING_CHARS;
    let starts = |marks| breaks(sentence, marks).map(|at| &sentence[..at]);
    let clause = starts(&[", ", "; ", ": "])
        .take_while(fits)
        .find(|clause| clause.split(' ').count() >= MIN_CLAUSE_WORDS);
    match (clause, starts(&[" "]).take_while(fits).last()) {
        (Some(clause), _) => clause.to_owned(),
        (None, Some(words)) => format!("{words}…"),
        (None, None) => inert::clip(sentence, OPENING_CHARS).into_owned(),
    }
}

/// Returns the positions at which one of `marks` starts, outside code spans.
fn breaks(text: &str, marks: &[&str]) -> impl Iterator<Item = usize> {
    let mut in_code = false;
    text.char_indices().filter_map(move |(at, character)| {
        in_code ^= character == '`';
        (!in_code && marks.iter().any(|mark| text[at..].starts_with(mark))).then_some(at)
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const LONG: &str =
        "so the code goes on as if the call had worked and the failure leaves no trace in any log.";

    #[rstest]
    #[case("Pages lose a row.", "One short.", "Pages lose a row", true)]
    #[case("最后一行丢失", "One short.", "最后一行丢失", true)]
    #[case("one short", "One short. Always.", "one short", false)]
    #[case(
        "N/A",
        "It calls `a. b`, e.g. twice. Always.",
        "It calls `a. b`, e.g. twice",
        false
    )]
    #[case("", &format!("Here, the error is dropped, {LONG}"), "Here, the error is dropped", true)]
    #[case("string", &format!("It drops the error {LONG}"), "It drops the error so the code goes on as if the call had worked and…", true)]
    fn a_sentence_is_never_shown_twice(
        #[case] own: &str,
        #[case] description: &str,
        #[case] expected: &str,
        #[case] is_heading: bool,
    ) {
        let finding = Finding {
            title: own.into(),
            description: description.into(),
            ..Finding::default()
        };
        assert_eq!(title(&finding), expected);
        assert_eq!(heading(&finding).is_some(), is_heading);
    }
}
