//! A poll of GitLab: list what has changed, and run the usual job on each merge request that is due.

mod allowance;
mod store;
mod sweep;
mod watermark;
pub mod webhook;

pub use allowance::Allowance;
pub use store::Store;
pub use sweep::{Handled, Poll, Project};
