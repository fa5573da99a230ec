//! Tells when two findings are one, and makes them one.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use crate::record::{Category, Finding, Label, Severity, Verification};

/// Shares of words that two descriptions have in common. In the answers behind `docs/quality.md`, two agents on the same
/// lines nearly always meant one defect from 0.3 up, and seldom below 0.2.
const SIMILAR: f64 = 0.6;
const ECHO_ELSEWHERE: f64 = 0.5;
const ECHO_IN_PLACE: f64 = 0.3;
const RELATED: f64 = 0.2;
const TELLING_WORDS: usize = 15;

/// What withholds approval outranks what does not, whatever their severities.
pub fn gravity(finding: &Finding) -> (Option<Label>, Severity, Label) {
    (
        finding.withholds_approval().then_some(finding.label),
        finding.severity,
        finding.label,
    )
}

pub fn is_check(finder: &str) -> bool {
    finder.starts_with("check:")
}

pub fn only_checks_found(finding: &Finding) -> bool {
    !finding.found_by.is_empty() && finding.found_by.iter().all(|finder| is_check(finder))
}

pub fn overlap(one: &Finding, other: &Finding) -> bool {
    let lines_meet = match (one.lines(), other.lines()) {
        (Some(one), Some(other)) => one.start() <= other.end() && other.start() <= one.end(),
        (one, other) => one == other,
    };
    one.file == other.file && one.removed == other.removed && lines_meet
}

pub fn same_lines(one: &Finding, other: &Finding) -> bool {
    overlap(one, other) && one.lines() == other.lines()
}

/// How much two descriptions have in common.
struct Likeness {
    share: f64,
    /// Both are long enough for a low share to mean something.
    telling: bool,
}

fn likeness(one: &Finding, other: &Finding) -> Likeness {
    let stems = |finding: &Finding| -> HashSet<String> {
        let words = finding
            .description
            .split(|character: char| !character.is_alphanumeric());
        words
            .filter(|word| word.len() > 3)
            .map(|word| word.to_lowercase().chars().take(5).collect())
            .collect()
    };
    let (ours, theirs) = (stems(one), stems(other));
    let share =
        2.0 * ours.intersection(&theirs).count() as f64 / (ours.len() + theirs.len()).max(1) as f64;
    Likeness {
        share: if one.description == other.description {
            1.0
        } else {
            share
        },
        telling: ours.len().min(theirs.len()) >= TELLING_WORDS,
    }
}

pub fn similar(one: &Finding, other: &Finding) -> bool {
    likeness(one, other).share > SIMILAR
}

pub fn credit(finding: &mut Finding, other: &Finding) {
    finding.found_by = finding
        .found_by
        .iter()
        .chain(&other.found_by)
        .unique()
        .cloned()
        .collect();
}

/// One finding has one category. It keeps the one on which the settings block, and else a check's, on which the hook does.
fn absorb(lead: &mut Finding, other: &Finding, blocking: &[Category]) {
    let weight = |finding: &Finding| {
        (
            blocking.iter().any(|category| finding.is_in(*category)),
            finding.found_by.iter().any(|by| is_check(by)),
        )
    };
    let is_as_sure = other.verification != Verification::Unverified
        || lead.verification == Verification::Unverified;
    if other.is_grave_issue() && is_as_sure && weight(other) > weight(lead) {
        lead.category.clone_from(&other.category);
    }
    credit(lead, other);
}

/// Similar wording goes first: an agent that reports two defects on one line has said that they are distinct.
pub fn duplicates(mut findings: Vec<Finding>, blocking: &[Category]) -> Vec<Finding> {
    findings.sort_by_key(|finding| {
        Reverse((
            gravity(finding),
            finding.verification == Verification::Certain,
        ))
    });
    let alike = |lead: &Finding, other: &Finding| overlap(lead, other) && similar(lead, other);
    merge_by(merge_by(findings, alike, blocking), echoes, blocking)
}

