//! Makes the forge show a record. `plan` compares the two and is pure; `apply` carries its steps out.

mod apply;
mod markers;
mod placement;
mod plan;
mod publication;
mod shown;
mod step;

pub use apply::{Applied, apply, converge, ensure_status};
pub use plan::plan;
pub use publication::{Publication, Report};
pub use shown::{Shown, Speaker};
