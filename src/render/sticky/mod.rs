//! Renders the sticky comment: markers, the review, a prompt for a coding agent, the state, and earlier reviews.

mod parse;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::parse::{ParsedSticky, parse_sticky};
use super::{
    audience::Audience,
    fit::render_to_fit,
    inert,
    markdown::{agent_prompt, markdown, markdown_within},
};
use crate::policy::Report;

const MARKER: &str = "<!-- fullsend:review-agent -->";
const NAME_PREFIX: &str = "<!-- fs-review:name:";
const STATE_PREFIX: &str = "<!-- fs-review:state:";
const PROMPT_START: &str = "<!-- fs-review:prompt -->";
const HISTORY_START: &str = "<!-- sticky:history-start -->";
const HISTORY_END: &str = "<!-- sticky:history-end -->";
const NAME_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The content of the sticky comment.
#[derive(Clone, Copy)]
pub struct Sticky<'a> {
    pub report: &'a Report,
    pub audience: Audience<'a>,
    /// The job's name, which separates it from other jobs on the same pull request.
    pub name: Option<&'a str>,
    /// A paragraph below the review.
    pub notice: Option<&'a str>,
    /// The line that holds the state.
    pub hidden: &'a str,
    /// Earlier reviews, the newest first.
    pub history: &'a [String],
    pub max_bytes: usize,
}

/// Renders the comment within its size. Earlier reviews are dropped first, and then the prompt for a coding agent.
pub fn sticky(sticky: Sticky) -> String {
    let head = sticky
        .report
        .review
        .revision
        .diff
        .head
        .as_ref()
        .map(|head| format!("<!-- **Head SHA:** {head} -->\n"));
    let name = sticky.name.map(|name| {
        format!(
            "{NAME_PREFIX}{} -->\n",
            utf8_percent_encode(name, NAME_ESCAPES)
        )
    });
    let header = format!(
        "{MARKER}\n{}{}",
        head.unwrap_or_default(),
        name.unwrap_or_default()
    );
    let footer = |prompt: &str| {
        [sticky.notice.unwrap_or_default(), prompt, sticky.hidden]
            .into_iter()
            .filter(|block| !block.is_empty())
            .map(|block| format!("\n\n{block}"))
            .join("")
    };
    let with_prompt = agent_prompt(sticky.report, sticky.audience).map(|prompt| {
        let review = markdown(sticky.report, sticky.audience);
        let footer = footer(&format!("{PROMPT_START}\n{prompt}"));
        format!("{header}{}{footer}", review.trim_end())
    });
    let without_prompt = || {
        let footer = footer("");
        let available = sticky.max_bytes.saturating_sub(header.len() + footer.len());
        let review = render_to_fit(sticky.report, available, |limits| {
            markdown_within(sticky.report, sticky.audience, limits)
        });
        format!("{header}{review}{footer}")
    };
    let mut body = with_prompt
        .filter(|body| body.len() <= sticky.max_bytes)
        .unwrap_or_else(without_prompt);
    for (index, earlier) in sticky.history.iter().enumerate() {
        let entry = history_entry(index, earlier);
        if body.len() + entry.len() > sticky.max_bytes {
            break;
        }
        body.push_str(&entry);
    }
    body.truncate(body.floor_char_boundary(sticky.max_bytes));
    body
}

