//! The flow: `subject` gets the change, `assess` reviews it, and `ci` puts both between the phases of a job.

mod assess;
pub mod ci;
pub mod doctor;
mod gate;
pub mod hook;
pub mod local;
mod operator;
pub mod poll;
mod privacy;
mod publishing;
mod pull;
pub mod queue;
pub mod setup;
mod situation;
mod subject;
mod succession;
pub mod test_run;
mod verdict;

pub use assess::{Assessment, assess, gather_context};
pub use operator::{Misconfigured, Operator};
pub use pull::Hosted;
pub use situation::Situation;
pub use subject::Subject;

use crate::{
    change::ChangeError, config::ConfigError, forge::ForgeError, git::GitError, net::NetError,
};

pub type Result<T> = std::result::Result<T, PipelineError>;

#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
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
    #[error(transparent)]
    Tests(#[from] test_run::NotRunnable),
    #[error(
        "the result is for {found}, not for {expected}\nhelp: review this pull request, and publish that result"
    )]
    WrongResult { found: String, expected: String },
    #[error("cannot tell whether the verdict still holds: {0}")]
    Unsettled(String),
    #[error("the job was cancelled before the review was published\nhelp: run it again")]
    Cancelled,
    #[error("internal error: {0}\nhelp: this is a bug in fs-review; please report it")]
    Internal(#[from] tokio::task::JoinError),
}

/// Runs git or a parser off the threads that wait for the network.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
