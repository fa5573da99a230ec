//! The text of our native reviews, of the replies that close threads, and of other short comments.

use super::{
    approval::why_no_approval,
    audience::{Audience, PullContext},
    fit::render_to_fit,
    inert::{self, code},
    links::link,
    markdown::findings,
};
use crate::{
    findings::{Finding, Status},
    forge::StatusState,
    git::Oid,
    policy::{Conclusion, MAX_TRIES, Report, Verdict},
};

/// The body of the change request that replaces our approval if we may not dismiss it.
pub const APPROVAL_REPLACED: &str = "The earlier approval of fs-review no longer holds, and this repository does not let fs-review dismiss it. This review replaces it until the change is approved again.";
/// The start of the paragraph about fullsend's change request.
pub const OLD_CHANGE_REQUEST: &str = "**An earlier change request still stands.**";

const FINDINGS_START: &str = "<details>\n<summary>The findings at this review</summary>\n\n";
const FINDINGS_END: &str = "\n\n</details>\n\n";

const REASON_CHARS: usize = 600;
const OUTPUT_CHARS: usize = 6000;

/// Returns the body of a native review, which links to the sticky comment.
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

/// Returns the reason why we withdraw our approval from a change that is still green, if the verdict has one.
pub fn approval_withdrawn(verdict: &Verdict) -> Option<String> {
    let why = why_no_approval(verdict.no_approval.as_ref()?, code)?;
    Some(format!("fs-review withdrew its approval, because {why}."))
}

/// Returns the folded list of findings for the body of a change request, followed by a blank line.
///
/// It is empty if it does not fit in `max_bytes`.
pub fn findings_block(report: &Report, pull: &PullContext, max_bytes: usize) -> String {
    let max_bytes = max_bytes.saturating_sub(FINDINGS_START.len() + FINDINGS_END.len());
    let list = render_to_fit(report, max_bytes, |limits| {
        findings(report, Audience::Forge(pull), limits).unwrap_or_default()
    });
    if list.is_empty() {
        return list;
    }
    format!("{FINDINGS_START}{list}{FINDINGS_END}")
}

/// Removes the `findings_block` from a review's body.
pub fn without_findings_block(body: &str) -> String {
    match body
        .split_once(FINDINGS_START)
        .zip(body.rsplit_once(FINDINGS_END))
    {
        Some(((before, _), (_, after))) => format!("{before}{after}"),
        None => body.to_owned(),
    }
}

/// Returns the paragraph that says how to remove the change request of fullsend's review agent.
pub fn old_change_request(login: &str) -> String {
    format!(
        "{OLD_CHANGE_REQUEST} {} requested changes, and fs-review does not lift another account's request. It can \
         block the merge whatever this review says. Someone with write permission can remove it with \"Dismiss \
         review\" in the merge box.",
        code(login)
    )
}

/// Returns the reply that closes a finding's thread. If the finding is still open, it has moved to another thread.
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

/// Returns the comment that says that polls have stopped trying to review `head`.
pub fn gave_up_comment(head: &Oid, reason: &str) -> String {
    format!(
        "fs-review gave up on {} after {MAX_TRIES} tries. Push again, or comment `/fs-review`.\n\n{}",
        head.short(),
        inert::code_block(&inert::plain(reason))
    )
}

/// Returns the comment that says that the forge refused the status of `head`.
pub fn status_refused_comment(head: &Oid, reason: &str) -> String {
    format!(
        "fs-review reviewed {}, but could not report that to the pipeline. It gives no approval until it can.\n\n{}",
        head.short(),
        inert::code_block(&inert::plain(reason))
    )
}

/// Returns the comment of `fs-review tests`, with the end of the command's output.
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
    use crate::render::testing::{assert_inert, hostile_review, hostile_text, review};

    #[test]
    fn test_output_is_cut_to_its_end_and_has_no_colours() {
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
            let command = hostile_text(&mut random);
            let summary = hostile_text(&mut random);
            let output = hostile_text(&mut random);
            assert_inert(&tests_comment(&command, &summary, &output));
        }
    }
}
