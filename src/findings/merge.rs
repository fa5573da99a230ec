//! Merges copies of findings: those of two overlapping jobs, or those from before and after a review.

use std::{collections::HashMap, mem::discriminant};

use super::{
    CodeChange, Evidence, Finding, Likeness, Observation, Ruling, Source, likeness, next_status,
};
use crate::git::Oid;

/// Merges `copies` into `known`. If both have the same finding, the newer copy is kept, under the known id.
///
/// `revision` is the digest of the pull request's current revision, if that is known.
pub fn merge_findings(
    known: &mut Vec<Finding>,
    copies: impl IntoIterator<Item = Finding>,
    revision: Option<&str>,
) {
    let mut by_id: HashMap<String, usize> = known.iter().map(|it| it.id.clone()).zip(0..).collect();
    let mut by_next_id: HashMap<String, usize> =
        known.iter().map(Finding::next_id).zip(0..).collect();
    for mut copy in copies {
        // If a different defect has the copy's id, try its next id, until there is a match or the id is free.
        let found = loop {
            let next_id = copy.next_id();
            let candidates = [
                by_id.get(&copy.id),
                by_id.get(&next_id),
                by_next_id.get(&copy.id),
            ];
            let same = candidates
                .into_iter()
                .flatten()
                .find(|index| is_copy_of(&known[**index], &copy));
            if same.is_some() || !by_id.contains_key(&copy.id) {
                break same.copied();
            }
            copy.id = next_id;
        };
        match found.map(|index| &mut known[index]) {
            Some(old) if replaces(&copy, old, revision) => {
                copy.id.clone_from(&old.id);
                if !old.tracking.claim.is_empty() {
                    copy.tracking.claim.clone_from(&old.tracking.claim);
                }
                *old = copy;
            }
            Some(_) => {}
            None => {
                by_id.insert(copy.id.clone(), known.len());
                by_next_id.insert(copy.next_id(), known.len());
                known.push(copy);
            }
        }
    }
}

/// Returns whether two findings with the same id, or with consecutive ids, are copies of one finding.
///
/// The id alone is not enough. It is made from the quoted code, so overlapping jobs that find different defects on one
/// line give them the same id.
fn is_copy_of(old: &Finding, copy: &Finding) -> bool {
    let claims = [&old.tracking.claim, &copy.tracking.claim];
    if old.id != copy.id {
        // One of the two jobs has already renamed the finding with `next_id`.
        return claims[0] == claims[1] && old.place() == copy.place() && old.rank() == copy.rank();
    }
    // Two defects can share an id only if it was made from the quoted code.
    let has_id_from_code = !old.is_imported() && !old.found_by.contains(&Source::Policy);
    claims[0] == claims[1]
        || claims.iter().any(|claim| claim.is_empty())
        || !has_id_from_code
        || likeness(old, copy) != Likeness::Different
}

/// Returns whether `copy` should replace `old`, which is another copy of the same finding.
fn replaces(copy: &Finding, old: &Finding, revision: Option<&str>) -> bool {
    // A dismissed copy is kept, unless the open copy is more severe than what the person dismissed.
    let overrides_dismissal = |open: &Finding, dismissed: &Finding| {
        // A severity can be lowered later. A thread or a native review then still holds the older, more severe copy.
        let is_older = open.tracking.version < dismissed.tracking.version;
        open.is_open() && open.exceeds(dismissed) && !is_older
    };
    let order = |finding: &Finding| {
        let tracking = &finding.tracking;
        let is_current = revision == Some(tracking.checked.as_str());
        (
            is_current,
            tracking.version,
            !finding.status.is_closed(),
            finding.rank(),
            !finding.is_unverified(),
        )
    };
    match (copy.status.dismissal(), old.status.dismissal()) {
        _ if reverses(copy, old) => true,
        _ if reverses(old, copy) => false,
        (Some(_), None) => !overrides_dismissal(old, copy),
        (None, Some(_)) => overrides_dismissal(copy, old),
        _ => order(copy) >= order(old),
    }
}

/// Returns whether `later` has a reopening or a rebuttal that was unknown to the job that wrote `earlier`.
fn reverses(later: &Finding, earlier: &Finding) -> bool {
    // The state keeps only the start of a digest.
    let is_same_code = later.code_digest.starts_with(&earlier.code_digest)
        || earlier.code_digest.starts_with(&later.code_digest);
    later.tracking.reversals > earlier.tracking.reversals
        && match later.status.rebuttal() {
            Some(_) => earlier.is_open() && is_same_code && !earlier.exceeds(later),
            None => earlier.status.is_closed_by_person(),
        }
}

