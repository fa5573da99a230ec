//! The status of a finding, and the one function that changes it.

use crate::{git::Oid, record::Rebuttal};

/// How the reason starts when a finding is withdrawn as a duplicate.
const SAME_DEFECT: &str = "It is the same defect as";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Open,
    /// An issue whose quote is not in its file. It is never shown, and it withholds approval if it may block.
    Unlocated,
    /// With the commit that fixed it, where that is known.
    Fixed(Option<Oid>),
    /// It no longer holds, although its code was not fixed. With the reason.
    Withdrawn(String),
    /// It was withdrawn because verification accepted a person's argument.
    Rebutted(Rebuttal),
    /// A comment exempts its code, or its file is ignored. With the reason.
    Exempt(String),
    Dismissed(Dismissal),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dismissal {
    pub by: String,
    pub reason: String,
}

/// Something that was learned about a finding.
#[derive(Clone, Debug)]
pub enum Evidence {
    Dismissed(Dismissal),
    /// Verification accepted a person's argument.
    Rebutted(Rebuttal),
    /// A person undid a dismissal or a withdrawal.
    Reopened,
    Exempt(String),
    /// It is the same defect as the open finding with this id.
    Duplicate(String),
    Reviewed(Observation),
}

/// What one review learned about a finding.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub commit: Option<Oid>,
    pub code: CodeChange,
    pub rules_changed: bool,
    /// An earlier verification confirmed it.
    pub was_confirmed: bool,
    /// It was reported again, and that report was not rejected.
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
    /// Its quote is no longer there.
    Gone,
    /// Its quote was gone, and is back.
    Restored,
}

/// What verification said in this review. A check that no longer reports its finding rejects it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ruling {
    /// Verification was not asked, or it failed.
    #[default]
    None,
    Confirmed,
    Rejected(String),
}

impl Status {
    /// Whether nothing more has to be done about the finding.
    pub fn is_closed(&self) -> bool {
        !matches!(self, Self::Open | Self::Unlocated)
    }

    /// Whether a person closed it, by a dismissal or an argument.
    pub fn is_closed_by_person(&self) -> bool {
        matches!(self, Self::Dismissed(_) | Self::Rebutted(_))
    }

    /// Whether it was withdrawn only because another finding reports the same defect.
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
    let seen = match (old, evidence) {
        (_, Evidence::Reopened) => return Status::Open,
        (Status::Dismissed(_), _) => return old.clone(),
        (_, Evidence::Rebutted(rebuttal)) => return Status::Rebutted(rebuttal.clone()),
        (_, Evidence::Dismissed(dismissal)) => return Status::Dismissed(dismissal.clone()),
        (_, Evidence::Exempt(reason)) => return Status::Exempt(reason.clone()),
        (_, Evidence::Duplicate(id)) => {
            return Status::Withdrawn(format!("{SAME_DEFECT} `{id}`."));
        }
        (_, Evidence::Reviewed(seen)) => seen,
    };
    match (old, &seen.ruling) {
        // A finding that is still exempt gets `Evidence::Exempt`, so this one no longer is.
        (Status::Exempt(_), _) => next_status(&Status::Open, evidence),
        (Status::Open, Ruling::Rejected(why)) => after_rejection(seen, why),
        (Status::Rebutted(_), Ruling::Confirmed) => Status::Open,
        // The argument was about code that is gone, so this verification did not see it.
        (Status::Rebutted(_), Ruling::Rejected(_)) if seen.code == CodeChange::Gone => {
            Status::Fixed(seen.commit.clone())
        }
        (Status::Rebutted(_), _) => old.clone(),
        _ if seen.reported_again => Status::Open,
        (Status::Unlocated, Ruling::Rejected(why)) => Status::Withdrawn(why.clone()),
        (Status::Fixed(_), Ruling::Confirmed) => Status::Open,
        _ => old.clone(),
    }
}

/// One rejection closes a confirmed finding only if something has changed that explains it.
fn after_rejection(seen: &Observation, why: &str) -> Status {
    let is_fixed = seen.code != CodeChange::Unchanged && !seen.reported_again;
    if is_fixed && (seen.code == CodeChange::Gone || !seen.rules_changed) {
        Status::Fixed(seen.commit.clone())
    } else if seen.rules_changed || !seen.was_confirmed {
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

    /// `facts` holds any of the words that the body looks for.
    fn seen(code: CodeChange, facts: &str) -> Evidence {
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
    #[case(Status::Open, seen(Unchanged, ""), Status::Open)]
    #[case(Status::Open, seen(Gone, ""), Status::Open)]
    #[case(Status::Open, seen(Gone, "confirmed"), Status::Open)]
    #[case(Status::Open, seen(Gone, "rejected"), FIXED)]
    #[case(Status::Open, seen(Gone, "rejected, new rules"), FIXED)]
    #[case(Status::Open, seen(Gone, "rejected, reported"), Status::Open)]
    #[case(Status::Open, seen(Changed, "rejected"), FIXED)]
    #[case(Status::Open, seen(Changed, "rejected, reported"), Status::Open)]
    #[case(Status::Open, seen(Changed, "rejected, new rules"), withdrawn())]
    #[case(Status::Open, seen(Unchanged, "rejected"), Status::Open)]
    #[case(
        Status::Open,
        seen(Unchanged, "rejected, reported, new rules"),
        withdrawn()
    )]
    #[case(Status::Open, seen(Unchanged, "rejected, never verified"), withdrawn())]
    #[case(Status::Open, seen(Unchanged, "new rules"), Status::Open)]
    #[case(Status::Open, Evidence::Exempt("why".into()), Status::Exempt("why".into()))]
    #[case(Status::Open, Evidence::Dismissed(Dismissal::default()), dismissed())]
    #[case(Status::Open, Evidence::Duplicate("a".into()), Status::Withdrawn("It is the same defect as `a`.".into()))]
    #[case(Status::Unlocated, seen(Changed, "confirmed"), Status::Unlocated)]
    #[case(Status::Unlocated, seen(Changed, "rejected"), withdrawn())]
    #[case(Status::Unlocated, seen(Unchanged, "reported"), Status::Open)]
    #[case(FIXED, seen(Gone, ""), FIXED)]
    #[case(FIXED, seen(Restored, "rejected"), FIXED)]
    #[case(FIXED, seen(Restored, "confirmed"), Status::Open)]
    #[case(FIXED, seen(Unchanged, "reported"), Status::Open)]
    #[case(withdrawn(), seen(Changed, ""), withdrawn())]
    #[case(withdrawn(), seen(Changed, "reported"), Status::Open)]
    #[case(Status::Exempt(String::new()), seen(Changed, ""), Status::Open)]
    #[case(dismissed(), seen(Changed, "reported, confirmed"), dismissed())]
    #[case(dismissed(), seen(Gone, "rejected"), dismissed())]
    #[case(dismissed(), Evidence::Exempt("why".into()), dismissed())]
    fn the_next_status(#[case] old: Status, #[case] evidence: Evidence, #[case] expected: Status) {
        assert_eq!(next_status(&old, &evidence), expected);
    }
}
