//! A poll of GitLab: list what has changed, and run the usual job on each merge request that is due.

mod store;
mod sweep;
mod watermark;

pub use store::Store;
pub use sweep::{Handled, Poll, Project};
