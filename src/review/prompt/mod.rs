//! How a model is asked: the prompts, their batches, the tools and the forms of the answers.

pub mod answers;
mod batch;
mod blocking;
mod builder;
mod excerpts;
mod push;
mod session;
mod shown_text;
mod templates;
mod tools;

pub use batch::{Batch, Piece, text_bytes};
pub use blocking::blocking;
pub use builder::{Audience, PromptBuilder, clip, shown_to_agents};
pub use excerpts::{Subject, excerpts};
pub use push::Push;
pub use session::{Failure, Log, Progress, Session};
pub use shown_text::{shown_line, shown_text};
pub use templates::{prompt_version, prompts_digest, render, untrusted};
#[cfg(test)]
pub use tools::Tools;
