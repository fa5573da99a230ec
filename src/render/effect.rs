//! Says whether a finding blocks the merge.

use crate::{findings::Finding, policy::Verdict, record::Category};

/// The effect of a finding on merging. It is displayed before the finding's title.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Effect {
    #[strum(to_string = "Blocks merging")]
    Blocks,
    #[strum(to_string = "Blocks until a teammate approves")]
    NeedsPerson,
    #[strum(to_string = "Does not block (advisory review)")]
    Advisory,
    /// A person overrode the verdict, or approved the change.
    #[strum(to_string = "No longer blocks")]
    Cleared,
    #[strum(to_string = "Does not block")]
    Optional,
}

impl Effect {
    pub fn of(finding: &Finding, verdict: &Verdict) -> Self {
        let needs_person = !finding.is_imported()
            && (verdict.withholding.contains(&finding.id)
                || finding.is_in(Category::ProtectedPath));
        // Another reviewer may request changes for findings that would not block by our settings.
        let is_requested =
            finding.is_imported() && verdict.blocking.is_empty() && verdict.action().blocks();
        match verdict.blocks(finding) || is_requested {
            false if !needs_person => Self::Optional,
            _ if verdict.advisory => Self::Advisory,
            _ if verdict.cleared_by.is_some() => Self::Cleared,
            true => Self::Blocks,
            false => Self::NeedsPerson,
        }
    }
}
