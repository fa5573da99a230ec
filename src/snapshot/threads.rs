//! Finds the threads of our findings, and reads the status that each one shows.

use itertools::Itertools;

use super::{ForgeView, markers};
use crate::{
    findings::Finding,
    forge::{Comment, Thread},
    store,
};

/// The thread of one of our findings.
pub struct OurThread<'a> {
    pub thread: &'a Thread,
    /// The latest copy of the finding in the thread.
    pub finding: Finding,
    pub resolved_by_us: bool,
    /// Our latest reply about the finding's status, if there is one.
    pub status_reply: Option<StatusReply>,
}

/// The status that one of our replies gives for a finding.
#[derive(Clone, Copy, PartialEq)]
pub enum StatusReply {
    Open,
    Closed,
    /// The finding is closed because a person's argument withdrew it.
    Rebutted,
}

impl StatusReply {
    /// Reads the markers of a reply. Returns `None` if it is not about the finding's status.
    pub fn of(reply: &Comment) -> Option<Self> {
        if reply.body.starts_with(markers::OPEN) {
            Some(Self::Open)
        } else if !reply.body.starts_with(markers::CLOSED) {
            None
        } else if reply.body.contains(markers::REBUTTED) {
            Some(Self::Rebutted)
        } else {
            Some(Self::Closed)
        }
    }
}

impl OurThread<'_> {
    /// Returns whether we marked the finding as closed. It does not count if a person resolved the thread.
    pub fn shows_closed(&self) -> bool {
        self.status_reply
            .map_or(self.resolved_by_us, |reply| reply != StatusReply::Open)
    }
}

impl ForgeView {
    /// Returns the threads of this job's findings, oldest first.
    pub fn our_threads(&self) -> Vec<OurThread<'_>> {
        let threads = self
            .conversation
            .threads
            .iter()
            .filter_map(|thread| self.our_thread(thread));
        threads
            .sorted_by_key(|ours| ours.thread.comments.first().map(|first| first.id))
            .collect()
    }

    fn our_thread<'a>(&self, thread: &'a Thread) -> Option<OurThread<'a>> {
        let (first, replies) = thread.comments.split_first()?;
        if !self.is_us(&first.author)
            || !markers::starts_thread(&first.body, self.bot.name.as_deref())
        {
            return None;
        }
        let ours = || {
            replies
                .iter()
                .rev()
                .filter(|reply| self.is_us(&reply.author))
        };
        Some(OurThread {
            thread,
            finding: ours()
                .chain([first])
                .find_map(|comment| store::hidden_findings(&comment.body).pop())?,
            resolved_by_us: thread.resolved
                && thread
                    .resolved_by
                    .as_ref()
                    .is_some_and(|by| self.is_our_login(by)),
            status_reply: ours().find_map(StatusReply::of),
        })
    }
}
