//! Decides which open findings are shown, under the settings `severity_threshold` and `comment_level`.

use std::cmp::Reverse;

use itertools::Itertools;

use super::withholds_approval;
use crate::{
    config::Settings,
    findings::{Finding, Source},
    record::Label,
};

/// The setting that hides a finding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    SeverityThreshold,
    CommentLevel,
}

/// Splits the open findings into those that are shown and those that are hidden, the most severe first.
pub fn split_by_visibility<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    settings: &Settings,
) -> (Vec<&'a Finding>, Vec<(&'a Finding, Filter)>) {
    // Among findings of equal rank, one from an earlier review comes first, because it may already have a thread.
    let open = findings.into_iter().filter(|finding| finding.is_open());
    let sorted = open.sorted_by_key(|it| {
        (
            Reverse((it.rank(), it.unrepairable, it.carried)),
            &it.file,
            it.line,
            &it.id,
        )
    });
    let mut shown = Vec::new();
    let mut hidden = Vec::new();
    let mut remarks = 0;
    for finding in sorted {
        let is_from_rules =
            finding.found_by.contains(&Source::Policy) || !finding.may_be_dismissed();
        let is_remark = finding.label != Label::Issue && !withholds_approval(finding, settings);
        if finding.severity < settings.severity_threshold && !is_from_rules {
            hidden.push((finding, Filter::SeverityThreshold));
        } else if is_remark && remarks >= settings.comment_level.cap() {
            hidden.push((finding, Filter::CommentLevel));
        } else {
            remarks += usize::from(is_remark);
            shown.push(finding);
        }
    }
    (shown, hidden)
}
