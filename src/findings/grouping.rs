//! Decides from their place and wording whether two findings are the same defect.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use itertools::Itertools;

use super::{Finding, Status};
use crate::record::{Category, Label, Verification};

/// Shares of words that two descriptions have in common. In a strong model's reviews of 30 real commits,
/// two agents on the same lines nearly always meant one defect from 0.3 up, and seldom below 0.2.
const SAME: f64 = 0.6;
const PROBABLE_ELSEWHERE: f64 = 0.5;
const PROBABLE_IF_SHORT: f64 = 0.45;
const PROBABLE: f64 = 0.3;
/// A description with fewer words than this is short.
const LONG_WORDS: usize = 15;

/// How sure it is that two findings are one defect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// One defect, unless verification says otherwise.
    Probable,
    Same,
}

/// Claims about one defect. If the lead is rejected, the others are considered again.
#[derive(Clone, Debug)]
pub struct Group {
    pub lead: Finding,
    pub others: Vec<Finding>,
}

/// Whether two findings have a line in common.
pub fn overlap(one: &Finding, other: &Finding) -> bool {
    let lines_meet = match (one.lines(), other.lines()) {
        (Some(one), Some(other)) => one.start() <= other.end() && other.start() <= one.end(),
        (one, other) => one == other,
    };
    one.file == other.file && one.removed == other.removed && lines_meet
}

/// Compares two findings by place and wording.
pub fn likeness(one: &Finding, other: &Finding) -> Likeness {
    let has_no_place = |it: &Finding| it.status == Status::Unlocated || it.tracking.quote_gone;
    let in_place = overlap(one, other);
    let is_near = in_place || one.file == other.file && (has_no_place(one) || has_no_place(other));
    if !is_near || one.is_in(Category::Exemption) != other.is_in(Category::Exemption) {
        return Likeness::Different;
    }
    // A check words all its findings alike, so only the category and the code tell them apart.
    if one.only_checks_found() || other.only_checks_found() {
        let same_code = in_place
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
        share if share >= threshold && in_place => Likeness::Probable,
        _ => Likeness::Different,
    }
}

