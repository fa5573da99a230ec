//! Explains why we did not approve a green change, and who has to.

use crate::policy::{NoApproval, RequiredApproval, Verdict};

/// A function that formats a path, a check's name or a login for the output format.
pub type FormatName = fn(&str) -> String;

/// Returns the sentences about approval that follow the headline, if any are needed.
pub fn approval_note(verdict: &Verdict, name: FormatName) -> Option<String> {
    approval_advice(verdict, name)
        .into_iter()
        .chain(approval_rule(verdict, name))
        .reduce(|advice, rule| format!("{advice} {rule}"))
}

/// Returns a sentence that says why a person should approve, or who has approved.
pub fn approval_advice(verdict: &Verdict, name: FormatName) -> Option<String> {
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

/// Returns the words that follow "because", or `None` if the settings never let us approve.
pub fn why_no_approval(reason: &NoApproval, name: FormatName) -> Option<String> {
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

/// Returns a sentence that says when we give the approval that a rule of the forge requires.
pub fn approval_rule(verdict: &Verdict, name: FormatName) -> Option<String> {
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
