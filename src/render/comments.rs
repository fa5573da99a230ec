//! The short texts that go on a pull request besides the sticky comment.

use itertools::Itertools;

use super::{
    Extras,
    inert::{self, code},
    markdown::{after, byline},
    summary,
};
use crate::{
    git::Oid,
    record::{Action, Finding, NO_FILE, Review},
};

const STATUS_CHARS: usize = 140;
const INLINE_CHARS: usize = 3000;
const SUGGESTION_BYTES: usize = 16_000;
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
        Some(byline(finding, None)),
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

pub fn status_description(review: &Review, extras: &Extras) -> String {
    let verdict = summary::verdict(review, extras.advisory);
    let text = match (extras.overridden, extras.approved_by) {
        (Some(overridden), _) => format!("overridden by {}: {}", overridden.by, overridden.reason),
        (None, Some(by)) if review.action == Action::Comment => {
            format!("approved by {by} after a manual review")
        }
        _ => format!("{}: {}", verdict.title.to_lowercase(), verdict.why),
    };
    let prefix = if extras.advisory { "[advisory] " } else { "" };
    // GitHub refuses a description with a character outside the Basic Multilingual Plane.
    let text =
        inert::one_line(&text).replace(|character: char| character.len_utf8() == 4, "\u{fffd}");
    inert::clip(&format!("{prefix}{text}"), STATUS_CHARS).into_owned()
}

/// The body of the forge's own review, which points to the sticky comment.
pub fn review_body(review: &Review, sticky_url: &str) -> String {
    let link = match url::Url::parse(sticky_url) {
        Ok(url) => format!(
            "[the review]({})",
            url.as_str().replace('(', "%28").replace(')', "%29")
        ),
        Err(_) => "the review comment".to_owned(),
    };
    match review.action {
        Action::RequestChanges | Action::Reject => {
            format!("This change cannot merge as it is. See {link} for why.")
        }
        Action::Approve | Action::Comment | Action::Failure => {
            format!("See {link} for the verdict and every finding.")
        }
    }
}

pub fn fixed_reply(head: &Oid) -> String {
    format!("Fixed as of {}.", head.short())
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
        record::{Outcome, Override},
        render::testing::{assert_inert, covering, finding, hostile_review, hostile_text, review},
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
        let status = |review: &Review| status_description(review, &Extras::default());
        assert_eq!(status(&review()), "changes requested: 1 blocking finding");
        assert_eq!(
            status(&Review {
                skipped: Some("a bot's change".into()),
                ..review()
            }),
            "skipped: a bot's change"
        );
        let lockfile = Review {
            action: Action::Approve,
            complete: true,
            ..covering(&[("a.lock", Outcome::Skipped, "")])
        };
        assert_eq!(
            status(&lockfile),
            "nothing to review: no source file changed"
        );

        let approved = Extras {
            approved_by: Some("maintainer"),
            ..Extras::default()
        };
        let manual = Review {
            action: Action::Comment,
            ..review()
        };
        assert_eq!(
            status_description(&manual, &approved),
            "approved by maintainer after a manual review"
        );

        let head = review().head_sha.unwrap();
        let overridden = Override {
            head,
            target: "main".into(),
            by: "maintainer".into(),
            reason: "🔥\n".repeat(99),
        };
        let long = status_description(
            &review(),
            &Extras {
                advisory: true,
                overridden: Some(&overridden),
                ..approved
            },
        );
        assert!(
            long.starts_with("[advisory] overridden by maintainer: \u{fffd} "),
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
            assert_inert(&inline_comment(
                &hostile_review(&mut random).findings[0],
                style,
                true,
            ));
            let [command, summary, output] = [(); 3].map(|()| hostile_text(&mut random));
            assert_inert(&tests_comment(&command, &summary, &output));
        }
    }
}
