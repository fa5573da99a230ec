//! The steps of a job that answer people's commands and questions.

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

/// The limit for one reply and its verification, as a share of a commit's budget. It is in addition to that budget.
const BUDGET_SHARE: f64 = 0.25;

impl Job<'_> {
    /// Answers the commands that change nothing, such as `/fs-help`. A failure is only logged, so the review still
    /// runs.
    pub async fn post_notices(&self, snapshot: &PullSnapshot) {
        let view = &snapshot.view;
        let may_post = matches!(self.phase, Phase::All | Phase::Publish(_))
            && !self.is_fork_job_without_secrets(&view.pull);
        if !may_post {
            return;
        }
        let mut notices = snapshot.notices(&Settings::default(), view.shows_fullsend());
        if notices.is_empty() {
            return;
        }
        if !snapshot.is_closed_and_done() {
            let inputs = self.load(snapshot.clone()).await;
            notices = snapshot.notices(&inputs.settings, inputs.has_fullsend());
        }
        if let Err(error) = publish::post_answers(&*self.hosted.forge, &notices, view).await {
            tracing::warn!("{error}");
        }
    }

    /// Returns the questions that this job has to answer.
    pub fn questions(&self, inputs: &Inputs) -> Vec<Question> {
        match self.phase {
            Phase::Withdraw | Phase::Import(_) => Vec::new(),
            _ => inputs
                .snapshot
                .questions(&inputs.state, &inputs.settings, self.has_model()),
        }
    }

    /// Answers the questions one after another, and records each outcome in the state.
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

    /// Asks a model for the reply to one question. The publish phase takes the reply from the result file instead.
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
            // Gate mode would hide the discussion and the tools from the model.
            mode: Mode::Verified,
            hosted: Some((&self.hosted.forge, &inputs.snapshot.view)),
            ..ReviewRequest::local(target, operator, self.progress)
        };
        let report = inputs.report(Vec::new(), OtherChecks::AsReviewed);
        review::reply(request, &report, question, &inputs.state.questions).await
    }
}
