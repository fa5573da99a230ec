//! The publish step of a job.
//!
//! A forge has no lock, so another job or a person can change the pull request while we write. Publishing therefore
//! works in passes. Each pass reads the pull request again, decides the verdict, and writes what is missing.

use chrono::{DateTime, Utc};

use super::{Finished, Inputs, Job, Phase};
use crate::{
    error::{Result, RunError},
    forge::EventKind,
    policy::{Cause, Due, NextStep, OtherChecks, Report, next_step},
    publish::{self, Pass, Publisher},
    record::GapKind,
};

/// The limit on passes. Two are usual: the first writes, and the second finds nothing left to write.
const MAX_PASSES: usize = 20;

/// What the job must do after publishing.
pub(super) enum Published {
    Done,
    /// The pull request changed, or an overlapping job added findings that no review of this revision has checked.
    NeedsAnotherReview,
}

impl Job<'_> {
    /// Publishes the verdict, and fills in `finished`.
    ///
    /// If publishing fails, this stores the error in `finished` and withdraws our approval.
    pub(super) async fn publish(&self, inputs: &mut Inputs, finished: &mut Finished) -> Published {
        let mut push_to_status_seconds = None;
        finished.report = None;
        let published = self
            .run_passes(inputs, finished, &mut push_to_status_seconds)
            .await;
        if let Err(error) = &published {
            self.withdraw_after_failure(inputs, error)
                .await
                .unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        if inputs.commit != inputs.snapshot.view.pull.head || !inputs.snapshot.is_open() {
            self.end_pending_status(inputs).await;
        }
        if finished.report.is_none() {
            let skipped = finished.skipped.take();
            inputs.finish(inputs.report(Vec::new(), OtherChecks::AsReviewed), finished);
            finished.skipped = skipped.or(finished.skipped.take());
        }
        if let Some(report) = &finished.report {
            let entries = inputs.take_ledger_entries(report, Utc::now(), push_to_status_seconds);
            finished.ledger.extend(entries);
        }
        published.unwrap_or_else(|error| {
            finished.error = Some(error);
            finished.status = None;
            Published::Done
        })
    }

    /// Runs passes until one has nothing to write.
    ///
    /// For a new result, it also measures the time since the push, and stores it in `push_to_status_seconds`.
    async fn run_passes(
        &self,
        inputs: &mut Inputs,
        finished: &mut Finished,
        push_to_status_seconds: &mut Option<u64>,
    ) -> Result<Published> {
        let mut publisher = Publisher::new(&*self.hosted.forge);
        let own_run = inputs.state.result.clone();
        for pass in 0..MAX_PASSES {
            self.refresh(inputs, pass > 0).await?;
            if inputs.snapshot.is_closed_and_done() {
                finished.skipped =
                    (pass == 0).then(|| "the pull request was closed while the job ran".to_owned());
                return Ok(Published::Done);
            }
            self.record_requests_of_other_jobs(inputs).await;
            if self.needs_another_review(inputs) {
                return Ok(Published::NeedsAnotherReview);
            }
            inputs
                .state
                .refused_writes
                .extend(publisher.refused.iter().cloned());
            let report = self.current_report(inputs).await?;
            if pass == 0 && inputs.result.is_some() && inputs.result_is_new {
                // The forge's clock may be ahead of ours.
                *push_to_status_seconds = self
                    .pushed_at(inputs)
                    .await
                    .map(|pushed| (Utc::now() - pushed).num_seconds().max(0).unsigned_abs());
                if let Some(run) = inputs
                    .state
                    .runs
                    .iter_mut()
                    .rfind(|run| run.id == own_run && run.action == Default::default())
                {
                    run.action = report.verdict.action();
                    run.push_to_status_seconds = *push_to_status_seconds;
                }
            }
            let publication = inputs.publication(&report, self.event);
            finished.status = publication
                .outcome
                .status
                .filter(|_| !publisher.status_refused);
            inputs.finish(report, finished);
            let view = &mut inputs.snapshot.view;
            let written = publisher.pass(publication, view).await?;
            finished.comment_url = view.sticky().map(|(comment, _)| comment.url.clone());
            if written == Pass::NothingToWrite {
                return Ok(Published::Done);
            }
        }
        Err(RunError::KeptChanging)
    }

    /// Returns whether the forge already shows everything that `step` would publish. `step` must not be a review.
    pub async fn is_shown(&self, inputs: &Inputs, step: NextStep) -> Result<bool> {
        let view = &inputs.snapshot.view;
        let is_limit_known = inputs.state.review_of(&inputs.revision).is_some()
            || inputs
                .failure()
                .is_some_and(|it| it.gap.kind == GapKind::DailyLimit);
        if inputs.snapshot.commands.to_answer().next().is_some()
            || !self.questions(inputs).is_empty()
            || step == NextStep::Wait && !is_limit_known
        {
            return Ok(false);
        }
        let report = self.current_report(inputs).await?;
        let publication = inputs.publication(&report, self.event);
        Ok(publish::is_shown(&*self.hosted.forge, &publication, view).await?)
    }

    /// Returns whether this job has to review once more before it publishes.
    ///
    /// A commit that was pushed during the review is left to its own job, unless that job has already finished.
    fn needs_another_review(&self, inputs: &Inputs) -> bool {
        let view = &inputs.snapshot.view;
        let is_ours = inputs.commit == view.pull.head
            || view.our_status().is_some() && !view.is_under_review();
        let due = Due {
            request: None,
            ..self.due(inputs)
        };
        let is_due = |cause| {
            matches!(
                next_step(&Due {
                    cause,
                    ..due.clone()
                }),
                NextStep::Review(_)
            )
        };
        let may_review_again = matches!(self.phase, Phase::All)
            && !inputs.is_last_round
            && inputs.target.is_ok()
            && inputs.failure().is_none();
        // The review must be out of date, and not only incomplete. It must also be due for this job's own cause.
        may_review_again && is_ours && is_due(Cause::Decision) && is_due(due.cause)
    }

    /// Marks a `/fs-review` as handled if another job has reacted to it, because we may overwrite that job's state.
    ///
    /// This is skipped if the phases are separate CI jobs. The other review phase may not have run yet, and must still
    /// find the request.
    async fn record_requests_of_other_jobs(&self, inputs: &mut Inputs) {
        let view = &inputs.snapshot.view;
        let may_record = matches!(self.phase, Phase::All) && self.may_review;
        for request in inputs
            .snapshot
            .commands
            .all_requests()
            .filter(|_| may_record)
        {
            if inputs.state.handled.contains(&request.id) {
                continue;
            }
            let reacted = self
                .hosted
                .forge
                .acknowledged_by(&view.pull, request)
                .await
                .unwrap_or_default();
            if reacted.iter().any(|account| view.is_us(account)) {
                inputs.state.handled.insert(request.id);
                inputs.state.admitted = Some(view.pull.head.clone());
            }
        }
    }

    /// Decides the verdict, after reading the other pull requests with this head and, if they matter, the CI checks.
    async fn current_report(&self, inputs: &Inputs) -> Result<Report> {
        let view = &inputs.snapshot.view;
        let shared_heads = self.shared_heads(view).await?;
        let report = inputs.report(shared_heads.clone(), OtherChecks::AsReviewed);
        if !report.verdict.depends_on_checks(&inputs.settings) {
            return Ok(report);
        }
        let checks = match self.hosted.forge.checks(&view.pull, &view.statuses).await {
            Ok(checks) => OtherChecks::Current(checks),
            Err(error) => {
                tracing::warn!("{error}");
                OtherChecks::LookupFailed
            }
        };
        Ok(inputs.report(shared_heads, checks))
    }

    /// Returns the time of the push that started this review.
    ///
    /// Pipelines and polls have no event with that time, so for a new head they ask the forge.
    async fn pushed_at(&self, inputs: &Inputs) -> Option<DateTime<Utc>> {
        let snapshot = &inputs.snapshot;
        let is_new_head = snapshot.state.admitted.as_ref() != Some(&snapshot.view.pull.head);
        if matches!(self.event.kind, EventKind::Pipeline | EventKind::Polled)
            && is_new_head
            && !snapshot.commands.allow_review()
        {
            return Some(
                self.hosted
                    .forge
                    .head_pushed_at(&snapshot.view.pull)
                    .await
                    .ok()??
                    .at,
            );
        }
        self.event.pushed_at
    }
}
