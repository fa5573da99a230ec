//! Something that happened to a pull request.

use chrono::{DateTime, Utc};

use crate::{
    forge::{Comment, CommentKind, Pull},
    git::Oid,
};

#[derive(Clone, Debug)]
pub struct Event {
    pub number: u64,
    pub kind: EventKind,
    /// The head was given the `ready-for-review` label, so a draft is reviewed too.
    pub labelled: bool,
    /// The target, the title or the description was edited.
    pub edited: bool,
    /// For a fork, the forge gives this kind of job no secrets and no write token.
    pub restricted_for_forks: bool,
    /// Jobs like this one also run, with a write token, when a fork is pushed to.
    pub follows_fork_pushes: bool,
    /// The job that this one follows. A fork's own job cannot write, so this one answers for it.
    pub follows: Option<FollowedJob>,
    /// When the head was pushed, if the event is about that.
    pub pushed_at: Option<DateTime<Utc>>,
    /// The description that an edit replaced.
    pub former_description: Option<String>,
    pub pull: EventPull,
}

/// What started a job that another follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FollowedJob {
    Change,
    /// A comment or a native review, which anyone can write.
    Comment,
}

/// What an event says of its pull request. `None` where it says nothing.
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
    /// A merge request's pipeline, which is not told what happened.
    Pipeline,
    Polled,
}

impl Event {
    pub fn new(number: u64, kind: EventKind) -> Self {
        Self {
            number,
            kind,
            labelled: false,
            edited: false,
            restricted_for_forks: false,
            follows_fork_pushes: true,
            follows: None,
            pushed_at: None,
            former_description: None,
            pull: EventPull::default(),
        }
    }

    /// The comment that caused it.
    pub fn comment(&self) -> Option<&Comment> {
        match &self.kind {
            EventKind::Commented { comment, .. } => Some(comment),
            EventKind::Reviewed { comment } => comment.as_ref(),
            _ => None,
        }
    }

    /// Whether this job answers a comment: the one that started it, and any that starts no job that could answer.
    pub fn answers(&self, comment: &Comment, pull: &Pull) -> bool {
        self.comment().is_some_and(|own| own.id == comment.id)
            || matches!(self.kind, EventKind::Pipeline | EventKind::Polled)
            || self.follows.is_some() && pull.fork && comment.kind != CommentKind::General
    }
}
