//! A pull request as a job reads it: what the forge shows, our stored state, and people's commands.
//!
//! [`PullSnapshot`] combines the three. `view.rs` has the forge's data, `recover.rs` reads the state from it, and
//! `commands.rs` has the commands.

mod command_comment;
mod commands;
mod decisions;
mod labels;
pub mod markers;
mod notices;
mod past;
mod pull_snapshot;
mod questions;
mod recover;
mod reviewers;
mod stickies;
mod threads;
mod view;

pub use commands::Commands;
pub use labels::Labeller;
pub use pull_snapshot::PullSnapshot;
pub use questions::Question;
pub use reviewers::Reviewers;
pub use threads::{OurThread, StatusReply};
pub use view::{BotIdentity, ForgeView};
