//! Errors from requests to a forge.

pub type Result<T> = std::result::Result<T, ForgeError>;

/// A failed request. The message says what was tried, what the server answered and, after `help:`, the next step. It
/// never contains the token.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// The token is missing, wrong, or lacks the permission.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    /// The forge rejected the request, for example as invalid or conflicting.
    #[error("{0}")]
    Refused(String),
    /// A commit status was refused, and the project's settings make merging depend on it.
    #[error("{0}")]
    StatusRequired(String),
    /// A server error, a time-out or a lost connection. A write may still have been applied.
    #[error("{0}")]
    Unavailable(String),
    /// A response that cannot be parsed, or an invalid address.
    #[error("{0}")]
    Malformed(String),
}
