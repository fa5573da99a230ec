//! Why a green change has no approval of ours, and who has to give one.

use crate::policy::{NoApproval, RequiredApproval, Verdict};

/// The sentences that follow the headline, if any are needed. `name` shows a path, a check or a login.
pub fn approval_note(verdict: &Verdict, name: fn(&str) -> String) -> Option<String> {
    let why = verdict
        .no_approval
        .as_ref()
        .and_then(|it| why_not_low_risk(it, name));
    let advice = why.map(|why| format!("A person should approve this change, because {why}."));
    let rule = verdict
        .required_approval
        .as_ref()
        .and_then(|it| about_rule(it, name));
    advice
        .into_iter()
        .chain(rule)
        .reduce(|advice, rule| format!("{advice} {rule}"))
}

fn why_not_low_risk(reason: &NoApproval, name: fn(&str) -> String) -> Option<String> {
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

fn about_rule(approval: &RequiredApproval, name: fn(&str) -> String) -> Option<String> {
    let when = match approval {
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
