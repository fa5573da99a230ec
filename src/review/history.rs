//! Keeps the finding for a secret open for as long as any commit of the change contains the secret. Pure.

use std::collections::HashSet;

use crate::{
    checks::HistoryFinding,
    findings::{Finding, Status},
    record::Category,
};

/// Reopens or adds a finding for each secret that `reports` found in the change's commits.
///
/// Call this after verification, which closes the finding of a secret that was removed from the head. That finding is
/// reused, so it keeps its thread or its dismissal. `before` holds the findings from before this review.
pub fn track(findings: &mut Vec<Finding>, before: &[Finding], reports: &[HistoryFinding]) {
    let was_open: HashSet<&str> = before
        .iter()
        .filter(|it| it.is_open())
        .map(|it| it.id.as_str())
        .collect();
    for report in reports {
        let is_removed_from_head = |it: &Finding| {
            it.is_in(Category::Secret)
                && it.line.is_some()
                && it.tracking.quote_gone
                && !reports
                    .iter()
                    .any(|other| other.finding.code_digest == it.code_digest)
        };
        let was_just_closed = |it: &Finding| {
            matches!(it.status, Status::Fixed(_) | Status::Withdrawn(_))
                && was_open.contains(it.id.as_str())
        };
        let is_dismissed = |it: &Finding| it.status.dismissal().is_some();
        let find = |is_match: &dyn Fn(&Finding) -> bool| findings.iter().position(is_match);
        let known = find(&|it| it.code_digest == report.finding.code_digest)
            .or_else(|| {
                find(&|it| {
                    is_removed_from_head(it)
                        && (was_just_closed(it)
                            || is_dismissed(it) && !report.is_other_secret_than(it))
                        && report.was_quoted_by(it)
                })
            })
            .or_else(|| {
                find(&|it| {
                    is_removed_from_head(it) && was_just_closed(it) && report.was_in_file_of(it)
                })
            })
            .or_else(|| find(&|it| it.id == report.finding.id));
        match known.map(|index| &mut findings[index]) {
            Some(known) if is_dismissed(known) => {
                known.code_digest.clone_from(&report.finding.code_digest);
            }
            Some(known) => reopen(known, &report.finding),
            None => findings.push(report.finding.clone().with_claim()),
        }
    }
}

/// Replaces a finding with the report, keeping its id and its tracking data.
fn reopen(known: &mut Finding, report: &Finding) {
    let mut tracking = known.tracking.clone();
    tracking.quote_gone = false;
    tracking.dropped_quote = None;
    *known = Finding {
        id: known.id.clone(),
        tracking,
        ..report.clone()
    };
}
