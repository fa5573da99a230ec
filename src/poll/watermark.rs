//! The watermark: what one poll passes to the next, so that it need not look at every merge request. Losing it only
//! costs API requests.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    forge::Activity,
    git::Oid,
    model::Budget,
    policy::{MAX_TRIES, OutcomeLabel},
    state::limits_key,
};

const VERSION: u32 = 1;
/// How far before the last poll the next one starts. It covers clock differences, and the fact that GitLab changes a
/// merge request's update time at most once a minute.
pub const OVERLAP: TimeDelta = TimeDelta::minutes(10);
/// These three limits keep the watermark within the 10,000 characters of a CI/CD variable.
const MAX_SEEN: usize = 550;
const MAX_UNFINISHED: usize = 80;
const FINGERPRINT_CHARS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    version: u32,
    /// A merge request that was never reviewed is backlog if its last activity was before this time.
    start: DateTime<Utc>,
    /// All activity before this time was handled, except for the merge requests in `unfinished`.
    at: Option<DateTime<Utc>>,
    /// The fingerprints of recent activity that was handled.
    seen: BTreeSet<String>,
    /// The merge requests that failed or must be visited again, by number.
    #[serde(rename = "owed")]
    unfinished: BTreeMap<u64, Unfinished>,
    /// A digest of the last poll's cost and token limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limits: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Unfinished {
    /// The number of consecutive failures.
    tries: u32,
    /// The short id of the commit that failed, if it is known.
    head: Option<String>,
}

/// The status of a merge request after a poll visited it.
#[derive(Clone, Debug, PartialEq)]
pub enum VisitStatus {
    Done,
    /// It depends on a person's approval. Revoking one may cause no activity, so its recent activity is not marked as
    /// seen.
    Watched,
    /// The next poll visits it again, even without new activity.
    Waiting,
    /// The job failed, for this head if it is known.
    Failed(Option<Oid>),
}

impl Watermark {
    /// Returns the `stored` watermark, or a new one if that is unreadable or does not have the operator's `start`.
    pub fn resume(stored: Option<&str>, start: Option<DateTime<Utc>>, now: DateTime<Utc>) -> Self {
        let stored = stored.and_then(|text| {
            serde_json::from_str::<Self>(text.trim_start_matches('\u{feff}')).ok()
        });
        let usable = |stored: &Self| {
            stored.version == VERSION
                && start.is_none_or(|start| start == stored.start)
                && stored.at.is_none_or(|at| at <= now + OVERLAP)
        };
        stored.filter(usable).unwrap_or_else(|| Self {
            version: VERSION,
            start: start.unwrap_or(now - TimeDelta::days(1)),
            ..Self::default()
        })
    }

    pub fn start(&self) -> DateTime<Utc> {
        self.start
    }

    /// Returns the time from which activity must be listed, or `None` if all open merge requests must be.
    pub fn window(&self) -> Option<DateTime<Utc>> {
        self.at?.checked_sub_signed(OVERLAP)
    }

    /// Forgets which activity was handled, so that all open merge requests are listed.
    pub fn rewound(self) -> Self {
        Self {
            at: None,
            seen: BTreeSet::new(),
            ..self
        }
    }

    /// Records the budget. If it has changed, rewinds the watermark, since a review that ran out of budget may be able
    /// to continue.
    pub fn with_budget(self, budget: Option<Budget>) -> Self {
        let Some(budget) = budget else { return self };
        let limits = limits_key(budget);
        let has_changed = self.limits.as_ref().is_some_and(|last| *last != limits);
        Self {
            limits: Some(limits),
            ..if has_changed { self.rewound() } else { self }
        }
    }

