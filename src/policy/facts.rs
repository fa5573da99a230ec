//! The facts that a verdict depends on, besides the review and the settings.

use std::collections::BTreeSet;

use super::Extent;
use crate::{
    findings::Finding,
    forge::StatusState,
    record::{Category, CiCheck},
};

/// The input of `decide`, besides the review and the settings.
#[derive(Clone, Default)]
pub struct Facts<'a> {
    /// The findings of all reviews, in every status.
    pub findings: &'a [Finding],
    /// The protected paths that the change touches.
    pub protected_paths: Vec<&'a str>,
    pub extent: Extent<'a>,
    pub other_checks: OtherChecks,
    /// Whether the forge has a rule that only our approval satisfies.
    pub requires_our_approval: bool,
    pub draft: bool,
    /// Whether findings were lost because they did not fit in the sticky comment.
    pub overflowed: bool,
    /// The override and the approval that people gave for the current diff.
    pub decisions: Vec<Clearance>,
    pub shared_heads: Vec<SharedHead>,
    /// The findings for which we closed the pull request before a person reopened it.
    pub reopened_despite: BTreeSet<String>,
    /// The only categories that can block. It is set only for the commit hook.
    pub hook_categories: Option<&'a [Category]>,
}

/// A person's decision that can make the status green.
#[derive(Clone, Debug, PartialEq)]
pub enum Clearance {
    Override { by: String, reason: String },
    Approval { by: String },
}

/// Another open pull request with the same head. A status belongs to a commit, so the two share it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SharedHead {
    pub number: u64,
    pub status: StatusState,
}

/// The results of the other CI checks on the head.
#[derive(Clone, Default)]
pub enum OtherChecks {
    /// They were not looked up again, so the results that the review saw are used.
    #[default]
    AsReviewed,
    /// The results that the forge reports at the time of publishing.
    Current(Vec<CiCheck>),
    LookupFailed,
}
