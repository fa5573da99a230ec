//! A job from top to bottom: fetch, decide what is due, review, reply, decide the verdict, publish.

use super::{Finished, Inputs, Job, Phase, publish::Published};
use crate::{
    error::Result,
    policy::{NextStep, next_step},
};

impl Job<'_> {
    pub async fn run(&self) -> Result<Finished> {
        // Before anything else can fail, this takes our approval off code that we have not read.
        let snapshot = self.fetch().await?;
        self.post_notices(&snapshot).await;
        if let Some(reason) = self.reason_to_skip(&snapshot) {
            return Ok(Finished::skipping(reason));
        }
        let inputs = self.load(snapshot).await;
        let step = next_step(&self.due(&inputs));
        let mut finished = self.run_on(inputs).await?;
        // The job fails as the review did, so that whoever ran it again is told the next step.
        if let (NextStep::OutOfBudget, Some(report)) = (step, &finished.report) {
            finished.gaps = report.verdict.gaps().cloned().collect();
        }
        Ok(finished)
    }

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
            // This reads the pull request again, merges, decides the verdict and writes, until nothing is left to write.
            match self.publish(&mut inputs, &mut finished).await {
                Published::Done => return Ok(finished),
                Published::NeedsAnotherReview => inputs.was_renewed = true,
            }
        }
    }
}
