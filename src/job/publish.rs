//! The publish step of a job. A forge has no lock, so it reads again after every write, and repairs what it finds.

use chrono::{DateTime, Utc};

use super::{Finished, Inputs, Job, Phase};
use crate::{
    error::{Result, RunError},
    forge::{EventKind, Pull, Status, StatusState, StatusTarget},
    policy::{Cause, Due, NextStep, OtherChecks, Report, SharedHead, next_step},
    publish::{self, Pass, Publication, Publisher},
    record::GapKind,
    redact,
    render::{self, REVIEWING},
    snapshot::{ForgeView, markers},
};

/// Two passes are usual: one writes, and the next finds nothing to write.
const MAX_PASSES: usize = 20;

pub(super) enum Published {
    Done,
    /// The pull request changed, or an overlapping job left findings that no review of it has checked.
    NeedsAnotherReview,
}

impl Job<'_> {
    /// If publishing fails, the error goes into `finished`, and the pull request is left with no approval.
    pub(super) async fn publish(&self, inputs: &mut Inputs, finished: &mut Finished) -> Published {
        let mut waited = None;
        finished.report = None;
        let published = self.take_passes(inputs, finished, &mut waited).await;
        if let Err(error) = &published {
            self.retract(inputs, error)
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
            let entries = inputs.take_ledger_entries(report, Utc::now(), waited);
            finished.ledger.extend(entries);
        }
        published.unwrap_or_else(|error| {
            finished.error = Some(error);
            finished.status = None;
            Published::Done
        })
    }

    async fn take_passes(
        &self,
        inputs: &mut Inputs,
        finished: &mut Finished,
        waited: &mut Option<u64>,
    ) -> Result<Published> {
        let mut publisher = Publisher::new(&*self.hosted.forge);
        let own_run = inputs.state.result.clone();
        for pass in 0..MAX_PASSES {
            self.refresh(inputs, pass > 0).await?;
            if inputs.snapshot.is_over() {
                finished.skipped =
                    (pass == 0).then(|| "the pull request was closed meanwhile".to_owned());
                return Ok(Published::Done);
            }
            self.note_requests_of_other_jobs(inputs).await;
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
                *waited = self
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
                    run.push_to_status_seconds = *waited;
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

    /// Whether the forge already shows all that follows from `step`, which is not a review.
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

    /// A commit that was pushed meanwhile is left to its own job, unless that job has come and gone.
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
        let may_renew = matches!(self.phase, Phase::All)
            && !inputs.was_renewed
            && inputs.target.is_ok()
            && inputs.failure().is_none();
        may_renew && is_ours && is_due(Cause::Decision) && is_due(due.cause)
    }

    /// Marks a `/fs-review` that another job has taken up as handled, since we may overwrite that job's record of it.
    ///
    /// Where the phases are separate jobs, its review phase may be yet to run, and must still find the request.
    async fn note_requests_of_other_jobs(&self, inputs: &mut Inputs) {
        let view = &inputs.snapshot.view;
        let may_note = matches!(self.phase, Phase::All) && self.may_review;
        for request in inputs.snapshot.commands.all_requests().filter(|_| may_note) {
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

    /// Decides the verdict, with what the forge now says about the head.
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

    /// The verdicts of the other open pull requests with this head.
    async fn shared_heads(&self, view: &ForgeView) -> Result<Vec<SharedHead>> {
        let forge = &*self.hosted.forge;
        let mut shared = Vec::new();
        for pull in self.pulls_with_head(&view.pull).await? {
            let conversation = forge.conversation(&pull).await?;
            let other = ForgeView::new(forge, &view.bot, pull, conversation);
            let status = match other
                .stored_state()
                .ok()
                .flatten()
                .and_then(|state| state.posted)
            {
                Some(posted) if posted.head == other.pull.head => posted.status,
                _ if other.our_stickies().next().is_some() || !other.our_threads().is_empty() => {
                    StatusState::Pending
                }
                _ => continue,
            };
            shared.push(SharedHead {
                number: other.pull.number,
                status,
            });
        }
        Ok(shared)
    }

    /// The other open pull requests with the same head. They are listed once for each head, since that takes a request
    /// for every 100 that are open. GitHub's list of a commit's pull requests is of no use here: it leaves out those
    /// from forks, and every open one once the commit is on the default branch, as it is in a back-merge.
    async fn pulls_with_head(&self, pull: &Pull) -> Result<Vec<Pull>> {
        if let Some(known) = self.same_head.borrow().get(&pull.head) {
            return Ok(known.clone());
        }
        let mut listed = self.hosted.forge.open_pulls().await?;
        listed.retain(|other| other.head == pull.head && other.number != pull.number);
        self.same_head
            .borrow_mut()
            .insert(pull.head.clone(), listed.clone());
        Ok(listed)
    }

    /// When the push was that started this review. Where no event tells, the forge is asked about a new head.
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

    /// As far as the forge lets us: no approval, no label, and an error for a status, or else a comment.
    async fn retract(&self, inputs: &mut Inputs, cause: &RunError) -> Result<()> {
        let mut snapshot = self
            .read()
            .await
            .unwrap_or_else(|_| inputs.snapshot.clone());
        if snapshot.view.pull.head != inputs.commit {
            return self.withdraw_from_unread(&mut snapshot).await;
        }
        if cause.is_refused_status() {
            self.show(&Publication::default(), &mut snapshot.view)
                .await?;
            return self.explain_refused_status(&snapshot.view, cause).await;
        }
        let error = inputs.status_unless_overridden(
            StatusState::Error,
            "The review could not be published",
            &snapshot.view,
        );
        self.show(&error, &mut snapshot.view).await
    }

    /// Comments once for each commit.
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

    /// No other job will come for a commit that is no longer the head of an open pull request.
    async fn end_pending_status(&self, inputs: &Inputs) {
        let forge = &*self.hosted.forge;
        let name = self.hosted.operator.bot.status_name();
        let target = StatusTarget {
            commit: &inputs.commit,
            pull: Some(self.event.number),
        };
        let statuses = forge.statuses(target).await.unwrap_or_default();
        let Some(begun) = statuses.into_iter().find(|status| status.name == name) else {
            return;
        };
        let Some(prefix) = begun.description.strip_suffix(REVIEWING) else {
            return;
        };
        let description =
            format!("{prefix}The pull request changed before this review was published");
        if let Err(error) = publish::ensure_status(
            forge,
            target,
            &Status {
                state: StatusState::Error,
                description,
                ..begun
            },
        )
        .await
        {
            tracing::warn!("{error}");
        }
    }
}