    /// Returns the merge requests to visit. Those that have waited longest come first, and those that failed come last.
    pub fn candidates(&self, activity: &[Activity], backfill: bool) -> Vec<u64> {
        let is_new = |entry: &&Activity| !self.seen.contains(&short_fingerprint(entry));
        // A merge request without comments has never been reviewed.
        let is_backlog =
            |entry: &Activity| entry.at < self.start && !entry.has_comments && !backfill;
        // A rejected one is visited although it is closed, because our job may have been stopped right after closing
        // it.
        let was_rejected = |entry: &Activity| {
            entry
                .labels
                .iter()
                .any(|label| label == OutcomeLabel::Rejected.name())
        };
        // Our last try updated the pipeline. That activity must not start another try.
        let is_given_up = |entry: &Activity| {
            let unfinished = self.unfinished.get(&entry.number);
            entry.is_pipeline_update
                && unfinished.is_some_and(|unfinished| unfinished.tries >= MAX_TRIES)
        };
        let active = activity
            .iter()
            .filter(is_new)
            .filter(|entry| !is_given_up(entry))
            .filter(|entry| (entry.open || was_rejected(entry)) && !is_backlog(entry));
        let unfinished = self
            .unfinished
            .iter()
            .filter(|(_, unfinished)| unfinished.tries < MAX_TRIES)
            .map(|(number, _)| *number);
        let numbers = unfinished.chain(
            active
                .sorted_by_key(|entry| entry.at)
                .map(|entry| entry.number),
        );
        numbers
            .unique()
            .sorted_by_key(|number| {
                self.unfinished
                    .get(number)
                    .map_or(0, |unfinished| unfinished.tries)
            })
            .collect()
    }

    /// Returns the number of consecutive failures that a merge request has if it fails again.
    pub fn tries_after_failure(&self, number: u64, head: Option<&Oid>) -> u32 {
        let same_head = |unfinished: &&Unfinished| {
            unfinished
                .head
                .as_deref()
                .zip(head)
                .is_none_or(|(old, new)| old == new.short())
        };
        self.unfinished
            .get(&number)
            .filter(same_head)
            .map_or(0, |unfinished| unfinished.tries)
            .saturating_add(1)
    }

    /// Returns the watermark after a poll that started at `began`, listed `activity` and got these `statuses`.
    pub fn advanced(
        &self,
        began: DateTime<Utc>,
        activity: &[Activity],
        statuses: &BTreeMap<u64, VisitStatus>,
    ) -> Self {
        let recent = activity
            .iter()
            .filter(|entry| entry.at >= began - OVERLAP)
            .collect_vec();
        let mut unfinished = self.unfinished.clone();
        for (&number, status) in statuses {
            match status {
                VisitStatus::Done | VisitStatus::Watched => drop(unfinished.remove(&number)),
                VisitStatus::Waiting => drop(unfinished.entry(number).or_default()),
                VisitStatus::Failed(head) => {
                    let tries = self.tries_after_failure(number, head.as_ref());
                    unfinished.insert(
                        number,
                        Unfinished {
                            tries,
                            head: head.as_ref().map(|head| head.short().to_owned()),
                        },
                    );
                }
            }
        }
        // After giving up on a merge request, keep it for one more poll, because our comment about that is activity
        // too.
        let is_active = |number: &u64| {
            statuses.contains_key(number) || recent.iter().any(|entry| entry.number == *number)
        };
        unfinished.retain(|number, unfinished| unfinished.tries < MAX_TRIES || is_active(number));
        let is_handled = |entry: &Activity| match statuses.get(&entry.number) {
            Some(VisitStatus::Watched | VisitStatus::Waiting) => false,
            _ => unfinished
                .get(&entry.number)
                .is_none_or(|unfinished| unfinished.tries >= MAX_TRIES),
        };
        let seen = recent
            .iter()
            .filter(|entry| is_handled(entry))
            .take(MAX_SEEN)
            .map(|entry| short_fingerprint(entry))
            .collect();
        // If some unfinished merge requests do not fit, do not advance, so that their activity is listed again.
        let at = if unfinished.len() > MAX_UNFINISHED {
            self.at
        } else {
            Some(began)
        };
        Self {
            version: VERSION,
            start: self.start,
            at,
            seen,
            limits: self.limits.clone(),
            unfinished: unfinished
                .into_iter()
                .sorted_by_key(|(_, unfinished)| unfinished.tries == 0)
                .take(MAX_UNFINISHED)
                .collect(),
        }
    }
}

