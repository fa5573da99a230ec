//! The short texts that go on a pull request besides the sticky comment.

use itertools::Itertools;

use super::{
    headline::Headline,
    inert::{self, code},
    markdown::{after, byline, findings, fitted},
};
use crate::{
    findings::{Finding, NO_FILE, Status},
    git::Oid,
    policy::{Clearance, Conclusion, MAX_TRIES, Report, Verdict},
};

/// Starts the status of an advisory review.
pub const ADVISORY: &str = "[advisory] ";
/// The status from the begin phase until there is a verdict.
pub const REVIEWING: &str = "Reviewing";
/// The body of the change request that replaces an approval which we may not dismiss.
pub const APPROVAL_REPLACED: &str = "My earlier approval no longer holds, and this repository does not let me dismiss it. This review replaces it until the change is approved again.";
/// Starts the paragraph about fullsend's change request.
pub const OLD_CHANGE_REQUEST: &str = "**An earlier change request still stands.**";

const FINDINGS_START: &str = "<details>\n<summary>The findings at this review</summary>\n\n";
const FINDINGS_END: &str = "\n\n</details>\n\n";

const STATUS_CHARS: usize = 140;
const INLINE_CHARS: usize = 3000;
const SUGGESTION_BYTES: usize = 16_000;
const REASON_CHARS: usize = 600;
const OUTPUT_CHARS: usize = 6000;
/// How far GitLab lets a suggestion reach from the commented line.
const MAX_OFFSET: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SuggestionStyle {
    /// The comment is on the finding's last line, and the fence says how many lines above it are replaced too.
    pub offsets: bool,
}

/// `name_place` is for a comment that is not attached to the finding's lines.
pub fn inline_comment(
    finding: &Finding,
    blocking: bool,
    suggestion: Option<SuggestionStyle>,
    name_place: bool,
) -> String {
    let text = |text: &str| inert::markdown(&inert::clip(&inert::plain(text), INLINE_CHARS));
    let remediation = finding
        .remediation
        .as_deref()
        .map(text)
        .filter(|text| !text.is_empty());
    let blocks = [
        (name_place && finding.file != NO_FILE).then(|| code(&finding.place())),
        Some(format!(
            "**[{}]** {}",
            finding.severity,
            inert::word(&finding.category)
        )),
        Some(text(&finding.description)),
        remediation.map(|remediation| after("**Suggested fix:**", &remediation)),
        suggestion.and_then(|style| suggestion_block(finding, style)),
        Some(byline(finding, blocking, None)),
    ];
    blocks
        .into_iter()
        .flatten()
        .filter(|block| !block.is_empty())
        .join("\n\n")
}

fn suggestion_block(finding: &Finding, style: SuggestionStyle) -> Option<String> {
    let replacement = finding.replacement.as_deref()?;
    let replacement = replacement.strip_suffix('\n').unwrap_or(replacement);
    let lines = finding.lines()?;
    let above = lines.end() - lines.start();
    let changes_nothing = replacement == finding.quote.trim_end_matches('\n');
    if finding.removed
        || changes_nothing
        || replacement.len() > SUGGESTION_BYTES
        || (style.offsets && above > MAX_OFFSET)
    {
        return None;
    }
    let info = if style.offsets {
        format!("suggestion:-{above}+0")
    } else {
        "suggestion".to_owned()
    };
    inert::exact_code_block(&info, replacement)
}

pub fn status_description(report: &Report) -> String {
    let verdict = &report.verdict;
    let headline = Headline::of(report);
    let text = match (&verdict.shared_head, &verdict.cleared_by) {
        (Some(other), _) => format!(
            "#{} has the same head commit, and has not passed. When it has, or is closed, run this job again",
            other.number
        ),
        (_, Some(Clearance::Override { by, reason })) => format!("overridden by {by}: {reason}"),
        (_, Some(Clearance::Approval { by })) => format!("approved by {by} after a manual review"),
        _ => format!("{}: {}", headline.title.to_lowercase(), headline.why),
    };
    let prefix = if verdict.advisory { ADVISORY } else { "" };
    // GitHub refuses a description with a character outside the Basic Multilingual Plane.
    let text =
        inert::one_line(&text).replace(|character: char| character.len_utf8() == 4, "\u{fffd}");
    inert::clip(&format!("{prefix}{text}"), STATUS_CHARS).into_owned()
}

