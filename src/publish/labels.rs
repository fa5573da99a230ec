//! Plans the steps that add and remove labels. We respect people's choices: a label that a person added or removed is
//! not changed back.
//!
//! An outcome label shows the verdict, and a descriptive label describes the change. A hold label, such as
//! `do-not-merge` or `rejected`, says that the pull request must not be merged.

use strum::IntoEnumIterator;

use super::{Publication, step::Step};
use crate::{
    forge::StatusState,
    policy::{Outcome, OutcomeLabel, is_hold_label},
    record::{Action, LabelAction},
    snapshot::{ForgeView, Labeller},
};

/// Returns whether a label may have to change. Only then does the plan need the label events.
pub fn may_change(publication: &Publication, view: &ForgeView) -> bool {
    let outcome = publication.outcome.label;
    let differs = |label: OutcomeLabel| view.has_label(label.name()) != (outcome == Some(label));
    let is_held = outcome == Some(OutcomeLabel::ReadyForMerge)
        && view.pull.labels.iter().any(|name| is_hold_label(name));
    let mut descriptive = publication.summary.iter().flat_map(|it| &it.labels);
    view.bot.votes() && (is_held || OutcomeLabel::iter().any(differs))
        || descriptive.any(|action| match action {
            LabelAction::Add(name) => !view.has_label(name),
            LabelAction::Remove(name) => view.has_label(name),
        })
}

/// Returns the steps that remove our outcome labels that do not match the outcome.
pub fn withdrawals(outcome: &Outcome, view: &ForgeView) -> Vec<Step> {
    let wanted = wanted(outcome, view);
    OutcomeLabel::iter()
        .filter(|label| view.bot.votes() && wanted != Some(*label) && is_ours(*label, view))
        .map(|label| Step::RemoveLabel(label.name().into()))
        .collect()
}

/// Returns the step that adds the outcome's label, unless it is already there or a person removed it.
pub fn outcome_step(outcome: &Outcome, view: &ForgeView) -> Option<Step> {
    let label = wanted(outcome, view)?;
    let name = label.name();
    // If a person removed a hold label that a person had added, that is not an objection to our adding it.
    let removed_own_hold = label != OutcomeLabel::ReadyForMerge
        && view.label_last_added_by(name) == Some(Labeller::Person);
    let is_refused = view.label_removed_by(name) == Some(Labeller::Person) && !removed_own_hold;
    (view.bot.votes() && !view.has_label(name) && !is_refused).then(|| Step::AddLabel {
        name: name.into(),
        colour: Some(label.colour()),
    })
}

/// Returns the step that adds or removes a descriptive label, if that is needed and allowed.
pub fn descriptive_step(action: &LabelAction, view: &ForgeView) -> Option<Step> {
    match action {
        LabelAction::Add(name) => {
            let is_refused = view
                .label_removed_by(name)
                .is_some_and(|by| by != Labeller::Us);
            (!view.has_label(name) && !is_refused && !has_label_in_scope(name, view)).then(|| {
                Step::AddLabel {
                    name: name.clone(),
                    colour: None,
                }
            })
        }
        LabelAction::Remove(name) => (view.has_label(name)
            && view.label_added_by(name) == Some(Labeller::Us))
        .then(|| Step::RemoveLabel(name.clone())),
    }
}

/// Returns the outcome's label, but not `ready-for-merge` while the pull request has someone else's hold label.
fn wanted(outcome: &Outcome, view: &ForgeView) -> Option<OutcomeLabel> {
    let is_our_outcome = |name: &str| {
        OutcomeLabel::iter()
            .any(|label| label.name().eq_ignore_ascii_case(name) && is_ours(label, view))
    };
    let is_held = || {
        let mut labels = view.pull.labels.iter();
        labels.any(|name| is_hold_label(name) && !is_our_outcome(name))
    };
    outcome
        .label
        .filter(|label| *label != OutcomeLabel::ReadyForMerge || !is_held())
}

/// Returns whether the label is on the pull request and we may remove it.
///
/// If the events do not say who added it, we may always remove `ready-for-merge`. We may then remove a hold label only
/// if it matches our last posted verdict.
fn is_ours(label: OutcomeLabel, view: &ForgeView) -> bool {
    view.has_label(label.name())
        && match (label, view.label_added_by(label.name())) {
            // The other bot may be our account from before the token was replaced.
            (OutcomeLabel::ReadyForMerge, by) => by != Some(Labeller::Person),
            (_, Some(by)) => by == Labeller::Us,
            (_, None) => last_posted_hold(view) == Some(label),
        }
}

/// Returns the hold label that matches the verdict in the stored state.
fn last_posted_hold(view: &ForgeView) -> Option<OutcomeLabel> {
    let posted = view.stored_state().ok()??.posted?;
    match (posted.action, posted.status) {
        (Action::Comment, StatusState::Pending) => Some(OutcomeLabel::RequiresManualReview),
        (Action::Reject, StatusState::Failure) => Some(OutcomeLabel::Rejected),
        _ => None,
    }
}

/// Returns whether the pull request has a label with the same scope. On GitLab, `priority::1` replaces `priority::2`.
fn has_label_in_scope(name: &str, view: &ForgeView) -> bool {
    let scope = |name: &str| {
        name.rsplit_once("::")
            .map(|(scope, _)| scope.to_lowercase())
    };
    scope(name).is_some_and(|ours| {
        let mut scopes = view.pull.labels.iter().filter_map(|label| scope(label));
        scopes.any(|other| other == ours)
    })
}
