//! One poll of one project.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, Shared},
    stream,
};

use super::{
    Store,
    allowance::{Allowance, Ticket},
    watermark::{Left, OVERLAP, Watermark},
    webhook::Webhook,
};
use crate::{
    error::{Result, RunError},
    forge::{Activity, Event, EventKind, Forge, GitLab, REVIEW_LABEL, Status, StatusState},
    job::{Finished, Job, Phase},
    policy::{Conclusion, MAX_TRIES, NextStep, OutcomeLabel, next_step},
    record::{Action, GapKind},
    redact, render,
    snapshot::{PullSnapshot, markers},
    target::Hosted,
};

/// So that one slow review does not hold up the rest. For more, emit a pipeline.
const AT_ONCE: usize = 4;

pub struct Poll<'a> {
    pub start: Option<DateTime<Utc>>,
    pub backfill: bool,
    pub allowance: Allowance,
    /// What is due is only reported, for jobs of its own.
    pub delegate: bool,
    pub store: Store,
    pub cancelled: Shared<LocalBoxFuture<'a, ()>>,
    /// Is told of each merge request that was due or failed, by project and number.
    pub report: &'a dyn Fn(&str, u64, Handled),
}

/// One project, as a forge and as a source of activity.
pub struct Project {
    pub hosted: Hosted,
    pub gitlab: Arc<GitLab>,
}

pub enum Handled {
    Ran(Box<Finished>),
    Delegated,
    /// The cap was reached.
    Postponed,
    Failed(RunError),
}

