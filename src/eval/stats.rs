//! How the reviewer has done over time: verdicts, cost, waiting, and each agent's efficiency. Pure.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;

use crate::record::{Action, Score};

/// With fewer judged findings than this, a low efficiency may be chance.
const MIN_JUDGED: u64 = 5;
const MIN_EFFICIENCY: f64 = 0.5;

/// What a ledger and the state on pull requests both tell.
#[derive(Debug, Default)]
pub struct Activity {
    pub reviews: Vec<Reviewed>,
    /// Each with the time of its review.
    pub scores: Vec<(DateTime<Utc>, Score)>,
    /// By pull request and finding id.
    pub fates: BTreeMap<(String, String), Fate>,
    /// Only ledgers have costs.
    pub has_costs: bool,
    /// What could not be read, and so is in no figure.
    pub left_out: Vec<String>,
}

#[derive(Debug)]
pub struct Reviewed {
    pub at: DateTime<Utc>,
    pub action: Action,
    pub cost_usd: Option<f64>,
    pub push_to_status_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Open,
    Fixed,
    Dismissed,
}

#[derive(Debug, Serialize)]
pub struct Stats {
    pub version: u32,
    pub days: Option<u32>,
    pub reviews: usize,
    pub verdicts: BTreeMap<Action, usize>,
    pub cost: Option<Cost>,
    pub push_to_status: Option<Wait>,
    pub findings: Fates,
    pub agents: Vec<AgentStats>,
    /// Only days that had a review.
    pub daily: BTreeMap<chrono::NaiveDate, usize>,
    pub left_out: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Cost {
    pub total_usd: f64,
    pub median_usd: Option<f64>,
    /// Reviews by a model with no known price, which the other two leave out.
    pub unpriced: usize,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Wait {
    pub reviews: usize,
    pub median_seconds: u64,
    pub p90_seconds: u64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Fates {
    pub total: usize,
    pub fixed: usize,
    pub dismissed: usize,
    pub open: usize,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct AgentStats {
    pub agent: String,
    pub model: String,
    pub prompt_version: String,
    /// The agent last ran with this model and prompt.
    pub current: bool,
    pub reviews: u64,
    pub valid: u64,
    pub invalid: u64,
    /// Valid over valid plus invalid.
    pub efficiency: Option<f64>,
    pub flagged: bool,
}

impl Stats {
    pub fn of(activity: Activity, days: Option<u32>) -> Self {
        let Activity {
            reviews,
            scores,
            fates,
            has_costs,
            left_out,
        } = activity;
        let with = |fate| fates.values().filter(|it| **it == fate).count();
        Self {
            version: 1,
            days,
            reviews: reviews.len(),
            verdicts: counted(reviews.iter().map(|review| review.action)),
            cost: has_costs.then(|| cost(&reviews)),
            push_to_status: wait(&reviews),
            findings: Fates {
                total: fates.len(),
                fixed: with(Fate::Fixed),
                dismissed: with(Fate::Dismissed),
                open: with(Fate::Open),
            },
            agents: agents(scores),
            daily: counted(reviews.iter().map(|review| review.at.date_naive())),
            left_out,
        }
    }
}

fn counted<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items
        .sorted()
        .dedup_with_count()
        .map(|(count, item)| (item, count))
        .collect()
}

/// By nearest rank, so it is always a value that occurred.
fn percentile<T: Copy>(sorted: &[T], percent: usize) -> Option<T> {
    sorted
        .get((sorted.len() * percent).div_ceil(100).checked_sub(1)?)
        .copied()
}

fn cost(reviews: &[Reviewed]) -> Cost {
    let costs = reviews
        .iter()
        .filter_map(|review| review.cost_usd)
        .sorted_by(f64::total_cmp)
        .collect_vec();
    Cost {
        total_usd: costs.iter().fold(0.0, |total, cost| total + cost),
        median_usd: percentile(&costs, 50),
        unpriced: reviews.len() - costs.len(),
    }
}

fn wait(reviews: &[Reviewed]) -> Option<Wait> {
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

/// A row for each agent, model and prompt. An agent's latest comes first.
fn agents(mut scores: Vec<(DateTime<Utc>, Score)>) -> Vec<AgentStats> {
    scores.sort_by_key(|(at, _)| *at);
    let latest_first = scores
        .iter()
        .rev()
        .map(|(_, score)| score)
        .filter(|score| score.reviews > 0)
        .collect_vec();
    let key = |score: &&Score| {
        (
            score.agent.clone(),
            score.model.clone(),
            score.prompt_version.clone(),
        )
    };
    let groups = latest_first.iter().copied().into_group_map_by(key);
    let mut rows: Vec<AgentStats> = Vec::new();
    for key in latest_first
        .iter()
        .map(key)
        .unique()
        .sorted_by(|a, b| a.0.cmp(&b.0))
    {
        let sum = |field: fn(&Score) -> u32| {
            groups[&key]
                .iter()
                .map(|score| u64::from(field(score)))
                .sum::<u64>()
        };
        let (reviews, valid, invalid) = (
            sum(|it| it.reviews),
            sum(|it| it.valid),
            sum(|it| it.invalid),
        );
        let judged = valid + invalid;
        let efficiency = (judged > 0).then(|| valid as f64 / judged as f64);
        let flagged =
            judged >= MIN_JUDGED && efficiency.is_some_and(|share| share < MIN_EFFICIENCY);
        let (agent, model, prompt_version) = key;
        let current = rows.last().is_none_or(|row| row.agent != agent);
        rows.push(AgentStats {
            agent,
            model,
            prompt_version,
            current,
            reviews,
            valid,
            invalid,
            efficiency,
            flagged,
        });
    }
    rows
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn score(second: i64, prompt: &str, valid: u32, invalid: u32) -> (DateTime<Utc>, Score) {
        let score = Score {
            agent: "a".into(),
            prompt_version: prompt.into(),
            reviews: 1,
            valid,
            invalid,
            ..Score::default()
        };
        (DateTime::from_timestamp(second, 0).unwrap(), score)
    }

    #[test]
    fn a_percentile_is_a_value_that_occurred() {
        let of = |count: u64| percentile(&(1..=count).collect_vec(), 90);
        assert_eq!(
            [0, 1, 9, 10, 11].map(of),
            [None, Some(1), Some(9), Some(9), Some(10)]
        );
    }

    #[rstest]
    #[case(0, 0, false)]
    #[case(0, 4, false)]
    #[case(2, 3, true)]
    #[case(3, 3, false)]
    fn an_agent_is_flagged_under_half_after_five(
        #[case] valid: u32,
        #[case] invalid: u32,
        #[case] flagged: bool,
    ) {
        assert_eq!(
            agents(vec![score(0, "p", valid, invalid)])[0].flagged,
            flagged
        );
    }

    #[test]
    fn a_changed_prompt_starts_a_fresh_score() {
        let rows = agents(vec![
            score(3, "new", 1, 0),
            score(1, "old", 0, 2),
            score(2, "old", 1, 1),
        ]);
        let rows = rows.iter().map(|row| {
            (
                row.prompt_version.as_str(),
                row.current,
                row.reviews,
                row.efficiency,
            )
        });
        assert_eq!(
            rows.collect_vec(),
            [("new", true, 1, Some(1.0)), ("old", false, 2, Some(0.25))]
        );
    }
}
