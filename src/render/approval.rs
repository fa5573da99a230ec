//! Why a green change has no approval of ours, and who has to give one.

use crate::policy::{NoApproval, RequiredApproval, Verdict};

/// Shows a path, a check or a login.
pub type Name = fn(&str) -> String;

/// The sentences that follow the headline, if any are needed.
pub fn approval_note(verdict: &Verdict, name: Name) -> Option<String> {
    approval_advice(verdict, name)
        .into_iter()
        .chain(approval_rule(verdict, name))
        .reduce(|advice, rule| format!("{advice} {rule}"))
}

/// Says why a person should approve, or who has.
pub fn approval_advice(verdict: &Verdict, name: Name) -> Option<String> {
    let reason = verdict.no_approval.as_ref()?;
    let why = why_no_approval(reason, name);
    Some(match (&verdict.approved_by, reason) {
        (Some(person), NoApproval::Rebuttal) => {
            format!(
                "{} has approved this commit. Nothing more is needed.",
                name(person)
            )
        }
        (Some(person), _) => {
            let why = why.map(|why| format!(" fs-review left that to a person, because {why}."));
            format!(
                "{} has approved this commit.{}",
                name(person),
                why.unwrap_or_default()
            )
        }
        (None, NoApproval::Rebuttal) => {
            format!(
                "The status is green, but a teammate must approve, because {}.",
                why?
            )
        }
        (None, _) => format!("A person should approve this change, because {}.", why?),
    })
}

/// The end of a sentence, after "because". `None` if the settings never approve.
pub fn why_no_approval(reason: &NoApproval, name: Name) -> Option<String> {
    Some(match reason {
        NoApproval::Never => return None,
        NoApproval::SensitivePath(path) => format!("it touches the sensitive path {}", name(path)),
        NoApproval::UnknownSize(path) => format!("the lines of {} cannot be counted", name(path)),
        NoApproval::TooLarge { lines, max_lines } => {
            format!("it has {lines} changed lines, and the limit for low risk is {max_lines}")
        }
        NoApproval::HighRisk => "it was rated high-risk".to_owned(),
        NoApproval::UnknownRisk => "the call that rates its risk failed".to_owned(),
        NoApproval::OpenIssue => {
            "it has an open issue in a category that does not block".to_owned()
        }
        NoApproval::Dismissal => "it passed only after a finding was dismissed".to_owned(),
        NoApproval::Rebuttal => {
            "a finding was withdrawn on an argument that no teammate has checked".to_owned()
        }
        NoApproval::FailedCheck(check) => format!("the check {} failed", name(check)),
        NoApproval::UnknownChecks => "the results of the other checks could not be read".to_owned(),
    })
}

/// Says when we give an approval that a rule of the forge requires.
pub fn approval_rule(verdict: &Verdict, name: Name) -> Option<String> {
    let when = match verdict.required_approval.as_ref()? {
        RequiredApproval::Given => return None,
        RequiredApproval::GivenFor(person) => format!("on the decision of {}", name(person)),
        RequiredApproval::AwaitsPerson => {
            "once a teammate with write permission has approved this commit".to_owned()
        }
    };
    Some(format!(
        "An approval rule requires the approval of fs-review, which gives it {when}."
    ))
}
