//! A pull request as a job finds it: what the forge shows, our state, and what people have asked for.

mod commands;
mod decisions;
mod labels;
pub mod markers;
mod pull_snapshot;
mod recover;
mod view;

pub use commands::Commands;
pub use labels::Labeller;
pub use pull_snapshot::PullSnapshot;
pub use view::{BotIdentity, ForgeView, OurThread};
