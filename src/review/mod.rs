//! Reviews a change with models, and keeps the findings that quote real code and pass verification.
//!
//! Nothing here writes to a forge. Start reading at `run.rs`, and then `stages.rs`.
//!
//! A review's notes, the messages of its gaps and the reasons why its agents ran are shown to people. They are also
//! part of the prompt in `reply.rs`.

mod agents;
pub mod code;
mod coverage;
mod gate;
mod gather;
mod history;
pub mod hook;
mod privacy;
mod prompt;
mod reply;
mod request;
mod run;
mod stages;
mod summary;
#[cfg(test)]
mod tests;
mod verification;

pub use agents::{Forecast, Runs, forecast};
pub use gather::gather_context;
pub use prompt::{Progress, answers::answer_shapes, prompts_digest, shown_to_agents, untrusted};
pub use reply::reply;
pub use request::{PreviousReview, ReviewRequest};
pub use run::{review_and_decide, run_review};