fn history_entry(index: usize, earlier: &str) -> String {
    let number = if index == 0 {
        String::new()
    } else {
        format!(" ({})", index + 1)
    };
    // We did not escape the text of fullsend's comment or of a person's edit. GitLab runs quick actions on every edit.
    let earlier = inert::escape_commands(earlier.replace('\r', "").trim());
    format!(
        "\n\n<details>\n<summary>Previous run{number}</summary>\n\n{HISTORY_START}\n{earlier}\n{HISTORY_END}\n\n</details>"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        render::testing::{explained_finding, finding, hostile_review, pull, report, review},
        store::result_v1::{Finding, Review},
    };

    const HIDDEN: &str = "<!-- fs-review:state:1:abc -->";

    fn render(review: &Review, history: &[String], max_bytes: usize) -> String {
        render_for(Audience::Local, review, history, max_bytes)
    }

    fn render_for(
        audience: Audience,
        review: &Review,
        history: &[String],
        max_bytes: usize,
    ) -> String {
        sticky(Sticky {
            report: &report(review.clone()),
            audience,
            name: Some("a b-->"),
            notice: None,
            hidden: HIDDEN,
            history,
            max_bytes,
        })
    }

    #[test]
    fn the_layout_is_fullsends() {
        let review = Review {
            head_sha: review().head_sha,
            skipped: Some("a draft".into()),
            ..Review::default()
        };
        insta::assert_snapshot!(render(&review, &["second".into(), "first".into()], 65_000));
    }

    #[test]
    fn a_comment_with_hostile_text_parses_back_to_its_parts() {
        let mut random = fastrand::Rng::with_seed(3);
        let pull = pull();
        let audience = Audience::Forge(&pull);
        for _ in 0..100 {
            let review = hostile_review(&mut random);
            let visible = markdown(&report(review.clone()), audience)
                .trim()
                .to_owned();
            let history = vec![visible.clone(), "older".to_owned()];
            let body = render_for(audience, &review, &history, 65_000);
            let head = review.head_sha.as_ref().map(ToString::to_string);
            let expected = ParsedSticky {
                name: Some("a b-->".into()),
                head,
                visible,
                hidden: Some(HIDDEN.into()),
                history,
            };
            assert_eq!(
                parse_sticky(&body.replace('\n', "\r\n")).as_ref(),
                Some(&expected)
            );
            assert_eq!(parse_sticky(&body), Some(expected));
        }
    }

    #[test]
    fn the_prompt_is_dropped_after_the_history_and_before_the_review() {
        let pull = pull();
        let history = ["earlier".to_owned()];
        let render = |max_bytes| render_for(Audience::Forge(&pull), &review(), &history, max_bytes);
        let no_history = render(render(65_000).len() - 1);
        let no_prompt = render(no_history.len() - 1);
        assert!(no_history.contains("coding agent") && !no_history.contains("earlier"));
        assert!(!no_prompt.contains("coding agent"));
        let visible = |body| parse_sticky(body).unwrap().visible;
        assert_eq!(visible(&no_history), visible(&no_prompt));
    }

    #[test]
    fn a_long_comment_drops_history_then_shortens_descriptions_then_drops_findings() {
        let long = Finding {
            title: "A title".into(),
            description: "é".repeat(900),
            ..(&finding()).into()
        };
        let review = Review {
            findings: vec![long; 20],
            ..review()
        };
        let history = ["n".repeat(5000), "o".repeat(5000)];
        let shown = |max_bytes| {
            let body = render(&review, &history, max_bytes);
            assert!(body.len() <= max_bytes);
            let parsed = parse_sticky(&body).unwrap();
            assert_eq!(parsed.hidden.as_deref(), Some(HIDDEN));
            (
                parsed.history.len(),
                parsed.visible.contains('…'),
                parsed.visible.matches("Remediation").count(),
            )
        };
        assert_eq!(
            [65_000, 49_000, 15_000, 400].map(shown),
            [(2, false, 20), (1, false, 20), (0, true, 20), (0, false, 0)]
        );
        let (_, _, kept) = shown(4000);
        assert!(
            kept > 0
                && render(&review, &[], 4000).contains(&format!("for {} more findings", 20 - kept))
        );
        assert!(
            (0..300)
                .step_by(37)
                .all(|max_bytes| render(&review, &history, max_bytes).len() <= max_bytes)
        );
    }

    #[test]
    fn the_why_block_is_dropped_before_a_description_is_shortened() {
        let review = Review {
            findings: vec![(&explained_finding()).into()],
            ..review()
        };
        let whole = render(&review, &[], 65_000);
        let shorter = render(&review, &[], whole.len() - 1);
        assert!(whole.contains(">Why<") && !shorter.contains(">Why<"));
        assert!(shorter.contains(&finding().description), "{shorter}");
    }

    #[test]
    fn nested_legacy_history_is_flattened() {
        let body = format!(
            "{MARKER}\n<!-- **Head SHA:** abcdef1 -->\nnow\n\n<details>\n<summary>Previous run</summary>\n\n\
             <!-- **Head SHA:** 1234567 -->\nsecond\n\n<details>\n<summary>Previous run</summary>\n\nfirst\n\n</details>\n\n</details>"
        );
        let history = vec!["second".into(), "first".into()];
        let expected = ParsedSticky {
            head: Some("abcdef1".into()),
            visible: "now".into(),
            history,
            ..Default::default()
        };
        assert_eq!(parse_sticky(&body), Some(expected));
        assert_eq!(parse_sticky(&format!("As it said:\n{body}")), None);
    }

    #[test]
    fn quick_actions_in_the_history_are_escaped() {
        assert!(render(&review(), &["/close".into()], 65_000).contains("\n\\/close\n"));
    }
}
