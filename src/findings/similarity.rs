//! Decides from their location and wording whether two findings are the same defect.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Finding, Status};
use crate::record::Category;

// The next three constants are thresholds for the share of words that two descriptions have in common. In a strong
// model's reviews of 30 real commits, two agents on the same lines nearly always meant the same defect at 0.3 or more,
// and seldom below 0.2.
const SAME: f64 = 0.6;
const PROBABLE_IF_SHORT: f64 = 0.45;
const PROBABLE: f64 = 0.3;
/// The threshold for two long descriptions that may be on different lines.
const PROBABLE_ELSEWHERE: f64 = 0.5;
/// A description with fewer words than this is short.
const LONG_WORDS: usize = 15;

/// How certain it is that two findings are the same defect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// They count as the same defect, unless verification says that they differ.
    Probable,
    Same,
}

/// Returns whether two findings have a line in common. Two findings without lines overlap if their file is the same.
pub fn overlap(one: &Finding, other: &Finding) -> bool {
    let lines_meet = match (one.lines(), other.lines()) {
        (Some(one), Some(other)) => one.start() <= other.end() && other.start() <= one.end(),
        (one, other) => one == other,
    };
    one.file == other.file && one.removed == other.removed && lines_meet
}

/// Compares two findings by location and wording.
pub fn likeness(one: &Finding, other: &Finding) -> Likeness {
    let has_no_location = |it: &Finding| it.status == Status::Unlocated || it.tracking.quote_gone;
    let is_overlapping = overlap(one, other);
    let is_near = is_overlapping
        || one.file == other.file && (has_no_location(one) || has_no_location(other));
    if !is_near || one.is_in(Category::Exemption) != other.is_in(Category::Exemption) {
        return Likeness::Different;
    }
    // A check uses the same words for all its findings, so compare the category and the code instead.
    if one.only_checks_found() || other.only_checks_found() {
        let same_code = is_overlapping
            || one
                .quote
                .split_whitespace()
                .eq(other.quote.split_whitespace());
        if same_code && one.category == other.category {
            return Likeness::Same;
        }
        if !same_code || one.only_checks_found() && other.only_checks_found() {
            return Likeness::Different;
        }
    }
    let wording = Wording::of(one, other);
    let threshold = if wording.is_long {
        PROBABLE
    } else {
        PROBABLE_IF_SHORT
    };
    match wording.share {
        share if share > SAME => Likeness::Same,
        share if share >= threshold && is_overlapping => Likeness::Probable,
        _ => Likeness::Different,
    }
}

/// Returns whether two descriptions are so alike that they probably mean the same defect, whatever their locations.
pub fn has_similar_description(one: &Finding, other: &Finding) -> bool {
    let wording = Wording::of(one, other);
    wording.is_long && wording.share >= PROBABLE_ELSEWHERE
}

/// How much two descriptions have in common.
struct Wording {
    /// The share of word stems that both have, from 0 to 1.
    share: f64,
    /// Whether both descriptions are long. Short ones often share words by chance.
    is_long: bool,
}

impl Wording {
    fn of(one: &Finding, other: &Finding) -> Self {
        let ours = stems(&one.description);
        let theirs = stems(&other.description);
        let common = ours.intersection(&theirs).count();
        let share = 2.0 * common as f64 / (ours.len() + theirs.len()).max(1) as f64;
        let same_claim =
            !one.tracking.claim.is_empty() && one.tracking.claim == other.tracking.claim;
        Self {
            share: if same_claim || one.description == other.description {
                1.0
            } else {
                share
            },
            is_long: ours.len().min(theirs.len()) >= LONG_WORDS,
        }
    }
}

/// Returns the first five characters of each word of more than three bytes.
///
/// Chinese and Japanese have no spaces, so there each pair of adjacent characters counts as a word.
fn stems(text: &str) -> HashSet<String> {
    let is_letter = |it: char| it.is_alphanumeric() && !is_han_or_katakana(it) && !is_hiragana(it);
    let words = text
        .split(|it| !is_letter(it))
        .filter(|word| word.len() > 3)
        .map(|word| word.to_lowercase().chars().take(5).collect());
    let pairs = text
        .split(|it| !is_han_or_katakana(it))
        .flat_map(|run| run.chars().tuple_windows())
        .map(|(first, second)| String::from_iter([first, second]));
    words.chain(pairs).collect()
}

fn is_han_or_katakana(character: char) -> bool {
    matches!(character, '\u{30a1}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Detects hiragana, which is ignored: it mostly writes particles and endings, which any two sentences share.
fn is_hiragana(character: char) -> bool {
    matches!(character, '\u{3041}'..='\u{309f}')
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::japanese(
        "スライスの終端が1つ小さいため、各ページの最後の要素が返されません。",
        "各ページの最後の要素が欠落します。スライスの終端が誤っているためです。",
        "所有者の確認がないため、他の顧客の注文が返されてしまいます。"
    )]
    #[case::chinese(
        "切片的结束位置少了一，所以每一页的最后一个元素不会返回。",
        "每一页的最后一个元素丢失，因为切片的结束位置错误。",
        "没有检查所有者，所以会返回其他客户的订单。"
    )]
    #[case::german(
        "Das Ende des Bereichs ist um eins zu klein, daher fehlt das letzte Element jeder Seite.",
        "Auf jeder Seite fehlt das letzte Element, weil der Bereich zu früh endet.",
        "Der Eigentümer wird nicht geprüft, daher enthält die Seite Bestellungen anderer Kunden."
    )]
    fn wording_is_compared_in_other_languages(
        #[case] first: &str,
        #[case] reworded: &str,
        #[case] another_defect: &str,
    ) {
        let [first, reworded, another_defect] =
            [first, reworded, another_defect].map(|text| Finding {
                description: text.into(),
                ..Finding::default()
            });
        assert_ne!(likeness(&first, &reworded), Likeness::Different);
        assert_eq!(likeness(&first, &another_defect), Likeness::Different);
    }
}
