//! The events that start a job, in the same form for every forge.

use std::fmt::Display;

use chrono::{DateTime, Utc};

use super::{Account, Comment, CommentKind, MergeGroup, Pull, REVIEW_LABEL};
use crate::git::Oid;

/// GitHub's own limit on a payload.
pub const MAX_EVENT_BYTES: usize = 25 << 20;

/// What a CI job was started for.
pub enum Trigger {
    Pull(Box<Event>),
    MergeGroup(MergeGroup),
    /// There is nothing to do, for this reason.
    Nothing(String),
}

impl Trigger {
    pub(super) fn nothing(reason: &str) -> Self {
        Self::Nothing(reason.to_owned())
    }

    pub(super) fn other_label() -> Self {
        Self::Nothing(format!("only the label `{REVIEW_LABEL}` starts a review"))
    }

    pub(super) fn other_action(action: &str) -> Self {
        Self::Nothing(format!("a pull request that is {action} needs no review"))
    }

    pub(super) fn unknown(name: &str, action: &str) -> Self {
        Self::nothing(format!("a review does not start on `{name}` {action}").trim_end())
    }
}

impl From<Event> for Trigger {
    fn from(event: Event) -> Self {
        Self::Pull(Box::new(event))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the `{name}` event is broken: {problem}\nhelp: GITHUB_EVENT_PATH must name the JSON file that the runner wrote"
)]
pub struct BrokenEvent {
    name: String,
    problem: String,
}

impl BrokenEvent {
    pub(super) fn new(name: &str, problem: impl Display) -> Self {
        Self {
            name: name.to_owned(),
            problem: problem.to_string(),
        }
    }

    pub(super) fn lacking(name: &str, field: &str) -> Self {
        Self::new(name, format!("it has no `{field}`"))
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub number: u64,
    pub kind: EventKind,
    /// The head was given the `ready-for-review` label, so a draft is reviewed too.
    pub labelled: bool,
    /// The target, the title or the description was edited.
    pub edited: bool,
    /// Why the job is skipped for a fork, if the forge gives this kind of job no secrets and no write token.
    pub fork_skip_reason: Option<&'static str>,
    /// This kind of job also runs, with a write token, after a push to a fork.
    pub follows_fork_pushes: bool,
    /// What started the earlier job, if GitHub's `workflow_run` event started this one.
    pub follows: Option<FollowedJob>,
    pub also_answers: AlsoAnswers,
    /// The person who caused the event, if the payload shows that they have write permission.
    pub known_writer: Option<Account>,
    /// When the head was pushed, if the event is about that.
    pub pushed_at: Option<DateTime<Utc>>,
    /// The description that an edit replaced.
    pub former_description: Option<String>,
    pub pull: EventPull,
}

/// The comments that a job answers besides the one that started it. They start no job that could answer them.
#[derive(Clone, Debug)]
pub enum AlsoAnswers {
    Nothing,
    /// This person's reviews, and their inline comments.
    ReviewsBy(Account),
    /// Every comment, if the pull request is from a fork.
    AllOnForks,
    All,
}

/// What started the job that a `workflow_run` job follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FollowedJob {
    Change,
    /// A comment or a native review, which anyone can write.
    Comment,
}

/// The pull request as the event's payload describes it. A field is `None` if the payload lacks it.
#[derive(Clone, Debug, Default)]
pub struct EventPull {
    pub head: Option<Oid>,
    /// The head that a push replaced.
    pub former_head: Option<Oid>,
    pub target: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub draft: Option<bool>,
    pub updated: Option<DateTime<Utc>>,
}

impl EventPull {
    /// The pull request with the event's values in place of its own.
    pub fn applied_to(&self, pull: Pull) -> Pull {
        let event = self.clone();
        Pull {
            head: event.head.unwrap_or(pull.head),
            target: event.target.unwrap_or(pull.target),
            title: event.title.unwrap_or(pull.title),
            description: event.description.unwrap_or(pull.description),
            draft: event.draft.unwrap_or(pull.draft),
            ..pull
        }
    }
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// Opened, pushed to, edited, retargeted, labelled, or out of draft.
    Changed,
    Reopened,
    Commented {
        comment: Comment,
        in_reply_to: Option<u64>,
    },
    /// A person gave or withdrew a native review, perhaps with a command in its text.
    Reviewed {
        comment: Option<Comment>,
    },
    /// A person submitted a review with no verdict. The event does not name its comments.
    CommentedInReview,
    /// A merge request pipeline. GitLab does not tell it what happened.
    Pipeline,
    Polled,
}

/// An action on a pull request that starts a job. Each adapter maps its forge's action names to these.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PullAction {
    OpenedOrPushed,
    Reopened,
    Edited,
    ReviewLabelAdded,
    /// It is no longer a draft, or someone requested a review.
    ReadyForReview,
}

impl PullAction {
    /// Builds the event. `updated` is the pull request's update time in the payload.
    pub(super) fn into_event(self, number: u64, updated: Option<DateTime<Utc>>) -> Event {
        let kind = match self {
            Self::Reopened => EventKind::Reopened,
            _ => EventKind::Changed,
        };
        Event {
            labelled: self == Self::ReviewLabelAdded,
            edited: self == Self::Edited,
            pushed_at: updated.filter(|_| self == Self::OpenedOrPushed),
            ..Event::new(number, kind)
        }
    }
}

impl Event {
    pub fn new(number: u64, kind: EventKind) -> Self {
        Self {
            number,
            kind,
            labelled: false,
            edited: false,
            fork_skip_reason: None,
            follows_fork_pushes: true,
            follows: None,
            also_answers: AlsoAnswers::Nothing,
            known_writer: None,
            pushed_at: None,
            former_description: None,
            pull: EventPull::default(),
        }
    }

    /// The comment that caused the event.
    pub fn comment(&self) -> Option<&Comment> {
        match &self.kind {
            EventKind::Commented { comment, .. } => Some(comment),
            EventKind::Reviewed { comment } => comment.as_ref(),
            _ => None,
        }
    }

    /// Whether this job must answer a comment. It answers the comment that started it, and those that no other job can.
    pub fn answers(&self, comment: &Comment, pull: &Pull) -> bool {
        let is_in_review = comment.kind != CommentKind::General;
        let is_also_answered = match &self.also_answers {
            AlsoAnswers::Nothing => false,
            AlsoAnswers::ReviewsBy(person) => is_in_review && comment.author.is(person),
            AlsoAnswers::AllOnForks => pull.fork,
            AlsoAnswers::All => true,
        };
        // A fork's own job has no write token, so the job that follows it answers the reviews.
        let answers_for_fork = self.follows.is_some() && pull.fork && is_in_review;
        self.comment().is_some_and(|own| own.id == comment.id)
            || matches!(self.kind, EventKind::Pipeline | EventKind::Polled)
            || is_also_answered
            || answers_for_fork
    }
}
