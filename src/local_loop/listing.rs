//! Lists the open findings of the branch's last local review, at the lines where their code is now.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    Memory, OpenFinding, dismissals,
    open_finding::{files_differ, follow},
    quotes::QuoteFinder,
};
use crate::{
    error::{Misconfigured, Result},
    findings::{Finding, Likeness, Status, likeness},
    git::Tree,
    store::memory_v1::{SavedDismissal, SavedReview},
    target::{local::working_files, paths::covers},
};

pub(super) const CHANGED: &str =
    "The files have changed since then. Run `fs-review review` to review them.";
pub(super) const UNFINISHED: &str = "That review did not finish.";
const UNDONE: &str =
    "A dismissal no longer counts, so its finding is missing here. Run `fs-review review`.";

/// The open findings of an earlier review.
pub struct Listing {
    /// The findings, most severe first.
    pub findings: Vec<OpenFinding>,
    /// Which review they are from, followed by any warnings about it.
    pub notes: Vec<String>,
    /// Whether a complete review has read all of the code as it is now.
    pub is_current: bool,
    /// An error message, if some findings could not be read.
    pub problem: Option<String>,
}

impl Listing {
    /// Lists the findings of the branch's last local review. Returns `None` if there has been none.
    ///
    /// If that review was partial, findings that it did not check come from earlier reviews, back to the last full one.
    pub fn of_branch(memory: &Memory, dismissals: &[SavedDismissal]) -> Result<Option<Self>> {
        let saved = memory.reviews().map_err(Misconfigured::by)?;
        let Some(last) = saved.first() else {
            return Ok(None);
        };
        let now = working_files(&memory.repo)?;
        let mut warnings = warnings_about(last);
        let mut findings = Vec::new();
        let mut later: Vec<&SavedReview> = Vec::new();
        let of_this_change = saved
            .iter()
            .filter(|it| it.request.full_review() == last.request.full_review());
        for review in of_this_change.take_while_inclusive(|it| !it.request.is_full_review()) {
            let reviewed = memory.files_of(review);
            let mut open = shown(review, reviewed.as_ref(), dismissals, &mut warnings);
            open.retain(|it| !later.iter().any(|later| has_checked(later, &it.finding)));
            if let Some(now) = &now {
                follow(&mut open, reviewed.as_ref(), now);
                let is_of_working_tree = later.is_empty() && !review.request.staged;
                warnings.extend(
                    (is_of_working_tree && files_differ(reviewed.as_ref(), now)).then_some(CHANGED),
                );
            }
            add_older(&mut findings, open);
            later.push(review);
        }
        let source = format!(
            "From the local review of {}.",
            last.at.format("%Y-%m-%d %H:%M UTC")
        );
        let findings = findings
            .into_iter()
            .sorted_by_key(|it| Reverse(it.finding.rank()));
        Ok(Some(Self::new(findings.collect(), source, warnings)))
    }

    /// Creates a listing. `source` names the review, and `warnings` are the reasons why it is not current.
    pub(super) fn new(findings: Vec<OpenFinding>, source: String, warnings: Vec<&str>) -> Self {
        let is_current = warnings.is_empty();
        let warnings = warnings.into_iter().unique().map(str::to_owned);
        Self {
            findings,
            notes: [source].into_iter().chain(warnings).collect(),
            is_current,
            problem: None,
        }
    }
}

fn warnings_about(saved: &SavedReview) -> Vec<&'static str> {
    let review = saved.state.review.as_ref();
    let warnings = [
        (
            review.is_some_and(|it| it.is_partial),
            "It was a partial review.",
        ),
        (
            saved.request.rules.is_some(),
            "It did not use the base's rules.",
        ),
        (saved.request.checks_only, "No model read the change."),
        (!review.is_some_and(|it| it.is_complete()), UNFINISHED),
    ];
    warnings
        .into_iter()
        .filter_map(|(applies, warning)| applies.then_some(warning))
        .collect()
}

/// Adds an older review's findings. If both reviews have a defect, the older id is kept, as the next full review will
/// keep it too.
fn add_older(findings: &mut Vec<OpenFinding>, older: Vec<OpenFinding>) {
    let is_same = |old: &Finding, new: &Finding| {
        old.id == new.id || likeness(old, new) != Likeness::Different
    };
    findings.retain(|new| !older.iter().any(|old| is_same(&old.finding, &new.finding)));
    findings.extend(older);
}

/// Returns the findings that a review showed, without those that were dismissed since. Adds a warning if a dismissal
/// was undone.
fn shown(
    review: &SavedReview,
    files: Option<&Tree>,
    dismissals: &[SavedDismissal],
    warnings: &mut Vec<&str>,
) -> Vec<OpenFinding> {
    let mut known = review.state.findings.clone();
    let files = QuoteFinder::new(files.cloned());
    let reopened = dismissals::update_statuses(&mut known, &files, &mut dismissals.to_vec());
    warnings.extend((!reopened.is_empty()).then_some(UNDONE));
    let is_dismissed = |id: &str| {
        known
            .iter()
            .any(|it| it.id == id && it.status.dismissal().is_some())
    };
    let shown = review.shown.iter().filter(|it| !is_dismissed(&it.id));
    shown
        .map(|it| OpenFinding::new(it.clone().with_status(Status::Open), it.blocking, None))
        .collect()
}

/// Returns whether a review knew of a finding and read its file.
fn has_checked(review: &SavedReview, finding: &Finding) -> bool {
    covers(&review.request.paths, &finding.file)
        && review.state.findings.iter().any(|it| it.id == finding.id)
}
