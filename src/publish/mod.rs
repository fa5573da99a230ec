//! Makes the forge show a verdict. `plan` compares the two and is pure, and `Publisher` carries out its steps.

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