impl Poll<'_> {
    /// Fails only when the project's merge requests cannot be listed.
    pub async fn sweep(&self, project: &Project) -> Result<()> {
        let gitlab = &*project.gitlab;
        let name = project.hosted.operator.bot.name.as_deref();
        let began = Utc::now();
        let watermark = Watermark::resume(
            self.store.read(gitlab, name).await.as_deref(),
            self.start,
            began,
        )
        .under(project.hosted.operator.budget());
        let watermark = if self.backfill {
            watermark.rewound()
        } else {
            watermark
        };
        let activity = match watermark.window() {
            Some(since) => gitlab.activity_since(since).await?,
            None => {
                gitlab
                    .all_activity(watermark.start(), began - OVERLAP)
                    .await?
            }
        };
        let visits = watermark
            .candidates(&activity, self.backfill)
            .into_iter()
            .map(|number| (number, self.allowance.ticket()))
            .map(async |(number, ticket)| {
                if self.allowance.is_spent() && can_wait(project, number, &activity).await {
                    (self.report)(gitlab.project(), number, Handled::Postponed);
                    return (number, Left::Waiting);
                }
                (
                    number,
                    self.visit(project, number, Some(&watermark), ticket).await,
                )
            });
        let left: BTreeMap<u64, Left> = stream::iter(visits)
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        self.store
            .write(gitlab, name, &watermark.advanced(began, &activity, &left))
            .await;
        Ok(())
    }

    /// Does what the merge request of a webhook is due. The watermark is left for the next sweep to advance.
    pub async fn answer(&self, project: &Project, webhook: &Webhook) -> Result<()> {
        let gitlab = &*project.gitlab;
        // Our own writes start jobs too. After a failed review, each would try again and write again, without end.
        if let Some(author) = &webhook.routine_by
            && gitlab.identity().await?.login.eq_ignore_ascii_case(author)
        {
            return Ok(());
        }
        let name = project.hosted.operator.bot.name.as_deref();
        let (stored, now) = (self.store.read(gitlab, name).await, Utc::now());
        let start = Watermark::resume(stored.as_deref(), self.start, now).start();
        // The failures that it counts are those of sweeps.
        let watermark = Watermark::resume(None, Some(start), now);
        let ticket = self.allowance.ticket();
        self.visit(project, webhook.number, Some(&watermark), ticket)
            .await;
        Ok(())
    }

    /// Does what one merge request is due now, which may be nothing. Without a watermark, none is backlog.
    pub async fn visit(
        &self,
        project: &Project,
        number: u64,
        watermark: Option<&Watermark>,
        ticket: Ticket<'_>,
    ) -> Left {
        if self.is_cancelled() {
            return Left::Waiting;
        }
        let start = watermark.filter(|_| !self.backfill).map(Watermark::start);
        let (left, handled) = self
            .act(project, number, start, ticket)
            .await
            .unwrap_or_else(|error| (Left::Failed(None), Some(Handled::Failed(error))));
        let error = match &handled {
            Some(Handled::Ran(finished)) => finished.error.as_ref(),
            Some(Handled::Failed(error)) => Some(error),
            _ => None,
        };
        let left = if error
            .is_some_and(|error| error.is_outage() || matches!(error, RunError::Cancelled))
        {
            Left::Waiting
        } else {
            left
        };
        if let (Left::Failed(head), Some(error)) = (&left, error)
            && !error.is_refused_status()
            && watermark.is_some_and(|watermark| {
                watermark.tries_after_failure(number, head.as_ref()) == MAX_TRIES
            })
            && let Err(unsaid) = give_up(&project.hosted, number, error).await
        {
            tracing::warn!("{unsaid}");
        }
        if let Some(handled) = handled {
            (self.report)(project.gitlab.project(), number, handled);
        }
        left
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.clone().now_or_never().is_some()
    }

    async fn act(
        &self,
        project: &Project,
        number: u64,
        start: Option<DateTime<Utc>>,
        ticket: Ticket<'_>,
    ) -> Result<(Left, Option<Handled>)> {
        let mut event = Event::new(number, EventKind::Polled);
        let snapshot = Job::new(&project.hosted, &event, Phase::All, &|_| {})
            .fetch()
            .await?;
        let pull = snapshot.view.pull.clone();
        let status_name = snapshot.view.bot.status_name();
        // Only a review lets a held pipeline pass, however old its merge request is.
        if is_backlog(&snapshot, start) && !project.gitlab.is_held(&pull, &status_name).await? {
            return Ok((Left::Done, None));
        }
        event.labelled = label_asks_for_review(&project.gitlab, &snapshot).await?;
        let mut job = Job::new(&project.hosted, &event, Phase::All, &|_| {});
        job.post_notices(&snapshot).await;
        if job.reason_to_skip(&snapshot).is_some() {
            return Ok((Left::Done, None));
        }
        let has_commands = snapshot.commands.has_work();
        if self.allowance.is_spent() && !has_commands && !snapshot.looks_reviewed() {
            return Ok((Left::Waiting, Some(Handled::Postponed)));
        }

        let failed = Left::Failed(Some(snapshot.view.pull.head.clone()));
        let awaits_person = snapshot
            .state
            .posted
            .as_ref()
            .is_some_and(|posted| posted.action == Action::Comment);
        // Our approval may rest on a person's.
        let is_under_rule = snapshot.view.conversation.requires_our_approval;
        let follows_person = is_under_rule && snapshot.commands.has_approvals();
        // Nothing happens to it when another merge request with its head passes or is closed.
        let statuses = snapshot
            .state
            .posted
            .as_ref()
            .zip(snapshot.view.our_status());
        let awaits_other = statuses.is_some_and(|(own, shown)| {
            own.status == StatusState::Success && shown.state != own.status
        });
        let inputs = job.load(snapshot).await;
        let step = next_step(&job.due(&inputs));
        let mut when_done = match step {
            NextStep::Wait => Left::Waiting,
            _ if awaits_other => Left::Waiting,
            _ if awaits_person || follows_person => Left::Watched,
            _ => Left::Done,
        };
        let is_granted = if matches!(step, NextStep::Review(_)) {
            ticket.claim().await
        } else {
            drop(ticket);
            false
        };
        match step {
            NextStep::Review(_) if is_granted => {}
            // Dismissals, overrides and replies do not wait for the review.
            NextStep::Review(_)
                if (inputs.has_new_decisions() || !job.questions(&inputs).is_empty())
                    && !self.delegate =>
            {
                job.may_review = false;
                when_done = Left::Waiting;
            }
            NextStep::Review(_) => return Ok((Left::Waiting, Some(Handled::Postponed))),
            _ if job.is_shown(&inputs, step).await? => return Ok((when_done, None)),
            _ => {}
        }
        if self.delegate {
            // This counts as a try until a later poll finds that its job has done the work.
            return Ok((failed, Some(Handled::Delegated)));
        }
        let finished = job
            .unless_cancelled(job.run_on(inputs), self.cancelled.clone())
            .await?;
        let is_advisory = finished
            .report
            .as_ref()
            .is_some_and(|it| it.verdict.advisory);
        if is_advisory && project.gitlab.is_held(&pull, &status_name).await? {
            tracing::warn!(
                "the pipeline of !{number} stays blocked, since an advisory review sets no status but success\n\
                 help: remove `advisory` from the poll, or `required` from the project"
            );
        }
        let left = match finished
            .report
            .as_ref()
            .map(|report| report.verdict.conclusion)
        {
            _ if finished.error.is_some() => failed,
            _ if finished
                .report
                .as_ref()
                .is_some_and(|report| report.verdict.shared_head.is_some()) =>
            {
                Left::Waiting
            }
            // The state counts these tries.
            _ if finished
                .gaps
                .iter()
                .any(|gap| gap.kind != GapKind::DailyLimit) =>
            {
                Left::Waiting
            }
            Some(Conclusion::OutOfDate) if finished.reviewed => Left::Waiting,
            Some(Conclusion::NeedsPerson) if when_done == Left::Done => Left::Watched,
            _ => when_done,
        };
        Ok((left, Some(Handled::Ran(Box::new(finished)))))
    }
}

