//! The text of our answers to people's questions and arguments.

use itertools::Itertools;

use super::{
    blocks::paragraphs,
    finding_parts::id,
    inert::{self, code},
    next_step::TEAMMATE_MUST_APPROVE,
    problem::Problem,
};
use crate::{
    config::Settings,
    findings::Finding,
    policy::{MAX_REBUTTALS, NoVerification, withdrawal_needs_approval},
    record::{Gap, GapKind, Severity},
};

const REPLY_CHARS: usize = 3000;
const LINE_CHARS: usize = 800;

fn how_to_dismiss(finding: &Finding) -> String {
    let command = code(&format!("/fs-dismiss {} REASON", inert::word(&finding.id)));
    format!("Push a fix, or ask a teammate with write permission to comment {command}.")
}

/// Escapes a model's answer.
pub fn answer(text: &str) -> String {
    match text.trim() {
        "" => "The model gave no answer. Ask again in other words.".to_owned(),
        text => inert::prose(text, REPLY_CHARS),
    }
}

/// Returns the answer if a reply failed with the error `why`.
pub fn failed(why: &str) -> String {
    let cause = Problem::of(&Gap::new(GapKind::Failure, why)).cause;
    format!(
        "fs-review could not answer: {}. Your comment is not the cause. Ask again later.",
        inert::line(&cause, LINE_CHARS)
    )
}

/// Returns the answer to an argument that was not sent to verification.
pub fn not_verified(finding: &Finding, why: NoVerification) -> String {
    let (cause, step) = match why {
        NoVerification::NeedsApproval => (
            "It needs a person's decision.".to_owned(),
            TEAMMATE_MUST_APPROVE.to_owned(),
        ),
        NoVerification::NotFromAgent => (
            "It comes from a check, the rules or another reviewer, so an argument cannot withdraw it.".to_owned(),
            how_to_dismiss(finding),
        ),
        NoVerification::NeedsTeammate => (
            "You may be right, but only a fix or a teammate clears a critical, security or reopened finding.".to_owned(),
            how_to_dismiss(finding),
        ),
        NoVerification::LimitReached => (
            format!("A finding is checked again at most {MAX_REBUTTALS} times."),
            how_to_dismiss(finding),
        ),
    };
    format!(
        "**Still stands:** {} was not checked again. {cause} {step}",
        id(finding)
    )
}

/// Returns the answer to an argument that verification accepted.
///
/// `place` and `quote` are the code that shows that the finding is wrong.
pub fn withdrawn(
    finding: &Finding,
    reasoning: &str,
    place: &str,
    quote: &str,
    settings: &Settings,
) -> String {
    let lead = format!(
        "**Withdrawn:** {} was checked again with your argument, and does not hold.",
        id(finding)
    );
    let source = if place == finding.place() {
        "The finding's own code is at"
    } else {
        "This is shown at"
    };
    let shown = match quote.trim() {
        "" => String::new(),
        _ => format!(
            "{source} {}:\n\n{}",
            code(place),
            inert::code_block(&inert::clip(&inert::plain(quote), REPLY_CHARS))
        ),
    };
    let approval = match withdrawal_needs_approval(finding, settings) {
        true => {
            "fs-review does not approve on your argument, so ask a teammate with write permission to read it and approve."
        }
        false => "",
    };
    paragraphs(
        [
            lead,
            inert::prose(reasoning, REPLY_CHARS),
            shown,
            approval.to_owned(),
        ]
        .map(Some),
    )
}

/// Returns the answer to an argument that verification rejected. `graded` is the severity that it would give now.
pub fn upheld(
    finding: &Finding,
    reasoning: &str,
    trigger: &str,
    harm: &str,
    graded: Severity,
) -> String {
    let lead = format!(
        "**Still stands:** {} was checked again with your argument, and holds.",
        id(finding)
    );
    let scenario = [("Input", trigger), ("Result", harm)]
        .into_iter()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(name, text)| format!("- **{name}:** {}", inert::line(text, LINE_CHARS)))
        .join("\n");
    let lower_severity = match graded < finding.severity {
        true => {
            format!("This check rates it {graded}, but an argument does not change a severity. ")
        }
        false => String::new(),
    };
    paragraphs(
        [
            lead,
            inert::prose(reasoning, REPLY_CHARS),
            scenario,
            lower_severity + &how_to_dismiss(finding),
        ]
        .map(Some),
    )
}
