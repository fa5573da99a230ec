//! Turns claims, and the findings of earlier reviews, into the findings of this review. Start with `verify.rs`.
//!
//! To *grade* a claim is to give it the severity that verification chose, instead of the agent's.

mod ask;
mod claims;
mod evidence;
mod known;
mod rebuttal;
mod task;
mod tracker;
mod verify;

pub use evidence::{evidence, excerpt, relevant_to_text};
pub use rebuttal::verify_rebuttal;
pub use verify::verify_findings;
