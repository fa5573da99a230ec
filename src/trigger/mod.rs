//! An event or a poll → a request to review, or a reason to skip. The decisions are pure.

pub mod command;
mod decide;
pub mod github_event;
mod people;
pub mod poll;
pub mod watermark;

use chrono::{DateTime, Utc};
pub use decide::{Decision, Facts, decide, description_digest, is_over};
pub use people::Voices;

use crate::forge::Comment;

/// Something that happened to a pull request.
#[derive(Clone, Debug)]
pub struct Event {
    pub number: u64,
    pub kind: EventKind,
    /// For a fork, the forge gives this kind of job no secrets and no write token.
    pub restricted_for_forks: bool,
    /// When the head was pushed, if the event is about that.
    pub pushed_at: Option<DateTime<Utc>>,
    /// What an edit replaced.
    pub former_description: Option<String>,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// Opened, pushed to, edited, retargeted, or out of draft.
    Changed,
    Reopened,
    /// It was given the `ready-for-review` label.
    Labelled,
    Commented {
        comment: Comment,
        in_reply_to: Option<u64>,
    },
    /// A person gave or withdrew a native review, perhaps with a command in its text.
    Reviewed {
        comment: Option<Comment>,
    },
    /// Nothing says what happened, so every command since the push that was not handled counts.
    Swept,
}

impl Event {
    pub fn new(number: u64, kind: EventKind) -> Self {
        Self {
            number,
            kind,
            restricted_for_forks: false,
            pushed_at: None,
            former_description: None,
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
}
