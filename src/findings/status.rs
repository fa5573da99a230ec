//! The status of a finding, and the one function that changes it.

use crate::{git::Oid, record::Rebuttal};

/// The start of the reason for a finding that is withdrawn as a duplicate.
const SAME_DEFECT: &str = "It is the same defect as";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Open,
    /// An issue whose quote was not found in its file. It is never shown, but it prevents approval if it could block.
    Unlocated,
    /// Holds the commit that fixed it, if that is known.
    Fixed(Option<Oid>),
    /// It does not apply any more, although the code was not fixed. Holds the reason.
    Withdrawn(String),
    /// It was withdrawn because verification accepted a person's argument.
    Rebutted(Rebuttal),
    /// A comment exempts its code, or its file is ignored. Holds the reason.
    Exempt(String),
    Dismissed(Dismissal),
}

/// Who dismissed a finding, and why.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dismissal {
    pub by: String,
    pub reason: String,
}

/// New information that can change a finding's status.
#[derive(Clone, Debug)]
pub enum Evidence {
    Dismissed(Dismissal),
    /// Verification accepted a person's argument.
    Rebutted(Rebuttal),
    /// A person undid a dismissal or a withdrawal.
    Reopened,
    /// Its code is exempt, for this reason.
    Exempt(String),
    /// It is the same defect as the open finding with this id.
    Duplicate(String),
    /// A review looked at it.
    Reviewed(Observation),
}

/// What one review learned about a finding.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The reviewed commit. It is recorded if the finding is fixed.
    pub commit: Option<Oid>,
    pub code: CodeChange,
    /// Whether the rules changed since it was last verified.
    pub rules_changed: bool,
    /// Whether an earlier verification confirmed it.
    pub was_confirmed: bool,
    /// Whether this review reported it again, and that report was not rejected.
    pub reported_again: bool,
    pub ruling: Ruling,
}

/// How a finding's code compares with the code that it was verified against.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CodeChange {
    #[default]
    Unchanged,
    /// Its quote is still there, and its file or a related one changed.
    Changed,
    /// Its quote is not in the code any more.
    Gone,
    /// Its quote was gone, and is back.
    Restored,
}

/// The result of verifying a finding in this review. If a check stops reporting its finding, that counts as a
/// rejection.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ruling {
    /// Verification was not asked, or it failed.
    #[default]
    None,
    Confirmed,
    Rejected(String),
}

impl Status {
    /// Returns whether nothing more has to be done about the finding.
    pub fn is_closed(&self) -> bool {
        !matches!(self, Self::Open | Self::Unlocated)
    }

    /// Returns whether a person closed it, by a dismissal or a rebuttal.
    pub fn is_closed_by_person(&self) -> bool {
        matches!(self, Self::Dismissed(_) | Self::Rebutted(_))
    }

    /// Returns whether it was withdrawn only because another finding reports the same defect.
    pub fn is_duplicate(&self) -> bool {
        matches!(self, Self::Withdrawn(why) if why.starts_with(SAME_DEFECT))
    }

    pub fn rebuttal(&self) -> Option<&Rebuttal> {
        match self {
            Self::Rebutted(rebuttal) => Some(rebuttal),
            _ => None,
        }
    }

    pub fn dismissal(&self) -> Option<&Dismissal> {
        match self {
            Self::Dismissed(dismissal) => Some(dismissal),
            _ => None,
        }
    }
}

/// Decides a finding's status from the old one and new evidence.
pub fn next_status(old: &Status, evidence: &Evidence) -> Status {
    let observed = match (old, evidence) {
        (_, Evidence::Reopened) => return Status::Open,
        (Status::Dismissed(_), _) => return old.clone(),
        (_, Evidence::Rebutted(rebuttal)) => return Status::Rebutted(rebuttal.clone()),
        (_, Evidence::Dismissed(dismissal)) => return Status::Dismissed(dismissal.clone()),
        (_, Evidence::Exempt(reason)) => return Status::Exempt(reason.clone()),
        (_, Evidence::Duplicate(id)) => {
            return Status::Withdrawn(format!("{SAME_DEFECT} `{id}`."));
        }
        (_, Evidence::Reviewed(observed)) => observed,
    };
    match (old, &observed.ruling) {
        // A finding that is still exempt gets `Evidence::Exempt`. This one did not, so treat it as open.
        (Status::Exempt(_), _) => next_status(&Status::Open, evidence),
        (Status::Open, Ruling::Rejected(why)) => after_rejection(observed, why),
        (Status::Rebutted(_), Ruling::Confirmed) => Status::Open,
        // The person's argument was about code that is gone, so this verification was not shown the argument.
        (Status::Rebutted(_), Ruling::Rejected(_)) if observed.code == CodeChange::Gone => {
            Status::Fixed(observed.commit.clone())
        }
        (Status::Rebutted(_), _) => old.clone(),
        _ if observed.reported_again => Status::Open,
        (Status::Unlocated, Ruling::Rejected(why)) => Status::Withdrawn(why.clone()),
        (Status::Fixed(_), Ruling::Confirmed) => Status::Open,
        _ => old.clone(),
    }
}