/// How much two descriptions have in common.
struct Wording {
    share: f64,
    /// Both are long enough for a low share to mean something.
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

/// The starts of a text's longer words. Chinese and Japanese have no spaces, so there each pair of characters counts.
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

/// Hiragana mostly writes particles and endings, which any two sentences share.
fn is_hiragana(character: char) -> bool {
    matches!(character, '\u{3041}'..='\u{309f}')
}

/// Puts every claim in a group. A certain claim leads, then a located one, then the most severe.
pub fn group(mut claims: Vec<Finding>) -> Vec<Group> {
    claims.sort_by_key(|claim| {
        Reverse((
            claim.verification == Verification::Certain,
            claim.is_open(),
            claim.rank(),
        ))
    });
    let mut groups: Vec<Group> = Vec::new();
    let mut by_file: HashMap<String, Vec<usize>> = HashMap::new();
    for claim in claims {
        let in_file = by_file.entry(claim.file.clone()).or_default();
        let candidates = if is_remark(&claim) {
            (0..groups.len()).collect()
        } else {
            in_file.clone()
        };
        let fits = candidates
            .into_iter()
            .map(|index| (groups[index].fit(&claim), index));
        let best = fits
            .filter(|(fit, _)| *fit != Likeness::Different)
            .min_by_key(|(fit, _)| Reverse(*fit));
        match best {
            Some((_, index)) => groups[index].others.push(claim),
            None => {
                in_file.push(groups.len());
                groups.push(Group {
                    lead: claim,
                    others: Vec::new(),
                });
            }
        }
    }
    groups
}

impl Group {
    fn fit(&self, claim: &Finding) -> Likeness {
        let lead = &self.lead;
        // An agent that reports two claims in different words has said that they are two defects.
        let is_new_source = !self
            .claims()
            .any(|member| member.found_by == claim.found_by);
        match likeness(lead, claim) {
            _ if claim.rank().0 > lead.rank().0
                || claim.status.is_closed() != lead.status.is_closed() =>
            {
                Likeness::Different
            }
            Likeness::Same
                if is_new_source
                    || self
                        .claims()
                        .any(|member| member.description == claim.description) =>
            {
                Likeness::Same
            }
            Likeness::Probable if is_new_source => Likeness::Probable,
            _ if is_new_source && is_remark_on(lead, claim) => Likeness::Probable,
            _ => Likeness::Different,
        }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Finding> {
        std::iter::once(&self.lead).chain(&self.others)
    }

    /// Makes one finding of the group. It takes a category that blocks, or else a check's, on which the hook blocks.
    pub fn into_finding(self, has_blocking_category: impl Fn(&Finding) -> bool) -> Finding {
        let weight = |it: &Finding| (has_blocking_category(it), it.only_checks_found());
        let mut finding = self.lead;
        let mut heaviest = weight(&finding);
        for other in &self.others {
            if other.label == Label::Issue && weight(other) > heaviest {
                heaviest = weight(other);
                finding.category.clone_from(&other.category);
            }
            finding.add_sources(other);
            finding.add_explanation(other);
        }
        finding
    }
}

/// Whether an agent reports something other than an issue.
fn is_remark(claim: &Finding) -> bool {
    claim.label != Label::Issue && !claim.only_checks_found()
}

/// Whether a remark elsewhere repeats the lead. An issue elsewhere never does: each place needs its own fix.
fn is_remark_on(lead: &Finding, claim: &Finding) -> bool {
    if !is_remark(claim) || lead.only_checks_found() {
        return false;
    }
    let wording = Wording::of(lead, claim);
    wording.is_long && wording.share >= PROBABLE_ELSEWHERE
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::record::Severity;

    const STALLS: &str = "The loop now blocks until the whole buffer is full, even when complete lines are available, so \
                          a search of a slow pipe prints nothing until enough input has accumulated.";
    const STALLS_AGAIN: &str = "The manual promises prompt matches from a slow pipe, but this loop blocks until its \
                                buffer is full, so the documented search prints nothing while input trickles.";
    const LOSES: &str = "When a later read fails, the error returns before earlier bytes were examined, and matches \
                         ahead of a truncated compressed stream's damage silently vanish from results.";

    fn found(by: &str, line: u32, label: Label, description: &str) -> Finding {
        Finding {
            line: Some(line),
            label,
            found_by: vec![by.into()],
            description: description.into(),
            ..Finding::default()
        }
    }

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
            [first, reworded, another_defect].map(|text| found("one", 4, Label::Issue, text));
        assert_ne!(likeness(&first, &reworded), Likeness::Different);
        assert_eq!(likeness(&first, &another_defect), Likeness::Different);
    }

    #[rstest]
    #[case::other_words(found("two", 4, Label::Issue, STALLS_AGAIN), "one+two")]
    #[case::a_remark_elsewhere(found("two", 90, Label::Suggestion, STALLS_AGAIN), "one+two")]
    #[case::another_defect(found("two", 4, Label::Issue, LOSES), "one two")]
    #[case::another_defect_in_few_words(found("two", 4, Label::Issue, "It never ends."), "one two")]
    #[case::the_same_mistake_elsewhere(found("two", 90, Label::Issue, STALLS), "one two")]
    fn only_claims_about_one_defect_are_grouped(#[case] claim: Finding, #[case] expected: &str) {
        let lead = Finding {
            severity: Severity::High,
            ..found("one", 4, Label::Issue, STALLS)
        };
        let findings = group(vec![claim, lead])
            .into_iter()
            .map(|group| group.into_finding(|_| true));
        assert_eq!(
            findings
                .map(|finding| finding.found_by.iter().join("+"))
                .join(" "),
            expected
        );
    }
}
