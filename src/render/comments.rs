//! The short texts that go on a pull request besides the sticky comment.

use super::{
    approval::why_no_approval,
    audience::{Audience, PullContext},
    headline::Headline,
    inert::{self, code},
    links::link,
    markdown::findings,
    next_step::next_step,
    room::fitted,
};
use crate::{
    findings::{Finding, Status},
    forge::StatusState,
    git::Oid,
    policy::{Clearance, Conclusion, MAX_TRIES, NoApproval, Report, Verdict},
};

/// Starts the status of an advisory review.
pub const ADVISORY: &str = "[advisory] ";
/// The status from the begin phase until there is a verdict.
pub const REVIEWING: &str = "Reviewing";
/// The body of the change request that replaces an approval which we may not dismiss.
pub const APPROVAL_REPLACED: &str = "The earlier approval of fs-review no longer holds, and this repository does not let fs-review dismiss it. This review replaces it until the change is approved again.";
/// Starts the paragraph about fullsend's change request.
pub const OLD_CHANGE_REQUEST: &str = "**An earlier change request still stands.**";

const FINDINGS_START: &str = "<details>\n<summary>The findings at this review</summary>\n\n";
const FINDINGS_END: &str = "\n\n</details>\n\n";

const STATUS_CHARS: usize = 140;
const REASON_CHARS: usize = 600;
const OUTPUT_CHARS: usize = 6000;

/// The verdict, and as much of the next step as fits.
pub fn status_description(report: &Report, pull: &PullContext) -> String {
    let verdict = &report.verdict;
    let headline = Headline::of(report);
    let text = match (&verdict.shared_head, &verdict.cleared_by) {
        (Some(other), _) => format!(
            "#{} has the same head commit, and has not passed. When it has, or is closed, run this job again",
            other.number
        ),
        (_, Some(Clearance::Override { by, reason })) => format!("overridden by {by}: {reason}"),
        (_, Some(Clearance::Approval { by })) => format!("approved by {by} after a manual review"),
        _ => with_next_step(
            format!("{}: {}", headline.title.to_lowercase(), headline.why),
            report,
            pull,
        ),
    };
    let prefix = if verdict.advisory { ADVISORY } else { "" };
    // GitHub refuses a description with a character outside the Basic Multilingual Plane.
    let text =
        inert::one_line(&text).replace(|character: char| character.len_utf8() == 4, "\u{fffd}");
    inert::clip(&format!("{prefix}{text}"), STATUS_CHARS).into_owned()
}

/// Adds the sentences of the next step that fit, where someone has to act.
fn with_next_step(text: String, report: &Report, pull: &PullContext) -> String {
    let verdict = &report.verdict;
    if verdict.advisory {
        return text;
    }
    if verdict.no_approval == Some(NoApproval::Rebuttal) && verdict.approved_by.is_none() {
        return format!("{text}. A teammate must approve.");
    }
    if verdict.status() == StatusState::Success {
        return text;
    }
    let steps = next_step(report, pull, str::to_owned);
    // When both do not fit, the action matters more than the reassurance before it.
    let endings = (0..steps.len()).map(|skipped| steps[skipped..].join(" ").replace('`', ""));
    let longer = endings
        .map(|ending| format!("{text}. {ending}"))
        .find(|longer| longer.chars().count() <= STATUS_CHARS);
    longer.unwrap_or(text)
}

/// The body of the forge's own review, which points to the sticky comment.
pub fn review_body(verdict: &Verdict, sticky_url: &str) -> String {
    let link = link("the review", sticky_url).unwrap_or("the review comment".to_owned());
    let blocks = matches!(
        verdict.conclusion,
        Conclusion::ChangesRequested | Conclusion::Rejected
    ) && verdict.cleared_by.is_none();
    match (verdict.advisory, blocks) {
        (true, _) => {
            format!(
                "fs-review gives advice here, and asks for no changes. See {link} for every finding."
            )
        }
        (_, true) => format!(
            "fs-review requests changes to this commit. See {link} for what must be fixed now, and how to disagree."
        ),
        _ if verdict.status() == StatusState::Success => {
            format!("fs-review does not block this change. See {link} for the details.")
        }
        _ => format!("fs-review has not passed this change yet. See {link} for who must do what."),
    }
}

/// Why our approval is withdrawn from a change that is still green. `None` if the verdict has no such reason.
pub fn approval_withdrawn(verdict: &Verdict) -> Option<String> {
    let why = why_no_approval(verdict.no_approval.as_ref()?, code)?;
    Some(format!("fs-review withdrew its approval, because {why}."))
}

/// The findings for the body of a change request, folded, with a blank line after them. Empty if there is no room.
pub fn findings_block(report: &Report, pull: &PullContext, max_bytes: usize) -> String {
    let max_bytes = max_bytes.saturating_sub(FINDINGS_START.len() + FINDINGS_END.len());
    let list = fitted(report, max_bytes, |room| {
        findings(report, Audience::Forge(pull), room).unwrap_or_default()
    });
    if list.is_empty() {
        return list;
    }
    format!("{FINDINGS_START}{list}{FINDINGS_END}")
}

