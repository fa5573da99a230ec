//! Has models read a change, and keeps the findings that cite real code and pass verification. It writes to no forge.
//!
//! `run` is the entry, and `stages` has the stages in order.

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
