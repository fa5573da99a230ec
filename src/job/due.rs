//! Decides whether a job can be skipped, and gathers the facts from which `policy::next_step` decides what is due.

use chrono::Utc;

use super::{Inputs, Job, Phase};
use crate::{
    command::{self, Command},
    forge::{EventKind, FollowedJob, Pull},
    policy::{Admission, Cause, Due, Waiting},
    record::Mode,
    snapshot::{PullSnapshot, markers},
    state::Balance,
};

impl Job<'_> {
    /// Returns the reason why the job has nothing to do, or `None` if it must continue.
    ///
    /// This needs no git, so it runs before the change is loaded.
    pub fn reason_to_skip(&self, snapshot: &PullSnapshot) -> Option<&'static str> {
        let pull = &snapshot.view.pull;
        let is_known = snapshot.was_reviewed() || snapshot.view.our_stickies().next().is_some();
        let is_stale = is_known && !snapshot.looks_reviewed();
        let waiting = snapshot.waiting(&snapshot.state, self.event);
        match (&self.phase, &self.event.kind) {
            _ if snapshot.is_closed_and_done() => Some("the pull request is closed"),
            (Phase::Import(_), _) => None,
            (Phase::Withdraw, _) => (!is_stale).then_some("there is nothing to withdraw"),
            _ if self.is_fork_job_without_secrets(pull) => self.event.fork_skip_reason,
            _ if snapshot.commands.has_work() => None,
            // An earlier run of this job may have stopped before it posted its answer.
            (_, EventKind::Commented { comment, .. })
                if snapshot.state.questions.has(comment.id) =>
            {
                None
            }
            _ if self.is_discussion_only(snapshot) => {
                Some("the comment needs no review and no reply from a model")
            }
            _ if is_stale => None,
            (_, EventKind::Commented { comment, .. })
                if snapshot.commands.lacks_permission(comment) =>
            {
                Some(
                    "the commenter lacks the permission: triage for `/fs-review`, write for the others",
                )
            }
            (_, EventKind::Commented { .. }) if !is_known => Some("the command is for another job"),
            _ if is_known => None,
            (_, EventKind::Reviewed { .. }) => {
                Some("this commit has not been reviewed, so there is no verdict to update")
            }
            _ => waiting.map(why_waiting),
        }
    }

    /// Returns whether this job runs for a fork, with no secrets and no write token.
    pub(super) fn is_fork_job_without_secrets(&self, pull: &Pull) -> bool {
        pull.fork && self.event.fork_skip_reason.is_some() && !self.hosted.operator.has_model_key
    }

    /// Returns whether a comment without a decision, such as a question, started this job. Such a job starts no review.
    fn is_discussion_only(&self, snapshot: &PullSnapshot) -> bool {
        match &self.event.kind {
            EventKind::Commented { comment, .. } => !command::parse(&comment.body)
                .iter()
                .any(Command::is_decision),
            EventKind::CommentedInReview => !snapshot.commands.has_decision(),
            _ => false,
        }
    }

    /// Returns whether a model is available to the job.
    ///
    /// If the phases are separate CI jobs, only the review phase is given the model, so begin and publish assume that
    /// there is one.
    pub(super) fn has_model(&self) -> bool {
        !matches!(self.hosted.operator.models, Ok(None))
            || matches!(self.phase, Phase::Begin | Phase::Publish(_))
    }

    /// Gathers the facts for `policy::next_step`.
    pub fn due<'a>(&self, inputs: &'a Inputs) -> Due<'a> {
        let operator = &self.hosted.operator;
        let snapshot = &inputs.snapshot;
        let admission = inputs.admission();
        let may_review =
            self.may_review && snapshot.is_open() && !self.is_discussion_only(snapshot);
        let is_unpermitted = self
            .event
            .comment()
            .is_some_and(|own| snapshot.commands.lacks_permission(own));
        let limit = operator.reviews_per_day;
        Due {
            state: &inputs.state,
            settings: &inputs.settings,
            revision: &inputs.revision,
            edits: inputs.target.as_ref().map(|target| target.edits()).ok(),
            // In the last round, as after a decision, review only what is out of date.
            cause: if inputs.is_last_round {
                Cause::Decision
            } else {
                self.cause(inputs)
            },
            request: snapshot
                .commands
                .request(&inputs.state)
                .filter(|_| may_review),
            waiting: inputs.waiting,
            was_reviewed: snapshot.was_reviewed(),
            skipped: !may_review || is_unpermitted || matches!(admission, Admission::Skip(_)),
            needs_model: admission != Admission::Review(Mode::Checks),
            has_model: self.has_model(),
            past_daily_limit: limit > 0 && inputs.state.reviews_today(Utc::now()) >= limit,
            budget_is_used_up: self.balance(inputs).is_some_and(|it| it.is_used_up()),
            given_up: snapshot.view.has_our_comment(&markers::gave_up(
                &snapshot.view.pull.head,
                &operator.bot.status_name(),
            )),
        }
    }

    /// Returns what is left of the head's budget, or `None` if this job calls no model and so does not know the limits.
    pub(super) fn balance(&self, inputs: &Inputs) -> Option<Balance> {
        if !matches!(self.phase, Phase::All | Phase::Review) {
            return None;
        }
        let limits = self.hosted.operator.budget()?;
        let snapshot = &inputs.snapshot;
        let requested = snapshot.commands.grant(&inputs.state);
        let head = &snapshot.view.pull.head;
        Some(inputs.state.spending.balance(head, limits, requested))
    }

    /// Classifies the event that started the job.
    fn cause(&self, inputs: &Inputs) -> Cause {
        match &self.event.kind {
            EventKind::Polled => Cause::Poll,
            // Running the job of a `/fs-review` again resumes its review.
            EventKind::Commented { comment, .. }
                if command::parse(&comment.body).contains(&Command::Review) =>
            {
                Cause::Change
            }
            EventKind::Commented { .. }
            | EventKind::CommentedInReview
            | EventKind::Reviewed { .. } => Cause::Decision,
            // This job follows a comment's job. It may have replaced the queued job of a push, so it reviews a new
            // revision. But a comment must not cause a retry for a revision that already has a review.
            EventKind::Changed
                if self.event.follows == Some(FollowedJob::Comment)
                    && inputs.state.review_of(&inputs.revision).is_some() =>
            {
                Cause::Decision
            }
            EventKind::Pipeline if inputs.state.overridden.is_some() => Cause::Decision,
            EventKind::Pipeline | EventKind::Changed | EventKind::Reopened => Cause::Change,
        }
    }
}

/// Returns the log message for a pull request that is not reviewed until a person asks.
pub(super) fn why_waiting(waiting: Waiting) -> &'static str {
    match waiting {
        Waiting::Draft => "the pull request is a draft; comment `/fs-review` to review it anyway",
        Waiting::Outsider => {
            "the author lacks triage permission; a maintainer's `/fs-review` reviews this commit"
        }
    }
}
