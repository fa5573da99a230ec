//! Decides whether a person's argument may send a finding to verification again.

use super::{is_rule_finding, needs_teammate};
use crate::{findings::Finding, record::Verification};

/// The number of times that people's arguments can send one finding to verification again.
pub const MAX_REBUTTALS: usize = 3;

/// The person who argues against a finding.
#[derive(Clone, Copy)]
pub struct Arguer {
    /// Whether the person could also dismiss the finding.
    pub is_teammate: bool,
    /// The number of times that the finding was verified again, including verifications in progress.
    pub earlier_rebuttals: usize,
}

/// The reason why an argument is not sent to verification.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoVerification {
    /// The finding cannot be dismissed. Only a teammate's approval clears it.
    NeedsApproval,
    /// The finding comes from a certain check, the rules or another reviewer, so verification cannot reject it.
    NotFromAgent,
    /// Only a teammate may argue against this kind of finding.
    NeedsTeammate,
    /// The finding has been verified again `MAX_REBUTTALS` times.
    LimitReached,
}

/// Checks whether this person's argument may send the finding to verification again.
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
