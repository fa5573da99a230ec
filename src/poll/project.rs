//! Polls one project: finds the merge requests with new activity, and runs a job on those that are due.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, TimeDelta, Utc};
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, Shared},
    stream,
};

use super::{
    Store,
    quota::{ReviewQuota, Ticket},
    watermark::{OVERLAP, VisitStatus, Watermark},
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

/// How many merge requests are handled concurrently, so that one slow review does not delay the rest. For more, use
/// `--emit-pipeline`.
const CONCURRENT_VISITS: usize = 4;

/// One run of `fs-review poll`.
pub struct Poll<'a> {
    /// The time from `--since`. Older merge requests that were never reviewed are the backlog.
    pub start: Option<DateTime<Utc>>,
    /// Whether the backlog is reviewed too.
    pub backfill: bool,
    pub quota: ReviewQuota,
    /// Whether due merge requests are only reported, so that each can get its own job in a child pipeline.
    pub delegate: bool,
    pub store: Store,
    /// Completes when the process is asked to stop.
    pub cancelled: Shared<LocalBoxFuture<'a, ()>>,
    /// Called with the project and the number of each merge request that was due or failed.
    pub report: &'a dyn Fn(&str, u64, Handled),
}

/// A project to poll. `gitlab` is the forge of `hosted`, for the requests that only GitLab has.
pub struct Project {
    pub hosted: Hosted,
    pub gitlab: Arc<GitLab>,
}

/// What a poll did with a merge request that was due or failed.
pub enum Handled {
    Ran(Box<Finished>),
    /// It was left to a job in the child pipeline.
    Delegated,
    /// It was left for the next poll, because this one reached its limit on reviews.
    Postponed,
    Failed(RunError),
}

