//! Polls GitLab: lists recent activity, and runs the usual job on each merge request that is due.

mod project;
mod quota;
mod store;
mod watermark;
pub mod webhook;

pub use project::{Handled, Poll, Project};
pub use quota::ReviewQuota;
pub use store::Store;
