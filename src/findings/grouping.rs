//! Groups the claims of one review that describe the same defect, so that the defect is verified and shown once.

use std::{cmp::Reverse, collections::HashMap};

use super::{Finding, Likeness, likeness, similarity::has_similar_description};
use crate::record::{Label, Verification};

/// Claims about one defect.
#[derive(Clone, Debug)]
pub struct Group {
    /// The claim that is verified. If it is rejected, the others are grouped again.
    pub lead: Finding,
    pub others: Vec<Finding>,
}

/// Puts every claim in a group. The lead is a certain claim if there is one, then a located one, then the most severe.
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
        let scored = candidates
            .into_iter()
            .map(|index| (groups[index].likeness_to(&claim), index));
        let best = scored
            .filter(|(score, _)| *score != Likeness::Different)
            .min_by_key(|(score, _)| Reverse(*score));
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
    /// Returns how likely it is that the claim belongs in this group.
    fn likeness_to(&self, claim: &Finding) -> Likeness {
        let lead = &self.lead;
        // If one agent reports two claims in different words, it means two defects.
        let is_new_source = !self
            .claims()
            .any(|member| member.found_by == claim.found_by);
        let is_more_severe = claim.rank().0 > lead.rank().0;
        if is_more_severe || claim.status.is_closed() != lead.status.is_closed() {
            return Likeness::Different;
        }
        let has_same_words = || {
            self.claims()
                .any(|member| member.description == claim.description)
        };
        match likeness(lead, claim) {
            Likeness::Same if is_new_source || has_same_words() => Likeness::Same,
            Likeness::Probable if is_new_source => Likeness::Probable,
            _ if is_new_source && is_repeating_remark(lead, claim) => Likeness::Probable,
            _ => Likeness::Different,
        }
    }

    /// Returns all claims of the group, the lead first.
    pub fn claims(&self) -> impl Iterator<Item = &Finding> {
        std::iter::once(&self.lead).chain(&self.others)
    }

    /// Merges the group into one finding.
    ///
    /// If the claims have different categories, a blocking category is preferred. A check's category comes next,
    /// because the commit hook blocks on those.
    pub fn into_finding(self, has_blocking_category: impl Fn(&Finding) -> bool) -> Finding {
        let priority = |it: &Finding| (has_blocking_category(it), it.only_checks_found());
        let mut finding = self.lead;
        let mut best = priority(&finding);
        for other in &self.others {
            if other.label == Label::Issue && priority(other) > best {
                best = priority(other);
                finding.category.clone_from(&other.category);
            }
            finding.add_sources(other);
            finding.add_explanation(other);
        }
        finding
    }
}

/// Returns whether the claim is a remark: an agent's question, suggestion or nitpick.
fn is_remark(claim: &Finding) -> bool {
    claim.label != Label::Issue && !claim.only_checks_found()
}

/// Returns whether the claim is a remark that repeats the lead, on any lines.
///
/// An issue on other lines is never a repeat, because each location needs its own fix.
fn is_repeating_remark(lead: &Finding, claim: &Finding) -> bool {
    is_remark(claim) && !lead.only_checks_found() && has_similar_description(lead, claim)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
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
