//! Withdraws our approval, outcome labels and status when the code has changed or a job has failed.

use super::{Inputs, Job};
use crate::{
    error::{Result, RunError},
    forge::{Conversation, NativeVerdict, Pull, PullState, Status, StatusState, StatusTarget},
    policy::{Outcome, OutcomeLabel},
    publish::{self, Publication, Publisher},
    redact,
    render::{self, ADVISORY, REVIEWING},
    snapshot::{ForgeView, PullSnapshot, markers},
    state::Revision,
};

impl Job<'_> {
    /// Withdraws our approval and outcome labels if the head, target or description changed since the last review.
    pub(super) async fn withdraw_if_unreviewed(&self, snapshot: &mut PullSnapshot) -> Result<()> {
        let view = &snapshot.view;
        let approves = view
            .our_verdicts()
            .iter()
            .any(|given| given.verdict == NativeVerdict::Approve);
        let is_ours = view.previous_sticky().is_some()
            || snapshot.was_reviewed()
            || approves && view.has_label(OutcomeLabel::ReadyForMerge.name());
        if !self.may_write() || !snapshot.is_open() || !is_ours || snapshot.looks_reviewed() {
            return Ok(());
        }
        // A status belongs to the commit, so it stays green after the target or the description changes. In that case
        // it is set to pending below.
        let now = Revision::of_pull(&view.pull);
        let state = &snapshot.state;
        let is_overridden = state
            .overridden
            .as_ref()
            .is_some_and(|given| given.diff.is_same(&now.diff));
        // A skipped or overridden change passes without a review. Keep the approval that we gave it to satisfy the
        // forge's approval rule.
        let has_passed = state.posted.as_ref().is_some_and(|posted| {
            posted.request == now.pull_key() && posted.status == StatusState::Success
        });
        if has_passed && view.conversation.requires_our_approval {
            return Ok(());
        }
        let is_status_outdated = state.posted.as_ref().is_some_and(|posted| {
            posted.head == view.pull.head && posted.request != now.pull_key()
        });
        let publication = if is_status_outdated && !is_overridden {
            withdrawal_with_status(view)
        } else {
            Publication::default()
        };
        self.publish_outcome(&publication, &mut snapshot.view).await
    }

    /// Withdraws our approval and `ready-for-merge` when the comments, and so the state, cannot be read.
    ///
    /// They are kept only if our status on the head is green and the event is not an edit.
    pub(super) async fn withdraw_without_state(&self, pull: Pull) -> Result<()> {
        let forge = &*self.hosted.forge;
        let bot = &self.hosted.operator.bot;
        if !self.may_write() || !bot.votes() || pull.state != PullState::Open {
            return Ok(());
        }
        let mut view = ForgeView::new(forge, bot, pull, Conversation::default());
        view.statuses = forge
            .statuses((&view.pull).into())
            .await
            .unwrap_or_default();
        if is_green(&view) && !self.event.edited {
            return Ok(());
        }
        view.conversation.reviews = forge
            .own_approvals(view.pull.number)
            .await
            .unwrap_or_default();
        view.conversation.identity = view
            .conversation
            .reviews
            .first()
            .map(|given| given.author.clone())
            .unwrap_or_default();
        // Without an approval of ours we do not know our login. If we use a person's token, a label that we added would
        // then look like that person's, so the label events are ignored.
        if view.conversation.reviews.is_empty() {
            view.label_events = Some(Vec::new());
        }
        view.pull
            .labels
            .retain(|label| label.eq_ignore_ascii_case(OutcomeLabel::ReadyForMerge.name()));
        Publisher::new(forge)
            .pass(withdrawal_with_status(&view), &mut view)
            .await?;
        Ok(())
    }

    /// Publishes a status, a label or a withdrawal, without touching the sticky comment.
    pub(super) async fn publish_outcome(
        &self,
        publication: &Publication,
        view: &mut ForgeView,
    ) -> Result<()> {
        Ok(Publisher::new(&*self.hosted.forge)
            .publish(publication, view)
            .await?)
    }

    /// Withdraws our approval and outcome labels after publishing failed, and sets the status to an error.
    ///
    /// If the failure was that the forge refused the status, it posts a comment instead.
    pub(super) async fn withdraw_after_failure(
        &self,
        inputs: &mut Inputs,
        cause: &RunError,
    ) -> Result<()> {
        let mut snapshot = self
            .read()
            .await
            .unwrap_or_else(|_| inputs.snapshot.clone());
        if snapshot.view.pull.head != inputs.commit {
            return self.withdraw_if_unreviewed(&mut snapshot).await;
        }
        if cause.is_refused_status() {
            self.publish_outcome(&Publication::default(), &mut snapshot.view)
                .await?;
            return self.explain_refused_status(&snapshot.view, cause).await;
        }
        let error = inputs.status_unless_overridden(
            StatusState::Error,
            "The review could not be published",
            &snapshot.view,
        );
        self.publish_outcome(&error, &mut snapshot.view).await
    }

    /// Posts a comment that says why the status could not be set, at most once for each commit.
    async fn explain_refused_status(&self, view: &ForgeView, cause: &RunError) -> Result<()> {
        let head = &view.pull.head;
        let marker = markers::status_refused(head, &view.bot.status_name());
        if !view.has_our_comment(&marker) {
            let text = render::status_refused_comment(head, &redact::mask(&cause.to_string()));
            let forge = &*self.hosted.forge;
            forge
                .post_comment(&view.pull, &format!("{marker}\n{text}"))
                .await?;
        }
        Ok(())
    }

    /// Changes our "Reviewing" status on the job's commit to an error.
    ///
    /// Call it when the commit is not the head of an open pull request any more, because no later job will update that
    /// status.
    pub(super) async fn end_pending_status(&self, inputs: &Inputs) {
        let forge = &*self.hosted.forge;
        let name = self.hosted.operator.bot.status_name();
        let target = StatusTarget {
            commit: &inputs.commit,
            pull: Some(self.event.number),
        };
        let statuses = forge.statuses(target).await.unwrap_or_default();
        let is_ours = |status: &Status| status.name == name;
        let ours = statuses.into_iter().find(is_ours);
        let Some(pending) = ours.filter(|it| render::is_reviewing(&it.description)) else {
            return;
        };
        let description = pending.description.replace(
            REVIEWING,
            "The pull request changed before this review was published",
        );
        if let Err(error) = publish::ensure_status(
            forge,
            target,
            &Status {
                state: StatusState::Error,
                description,
                ..pending
            },
        )
        .await
        {
            tracing::warn!("{error}");
        }
    }
}

fn is_green(view: &ForgeView) -> bool {
    view.our_status()
        .is_some_and(|status| status.state == StatusState::Success)
}

/// Returns a publication that withdraws our approval and outcome labels, and sets a green status to pending.
fn withdrawal_with_status(view: &ForgeView) -> Publication {
    if !is_green(view) {
        return Publication::default();
    }
    let advisory = view
        .our_status()
        .is_some_and(|status| status.description.starts_with(ADVISORY));
    status_only(
        StatusState::Pending,
        "out of date: the pull request changed after the last review",
        advisory,
        view,
    )
}

/// Returns a publication that withdraws our approval and outcome labels, and sets a status that is not a verdict.
///
/// An advisory job sets no status where that would block the pipeline.
pub(super) fn status_only(
    status: StatusState,
    description: &str,
    advisory: bool,
    view: &ForgeView,
) -> Publication {
    let would_block_pipeline = advisory && view.dialect.status_is_job;
    Publication {
        outcome: Outcome {
            status: (!would_block_pipeline).then_some(status),
            ..Outcome::default()
        },
        status_description: format!("{}{description}", if advisory { ADVISORY } else { "" }),
        summary: None,
    }
}
