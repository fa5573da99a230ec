//! The steps of a job that answer people's comments.

use chrono::Utc;

use super::{Inputs, Job, Phase};
use crate::{
    config::Settings,
    policy::OtherChecks,
    publish,
    record::{Mode, Reply, ReplyOutcome, Usage},
    review::{self, ReviewRequest},
    snapshot::{PullSnapshot, Question},
};

/// One reply, with its verification, may use this share of a commit's budget. It takes nothing from the reviews.
const BUDGET_SHARE: f64 = 0.25;

impl Job<'_> {
    /// Answers the commands that change nothing. A failure here must not hold up a review.
    pub async fn post_notices(&self, snapshot: &PullSnapshot) {
        let view = &snapshot.view;
        let may_post = matches!(self.phase, Phase::All | Phase::Publish(_))
            && !self.is_forks_own_job(&view.pull);
        if !may_post {
            return;
        }
        let mut notices = snapshot.notices(&Settings::default(), view.shows_fullsend());
        if notices.is_empty() {
            return;
        }
        if !snapshot.is_over() {
            let inputs = self.load(snapshot.clone()).await;
            notices = snapshot.notices(&inputs.settings, inputs.has_fullsend());
        }
        if let Err(error) = publish::post_answers(&*self.hosted.forge, &notices, view).await {
            tracing::warn!("{error}");
        }
    }

    /// The questions that wait for this job.
    pub fn questions(&self, inputs: &Inputs) -> Vec<Question> {
        match self.phase {
            Phase::Withdraw | Phase::Import(_) => Vec::new(),
            _ => inputs
                .snapshot
                .questions(&inputs.state, &inputs.settings, self.has_model()),
        }
    }

    /// Answers the questions one after another, and adds what came of each to the state.
    pub(super) async fn reply(&self, inputs: &mut Inputs) -> Vec<Reply> {
        let daily_limit = self.hosted.operator.replies_per_day;
        let mut replies = Vec::new();
        for question in self.questions(inputs) {
            match question.refusal(&inputs.state.questions, daily_limit, Utc::now()) {
                Some(refusal) => question.refuse(&mut inputs.state, refusal),
                None => {
                    let reply = self.reply_to(&question, inputs).await;
                    if let ReplyOutcome::Failed { why } = &reply.outcome {
                        tracing::warn!("cannot answer a comment: {why}");
                    }
                    question.record(
                        &mut inputs.state,
                        &reply.outcome,
                        &inputs.settings,
                        Utc::now(),
                    );
                    inputs.reply_usage.add(&reply.usage);
                    replies.push(reply);
                }
            }
            self.checkpoint.replace(Some(inputs.clone()));
        }
        replies
    }

    async fn reply_to(&self, question: &Question, inputs: &Inputs) -> Reply {
        let failed = |why: &str| Reply {
            comment: question.comment.id,
            outcome: ReplyOutcome::Failed {
                why: why.to_owned(),
            },
            usage: Usage::default(),
        };
        if let Phase::Publish(file) = &self.phase {
            let mut written = file.iter().flat_map(|result| &result.replies);
            let found = written.find(|reply| reply.comment == question.comment.id);
            return found
                .cloned()
                .unwrap_or_else(|| failed("the review phase left no reply"));
        }
        let target = match &inputs.target {
            Ok(target) => target,
            Err(failure) => return failed(&failure.gap.message),
        };
        let operator = &self.hosted.operator;
        let operator =
            &operator.with_budget(operator.budget().unwrap_or_default().share(BUDGET_SHARE));
        let request = ReviewRequest {
            // The gate's mode would hide the discussion and the tools.
            mode: Mode::Verified,
            hosted: Some((&self.hosted.forge, &inputs.snapshot.view)),
            ..ReviewRequest::local(target, operator, self.progress)
        };
        let report = inputs.report(Vec::new(), OtherChecks::AsReviewed);
        review::reply(request, &report, question, &inputs.state.questions).await
    }
}