impl Poll<'_> {
    /// Handles every merge request of the project that is due, and advances the watermark.
    ///
    /// Fails only if the project's merge requests cannot be listed.
    pub async fn visit_active(&self, project: &Project) -> Result<()> {
        let gitlab = &*project.gitlab;
        let name = project.hosted.operator.bot.name.as_deref();
        let began = Utc::now();
        let watermark = Watermark::resume(
            self.store.read(gitlab, name).await.as_deref(),
            self.start,
            began,
        )
        .with_budget(project.hosted.operator.budget());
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
            .map(|number| (number, self.quota.ticket()))
            .map(async |(number, ticket)| {
                if self.quota.is_spent() && can_wait(project, number, &activity).await {
                    (self.report)(gitlab.project(), number, Handled::Postponed);
                    return (number, VisitStatus::Waiting);
                }
                let status = self.visit(project, number, Some(&watermark), ticket).await;
                (number, status)
            });
        let statuses: BTreeMap<u64, VisitStatus> = stream::iter(visits)
            .buffer_unordered(CONCURRENT_VISITS)
            .collect()
            .await;
        self.store
            .write(
                gitlab,
                name,
                &watermark.advanced(began, &activity, &statuses),
            )
            .await;
        Ok(())
    }

    /// Handles the merge request that a webhook is about. It does not advance the watermark.
    pub async fn visit_for_webhook(&self, project: &Project, webhook: &Webhook) -> Result<()> {
        let gitlab = &*project.gitlab;
        // Our own writes trigger webhooks too. After a failed review, each would retry and write again, forever.
        if let Some(author) = &webhook.routine_author
            && gitlab.identity().await?.login.eq_ignore_ascii_case(author)
        {
            return Ok(());
        }
        let name = project.hosted.operator.bot.name.as_deref();
        let stored = self.store.read(gitlab, name).await;
        let now = Utc::now();
        let start = Watermark::resume(stored.as_deref(), self.start, now).start();
        // Use only the stored start time. The failure counts in the stored watermark belong to scheduled polls.
        let watermark = Watermark::resume(None, Some(start), now);
        let ticket = self.quota.ticket();
        self.visit(project, webhook.number, Some(&watermark), ticket)
            .await;
        Ok(())
    }

    /// Does whatever is due on one merge request, which may be nothing. Without a watermark, there is no backlog.
    pub async fn visit(
        &self,
        project: &Project,
        number: u64,
        watermark: Option<&Watermark>,
        ticket: Ticket<'_>,
    ) -> VisitStatus {
        if self.is_cancelled() {
            return VisitStatus::Waiting;
        }
        let start = watermark.filter(|_| !self.backfill).map(Watermark::start);
        let (status, handled) = self
            .run_due_job(project, number, start, ticket)
            .await
            .unwrap_or_else(|error| (VisitStatus::Failed(None), Some(Handled::Failed(error))));
        let error = match &handled {
            Some(Handled::Ran(finished)) => finished.error.as_ref(),
            Some(Handled::Failed(error)) => Some(error),
            _ => None,
        };
        let status = if error
            .is_some_and(|error| error.is_outage() || matches!(error, RunError::Cancelled))
        {
            VisitStatus::Waiting
        } else {
            status
        };
        if let (VisitStatus::Failed(head), Some(error)) = (&status, error)
            && !error.is_refused_status()
            && watermark.is_some_and(|watermark| {
                watermark.tries_after_failure(number, head.as_ref()) == MAX_TRIES
            })
            && let Err(comment_error) = give_up(&project.hosted, number, error).await
        {
            tracing::warn!("{comment_error}");
        }
        if let Some(handled) = handled {
            (self.report)(project.gitlab.project(), number, handled);
        }
        status
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.clone().now_or_never().is_some()
    }

    /// Runs the job that a merge request is due. Also returns what to report, unless nothing was due.
    async fn run_due_job(
        &self,
        project: &Project,
        number: u64,
        start: Option<DateTime<Utc>>,
        ticket: Ticket<'_>,
    ) -> Result<(VisitStatus, Option<Handled>)> {
        let mut event = Event::new(number, EventKind::Polled);
        let snapshot = Job::new(&project.hosted, &event, Phase::All, &|_| {})
            .fetch()
            .await?;
        let pull = snapshot.view.pull.clone();
        let status_name = snapshot.view.bot.status_name();
        // A held pipeline can only pass after a review, so its merge request is reviewed however old it is.
        if is_backlog(&snapshot, start) && !project.gitlab.is_held(&pull, &status_name).await? {
            return Ok((VisitStatus::Done, None));
        }
        event.labelled = label_asks_for_review(&project.gitlab, &snapshot).await?;
        let mut job = Job::new(&project.hosted, &event, Phase::All, &|_| {});
        job.post_notices(&snapshot).await;
        if job.reason_to_skip(&snapshot).is_some() {
            return Ok((VisitStatus::Done, None));
        }
        let has_commands = snapshot.commands.has_work();
        if self.quota.is_spent() && !has_commands && !snapshot.looks_reviewed() {
            return Ok((VisitStatus::Waiting, Some(Handled::Postponed)));
        }

        let failed = VisitStatus::Failed(Some(snapshot.view.pull.head.clone()));
        let awaits_person = snapshot
            .state
            .posted
            .as_ref()
            .is_some_and(|posted| posted.action == Action::Comment);
        // Our approval may depend on a person's approval, which can be revoked.
        let is_under_rule = snapshot.view.conversation.requires_our_approval;
        let follows_person = is_under_rule && snapshot.commands.has_approvals();
        // Another merge request with the same head can keep the status from being green. When that one passes or is
        // closed, there is no activity on this one.
        let posted_and_shown = snapshot
            .state
            .posted
            .as_ref()
            .zip(snapshot.view.our_status());
        let awaits_other = posted_and_shown.is_some_and(|(own, shown)| {
            own.status == StatusState::Success && shown.state != own.status
        });
        let inputs = job.load(snapshot).await;
        let step = next_step(&job.due(&inputs));
        let mut when_done = match step {
            NextStep::Wait => VisitStatus::Waiting,
            _ if awaits_other => VisitStatus::Waiting,
            _ if awaits_person || follows_person => VisitStatus::Watched,
            _ => VisitStatus::Done,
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
                when_done = VisitStatus::Waiting;
            }
            NextStep::Review(_) => return Ok((VisitStatus::Waiting, Some(Handled::Postponed))),
            _ if job.is_shown(&inputs, step).await? => return Ok((when_done, None)),
            _ => {}
        }
        if self.delegate {
            // This counts as a failed try until a later poll finds that the child job did the work.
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
        let status = status_after_job(&finished, when_done, failed);
        Ok((status, Some(Handled::Ran(Box::new(finished)))))
    }
}