/// Updates the findings for which `scope` is true from `reported`, the complete list of those that apply now.
///
/// Findings are matched by id, and one that is missing from the list is closed. This is for findings that have no quote
/// to follow through the code: criteria, broken settings and imported findings.
pub fn track_by_id(
    findings: &mut Vec<Finding>,
    scope: impl Fn(&Finding) -> bool,
    reported: Vec<Finding>,
    commit: Option<&Oid>,
) {
    let code_digest = commit
        .map(|commit| commit.short().to_owned())
        .unwrap_or_default();
    let mut reports = HashMap::new();
    for report in reported {
        let mut report = Finding {
            code_digest: code_digest.clone(),
            ..report.with_claim()
        };
        // A report that is more severe than a dismissed finding becomes a new finding.
        let is_less_severe_dismissal =
            |old: &&Finding| old.status.dismissal().is_some() && report.exceeds(old);
        if findings
            .iter()
            .filter(is_less_severe_dismissal)
            .any(|old| old.id == report.id)
        {
            report.id = report.next_id();
        }
        if findings.iter().all(|old| old.id != report.id) {
            findings.push(report.clone());
        }
        reports.insert(report.id.clone(), report);
    }
    for finding in findings
        .iter_mut()
        .filter(|it| scope(it) && it.status.dismissal().is_none())
    {
        let report = reports.remove(&finding.id);
        let observed = Observation {
            commit: commit.cloned(),
            code: if finding.code_digest == code_digest {
                CodeChange::Unchanged
            } else {
                CodeChange::Changed
            },
            reported_again: report.is_some(),
            ruling: if report.is_some() {
                Ruling::None
            } else {
                Ruling::Rejected("It is no longer reported.".to_owned())
            },
            ..Observation::default()
        };
        let status = next_status(&finding.status, &Evidence::Reviewed(observed));
        if let Some(report) = report {
            *finding = Finding {
                tracking: finding.tracking.clone(),
                ..report
            };
        }
        finding.status = status;
    }
}

/// Sets `carried`, `tracking.version` and `tracking.checked` after a review of `revision`.
///
/// `before` holds the findings as they were before the review. `merge_findings` uses the version and the revision to
/// decide which of two copies is newer.
pub fn stamp(findings: &mut [Finding], before: &[Finding], revision: &str) {
    let before: HashMap<&str, &Finding> = before.iter().map(|old| (old.id.as_str(), old)).collect();
    for finding in findings {
        let old = before.get(finding.id.as_str());
        finding.carried =
            old.is_some_and(|old| discriminant(&old.status) == discriminant(&finding.status));
        let is_same = finding.carried
            && old.is_some_and(|old| {
                old.rank() == finding.rank() && old.tracking.moves == finding.tracking.moves
            });
        let version = old.map_or(0, |old| old.tracking.version);
        finding.tracking.version = finding
            .tracking
            .version
            .max(version.saturating_add(u32::from(!is_same)));
        if !(is_same && finding.status.is_closed()) {
            revision.clone_into(&mut finding.tracking.checked);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rstest::rstest;

    use super::*;
    use crate::findings::{Dismissal, Status};

    fn copy(description: &str, status: Status, version: u32, checked: &str) -> Finding {
        let mut finding = Finding {
            id: "1".into(),
            status,
            description: description.into(),
            found_by: vec!["agent".into()],
            ..Finding::default()
        };
        finding.tracking.version = version;
        finding.tracking.checked = checked.into();
        finding.with_claim()
    }

    fn merged(copies: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
        let mut known = Vec::new();
        merge_findings(&mut known, copies, Some("now"));
        known
    }

    #[rstest]
    #[case::the_current_revision(
        copy("a", Status::Open, 1, "now"),
        copy("a", Status::Fixed(None), 2, "old")
    )]
    #[case::the_later_version(
        copy("a", Status::Fixed(None), 2, "now"),
        copy("a", Status::Open, 1, "now")
    )]
    #[case::open_on_a_tie(
        copy("a", Status::Open, 2, "now"),
        copy("a", Status::Fixed(None), 2, "now")
    )]
    #[case::a_dismissal(
        copy("a", Status::Dismissed(Dismissal::default()), 1, "old"),
        copy("a", Status::Open, 3, "now")
    )]
    fn the_same_copy_wins_in_either_order(#[case] winner: Finding, #[case] loser: Finding) {
        assert_eq!(
            merged([winner.clone(), loser.clone()]),
            merged([winner.clone()])
        );
        assert_eq!(merged([loser, winner.clone()]), [winner]);
    }

    #[test]
    fn two_defects_with_one_id_stay_two_however_often_they_are_merged() {
        let one = copy("Skips the last item.", Status::Open, 1, "now");
        let other = copy("Negative numbers wrap around.", Status::Open, 1, "now");
        let here = merged([one.clone(), other.clone()]);
        let there = merged([other, one]);
        assert_eq!(here.iter().map(|finding| &finding.id).unique().count(), 2);
        assert_eq!(merged([here.clone(), there].concat()), here);
    }
}