/// Returns the status of an open finding that verification rejected.
///
/// A model can answer differently each time. So a finding that was confirmed before is closed only if its code or the
/// rules have changed since.
fn after_rejection(observed: &Observation, why: &str) -> Status {
    let is_fixed = observed.code != CodeChange::Unchanged && !observed.reported_again;
    if is_fixed && (observed.code == CodeChange::Gone || !observed.rules_changed) {
        Status::Fixed(observed.commit.clone())
    } else if observed.rules_changed || !observed.was_confirmed {
        Status::Withdrawn(why.to_owned())
    } else {
        Status::Open
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{CodeChange::*, *};

    const FIXED: Status = Status::Fixed(None);

    fn withdrawn() -> Status {
        Status::Withdrawn("why".into())
    }

    fn dismissed() -> Status {
        Status::Dismissed(Dismissal::default())
    }

    /// Builds an observation. `facts` may contain "rejected", "confirmed", "new rules", "never verified" and
    /// "reported".
    fn observed(code: CodeChange, facts: &str) -> Evidence {
        let ruling = match facts {
            _ if facts.contains("rejected") => Ruling::Rejected("why".into()),
            _ if facts.contains("confirmed") => Ruling::Confirmed,
            _ => Ruling::None,
        };
        Evidence::Reviewed(Observation {
            commit: None,
            code,
            rules_changed: facts.contains("new rules"),
            was_confirmed: !facts.contains("never verified"),
            reported_again: facts.contains("reported"),
            ruling,
        })
    }

    #[rstest]
    #[case(Status::Open, observed(Unchanged, ""), Status::Open)]
    #[case(Status::Open, observed(Gone, ""), Status::Open)]
    #[case(Status::Open, observed(Gone, "confirmed"), Status::Open)]
    #[case(Status::Open, observed(Gone, "rejected"), FIXED)]
    #[case(Status::Open, observed(Gone, "rejected, new rules"), FIXED)]
    #[case(Status::Open, observed(Gone, "rejected, reported"), Status::Open)]
    #[case(Status::Open, observed(Changed, "rejected"), FIXED)]
    #[case(Status::Open, observed(Changed, "rejected, reported"), Status::Open)]
    #[case(Status::Open, observed(Changed, "rejected, new rules"), withdrawn())]
    #[case(Status::Open, observed(Unchanged, "rejected"), Status::Open)]
    #[case(
        Status::Open,
        observed(Unchanged, "rejected, reported, new rules"),
        withdrawn()
    )]
    #[case(
        Status::Open,
        observed(Unchanged, "rejected, never verified"),
        withdrawn()
    )]
    #[case(Status::Open, observed(Unchanged, "new rules"), Status::Open)]
    #[case(Status::Open, Evidence::Exempt("why".into()), Status::Exempt("why".into()))]
    #[case(Status::Open, Evidence::Dismissed(Dismissal::default()), dismissed())]
    #[case(Status::Open, Evidence::Duplicate("a".into()), Status::Withdrawn("It is the same defect as `a`.".into()))]
    #[case(Status::Unlocated, observed(Changed, "confirmed"), Status::Unlocated)]
    #[case(Status::Unlocated, observed(Changed, "rejected"), withdrawn())]
    #[case(Status::Unlocated, observed(Unchanged, "reported"), Status::Open)]
    #[case(FIXED, observed(Gone, ""), FIXED)]
    #[case(FIXED, observed(Restored, "rejected"), FIXED)]
    #[case(FIXED, observed(Restored, "confirmed"), Status::Open)]
    #[case(FIXED, observed(Unchanged, "reported"), Status::Open)]
    #[case(withdrawn(), observed(Changed, ""), withdrawn())]
    #[case(withdrawn(), observed(Changed, "reported"), Status::Open)]
    #[case(Status::Exempt(String::new()), observed(Changed, ""), Status::Open)]
    #[case(dismissed(), observed(Changed, "reported, confirmed"), dismissed())]
    #[case(dismissed(), observed(Gone, "rejected"), dismissed())]
    #[case(dismissed(), Evidence::Exempt("why".into()), dismissed())]
    fn evidence_leads_to_the_expected_status(
        #[case] old: Status,
        #[case] evidence: Evidence,
        #[case] expected: Status,
    ) {
        assert_eq!(next_status(&old, &evidence), expected);
    }
}