/// A review's body without its `findings_block`.
pub fn without_findings_block(body: &str) -> String {
    match body
        .split_once(FINDINGS_START)
        .zip(body.rsplit_once(FINDINGS_END))
    {
        Some(((before, _), (_, after))) => format!("{before}{after}"),
        None => body.to_owned(),
    }
}

/// Says what to do about the change request that fullsend's review agent left.
pub fn old_change_request(login: &str) -> String {
    format!(
        "{OLD_CHANGE_REQUEST} {} requested changes, and fs-review does not lift another account's request. It can \
         block the merge whatever this review says. Someone with write permission can remove it with \"Dismiss \
         review\" in the merge box.",
        code(login)
    )
}

/// The reply that closes a finding's thread. An open finding has moved to another thread.
pub fn closing_reply(finding: &Finding, head: &Oid) -> String {
    let reason = |text: &str| inert::line(text, REASON_CHARS);
    match &finding.status {
        Status::Fixed(commit) => {
            format!("Fixed as of {}.", commit.as_ref().unwrap_or(head).short())
        }
        Status::Withdrawn(why) => format!("Withdrawn as of {}. {}", head.short(), reason(why)),
        Status::Rebutted(it) => format!(
            "Withdrawn as of {}. {}",
            head.short(),
            reason(&it.reasoning)
        ),
        Status::Exempt(why) => format!("Exempt as of {}: {}", head.short(), reason(why)),
        Status::Dismissed(dismissal) => format!(
            "Dismissed by {}. {}",
            code(&dismissal.by),
            reason(&dismissal.reason)
        ),
        Status::Open | Status::Unlocated => format!(
            "Partly fixed as of {}. What remains is at {}.",
            head.short(),
            code(&finding.place())
        ),
    }
    .trim_end()
    .to_owned()
}

pub fn gave_up_comment(head: &Oid, reason: &str) -> String {
    format!(
        "fs-review gave up on {} after {MAX_TRIES} tries. Push again, or comment `/fs-review`.\n\n{}",
        head.short(),
        inert::code_block(&inert::plain(reason))
    )
}

pub fn status_refused_comment(head: &Oid, reason: &str) -> String {
    format!(
        "fs-review reviewed {}, but could not report that to the pipeline. It gives no approval until it can.\n\n{}",
        head.short(),
        inert::code_block(&inert::plain(reason))
    )
}

pub fn tests_comment(command: &str, summary: &str, output_tail: &str) -> String {
    let output = inert::plain(&anstream::adapter::strip_str(output_tail).to_string());
    let start = output
        .char_indices()
        .rev()
        .nth(OUTPUT_CHARS)
        .map_or(0, |(at, _)| at);
    let lead = format!(
        "## Tests\n\n{}: {}",
        code(command),
        inert::line(summary, 400)
    );
    if output.trim().is_empty() {
        lead
    } else {
        format!("{lead}\n\n{}", inert::code_block(&output[start..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        policy::Facts,
        record::Outcome,
        render::testing::{
            assert_inert, covering, hostile_review, hostile_text, pull, report, report_with, review,
        },
        store::result_v1::Review,
    };

    #[test]
    fn statuses_say_why() {
        let status = |review| status_description(&report(review), &pull());
        assert_eq!(
            status(review()),
            "changes requested: 1 blocking finding, and 1 for a person to judge. The author must push a fix, or say why the finding is wrong."
        );
        assert_eq!(
            status(Review {
                skipped: Some("a bot's change".into()),
                ..review()
            }),
            "skipped: a bot's change"
        );
        assert_eq!(
            status(covering(&[("a.lock", Outcome::Skipped, "")])),
            "nothing to review: no source file changed"
        );

        let cleared = |decision| {
            status_description(
                &report_with(
                    covering(&[("a", Outcome::Unread, "")]),
                    Facts {
                        decisions: vec![decision],
                        ..Facts::default()
                    },
                    Vec::new(),
                ),
                &PullContext::default(),
            )
        };
        assert_eq!(
            cleared(Clearance::Approval {
                by: "maintainer".into()
            }),
            "approved by maintainer after a manual review"
        );
        let long = cleared(Clearance::Override {
            by: "maintainer".into(),
            reason: "🔥\n".repeat(99),
        });
        assert!(
            long.starts_with("overridden by maintainer: \u{fffd} "),
            "{long}"
        );
        assert_eq!(long.chars().count(), STATUS_CHARS);
    }

    #[test]
    fn test_output_keeps_its_end_and_loses_its_colours() {
        let comment = tests_comment(
            "make test",
            "failed",
            &format!("{}\n\x1b[31mFAILED\x1b[0m\n", "a ".repeat(9000)),
        );
        assert!(
            comment.len() < 7000 && comment.ends_with("\nFAILED\n```"),
            "{comment}"
        );
    }

    #[test]
    fn comments_are_inert() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let finding = hostile_review(&mut random).into_review().findings.remove(0);
            let head = review().head_sha.unwrap();
            assert_inert(&closing_reply(
                &Finding {
                    status: Status::Withdrawn(hostile_text(&mut random)),
                    ..finding
                },
                &head,
            ));
            let [command, summary, output] = [(); 3].map(|()| hostile_text(&mut random));
            assert_inert(&tests_comment(&command, &summary, &output));
        }
    }
}
