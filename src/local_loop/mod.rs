//! The local workflow: review a branch, list the findings, fix or dismiss them, and review again.

mod dismiss;
mod dismissals;
pub mod fix;
mod listing;
mod memory;
mod open_finding;
mod pull;
mod quotes;
mod replacements;
mod review;
mod saved_reviews;

pub use dismiss::{dismiss, undo_dismissal};
pub use listing::Listing;
pub use memory::Memory;
pub use open_finding::OpenFinding;
pub use pull::{branch_pull, pull_listing};
pub use review::{Recall, review};
