//! Builds prompts and calls models: the templates, the batches of the diff, the tools and the schemas of the answers.
//!
//! The published measurements depend on the exact text that is sent. Measure again after changing any of it.

pub mod answers;
mod batch;
mod blocking;
mod builder;
mod excerpts;
mod log;
mod push;
mod session;
mod shorten;
mod templates;
mod tools;

pub use batch::{Batch, Piece, text_bytes};
pub use blocking::blocking;
pub use builder::{Audience, shown_to_agents};
pub use excerpts::{Subject, excerpts};
pub use log::Progress;
pub use push::Push;
pub use session::{Failure, Session};
pub use shorten::{clip, display_line, display_text};
pub use templates::{prompt_version, prompts_digest, render, untrusted};
pub use tools::{ToolScope, Tools};