/// Returns the status of a merge request after its job ran. `when_done` and `failed` are the statuses for a job that
/// succeeded and one that failed.
fn status_after_job(
    finished: &Finished,
    when_done: VisitStatus,
    failed: VisitStatus,
) -> VisitStatus {
    if finished.error.is_some() {
        return failed;
    }
    let verdict = finished.report.as_ref().map(|report| &report.verdict);
    let shares_head = verdict.is_some_and(|verdict| verdict.shared_head.is_some());
    // An incomplete review is not a failure here, because the state counts those tries.
    let is_incomplete = finished
        .gaps
        .iter()
        .any(|gap| gap.kind != GapKind::DailyLimit);
    match verdict.map(|verdict| verdict.conclusion) {
        _ if shares_head || is_incomplete => VisitStatus::Waiting,
        Some(Conclusion::OutOfDate) if finished.reviewed => VisitStatus::Waiting,
        Some(Conclusion::NeedsPerson) if when_done == VisitStatus::Done => VisitStatus::Watched,
        _ => when_done,
    }
}

/// Returns whether a merge request can wait for the next poll, because it has no approval of ours to withdraw and no
/// command to run. This takes at most two requests.
async fn can_wait(project: &Project, number: u64, activity: &[Activity]) -> bool {
    let gitlab = &project.gitlab;
    let entries: Vec<&Activity> = activity
        .iter()
        .filter(|entry| entry.number == number)
        .collect();
    let is_labelled = |entry: &Activity| {
        entry
            .labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(OutcomeLabel::ReadyForMerge.name()))
    };
    if entries
        .iter()
        .any(|entry| entry.is_unlisted || is_labelled(entry) || !entry.open)
    {
        return false;
    }
    if !entries.is_empty() && entries.iter().all(|entry| !entry.has_comments) {
        return true;
    }
    let name = project.hosted.operator.bot.status_name();
    let is_green = |status: &Status| status.name == name && status.state == StatusState::Success;
    if let Some(head) = entries.iter().find_map(|entry| entry.head.as_ref())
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

/// Returns whether no review of a merge request was ever started, and it has had no activity since `start`.
fn is_backlog(snapshot: &PullSnapshot, start: Option<DateTime<Utc>>) -> bool {
    let view = &snapshot.view;
    let is_pending = view
        .our_status()
        .is_some_and(|status| status.state == StatusState::Pending);
    let was_begun =
        is_pending || view.our_stickies().next().is_some() || !snapshot.state.findings.is_empty();
    !was_begun && start.is_some_and(|start| view.pull.updated < start)
}

/// Returns whether a draft has the review label for its current head. Like a command, the label applies only to the
/// commit that was the head when it was added.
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
    // A merge request that was opened with the label got it just before its first diff.
    let was_opened_with_it =
        pushed.at < pull.created + TimeDelta::minutes(1) && snapshot.state.admitted.is_none();
    Ok(labelled >= pushed.at || was_opened_with_it)
}

/// Posts a comment that says that polls have stopped retrying. This is for failures that happen too early to be
/// explained in the sticky comment.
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
