//! Records the questions that were handled, to enforce the limits on replies.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use crate::record::Asked;

const KEPT: usize = 500;

/// The handled questions. They are a set, so merging two jobs' records counts none twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Questions(pub BTreeSet<Asked>);

impl Questions {
    /// Adds the questions that are new. Above the limit, it drops the oldest ones that did not lead to a verification.
    pub fn add(&mut self, more: impl IntoIterator<Item = Asked>) {
        self.0.extend(more);
        let surplus = self.0.len().saturating_sub(KEPT);
        let unverified = self.0.extract_if(.., |it| it.verified.is_none());
        unverified.take(surplus).for_each(drop);
    }

    pub fn has(&self, comment: u64) -> bool {
        self.0.iter().any(|it| it.comment == comment)
    }

    /// Returns how many questions were sent to a model in the 24 hours before `now`.
    pub fn today(&self, now: DateTime<Utc>) -> usize {
        let calls = self.0.iter().filter_map(|it| it.model_called);
        calls.filter(|at| now - *at < TimeDelta::days(1)).count()
    }

    /// Returns how many questions made a finding be verified again.
    pub fn verifications(&self, finding: &str) -> usize {
        let verified = self.0.iter().filter_map(|it| it.verified.as_deref());
        verified.filter(|id| *id == finding).count()
    }
}
