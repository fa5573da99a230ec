//! What the forge shows of a pull request, and which of it is ours.

use super::markers;
use crate::{
    forge::{self, Account, Comment, Conversation, Forge, NativeReview, Pull, Status, Thread},
    record::{
        Finding, State,
        hidden::{Seal, Untrusted},
    },
    render::{self, ParsedSticky},
};

/// Who we are on a pull request.
#[derive(Clone, Default)]
pub struct Speaker {
    /// Keeps this job apart from another on the same pull request.
    pub name: Option<String>,
    /// The login that publishes, where this job's own token is another's.
    pub login: Option<String>,
    pub key: Option<secrecy::SecretString>,
}

impl Speaker {
    pub fn status_name(&self) -> String {
        self.name
            .as_ref()
            .map_or("fs-review".to_owned(), |name| format!("fs-review/{name}"))
    }

    pub fn seal(&self, project: &str, number: u64) -> Seal {
        let scope = format!(
            "{}#{number}#{}",
            project.to_lowercase(),
            self.name.as_deref().unwrap_or_default()
        );
        Seal {
            key: self.key.clone(),
            scope,
        }
    }
}

#[derive(Clone)]
pub struct Shown {
    pub speaker: Speaker,
    pub project: String,
    pub pull: Pull,
    pub conversation: Conversation,
    /// Of the head.
    pub statuses: Vec<Status>,
}

pub struct OurThread<'a> {
    pub thread: &'a Thread,
    pub finding: Finding,
    pub resolved_by_us: bool,
    pub answered_as_fixed: bool,
}

impl Shown {
    pub async fn fetch(forge: &dyn Forge, speaker: &Speaker, number: u64) -> forge::Result<Self> {
        let pull = forge.pull(number).await?;
        let (conversation, statuses) =
            tokio::join!(forge.conversation(&pull), forge.statuses(&pull.head));
        let statuses = match statuses {
            // A token without this optional permission cannot set a status either.
            Err(forge::ForgeError::Denied(_)) => Vec::new(),
            read => read?,
        };
        Ok(Self {
            speaker: speaker.clone(),
            project: forge.project().into(),
            pull,
            conversation: conversation?,
            statuses,
        })
    }

    pub fn is_us(&self, account: &Account) -> bool {
        self.is_our_login(&account.login)
    }

    fn is_our_login(&self, login: &str) -> bool {
        self.speaker
            .login
            .as_ref()
            .unwrap_or(&self.conversation.identity.login)
            .eq_ignore_ascii_case(login)
    }

    fn is_fullsend(&self, account: &Account) -> bool {
        let owner = self.project.split('/').next().unwrap_or_default();
        account
            .login
            .eq_ignore_ascii_case(&format!("{owner}-review[bot]"))
    }

    fn stickies(&self) -> impl Iterator<Item = (&Comment, ParsedSticky)> {
        let comments = self
            .conversation
            .comments
            .iter()
            .filter(|comment| comment.kind == forge::CommentKind::General);
        let marked =
            comments.filter_map(|comment| Some((comment, render::parse_sticky(&comment.body)?)));
        marked.filter(|(_, sticky)| sticky.name == self.speaker.name)
    }

    /// Our own sticky comment, else the one that fullsend left.
    pub fn sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        let own = self
            .stickies()
            .find(|(comment, _)| self.is_us(&comment.author));
        own.or_else(|| {
            self.stickies()
                .filter(|(comment, _)| self.is_fullsend(&comment.author))
                .last()
        })
    }

    /// Ours too, from a job that ran beside the one that wrote the first.
    pub(super) fn later_stickies(&self) -> impl Iterator<Item = &Comment> {
        let own = self
            .stickies()
            .filter(|(comment, _)| self.is_us(&comment.author));
        own.skip(1)
            .filter(|(_, sticky)| sticky.hidden.is_some())
            .map(|(comment, _)| comment)
    }

    /// `Ok(None)` before the first review.
    pub fn state(&self) -> Result<Option<State>, Untrusted> {
        match self.sticky() {
            Some((
                _,
                ParsedSticky {
                    hidden: Some(line), ..
                },
            )) => self
                .speaker
                .seal(&self.project, self.pull.number)
                .open(&line)
                .map(Some),
            Some((comment, _)) if self.is_us(&comment.author) => Err(Untrusted::Damaged),
            None if self.stickies().any(|(_, sticky)| sticky.hidden.is_some()) => {
                Err(Untrusted::Foreign)
            }
            _ => Ok(None),
        }
    }

    pub fn our_threads(&self) -> impl Iterator<Item = OurThread<'_>> {
        self.conversation.threads.iter().filter_map(|thread| {
            let opening = thread
                .comments
                .first()
                .filter(|comment| self.is_us(&comment.author))?;
            let says_fixed = |comment: &Comment| {
                self.is_us(&comment.author) && comment.body.starts_with(markers::FIXED)
            };
            Some(OurThread {
                thread,
                finding: markers::thread_finding(&opening.body, self.speaker.name.as_deref())?,
                resolved_by_us: thread.resolved
                    && thread
                        .resolved_by
                        .as_ref()
                        .is_some_and(|by| self.is_our_login(by)),
                answered_as_fixed: thread.comments.iter().any(says_fixed),
            })
        })
    }

    /// The findings that our threads still hold open. A thread that a person resolved is among them.
    pub fn findings_in_threads(&self) -> impl Iterator<Item = Finding> {
        self.our_threads()
            .filter(|ours| !ours.resolved_by_us && !ours.answered_as_fixed)
            .map(|ours| ours.finding)
    }

    /// Other workflows may review under the same login, so the marker counts too, unless fullsend left the review:
    /// under its own login, or as a note that names no commit.
    pub fn our_standing_reviews(&self) -> impl Iterator<Item = &NativeReview> {
        let marker = markers::review(self.speaker.name.as_deref());
        self.conversation.reviews.iter().filter(move |review| {
            let needs_no_marker = review.body.is_none()
                || review.commit.is_none()
                || self.is_fullsend(&review.author);
            let marked = review
                .body
                .as_ref()
                .is_some_and(|body| body.contains(&marker))
                || needs_no_marker && self.speaker.name.is_none();
            marked && !review.withdrawn && self.is_us(&review.author)
        })
    }

    pub fn our_status(&self) -> Option<&Status> {
        let name = self.speaker.status_name();
        self.statuses.iter().find(|status| status.name == name)
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.pull
            .labels
            .iter()
            .any(|label| label.eq_ignore_ascii_case(name))
    }
}
