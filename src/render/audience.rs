//! Describes where a review is shown, and what people can do there.

use super::links::Links;
use crate::forge::Role;

/// Where a review is shown.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// Outside a pull request, where there are no commands or threads.
    Local,
    /// On a pull request, where people can give commands.
    Forge(&'a PullContext),
}

/// What a comment needs to know about its pull request, besides the report.
#[derive(Clone, Debug, Default)]
pub struct PullContext {
    /// The pull request's web address.
    pub url: String,
    /// The job's name, which separates it from other jobs on the same pull request.
    pub job_name: Option<String>,
    pub links: Links,
    /// The author's login.
    pub author: String,
    pub author_role: Role,
    pub author_may_clear: bool,
    /// Whether a model answers questions and arguments.
    pub replies: bool,
    pub has_fullsend: bool,
    /// Whether the forge refused our approval.
    pub approval_refused: bool,
}

impl<'a> Audience<'a> {
    pub(super) fn pull(self) -> Option<&'a PullContext> {
        match self {
            Self::Local => None,
            Self::Forge(pull) => Some(pull),
        }
    }
}

impl PullContext {
    /// Returns whether the author gets an answer to a reply or to `/fs-ask`.
    pub(super) fn author_may_ask(&self) -> bool {
        self.replies && self.author_role >= Role::Triage
    }

    /// Returns whether the author may override, and dismiss a finding that withholds approval.
    pub(super) fn author_may_override(&self) -> bool {
        self.author_role >= Role::Write && self.author_may_clear
    }

    /// Returns who can comment `/fs-review`, as the start of a sentence.
    pub(super) fn who_may_request(&self) -> &'static str {
        if self.author_role >= Role::Triage {
            "The author"
        } else {
            "A maintainer"
        }
    }

    /// Returns who can override or dismiss a blocking finding, as the start of a sentence.
    pub(super) fn who_may_clear(&self) -> &'static str {
        if self.author_may_override() {
            "Anyone with write permission"
        } else {
            "A teammate with write permission"
        }
    }
}
