//! A job on one pull request. `run` has its steps in order.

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
mod types;
mod verdict;

pub use inputs::Inputs;
pub use types::{Finished, Job, Phase, ResultFile};
