//! The error type for the steps that load a change, review it and publish the result.

use crate::{
    change::ChangeError,
    config::ConfigError,
    forge::ForgeError,
    git::GitError,
    net::NetError,
    record::{Gap, GapKind, INVALID_SETTINGS},
    redact,
};

pub type Result<T> = std::result::Result<T, RunError>;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Change(#[from] ChangeError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    Misconfigured(#[from] Misconfigured),
    #[error(
        "cannot run the test command: {0}\nhelp: `sh` must be on PATH, and TMPDIR must have room"
    )]
    TestCommand(std::io::Error),
    #[error(
        "the result is for {found}, not for {expected}\nhelp: review this pull request, and publish that result"
    )]
    WrongResult { found: String, expected: String },
    #[error(
        "the pull request kept changing while the verdict was published\nhelp: run the job again"
    )]
    KeptChanging,
    #[error("the job was cancelled before the review was published\nhelp: run it again")]
    Cancelled,
    #[error("internal error: {0}\nhelp: this is a bug in fs-review; please report it")]
    Internal(#[from] tokio::task::JoinError),
}

/// An invalid option. The error is deferred until the option is needed, so that a CI job can report it on the pull request.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misconfigured(pub String);

impl Misconfigured {
    pub fn by(error: impl std::error::Error) -> Self {
        Self(error.to_string())
    }
}

impl RunError {
    /// Converts the error into the reason why a review is incomplete.
    pub fn gap(&self) -> Gap {
        let message = match self {
            Self::Config(ConfigError::Invalid(mistake)) => format!("{INVALID_SETTINGS}\n{mistake}"),
            other => other.to_string(),
        };
        Gap::new(GapKind::Failure, redact::mask(&message))
    }

    /// Whether the forge refused a status that is required for merging. The job explains that on the pull request.
    pub fn is_refused_status(&self) -> bool {
        matches!(self, Self::Forge(ForgeError::StatusRequired(_)))
    }

    /// Whether the forge could not be reached, so that the same request may succeed later.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Forge(ForgeError::Unavailable(_)) | Self::Git(GitError::Fetch { .. })
        )
    }
}

/// Runs blocking work, such as git or a parser, outside the async worker threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
