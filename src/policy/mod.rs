//! Findings and coverage → verdict → outcome. Everything here is pure.

mod admission;
mod outcome;
mod own_findings;
mod verdict;

pub use admission::{Admission, Applicant, admit, is_by_agent};
pub use outcome::{Outcome, OutcomeLabel, REVIEW_LABEL, Standing, is_control_label};
pub use own_findings::{add_own_findings, is_own, no_criteria};
pub use verdict::{judge, may_be_dismissed, needs_a_second_person};