/// The body of the forge's own review, which points to the sticky comment.
pub fn review_body(verdict: &Verdict, sticky_url: &str) -> String {
    let link = match url::Url::parse(sticky_url) {
        Ok(url) => format!(
            "[the review]({})",
            url.as_str().replace('(', "%28").replace(')', "%29")
        ),
        Err(_) => "the review comment".to_owned(),
    };
    let blocks = matches!(
        verdict.conclusion,
        Conclusion::ChangesRequested | Conclusion::Rejected
    ) && verdict.cleared_by.is_none();
    match (verdict.advisory, blocks) {
        (true, _) => {
            format!("This review is advice, and asks for no changes. See {link} for every finding.")
        }
        (_, true) => format!("This change cannot merge as it is. See {link} for why."),
        _ => format!("See {link} for the verdict and every finding."),
    }
}

/// The findings for the body of a change request, folded, with a blank line after them. Empty if there is no room.
pub fn findings_block(report: &Report, max_bytes: usize) -> String {
    let max_bytes = max_bytes.saturating_sub(FINDINGS_START.len() + FINDINGS_END.len());
    let list = fitted(report, max_bytes, |room| {
        findings(report, room).unwrap_or_default()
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

/// The reply for a finding that is open again, or whose severity is no longer that of the open copy in its thread.
pub fn open_reply(finding: &Finding, open_copy: Option<&Finding>, head: &Oid) -> String {
    let news = match open_copy {
        None => "Open again",
        Some(copy) if finding.rank() > copy.rank() => "More severe",
        Some(_) => "Less severe",
    };
    format!(
        "{news} as of {}: {}",
        head.short(),
        inline_comment(finding, false, None, true)
    )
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
    use rstest::rstest;

    use super::*;
    use crate::{
        policy::Facts,
        record::Outcome,
        render::testing::{
            assert_inert, covering, finding, hostile_review, hostile_text, report, report_with,
            review,
        },
        store::result_v1::Review,
    };

    fn suggest(replacement: &str, offsets: bool) -> Option<String> {
        let finding = Finding {
            replacement: Some(replacement.into()),
            end_line: Some(4),
            ..finding()
        };
        suggestion_block(&finding, SuggestionStyle { offsets })
    }

    #[test]
    fn an_inline_comment() {
        insta::assert_snapshot!(inline_comment(
            &finding(),
            true,
            Some(SuggestionStyle { offsets: false }),
            true
        ));
    }

    #[test]
    fn suggestions_are_exact() {
        assert_eq!(
            suggest("```sh\n// @a <b>\n```\n", false).unwrap(),
            "````suggestion\n```sh\n// @a <b>\n```\n````"
        );
        assert_eq!(suggest("", true).unwrap(), "```suggestion:-2+0\n```");
    }

    #[rstest]
    fn a_suggestion_that_is_unsafe_or_idle_is_dropped(
        #[values("/close", "a\r\nb", "<!-- fullsend:review-agent -->", "\u{202e}", &finding().quote)]
        replacement: &str,
    ) {
        assert_eq!(suggest(replacement, true), None);
    }

    #[test]
    fn statuses_say_why() {
        let status = |review| status_description(&report(review));
        assert_eq!(status(review()), "changes requested: 1 blocking finding");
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
            status_description(&report_with(
                covering(&[("a", Outcome::Unread, "")]),
                Facts {
                    decisions: vec![decision],
                    ..Facts::default()
                },
                Vec::new(),
            ))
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
            let style = Some(SuggestionStyle {
                offsets: random.bool(),
            });
            let finding = hostile_review(&mut random).into_review().findings.remove(0);
            let head = review().head_sha.unwrap();
            assert_inert(&inline_comment(&finding, true, style, true));
            assert_inert(&open_reply(&finding, None, &head));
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
