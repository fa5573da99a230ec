//! Computes the figures and lists of the report. Pure.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::Serialize;

use super::{
    activity::{Activity, OnPull, PullActivity, Replied, Reviewed},
    agents::{AgentStats, agents},
    noise::Noisiest,
    rules::{SuggestedRule, suggest},
};
use crate::{
    record::{Action, OverrideRecord},
    store::{FindingRecord, RecordedStatus},
};

/// The report, which is also its JSON form. Its lists start with the highest pull request number.
#[derive(Debug, Serialize)]
pub struct Stats {
    pub version: u32,
    pub days: Option<u32>,
    pub reviews: usize,
    pub verdicts: BTreeMap<Action, usize>,
    pub cost: Option<Cost>,
    pub push_to_status: Option<Wait>,
    pub findings: FindingCounts,
    pub overrides: Vec<OnPull<OverrideRecord>>,
    pub suggested_rules: Vec<SuggestedRule>,
    pub noisiest: Noisiest,
    pub dismissed: Vec<OnPull<FindingRecord>>,
    pub withdrawn: Vec<OnPull<FindingRecord>>,
    pub fixed: Vec<OnPull<FindingRecord>>,
    pub agents: Vec<AgentStats>,
    /// The number of reviews on each day that had any.
    pub daily: BTreeMap<NaiveDate, usize>,
    pub left_out: Vec<String>,
    /// Whether the pull requests are in several repositories, so that a number alone does not identify one.
    #[serde(skip)]
    pub spans_repos: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Cost {
    /// The cost of all reviews and replies.
    pub total_usd: f64,
    /// The median cost of a review.
    pub median_usd: Option<f64>,
    pub replies_usd: f64,
    /// Reviews by a model with no known price, which the costs leave out.
    pub unpriced: usize,
    /// The same for jobs that replied.
    pub unpriced_replies: usize,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Wait {
    pub reviews: usize,
    pub median_seconds: u64,
    pub p90_seconds: u64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FindingCounts {
    pub total: usize,
    pub fixed: usize,
    pub dismissed: usize,
    pub withdrawn: usize,
    pub open: usize,
}

impl Stats {
    pub fn of(activity: Activity, days: Option<u32>) -> Self {
        let pulls = || activity.pulls.values();
        let reviews = pulls().flat_map(|pull| &pull.reviews).collect_vec();
        let replies = pulls().flat_map(|pull| &pull.replies).collect_vec();
        let raised = listed(&activity, |pull| {
            let by_place = pull.raised().sorted_by_key(|it| (&it.file, it.line));
            by_place.cloned().collect()
        });
        let with = |status| {
            let matching = raised.iter().filter(|it| it.record.status == status);
            matching.cloned().collect_vec()
        };
        let dismissed = with(RecordedStatus::Dismissed);
        let withdrawn = with(RecordedStatus::Withdrawn);
        let fixed = with(RecordedStatus::Fixed);
        let mut repos = activity.pulls.keys().filter_map(|id| id.repo.as_ref());
        Self {
            version: 1,
            days,
            reviews: reviews.len(),
            verdicts: counted(reviews.iter().map(|review| review.action)),
            cost: activity.has_costs.then(|| cost(&reviews, &replies)),
            push_to_status: wait(&reviews),
            findings: FindingCounts {
                total: raised.len(),
                fixed: fixed.len(),
                dismissed: dismissed.len(),
                withdrawn: withdrawn.len(),
                open: with(RecordedStatus::Open).len(),
            },
            overrides: listed(&activity, |pull| {
                pull.overrides.iter().unique().cloned().collect()
            }),
            suggested_rules: suggest(&dismissed),
            noisiest: Noisiest::of(&raised),
            dismissed,
            withdrawn,
            fixed,
            agents: agents(pulls()),
            daily: counted(reviews.iter().map(|review| review.at.date_naive())),
            spans_repos: !repos.all_equal(),
            left_out: activity.left_out,
        }
    }
}

/// Lists the records of every pull request, from the highest number down.
fn listed<T>(activity: &Activity, records_of: fn(&PullActivity) -> Vec<T>) -> Vec<OnPull<T>> {
    let pulls = activity.pulls.iter().rev();
    pulls
        .flat_map(|(id, pull)| {
            records_of(pull).into_iter().map(|record| OnPull {
                pull: id.clone(),
                record,
            })
        })
        .collect()
}

fn counted<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items
        .sorted()
        .dedup_with_count()
        .map(|(count, item)| (item, count))
        .collect()
}

/// The nearest-rank percentile, which is always one of the values.
fn percentile<T: Copy>(sorted: &[T], percent: usize) -> Option<T> {
    sorted
        .get((sorted.len() * percent).div_ceil(100).checked_sub(1)?)
        .copied()
}

fn cost(reviews: &[&Reviewed], replies: &[&Replied]) -> Cost {
    // `sum` would give -0.0 for an empty list.
    let total = |costs: &[f64]| costs.iter().fold(0.0, |total, cost| total + cost);
    let of_reviews = reviews
        .iter()
        .filter_map(|review| review.cost_usd)
        .sorted_by(f64::total_cmp)
        .collect_vec();
    let of_replies = replies.iter().filter_map(|it| it.cost_usd).collect_vec();
    Cost {
        total_usd: total(&of_reviews) + total(&of_replies),
        median_usd: percentile(&of_reviews, 50),
        replies_usd: total(&of_replies),
        unpriced: reviews.len() - of_reviews.len(),
        unpriced_replies: replies.len() - of_replies.len(),
    }
}

fn wait(reviews: &[&Reviewed]) -> Option<Wait> {
    let waits = reviews
        .iter()
        .filter_map(|review| review.push_to_status_seconds)
        .sorted()
        .collect_vec();
    Some(Wait {
        reviews: waits.len(),
        median_seconds: percentile(&waits, 50)?,
        p90_seconds: percentile(&waits, 90)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_a_value_that_occurred() {
        let of = |count: u64| percentile(&(1..=count).collect_vec(), 90);
        assert_eq!(
            [0, 1, 9, 10, 11].map(of),
            [None, Some(1), Some(9), Some(9), Some(10)]
        );
    }
}
