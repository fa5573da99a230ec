//! What starts a job: an event on the forge, and the commands in people's comments.

pub mod command;
mod event;
pub mod github_event;

pub use event::{Event, EventKind, EventPull, FollowedJob};
