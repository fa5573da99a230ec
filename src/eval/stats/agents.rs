//! Each agent's efficiency, by model and prompt.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::activity::PullActivity;
use crate::{record::Score, store::RecordedStatus};

/// With fewer judged findings than this, a low efficiency may be chance.
const MIN_JUDGED: u64 = 5;
const MIN_EFFICIENCY: f64 = 0.5;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct AgentStats {
    pub agent: String,
    pub model: String,
    pub prompt_version: String,
    /// Whether these are the model and prompt that the agent last ran with.
    pub current: bool,
    pub reviews: u64,
    /// Findings that the review accepted, including those that were later dismissed or withdrawn.
    pub valid: u64,
    pub invalid: u64,
    pub dismissed: u64,
    pub withdrawn: u64,
    /// Valid findings that were neither dismissed nor withdrawn, divided by valid plus invalid ones.
    pub efficiency: Option<f64>,
    pub flagged: bool,
}

/// The agent, the model and the prompt.
type Key<'a> = [&'a str; 3];

fn key(score: &Score) -> Key<'_> {
    [&score.agent, &score.model, &score.prompt_version]
}

/// Returns a row for each agent, model and prompt. Within an agent, the most recently used comes first.
pub fn agents<'a>(pulls: impl Iterator<Item = &'a PullActivity>) -> Vec<AgentStats> {
    let mut rows: HashMap<Key, AgentStats> = HashMap::new();
    let mut used = Vec::new();
    for pull in pulls.sorted_by_cached_key(|pull| pull.last_review()) {
        for score in pull.scores.iter().filter(|score| score.reviews > 0) {
            let row = rows.entry(key(score)).or_default();
            row.reviews += u64::from(score.reviews);
            row.valid += u64::from(score.valid);
            row.invalid += u64::from(score.invalid);
            used.push(key(score));
        }
        add_noise(&mut rows, pull);
    }
    let latest_first = used.into_iter().rev().unique();
    let mut sorted: Vec<AgentStats> = Vec::new();
    for key in latest_first.sorted_by_key(|[agent, ..]| *agent) {
        let [agent, model, prompt_version] = key.map(str::to_owned);
        let row = AgentStats {
            current: sorted.last().is_none_or(|row| row.agent != agent),
            agent,
            model,
            prompt_version,
            ..rows.remove(&key).unwrap_or_default()
        };
        sorted.push(row.with_efficiency());
    }
    sorted
}

/// Counts the dismissed and withdrawn findings of a pull request.
///
/// Each goes to the model and prompt with which its agent last raised a finding on that pull request.
fn add_noise<'a>(rows: &mut HashMap<Key<'a>, AgentStats>, pull: &'a PullActivity) {
    let raising = pull.scores.iter().filter(|score| score.valid > 0);
    let latest: HashMap<&str, Key> = raising.map(|it| (it.agent.as_str(), key(it))).collect();
    for finding in pull.raised() {
        let agents = finding.found_by.iter();
        for key in agents.filter_map(|agent| latest.get(agent.as_str())) {
            let row = rows.entry(*key).or_default();
            row.dismissed += u64::from(finding.status == RecordedStatus::Dismissed);
            row.withdrawn += u64::from(finding.status == RecordedStatus::Withdrawn);
        }
    }
}

impl AgentStats {
    fn with_efficiency(self) -> Self {
        let judged = self.valid + self.invalid;
        let upheld = self.valid.saturating_sub(self.dismissed + self.withdrawn);
        let efficiency = (judged > 0).then(|| upheld as f64 / judged as f64);
        Self {
            efficiency,
            flagged: judged >= MIN_JUDGED && efficiency.is_some_and(|it| it < MIN_EFFICIENCY),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::store::FindingRecord;

    /// Each score is a prompt, with its valid and invalid findings.
    fn pull(scores: &[(&str, u32, u32)]) -> PullActivity {
        let score = |&(prompt, valid, invalid): &(&str, u32, u32)| Score {
            agent: "a".into(),
            prompt_version: prompt.into(),
            reviews: 1,
            valid,
            invalid,
            ..Score::default()
        };
        PullActivity {
            scores: scores.iter().map(score).collect(),
            ..PullActivity::default()
        }
    }

    fn efficiencies(pull: &PullActivity) -> Vec<(String, bool, Option<f64>)> {
        let rows = agents([pull].into_iter()).into_iter();
        rows.map(|row| (row.prompt_version, row.current, row.efficiency))
            .collect()
    }

    #[rstest]
    #[case(0, 0, false)]
    #[case(0, 4, false)]
    #[case(2, 3, true)]
    #[case(3, 3, false)]
    fn an_agent_is_flagged_below_half_efficiency_once_it_has_five_findings(
        #[case] valid: u32,
        #[case] invalid: u32,
        #[case] flagged: bool,
    ) {
        let rows = agents([pull(&[("p", valid, invalid)])].iter());
        assert_eq!(rows[0].flagged, flagged);
    }

    #[test]
    fn a_changed_prompt_starts_a_fresh_score() {
        assert_eq!(
            efficiencies(&pull(&[("old", 0, 2), ("old", 1, 1), ("new", 1, 0)])),
            [
                ("new".into(), true, Some(1.0)),
                ("old".into(), false, Some(0.25))
            ]
        );
    }

    #[test]
    fn noise_counts_against_the_prompt_that_raised_it() {
        use RecordedStatus::*;
        let mut pull = pull(&[("old", 4, 0), ("new", 0, 0)]);
        pull.add_findings(
            [Dismissed, Withdrawn, Duplicate, Fixed].map(|status| FindingRecord {
                id: format!("{status:?}"),
                status,
                found_by: vec!["a".into()],
                ..FindingRecord::default()
            }),
        );
        assert_eq!(
            efficiencies(&pull),
            [("new".into(), true, None), ("old".into(), false, Some(0.5))]
        );
    }
}