/// Whether another agent says the same in its own words, and often under its own category.
fn echoes(lead: &Finding, other: &Finding) -> bool {
    let is_in_place = overlap(lead, other);
    // An issue elsewhere may be the same mistake made twice, and each place needs mending.
    let is_remark_on_it =
        other.label != Label::Issue && !only_checks_found(other) && !only_checks_found(lead);
    if !(is_in_place || is_remark_on_it)
        || lead
            .found_by
            .iter()
            .any(|finder| other.found_by.contains(finder))
    {
        return false;
    }
    let Likeness { share, telling } = likeness(lead, other);
    match (is_in_place, lead.category == other.category) {
        (true, true) => {
            !telling || share >= RELATED || only_checks_found(lead) || only_checks_found(other)
        }
        (true, false) => telling && share >= ECHO_IN_PLACE,
        (false, _) => telling && share >= ECHO_ELSEWHERE,
    }
}

fn merge_by(
    gravest_first: Vec<Finding>,
    alike: impl Fn(&Finding, &Finding) -> bool,
    blocking: &[Category],
) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in gravest_first {
        // What is certain must not fall with a graver claim that verification rejects.
        let may_merge = finding.verification != Verification::Certain;
        let closer = |one: &&mut Finding, other: &&mut Finding| {
            likeness(other, &finding)
                .share
                .total_cmp(&likeness(one, &finding).share)
        };
        match kept
            .iter_mut()
            .filter(|lead| may_merge && alike(lead, &finding))
            .min_by(closer)
        {
            Some(lead) => absorb(lead, &finding, blocking),
            None => kept.push(finding),
        }
    }
    kept
}

/// Makes one finding of distinct ones on the same code, since they share an id and so a thread.
pub fn fold(mut findings: Vec<Finding>, blocking: &[Category]) -> Option<Finding> {
    let stands = |finding: &Finding| {
        finding.verification != Verification::Unverified && finding.is_grave_issue()
    };
    findings.sort_by_key(|finding| Reverse((stands(finding), gravity(finding))));
    findings.into_iter().reduce(|mut lead, other| {
        absorb(&mut lead, &other, blocking);
        if !lead.description.contains(&other.description) {
            let also = if other.verification == Verification::Unverified {
                "Also, not verified"
            } else {
                "Also"
            };
            lead.description = format!("{}\n\n{also}: {}", lead.description, other.description);
            let remedies = lead
                .remediation
                .iter()
                .chain(&other.remediation)
                .unique()
                .join("\n\n");
            lead.remediation = Some(remedies).filter(|remedies| !remedies.is_empty());
        }
        lead
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALLS: &str = "The loop now blocks until the whole buffer is full, even when complete lines are available, so \
                          a search of a slow pipe prints nothing until enough input has accumulated.";
    const STALLS_AGAIN: &str = "The manual promises prompt matches from a slow pipe, but this loop blocks until its \
                                buffer is full, so the documented search prints nothing while input trickles.";
    const LOSES: &str = "When a later read fails, the error returns before earlier bytes were examined, and matches \
                         ahead of a truncated compressed stream's damage silently vanish from results.";

    fn found(by: &str, line: u32, label: Label, category: &str, description: &str) -> Finding {
        let (found_by, category, description) =
            (vec![by.into()], category.into(), description.into());
        Finding {
            line: Some(line),
            label,
            found_by,
            category,
            description,
            ..Finding::default()
        }
    }

    fn finders(other: Finding) -> Vec<String> {
        let lead = Finding {
            severity: Severity::High,
            ..found("one", 4, Label::Issue, "logic-error", STALLS)
        };
        duplicates(vec![other, lead], &[])
            .iter()
            .map(|finding| finding.found_by.join("+"))
            .collect()
    }

    #[test]
    fn another_agents_words_for_one_defect_are_merged_whatever_its_category() {
        assert_eq!(
            finders(found(
                "two",
                4,
                Label::Issue,
                "breaking-change",
                STALLS_AGAIN
            )),
            ["one+two"]
        );
        assert_eq!(
            finders(found(
                "two",
                90,
                Label::Suggestion,
                "documentation",
                STALLS_AGAIN
            )),
            ["one+two"]
        );
    }

    #[test]
    fn another_defect_on_the_line_and_the_same_mistake_elsewhere_are_kept() {
        assert_eq!(
            finders(found("two", 4, Label::Issue, "logic-error", LOSES)),
            ["one", "two"]
        );
        assert_eq!(
            finders(found("two", 90, Label::Issue, "logic-error", STALLS)),
            ["one", "two"]
        );
    }
}
