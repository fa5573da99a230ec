//! Loads what a review reads: a change, its rules and its intent.

mod attributes;
mod base_branch;
mod classify;
pub mod local;
mod local_change;
mod operator;
mod other_repo;
pub mod paths;
mod pull;
mod push;
mod questions;
mod review_target;
mod run_checks;
mod selection;
mod untracked;

pub use operator::Operator;
pub use other_repo::other_repo;
pub use pull::Hosted;
pub use push::Pushed;
pub use review_target::ReviewTarget;
pub use selection::{Selection, Treatment};
