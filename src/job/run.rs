//! The steps of a job, in order: fetch, decide what is due, review, reply, decide the verdict, publish.

use super::{Finished, Inputs, Job, Phase, publish::Published};
use crate::{
    error::Result,
    policy::{NextStep, next_step},
};

impl Job<'_> {
    /// Runs the whole job: reads the pull request and, unless there is nothing to do, loads the change and calls `run_on`.
    pub async fn run(&self) -> Result<Finished> {
        // This also withdraws our approval from unreviewed code, before any other step can fail.
        let snapshot = self.fetch().await?;
        self.post_notices(&snapshot).await;
        if let Some(reason) = self.reason_to_skip(&snapshot) {
            return Ok(Finished::skipping(reason));
        }
        let inputs = self.load(snapshot).await;
        let step = next_step(&self.due(&inputs));
        let mut finished = self.run_on(inputs).await?;
        // The budget is used up, so no review ran. Fail with the last review's gaps, so that a rerun gives the same advice.
        if let (NextStep::OutOfBudget, Some(report)) = (step, &finished.report) {
            finished.gaps = report.verdict.gaps().cloned().collect();
        }
        Ok(finished)
    }

    /// Reviews, replies and publishes for a pull request that is already loaded.
    ///
    /// The loop runs at most twice: a second time only if publishing finds that the first review is out of date.
    pub async fn run_on(&self, mut inputs: Inputs) -> Result<Finished> {
        self.acknowledge(&inputs).await;
        let mut finished = Finished::default();
        loop {
            let step = next_step(&self.due(&inputs));
            self.begin(&mut inputs, step).await?;
            if matches!(self.phase, Phase::Begin) {
                return Ok(Finished::after_begin(
                    step,
                    !self.questions(&inputs).is_empty(),
                ));
            }
            let result = self.review(&mut inputs, step).await?;
            self.record(&mut inputs, result);
            if matches!(self.phase, Phase::Review) {
                finished = inputs.finish_unpublished();
                finished.replies = self.reply(&mut inputs).await;
                return Ok(finished);
            }
            finished.replies.extend(self.reply(&mut inputs).await);
            // This reads the pull request again, decides the verdict and writes, until nothing is left to write.
            match self.publish(&mut inputs, &mut finished).await {
                Published::Done => return Ok(finished),
                Published::NeedsAnotherReview => inputs.is_last_round = true,
            }
        }
    }
}
