//! The ways in which a request to a forge fails.

pub type Result<T> = std::result::Result<T, ForgeError>;

/// Each message says what was tried, what the server answered and, after `help:`, the next step. None holds the token.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// The token is missing, wrong, or lacks the permission.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    /// The forge understood, and will not do it.
    #[error("{0}")]
    Refused(String),
    /// A commit status was refused, and the project's settings make merging depend on it.
    #[error("{0}")]
    StatusRequired(String),
    /// A server error, a time-out or a lost connection. A write may have been applied all the same.
    #[error("{0}")]
    Unavailable(String),
    /// An answer that we cannot read, or a bad address.
    #[error("{0}")]
    Malformed(String),
}
