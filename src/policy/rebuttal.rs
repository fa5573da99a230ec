//! Whose argument may send a finding to verification again.

use super::{is_rule_finding, needs_teammate};
use crate::{findings::Finding, record::Verification};

/// How often people's arguments have one finding verified again.
pub const MAX_REBUTTALS: usize = 3;

/// The person who argues against a finding.
#[derive(Clone, Copy)]
pub struct Arguer {
    /// They could also dismiss it.
    pub is_teammate: bool,
    /// How often the finding was verified again, or is about to be.
    pub earlier_rebuttals: usize,
}

/// Why an argument does not go to verification.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoVerification {
    /// It needs an approval, and cannot be dismissed.
    NeedsApproval,
    /// It comes from a certain check, the rules or another reviewer, so verification has no say.
    NotFromAgent,
    NeedsTeammate,
    LimitReached,
}

pub fn may_verify_again(finding: &Finding, arguer: Arguer) -> Result<(), NoVerification> {
    if !finding.may_be_dismissed() {
        Err(NoVerification::NeedsApproval)
    } else if finding.verification == Verification::Certain
        || is_rule_finding(finding)
        || finding.is_imported()
    {
        Err(NoVerification::NotFromAgent)
    } else if needs_teammate(finding) && !arguer.is_teammate {
        Err(NoVerification::NeedsTeammate)
    } else if arguer.earlier_rebuttals >= MAX_REBUTTALS {
        Err(NoVerification::LimitReached)
    } else {
        Ok(())
    }
}