fn short_fingerprint(entry: &Activity) -> String {
    entry.fingerprint.chars().take(FINGERPRINT_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::digest;

    fn now() -> DateTime<Utc> {
        "2026-03-01T12:00:00Z".parse().unwrap()
    }

    fn entry(number: u64, minutes_ago: i64) -> Activity {
        let at = now() - TimeDelta::minutes(minutes_ago);
        let fingerprint = digest([format!("{number} {minutes_ago}")]);
        Activity {
            number,
            at,
            fingerprint,
            open: true,
            ..Activity::default()
        }
    }

    fn fresh() -> Watermark {
        Watermark::resume(None, None, now())
    }

    #[test]
    fn only_what_is_new_or_unfinished_is_looked_at_again() {
        let activity = [
            entry(1, 4),
            entry(2, 3),
            entry(3, 2),
            entry(4, 1),
            entry(5, 2000),
        ];
        assert_eq!(fresh().candidates(&activity, false), [1, 2, 3, 4]);
        let statuses = [
            (1, VisitStatus::Failed(None)),
            (2, VisitStatus::Done),
            (3, VisitStatus::Watched),
            (4, VisitStatus::Waiting),
        ];
        let next = fresh().advanced(now(), &activity, &statuses.into());
        assert_eq!(next.candidates(&activity, false), [4, 3, 1]);
        assert_eq!(next.candidates(&[entry(2, 0)], false), [4, 2, 1]);
    }

    #[test]
    fn a_changed_budget_makes_every_merge_request_a_candidate_again() {
        let usual = Budget::default();
        let raised = Budget {
            cost_usd: Some(5.0),
            ..usual
        };
        let watermark = fresh()
            .with_budget(Some(usual))
            .advanced(now(), &[], &BTreeMap::new());
        assert_eq!(watermark.clone().with_budget(Some(usual)), watermark);
        assert_eq!(watermark.clone().with_budget(None), watermark);
        assert_eq!(watermark.with_budget(Some(raised)).window(), None);
    }

    #[test]
    fn the_third_failure_is_the_last_until_a_push() {
        let old: Oid = "a".repeat(40).parse().unwrap();
        let new: Oid = "b".repeat(40).parse().unwrap();
        let mut watermark = fresh();
        for _ in 0..MAX_TRIES {
            assert_eq!(watermark.candidates(&[entry(1, 1)], false), [1]);
            watermark = watermark.advanced(
                now(),
                &[entry(1, 1)],
                &[(1, VisitStatus::Failed(Some(old.clone())))].into(),
            );
        }
        assert!(watermark.candidates(&[entry(1, 1)], false).is_empty());
        assert_eq!(watermark.tries_after_failure(1, Some(&new)), 1);
    }

    #[test]
    fn a_stored_watermark_is_used_days_later_unless_it_is_damaged_or_has_another_start() {
        let stored =
            serde_json::to_string(&fresh().advanced(now(), &[], &BTreeMap::new())).unwrap();
        let later = now() + TimeDelta::days(3);
        assert_eq!(
            Watermark::resume(Some(&stored), None, later).start(),
            fresh().start()
        );
        assert_eq!(
            Watermark::resume(Some(&stored), Some(now()), later).window(),
            None
        );
        assert_eq!(
            Watermark::resume(Some(&stored[..20]), None, later).window(),
            None
        );
    }

    #[test]
    fn version_1_round_trips_and_a_newer_version_is_not_used() {
        let stored = include_str!("../../tests/fixtures/watermark-v1.json").trim();
        assert_eq!(
            serde_json::to_string(&Watermark::resume(Some(stored), None, now())).unwrap(),
            stored
        );
        assert_eq!(
            Watermark::resume(
                Some(&stored.replace(":1,\"start", ":2,\"start")),
                None,
                now()
            ),
            fresh()
        );
    }

    #[test]
    fn it_fits_in_a_variable_and_does_not_advance_when_too_much_is_unfinished() {
        let activity = (900_000..902_000)
            .map(|number| entry(number, 1))
            .collect_vec();
        let failed = VisitStatus::Failed("a".repeat(40).parse().ok());
        let next = fresh().advanced(
            now(),
            &activity,
            &(900_000..901_000)
                .map(|number| (number, failed.clone()))
                .collect(),
        );
        assert!(serde_json::to_string(&next).unwrap().len() <= 10_000);
        assert_eq!(next.window(), None);
    }
}
