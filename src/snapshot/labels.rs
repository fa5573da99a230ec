//! Finds out who added a label to the pull request, and who removed it.

use chrono::{DateTime, Utc};

use super::ForgeView;
use crate::forge::{Account, LabelChange, LabelEvent};

/// The kind of account that added or removed a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labeller {
    /// Our own account, or fullsend's review agent, which we replace.
    Us,
    OtherBot,
    Person,
}

impl ForgeView {
    pub fn has_label(&self, name: &str) -> bool {
        self.pull
            .labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(name))
    }

    /// Returns who added a label that is on the pull request, or `None` if the events do not say.
    pub fn label_added_by(&self, name: &str) -> Option<Labeller> {
        let last = self.events_of(name).next_back()?;
        (last.change == LabelChange::Added).then(|| self.labeller(&last.by))
    }

    /// Returns who removed a label that is not on the pull request, or `None` if the events show no removal.
    pub fn label_removed_by(&self, name: &str) -> Option<Labeller> {
        let last = self.events_of(name).next_back()?;
        (last.change == LabelChange::Removed).then(|| self.labeller(&last.by))
    }

    /// Returns who last added a label, even if it has been removed since.
    pub fn label_last_added_by(&self, name: &str) -> Option<Labeller> {
        Some(self.labeller(&self.last_addition(name)?.by))
    }

    /// Returns the time at which a label was last added.
    pub fn labelled_at(&self, name: &str) -> Option<DateTime<Utc>> {
        Some(self.last_addition(name)?.at)
    }

    fn last_addition(&self, name: &str) -> Option<&LabelEvent> {
        self.events_of(name)
            .rfind(|event| event.change == LabelChange::Added)
    }

    fn events_of(&self, name: &str) -> impl DoubleEndedIterator<Item = &LabelEvent> {
        self.label_events
            .iter()
            .flatten()
            .filter(move |event| event.label.eq_ignore_ascii_case(name))
    }

    fn labeller(&self, account: &Account) -> Labeller {
        if self.is_us(account) || self.is_fullsend(account) {
            Labeller::Us
        } else if account.bot {
            Labeller::OtherBot
        } else {
            Labeller::Person
        }
    }
}
