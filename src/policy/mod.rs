//! The decisions of a job, as pure functions.
//!
//! `next_step.rs` decides whether a review is due, `verdict.rs` decides the verdict, and `outcome.rs` maps a verdict to
//! a status, a label and a native review. The other files hold the rules that these use.

mod admission;
mod approval;
mod blocking;
mod extent;
mod facts;
mod next_step;
mod outcome;
mod rebuttal;
mod rule_findings;
mod source_branch;
#[cfg(test)]
mod testing;
mod verdict;
mod visibility;

pub use admission::{Admission, AdmissionFacts, admit, is_by_agent};
pub use approval::{NoApproval, RequiredApproval, withdrawal_needs_approval};
pub use blocking::{is_in_blocking_category, may_block, needs_teammate, withholds_approval};
pub use extent::Extent;
pub use facts::{Clearance, Facts, OtherChecks, SharedHead};
pub use next_step::{Cause, Due, MAX_TRIES, NextStep, Request, Scope, Waiting, next_step};
pub use outcome::{Outcome, OutcomeLabel, is_hold_label, may_choose_label};
pub use rebuttal::{Arguer, MAX_REBUTTALS, NoVerification, may_verify_again};
pub use rule_findings::{criteria_findings, is_rule_finding, no_criteria};
pub use source_branch::SourceBranch;
pub use verdict::{Basis, Conclusion, Outdated, Reason, Report, Verdict, decide};
pub use visibility::{Filter, split_by_visibility};
