//! Gathers the facts from which `policy::next_step` decides what is due.

use chrono::Utc;

use super::{Inputs, Job, Phase};
use crate::{
    forge::{EventKind, FollowedJob, Pull},
    policy::{Admission, Cause, Due, Waiting},
    record::Mode,
    snapshot::{PullSnapshot, markers},
    state::Balance,
    trigger::command::{self, Command},
};

impl Job<'_> {
    /// Why the job has nothing to do. This needs no git, and so is asked before the change is loaded.
    pub fn reason_to_skip(&self, snapshot: &PullSnapshot) -> Option<&'static str> {
        let pull = &snapshot.view.pull;
        let is_known = snapshot.was_reviewed() || snapshot.view.our_stickies().next().is_some();
        let is_stale = is_known && !snapshot.looks_reviewed();
        let waiting = snapshot.waiting(&snapshot.state, self.event);
        match (&self.phase, &self.event.kind) {
            _ if snapshot.is_over() => Some("the pull request is closed"),
            (Phase::Import(_), _) => None,
            (Phase::Withdraw, _) => (!is_stale).then_some("there is nothing to withdraw"),
            _ if self.is_forks_own_job(pull) => self.event.fork_skip_reason,
            _ if snapshot.commands.has_work() => None,
            // An earlier run of this job may have stopped before it posted its answer.
            (_, EventKind::Commented { comment, .. })
                if snapshot.state.questions.has(comment.id) =>
            {
                None
            }
            _ if self.is_only_talk(snapshot) => {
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
            (_, EventKind::Reviewed { .. }) => Some("this commit has no review to settle"),
            _ => waiting.map(why_waiting),
        }
    }

    /// Whether this job runs for a fork, with no secrets and no write token.
    pub(super) fn is_forks_own_job(&self, pull: &Pull) -> bool {
        pull.fork && self.event.fork_skip_reason.is_some() && !self.hosted.operator.has_model_key
    }

    /// Whether a comment started this job, and holds no decision. Such a job starts no review.
    fn is_only_talk(&self, snapshot: &PullSnapshot) -> bool {
        match &self.event.kind {
            EventKind::Commented { comment, .. } => !command::parse(&comment.body)
                .iter()
                .any(Command::is_decision),
            EventKind::CommentedInReview => !snapshot.commands.has_decision(),
            _ => false,
        }
    }

    /// Where the phases are separate jobs, only the review phase is given the model.
    pub(super) fn has_model(&self) -> bool {
        !matches!(self.hosted.operator.models, Ok(None))
            || matches!(self.phase, Phase::Begin | Phase::Publish(_))
    }

    pub fn due<'a>(&self, inputs: &'a Inputs) -> Due<'a> {
        let operator = &self.hosted.operator;
        let snapshot = &inputs.snapshot;
        let admission = inputs.admission();
        let may_review = self.may_review && snapshot.is_open() && !self.is_only_talk(snapshot);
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
            cause: if inputs.was_renewed {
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

    /// What is left of the head's budget. `None` in a job that does not know the limits, because it calls no model.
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
            // It may have replaced the waiting job of a push, but a comment must not have a review tried again.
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

pub(super) fn why_waiting(waiting: Waiting) -> &'static str {
    match waiting {
        Waiting::Draft => "the pull request is a draft; `/fs-review` reviews it all the same",
        Waiting::Outsider => {
            "the author lacks triage permission; a maintainer's `/fs-review` reviews this commit"
        }
    }
}
