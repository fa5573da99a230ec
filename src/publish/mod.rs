//! Writes a verdict to the forge.
//!
//! A [`Publication`] describes what the forge should show. The pure function `plan` compares it with what the forge
//! shows, and returns the missing writes as steps. [`Publisher`] executes those steps.

mod answers;
mod apply;
mod labels;
mod native_review;
mod placement;
mod plan;
mod publication;
mod step;
mod threads;

pub use apply::{Pass, Publisher, ensure_status, is_shown, post_answers, with_retries};
pub use publication::{Publication, Summary};