/// Whether a merge request has nothing to withdraw and no command to obey. This takes two requests at most.
async fn can_wait(project: &Project, number: u64, activity: &[Activity]) -> bool {
    let gitlab = &project.gitlab;
    let signs: Vec<&Activity> = activity
        .iter()
        .filter(|sign| sign.number == number)
        .collect();
    let is_labelled = |sign: &Activity| {
        sign.labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(OutcomeLabel::ReadyForMerge.name()))
    };
    if signs
        .iter()
        .any(|sign| sign.is_unlisted || is_labelled(sign) || !sign.open)
    {
        return false;
    }
    if !signs.is_empty() && signs.iter().all(|sign| !sign.has_comments) {
        return true;
    }
    let name = project.hosted.operator.bot.status_name();
    let is_green = |status: &Status| status.name == name && status.state == StatusState::Success;
    if let Some(head) = signs.iter().find_map(|sign| sign.head.as_ref())
        && !gitlab
            .statuses(head.into())
            .await
            .is_ok_and(|statuses| !statuses.iter().any(is_green))
    {
        return false;
    }
    gitlab
        .own_approvals(number)
        .await
        .is_ok_and(|approvals| approvals.is_empty())
}

/// Whether we never began on it, and nothing has happened since the start time.
fn is_backlog(snapshot: &PullSnapshot, start: Option<DateTime<Utc>>) -> bool {
    let view = &snapshot.view;
    let is_pending = view
        .our_status()
        .is_some_and(|status| status.state == StatusState::Pending);
    let was_begun =
        is_pending || view.our_stickies().next().is_some() || !snapshot.state.findings.is_empty();
    !was_begun && start.is_some_and(|start| view.pull.updated < start)
}

/// The label matters only to a draft, and like a command only for the commit that it was given to.
async fn label_asks_for_review(gitlab: &GitLab, snapshot: &PullSnapshot) -> Result<bool> {
    let pull = &snapshot.view.pull;
    if !pull.draft || !snapshot.view.has_label(REVIEW_LABEL) {
        return Ok(false);
    }
    let labelled = snapshot.view.labelled_at(REVIEW_LABEL);
    let pushed = gitlab.head_pushed_at(pull).await?;
    let Some((labelled, pushed)) = labelled.zip(pushed) else {
        return Ok(true);
    };
    // One that was opened with the label got it a moment before its first diff.
    let was_opened_with_it =
        pushed.at < pull.created + TimeDelta::minutes(1) && snapshot.state.admitted.is_none();
    Ok(labelled >= pushed.at || was_opened_with_it)
}

/// Says in a comment of its own that polls give up. Failures that reach the sticky comment are explained there.
async fn give_up(hosted: &Hosted, number: u64, error: &RunError) -> Result<()> {
    tracing::warn!(
        "giving up on {}!{number} after {MAX_TRIES} tries",
        hosted.forge.project()
    );
    let pull = hosted.forge.pull(number).await?;
    let marker = markers::gave_up(&pull.head, &hosted.operator.bot.status_name());
    let text = render::gave_up_comment(&pull.head, &redact::mask(&error.to_string()));
    hosted
        .forge
        .post_comment(&pull, &format!("{marker}\n{text}"))
        .await?;
    Ok(())
}
