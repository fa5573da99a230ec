//! Defines a finding, decides whether two findings are the same defect, and decides how a status changes.
//!
//! Everything here is pure. Only `similarity.rs` measures how alike two descriptions are. Its callers add what they
//! know: `group` compares the claims of one review, `merge_findings` compares stored copies of a finding, and
//! `review::verification` compares new claims with the findings of earlier reviews.

mod finding;
mod grouping;
mod merge;
mod similarity;
mod status;

pub use finding::{Finding, NO_FILE, Source, finding_id, is_finding_id};
pub use grouping::{Group, group};
pub use merge::{merge_findings, stamp, track_by_id};
pub use similarity::{Likeness, likeness, overlap};
pub use status::{CodeChange, Dismissal, Evidence, Observation, Ruling, Status, next_status};
