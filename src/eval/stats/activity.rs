//! What happened on each pull request. Both ledgers and the forge are read into these types.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{
    findings::NO_FILE,
    record::{Action, OverrideRecord, Score},
    store::{FindingRecord, RecordedStatus},
};

#[derive(Debug, Default)]
pub struct Activity {
    pub pulls: BTreeMap<PullId, PullActivity>,
    /// Only ledgers have costs.
    pub has_costs: bool,
    /// A message for each record that could not be read. The figures leave those out.
    pub left_out: Vec<String>,
}

/// Identifies a pull request. Both fields are `None` for local reviews.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PullId {
    pub repo: Option<String>,
    pub pr_number: Option<u64>,
}

#[derive(Debug, Default)]
pub struct PullActivity {
    pub reviews: Vec<Reviewed>,
    /// The time of the latest event that was not a review, such as a command.
    pub updated: Option<DateTime<Utc>>,
    pub replies: Vec<Replied>,
    /// Oldest first.
    pub scores: Vec<Score>,
    /// By id, each with its latest status.
    pub findings: BTreeMap<String, FindingRecord>,
    pub overrides: Vec<OverrideRecord>,
}

#[derive(Debug)]
pub struct Reviewed {
    pub at: DateTime<Utc>,
    pub action: Action,
    pub cost_usd: Option<f64>,
    pub push_to_status_seconds: Option<u64>,
}

/// What one job's replies to people cost.
#[derive(Debug)]
pub struct Replied {
    pub at: DateTime<Utc>,
    pub cost_usd: Option<f64>,
}

/// A finding or an override, with its pull request.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OnPull<T> {
    #[serde(flatten)]
    pub pull: PullId,
    #[serde(flatten)]
    pub record: T,
}

impl Activity {
    /// The time of the latest review or update.
    pub fn latest(&self) -> Option<DateTime<Utc>> {
        self.pulls.values().filter_map(PullActivity::latest).max()
    }

    /// Drops what happened before `since`.
    ///
    /// The state has no times for findings, overrides and scores, so a pull request keeps all of them or none.
    pub fn keep_since(&mut self, since: DateTime<Utc>) {
        self.pulls.retain(|_, pull| pull.latest() >= Some(since));
        for pull in self.pulls.values_mut() {
            pull.reviews.retain(|review| review.at >= since);
            pull.replies.retain(|reply| reply.at >= since);
        }
    }
}

impl PullActivity {
    pub fn latest(&self) -> Option<DateTime<Utc>> {
        self.last_review().max(self.updated)
    }

    pub fn last_review(&self) -> Option<DateTime<Utc>> {
        self.reviews.iter().map(|review| review.at).max()
    }

    /// Adds findings, replacing earlier records with the same id.
    pub fn add_findings(&mut self, findings: impl IntoIterator<Item = FindingRecord>) {
        let by_id = findings.into_iter().map(|it| (it.id.clone(), it));
        self.findings.extend(by_id);
    }

    /// The findings that the figures count: not duplicates, exempt findings or those that quote nonexistent code.
    pub fn raised(&self) -> impl Iterator<Item = &FindingRecord> {
        use RecordedStatus::{Dismissed, Fixed, Open, Withdrawn};
        let all = self.findings.values();
        all.filter(|it| matches!(it.status, Open | Fixed | Dismissed | Withdrawn))
    }
}

/// The finding's folder with a final `/`, or its file if that is in the root. `None` if it has no file.
pub fn folder_of(finding: &FindingRecord) -> Option<&str> {
    let file = Some(finding.file.as_str()).filter(|file| !["", NO_FILE].contains(file))?;
    Some(file.rfind('/').map_or(file, |slash| &file[..=slash]))
}
