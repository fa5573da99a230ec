//! Decides whether `skip_branches` applies to a pull request's source branch.

use crate::forge::{Branch, Pull};

/// Whether `skip_branches` skips a source branch and, if it does not, the reason.
///
/// Anyone can choose a branch's name, so a matching name is not enough. The branch must also be protected.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SourceBranch {
    /// No pattern matches its name.
    #[default]
    NotListed,
    Skipped,
    InFork,
    Unprotected,
    /// Its tip is not the head of the pull request.
    Moved,
    LookupFailed,
}

impl SourceBranch {
    /// Classifies a branch that matches a pattern and is in the pull request's own repository.
    pub fn of_listed(branch: &Branch, pull: &Pull) -> Self {
        if !branch.protected {
            Self::Unprotected
        } else if branch.tip != pull.head {
            Self::Moved
        } else {
            Self::Skipped
        }
    }

    /// Returns a note that says why the pull request is reviewed although a pattern matches its branch.
    pub fn note(self) -> Option<String> {
        let why = match self {
            Self::NotListed | Self::Skipped => return None,
            Self::InFork => "it is in a fork",
            Self::Unprotected => "it is not protected",
            Self::Moved => "its latest commit is not the head of this pull request",
            Self::LookupFailed => "its protection could not be looked up",
        };
        Some(format!(
            "The source branch matches `skip_branches`, but was reviewed because {why}."
        ))
    }
}
