//! Errors from reading the linked issues.

use super::keywords::Service;
use crate::forge::ForgeError;

pub const MAX_OPEN_ISSUES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum TrackerError {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error("cannot read {key} from {tracker}: {reason}\nhelp: {help}")]
    Unreadable {
        tracker: Service,
        key: String,
        reason: String,
        help: &'static str,
    },
    #[error(
        "the pull request links more than {MAX_OPEN_ISSUES} open issues\nhelp: link only those that this change is about"
    )]
    TooManyLinks,
    #[error("{given} is set, but {missing} is not\nhelp: set both, or neither")]
    Incomplete {
        given: &'static str,
        missing: &'static str,
    },
    #[error(
        "{0} is not a web address\nhelp: write it like `https://tracker.example.com`, with no user or password"
    )]
    BadUrl(&'static str),
}
