//! The steps that add and remove labels. A label that a person added stays, and one that they removed stays off.

use strum::IntoEnumIterator;

use super::{Publication, step::Step};
use crate::{
    forge::StatusState,
    policy::{Outcome, OutcomeLabel, is_hold_label},
    record::{Action, LabelAction},
    snapshot::{ForgeView, Labeller},
};

/// Whether a label may have to change. Only then do the steps depend on who added or removed it.
pub fn may_change(publication: &Publication, view: &ForgeView) -> bool {
    let outcome = publication.outcome.label;
    let differs = |label: OutcomeLabel| view.has_label(label.name()) != (outcome == Some(label));
    let is_held = outcome == Some(OutcomeLabel::ReadyForMerge)
        && view.pull.labels.iter().any(|name| is_hold_label(name));
    let mut describing = publication.summary.iter().flat_map(|it| &it.labels);
    view.bot.votes() && (is_held || OutcomeLabel::iter().any(differs))
        || describing.any(|action| match action {
            LabelAction::Add(name) => !view.has_label(name),
            LabelAction::Remove(name) => view.has_label(name),
        })
}

/// Removes our outcome labels that no longer hold.
pub fn withdrawals(outcome: &Outcome, view: &ForgeView) -> Vec<Step> {
    let wanted = wanted(outcome, view);
    OutcomeLabel::iter()
        .filter(|label| view.bot.votes() && wanted != Some(*label) && is_ours(*label, view))
        .map(|label| Step::RemoveLabel(label.name().into()))
        .collect()
}

/// Adds the label of the outcome.
pub fn outcome_step(outcome: &Outcome, view: &ForgeView) -> Option<Step> {
    let label = wanted(outcome, view)?;
    let name = label.name();
    // A person who lifts their own hold has not refused ours.
    let lifted_own_hold = label != OutcomeLabel::ReadyForMerge
        && view.label_last_added_by(name) == Some(Labeller::Person);
    let is_refused = view.label_removed_by(name) == Some(Labeller::Person) && !lifted_own_hold;
    (view.bot.votes() && !view.has_label(name) && !is_refused).then(|| Step::AddLabel {
        name: name.into(),
        colour: Some(label.colour()),
    })
}

/// Adds or removes a label that describes the change.
pub fn describing_step(action: &LabelAction, view: &ForgeView) -> Option<Step> {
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

/// The label of the outcome, unless it is `ready-for-merge` and someone else holds the pull request.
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

/// Whether the label is there, and is ours to remove. In doubt, `ready-for-merge` is and a hold is not.
fn is_ours(label: OutcomeLabel, view: &ForgeView) -> bool {
    view.has_label(label.name())
        && match (label, view.label_added_by(label.name())) {
            // The other bot may be our account from before the token was replaced.
            (OutcomeLabel::ReadyForMerge, by) => by != Some(Labeller::Person),
            (_, Some(by)) => by == Labeller::Us,
            (_, None) => last_posted_hold(view) == Some(label),
        }
}

/// The hold that goes with the verdict in the stored state.
fn last_posted_hold(view: &ForgeView) -> Option<OutcomeLabel> {
    let posted = view.stored_state().ok()??.posted?;
    match (posted.action, posted.status) {
        (Action::Comment, StatusState::Pending) => Some(OutcomeLabel::RequiresManualReview),
        (Action::Reject, StatusState::Failure) => Some(OutcomeLabel::Rejected),
        _ => None,
    }
}

/// On GitLab, adding `priority::1` would replace `priority::2`.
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
