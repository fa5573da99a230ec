//! Compares what the forge shows with what it should show, and lists the writes that are missing. Pure.

use itertools::Itertools;

use super::{Publication, answers, labels, native_review, step::Step, threads};
use crate::{
    forge::{PullState, Status, StatusState},
    render,
    snapshot::ForgeView,
};

/// Returns the steps that make the forge show the publication, in order. It is empty if nothing has to change.
pub fn plan(publication: &Publication, view: &ForgeView) -> Vec<Step> {
    // Withdraw our approval and labels first, so that a later failure cannot leave them in place.
    let mut steps = native_review::withdrawals(publication, view);
    steps.extend(labels::withdrawals(&publication.outcome, view));

    let work = additions(publication, view);
    let Some(summary) = &publication.summary else {
        return [steps, work].concat();
    };
    let work = work
        .into_iter()
        .flat_map(|step| step.without(&summary.state.refused_writes))
        .collect_vec();
    // The state is saved before the other writes, and marked as published after them.
    let is_published = summary.is_written(view, true);
    if !work.is_empty() && !is_published && !summary.is_written(view, false) {
        steps.push(Step::Sticky { published: false });
    }
    steps.extend(work);
    steps.extend((!is_published).then_some(Step::Sticky { published: true }));
    steps
}

/// Returns every step except the withdrawals and the writes of the sticky comment.
fn additions(publication: &Publication, view: &ForgeView) -> Vec<Step> {
    let outcome = &publication.outcome;
    let url = view
        .sticky()
        .map(|(comment, _)| comment.url.clone())
        .filter(|url| !url.is_empty())
        .unwrap_or_else(|| view.pull.url.clone());
    let mut steps = Vec::new();
    if let Some(summary) = &publication.summary {
        let threads = view.our_threads();
        let later_stickies = view
            .our_stickies()
            .skip(1)
            .filter(|(_, sticky)| sticky.hidden.is_some());
        steps.extend(later_stickies.map(|(comment, _)| Step::Delete(comment.clone())));
        steps.extend(native_review::submission(
            outcome, summary, view, &threads, &url,
        ));
        let verdict = render::answers::verdict(&summary.report, &url);
        let answers = answers::steps(&summary.state.answers, &verdict, view);
        let thread_steps = threads::steps(
            &summary.state.findings,
            &summary.report.verdict,
            &threads,
            &view.pull.head,
        );
        steps.extend(answers.iter().cloned());
        steps.extend(
            thread_steps
                .into_iter()
                .filter_map(|step| answers::without_repeat(step, &answers)),
        );
        steps.extend(
            summary
                .labels
                .iter()
                .filter_map(|action| labels::descriptive_step(action, view)),
        );
    }
    let before_label = steps.len();
    steps.extend(labels::outcome_step(outcome, view));

    let description = publication.status_description.clone();
    let status = outcome.status.map(|state| Status {
        name: view.bot.status_name(),
        state,
        description,
        url: Some(url),
    });
    // Pull requests with the same head share the status. They must not keep overwriting each other's description.
    let is_shared =
        |old: &Status| old.url.is_some() && !view.has_own_status() && !view.is_under_review();
    let is_new = |new: &Status| {
        view.our_status().is_none_or(|old| {
            old.state != new.state || old.description != new.description && !is_shared(old)
        })
    };
    if let Some(status) = status.filter(is_new) {
        // A pipeline that has no status of ours yet may refuse one, and we would then have to withdraw our approval and
        // label again. So the status is set before them.
        let may_be_refused = view.dialect.status_is_job && view.our_status().is_none();
        let position = match status.state {
            _ if !may_be_refused => steps.len(),
            StatusState::Success => 0,
            _ => before_label,
        };
        steps.insert(position, Step::SetStatus(status));
    }
    steps.extend(
        (outcome.close && view.bot.votes() && view.pull.state == PullState::Open)
            .then_some(Step::Close),
    );
    steps
}
