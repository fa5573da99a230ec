//! The review step of a job: runs the review or reads its result, and records that in the state.

use std::{rc::Rc, sync::OnceLock};

use chrono::Utc;

use super::{Inputs, Job, Phase, fetch::failure, meter::ReviewMeter};
use crate::{
    error::Result,
    findings::{Finding, merge_findings},
    forge::{EventKind, StatusState},
    policy::{Admission, MAX_TRIES, NextStep, Request, Scope},
    publish,
    record::{Gap, GapKind},
    render::{REVIEWING, answers::Refusal},
    review::{PreviousReview, ReviewRequest, run_review},
    state::{Failure, JobResult, Run},
};

/// The output of the review step.
pub(super) enum Produced {
    Nothing,
    Result(JobResult),
    /// The open findings of a result for which no review was due. The rest of that result is ignored.
    Findings(Vec<Finding>),
}

impl Job<'_> {
    /// Adds a reaction to each comment that this job will answer. A failure is only logged.
    pub(super) async fn acknowledge(&self, inputs: &Inputs) {
        let snapshot = &inputs.snapshot;
        for comment in snapshot
            .commands
            .to_answer()
            .filter(|_| matches!(self.phase, Phase::All | Phase::Begin))
        {
            if let Err(error) = publish::with_retries(async || {
                self.hosted
                    .forge
                    .acknowledge(&snapshot.view.pull, comment)
                    .await
            })
            .await
            {
                tracing::warn!("{error}");
            }
        }
    }

    /// If a review is about to start, withdraws our approval and outcome labels and sets the status to pending.
    pub(super) async fn begin(&self, inputs: &mut Inputs, step: NextStep) -> Result<()> {
        if !matches!(
            (step, &self.phase),
            (NextStep::Review(_), Phase::All | Phase::Begin)
        ) {
            return Ok(());
        }
        inputs.commit.clone_from(&inputs.snapshot.view.pull.head);
        let pending =
            inputs.status_unless_overridden(StatusState::Pending, REVIEWING, &inputs.snapshot.view);
        self.publish_outcome(&pending, &mut inputs.snapshot.view)
            .await
    }

    /// Carries out `step`: runs a review, reads a result file, or reports that the daily limit is reached.
    pub(super) async fn review(&self, inputs: &mut Inputs, step: NextStep) -> Result<Produced> {
        Ok(match (&self.phase, step) {
            (Phase::Import(file), _) => self.read_result(inputs, file, step).await?,
            (_, NextStep::Wait) => Produced::Result(JobResult::Failed(self.daily_limit(inputs))),
            (Phase::Publish(file), _) => match self.read_result(inputs, file, step).await {
                Ok(produced) => produced,
                Err(_) if step == NextStep::Publish => Produced::Nothing,
                Err(error) => Produced::Result(JobResult::Failed(failure(
                    &inputs.snapshot.view.pull,
                    &error,
                ))),
            },
            (_, NextStep::Review(scope)) => {
                Produced::Result(self.review_within_budget(inputs, scope).await)
            }
            (_, NextStep::Publish | NextStep::OutOfBudget) => Produced::Nothing,
        })
    }

    /// Runs a review within what is left of the commit's budget, and adds its spending to the state.
    async fn review_within_budget(&self, inputs: &mut Inputs, scope: Scope) -> JobResult {
        let target = match &inputs.target {
            Ok(target) => target,
            Err(failure) => return JobResult::Failed(failure.clone()),
        };
        let view = &inputs.snapshot.view;
        let meter = Rc::new(ReviewMeter {
            balance: self.balance(inputs),
            models: OnceLock::new(),
        });
        let operator = match &meter.balance {
            Some(balance) => &self.hosted.operator.with_budget(balance.left()),
            None => &self.hosted.operator,
        };
        let mut request = ReviewRequest {
            hosted: Some((&self.hosted.forge, view)),
            in_ci: true,
            previous: Some(PreviousReview {
                state: &inputs.state,
                scope,
            }),
            meter: Some(&meter.models),
            ..ReviewRequest::local(target, operator, self.progress)
        };
        if let Admission::Review(mode) = inputs.admission() {
            request.mode = mode;
        }
        self.meter.replace(Some(meter.clone()));
        let reviewed = run_review(request).await;
        self.meter.take();
        let mut review = match reviewed {
            Ok(review) => review,
            Err(error) => return JobResult::Failed(failure(&view.pull, &error)),
        };
        review.spent = match &meter.balance {
            Some(balance) if review.ran_out() => balance.spend_all(Utc::now()),
            _ => meter.spend(),
        };
        inputs.state.spending.add(review.spent.clone());
        // The status shows only the first gap. Put the budget gap first, because a person has to act on it.
        review.gaps.sort_by_key(|gap| gap.kind != GapKind::Budget);
        if let Some(why) = &inputs.snapshot.untrusted {
            review.notes.push(format!(
                "This is a full review. The stored state was not trusted: {why}."
            ));
        }
        let is_last_try = inputs.state.failed_tries(&inputs.revision) + 1 >= MAX_TRIES;
        if is_last_try && !review.is_complete() && matches!(self.event.kind, EventKind::Polled) {
            review.notes.push(format!(
                "Polls give up after {MAX_TRIES} tries. To try again, push or comment `/fs-review`."
            ));
        }
        JobResult::Reviewed(Box::new(review))
    }

    /// Returns the failure that says that the daily limit of reviews is reached.
    fn daily_limit(&self, inputs: &Inputs) -> Failure {
        let limit = self.hosted.operator.reviews_per_day;
        let message = format!(
            "This pull request has reached its daily limit of {limit} reviews in 24 hours. `/fs-review` by a person with write permission gets one more."
        );
        Failure {
            request: inputs.revision.pull_key(),
            gap: Gap::new(GapKind::DailyLimit, message),
            is_temporary: true,
        }
    }

    /// Adds the output of the review step to the job's state, answers any `/fs-review`, and saves a checkpoint.
    pub(super) fn record(&self, inputs: &mut Inputs, produced: Produced) {
        let state = &mut inputs.state;
        let commands = &inputs.snapshot.commands;
        inputs.result = None;
        let result = match produced {
            Produced::Nothing => return,
            Produced::Findings(findings) => {
                return merge_findings(&mut state.findings, findings, Some(&inputs.revision.key()));
            }
            Produced::Result(result) => result,
        };
        let run = Run {
            at: Utc::now(),
            counted: commands.request(state) != Some(Request::ByWriter),
            ..Run::default()
        };
        let mut refusal = None;
        inputs.result_is_new = match &result {
            JobResult::Reviewed(review) => {
                inputs.commit = review
                    .revision
                    .diff
                    .head
                    .clone()
                    .unwrap_or(inputs.commit.clone());
                state.add_review((**review).clone(), run)
            }
            JobResult::Failed(failure) => {
                refusal =
                    (failure.gap.kind == GapKind::DailyLimit).then_some(Refusal::DailyReviews);
                state.add_failure(failure.clone(), &inputs.revision, run)
            }
        };
        if inputs.waiting.is_none() || matches!(result, JobResult::Reviewed(_)) {
            state.admitted = Some(inputs.commit.clone());
        }
        commands.answer_requests(state, refusal);
        inputs.result = Some(result);
        self.checkpoint.replace(Some(inputs.clone()));
    }
}
