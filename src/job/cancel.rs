//! Ends a job cleanly when the CI runner cancels it.

use chrono::Utc;

use super::{Finished, Job, fetch::failure, review::Produced};
use crate::{
    error::{Result, RunError},
    policy::{Cause, Due, NextStep, next_step},
    state::JobResult,
    store::ledger::{EntryKind, LedgerEntry},
};

impl Job<'_> {
    /// Runs `work` and returns its result, unless `cancelled` completes first.
    ///
    /// A cancelled job publishes from its last checkpoint. A review that was due is recorded as failed, and a verdict
    /// that still holds is kept.
    pub async fn unless_cancelled(
        &self,
        work: impl Future<Output = Result<Finished>>,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Finished> {
        tokio::select! {
            finished = work => return finished,
            () = cancelled => {}
        }
        let checkpoint = self.checkpoint.take();
        let Some(mut inputs) =
            checkpoint.filter(|inputs| inputs.target.is_ok() || !inputs.snapshot.looks_reviewed())
        else {
            return Err(RunError::Cancelled);
        };
        inputs.merge_snapshot(self.event);
        inputs.is_last_round = true;
        if inputs.result.is_none()
            && matches!(
                next_step(&Due {
                    cause: Cause::Change,
                    ..self.due(&inputs)
                }),
                NextStep::Review(_)
            )
        {
            let cancelled = failure(&inputs.snapshot.view.pull, &RunError::Cancelled);
            self.record(&mut inputs, Produced::Result(JobResult::Failed(cancelled)));
        }
        let meter = self.meter.take();
        let spent = meter.as_ref().and_then(|meter| meter.spend());
        inputs.state.spending.add(spent.clone());
        let mut finished = Finished::default();
        if self.may_write() {
            self.publish(&mut inputs, &mut finished).await;
        } else {
            finished = inputs.finish_unpublished();
        }
        if let Some(report) = finished
            .report
            .as_mut()
            .filter(|_| matches!(inputs.result, Some(JobResult::Failed(_))))
        {
            report.review.usage = meter.map(|it| it.usage()).unwrap_or_default();
            report.review.spent = spent;
            report.review.usage.seconds = self.started.elapsed().as_secs_f64();
            let entry = LedgerEntry::of(report, Utc::now(), None);
            finished.ledger.retain(|it| it.kind != EntryKind::Review);
            finished.ledger.push(entry.with_overrides(&inputs.state));
        }
        Ok(Finished {
            error: Some(RunError::Cancelled),
            ..finished
        })
    }
}
