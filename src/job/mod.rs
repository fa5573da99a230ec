//! Runs one job on one pull request.
//!
//! Start with `run.rs`, which calls the steps in this order:
//!
//! 1. `fetch.rs` reads the pull request, and `withdraw.rs` removes our approval if the code has changed.
//! 2. `due.rs` gathers the facts from which `policy::next_step` decides whether to review.
//! 3. `review.rs` runs the review, or reads its result from a file (`result_file.rs`).
//! 4. `reply.rs` answers people's questions.
//! 5. `publish.rs` decides the verdict (`verdict.rs`) and writes it to the forge.
//!
//! [`Job`] holds the job's parameters. [`Inputs`] holds the data that is passed from step to step.

mod cancel;
mod due;
mod fetch;
mod inputs;
mod ledger;
pub mod merge_queue;
mod meter;
mod publish;
mod reply;
mod result_file;
mod review;
mod run;
mod shared_heads;
mod types;
mod verdict;
mod withdraw;

pub use inputs::Inputs;
pub use types::{Finished, Job, Phase, ResultFile};
