//! Tells when two findings are one, and makes them one.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use crate::record::{Finding, Label, Severity, Verification};

/// The share of words that two descriptions of one defect have in common, at the least.
const SIMILAR: f64 = 0.6;

/// What withholds approval outranks what does not, whatever their severities.
pub fn gravity(finding: &Finding) -> (Option<Label>, Severity, Label) {
    let withholds = finding.severity >= Severity::Medium && finding.label >= Label::Question;
    (withholds.then_some(finding.label), finding.severity, finding.label)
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

pub fn similar(one: &Finding, other: &Finding) -> bool {
    let words = |finding: &Finding| -> HashSet<String> {
        let words = finding.description.split(|character: char| !character.is_alphanumeric());
        words.filter(|word| word.len() > 3).map(str::to_lowercase).collect()
    };
    let (ours, theirs) = (words(one), words(other));
    let shared = 2.0 * ours.intersection(&theirs).count() as f64;
    one.description == other.description || shared > SIMILAR * (ours.len() + theirs.len()) as f64
}

pub fn credit(finding: &mut Finding, other: &Finding) {
    finding.found_by = finding.found_by.iter().chain(&other.found_by).unique().cloned().collect();
}

/// Similar wording goes first: an agent that reports two defects on one line has said that they are distinct.
pub fn duplicates(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse((gravity(finding), finding.verification == Verification::Certain)));
    let other_finders =
        |one: &Finding, other: &Finding| !one.found_by.iter().any(|finder| other.found_by.contains(finder));
    let reworded = merge_by(findings, similar);
    merge_by(reworded, |one, other| one.category == other.category && other_finders(one, other))
}

fn merge_by(gravest_first: Vec<Finding>, alike: impl Fn(&Finding, &Finding) -> bool) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in gravest_first {
        // What is certain must not fall with a graver claim that verification rejects.
        let may_merge = finding.verification != Verification::Certain;
        match kept.iter_mut().find(|lead| may_merge && overlap(lead, &finding) && alike(lead, &finding)) {
            Some(lead) => credit(lead, &finding),
            None => kept.push(finding),
        }
    }
    kept
}

/// Makes one finding of distinct ones on the same code, since they share an id and so a thread.
pub fn fold(mut findings: Vec<Finding>) -> Option<Finding> {
    let stands = |finding: &Finding| {
        finding.verification != Verification::Unverified && gravity(finding).0 == Some(Label::Issue)
    };
    findings.sort_by_key(|finding| Reverse((stands(finding), gravity(finding))));
    findings.into_iter().reduce(|mut lead, other| {
        credit(&mut lead, &other);
        if !lead.description.contains(&other.description) {
            let also = if other.verification == Verification::Unverified { "Also, not verified" } else { "Also" };
            lead.description = format!("{}\n\n{also}: {}", lead.description, other.description);
            let remedies = lead.remediation.iter().chain(&other.remediation).unique().join("\n\n");
            lead.remediation = Some(remedies).filter(|remedies| !remedies.is_empty());
        }
        lead
    })
}
