//! Makes the forge show a verdict. `plan` compares the two and is pure, and `Publisher` carries out its steps.

mod apply;
mod labels;
mod native_review;
mod placement;
mod plan;
mod publication;
mod step;
mod threads;

pub use apply::{Pass, Publisher, ensure_status, is_shown, with_retries};
pub use publication::{Publication, Summary};
