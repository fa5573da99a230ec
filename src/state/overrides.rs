//! Keeps a history of the overrides of a pull request, for `stats`.

use itertools::Itertools;

use super::{Diff, Override, State};
use crate::{record::OverrideRecord, redact};

const ENDED_KEPT: usize = 20;
const REASON_BYTES: usize = 300;

impl State {
    /// Returns the overrides that have ended, oldest first, followed by the active one.
    pub fn all_overrides(&self) -> Vec<OverrideRecord> {
        let ended = self.ended_overrides.iter().cloned();
        let current = self.overridden.as_ref().map(Override::record);
        ended.chain(current).unique().collect()
    }

    /// Keeps this state's override if it is for `diff`, or else `other` if that is. The rest are stored as ended, after
    /// those in `ended`.
    pub(super) fn merge_overrides(
        &mut self,
        other: Option<Override>,
        ended: Vec<OverrideRecord>,
        diff: &Diff,
    ) {
        let mut given = self
            .overridden
            .take()
            .into_iter()
            .chain(other)
            .collect_vec();
        self.overridden = given.iter().find(|it| it.diff.is_same(diff)).cloned();
        let current = self.overridden.as_ref().map(Override::record);
        given.retain(|it| Some(it.record()) != current);
        let all = ended.into_iter().chain(given.iter().map(Override::record));
        self.ended_overrides = all.unique().tail(ENDED_KEPT).collect();
    }
}

impl Override {
    fn record(&self) -> OverrideRecord {
        OverrideRecord {
            head_sha: self.diff.head.clone(),
            by: self.by.clone(),
            reason: redact::excerpt(&self.reason, REASON_BYTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Revision;

    fn at(commit: usize) -> Revision {
        let mut revision = Revision::default();
        revision.diff.head = format!("{commit:040}").parse().ok();
        revision
    }

    fn overridden_at(commit: usize) -> State {
        State {
            overridden: Some(Override {
                diff: at(commit).diff,
                by: "maintainer".into(),
                reason: commit.to_string(),
            }),
            ..State::default()
        }
    }

    fn reasons(state: &State) -> Vec<String> {
        let all = state.all_overrides();
        all.into_iter().map(|it| it.reason).collect()
    }

    #[test]
    fn an_active_override_is_listed_once_and_has_not_ended() {
        let state = overridden_at(1).merge(overridden_at(1), &at(1));
        assert_eq!(reasons(&state), ["1"]);
        assert_eq!(state, overridden_at(1));
    }

    #[test]
    fn merging_keeps_the_ended_overrides_of_both_states() {
        let [one, other] =
            [1, 2].map(|commit| State::default().merge(overridden_at(commit), &at(3)));
        let state = one.merge(other, &at(3));
        assert_eq!(state.overridden, None);
        assert_eq!(reasons(&state), ["2", "1"]);
    }

    #[test]
    fn the_latest_are_kept_and_merging_again_changes_nothing() {
        let push = |found, commit| overridden_at(commit).merge(found, &at(commit + 1));
        let state = (1..=30).fold(State::default(), push);
        assert_eq!(
            reasons(&state),
            (11..=30).map(|it| it.to_string()).collect_vec()
        );
        assert_eq!(state.clone().merge(state.clone(), &at(31)), state);
    }
}
