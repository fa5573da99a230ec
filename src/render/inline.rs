//! Renders the comment that starts a finding's thread, and the reply that shows the finding again.

use itertools::Itertools;
use similar::{Algorithm, capture_diff_slices};

use super::{
    audience::PullContext,
    blocks::{after, paragraphs},
    disagree,
    effect::Effect,
    finding_parts::{byline, lead, place, why},
    inert,
    links::link,
    title::heading,
};
use crate::{findings::Finding, forge::Suggestions, git::Oid, policy::Verdict};

const INLINE_CHARS: usize = 3000;
const SUGGESTION_BYTES: usize = 16_000;
/// The number of lines above the commented line that a suggestion on GitLab can replace.
const MAX_OFFSET: u32 = 100;

/// Where a finding's comment is shown.
#[derive(Clone, Copy)]
pub enum Position {
    /// On the finding's lines. It has the forge's suggestion style if the replacement can be applied there.
    OnLines(Option<Suggestions>),
    /// Somewhere else, so the comment names the file and line.
    Elsewhere,
}

/// Returns the comment that starts a finding's thread.
pub fn inline_comment(
    finding: &Finding,
    verdict: &Verdict,
    pull: &PullContext,
    position: Position,
) -> String {
    let (place, suggestion) = match position {
        Position::OnLines(style) => (
            None,
            style.and_then(|style| suggestion_block(finding, style, pull)),
        ),
        Position::Elsewhere => {
            let url = pull.links.code(finding);
            let linked = |place: String| url.and_then(|url| link(&place, &url)).unwrap_or(place);
            (place(finding).map(linked), None)
        }
    };
    paragraphs([
        Some(statement(finding, verdict, place)),
        suggestion,
        why(finding),
        disagree::in_thread(finding, verdict, pull),
        Some(format!("fs-review · {}", byline(finding, []))),
    ])
}

/// Returns the reply for a finding that is open again, or whose severity has changed.
///
/// `open_copy` is the finding as its thread shows it, or `None` if the thread shows it as closed.
pub fn open_reply(
    finding: &Finding,
    open_copy: Option<&Finding>,
    verdict: &Verdict,
    head: &Oid,
) -> String {
    let what_changed = match open_copy {
        None => "Open again",
        Some(copy) if finding.rank() > copy.rank() => "More severe",
        Some(_) => "Less severe",
    };
    paragraphs([
        Some(format!("{what_changed} as of {}.", head.short())),
        Some(statement(finding, verdict, place(finding))),
        why(finding),
        Some(byline(finding, [])),
    ])
}

/// Returns the paragraphs that say whether the finding blocks, what is wrong, and how to fix it.
fn statement(finding: &Finding, verdict: &Verdict, place: Option<String>) -> String {
    let text = |text: &str| inert::prose(text, INLINE_CHARS);
    let remediation = finding.remediation.as_deref().map(text);
    let category = inert::word(&finding.category);
    paragraphs([
        Some(lead(
            Effect::of(finding, verdict),
            heading(finding).as_deref(),
        )),
        place,
        Some(format!("**[{}]** {category}", finding.severity)),
        Some(text(&finding.description)),
        remediation
            .filter(|text| !text.is_empty())
            .map(|text| after("**Suggested fix:**", &text)),
    ])
}

/// Returns the finding's replacement in the forge's suggestion syntax, or `None` if it cannot be offered.
fn suggestion_block(finding: &Finding, style: Suggestions, pull: &PullContext) -> Option<String> {
    let replacement = finding.replacement.as_deref()?;
    let replacement = replacement.strip_suffix('\n').unwrap_or(replacement);
    let lines = finding.lines()?;
    let above = lines.end() - lines.start();
    let changes_nothing = replacement == finding.quote.trim_end_matches('\n');
    if finding.removed || changes_nothing || replacement.len() > SUGGESTION_BYTES {
        return None;
    }
    match style {
        Suggestions::ForRange => inert::exact_code_block("suggestion", replacement),
        Suggestions::WithOffsets if above > MAX_OFFSET => None,
        Suggestions::WithOffsets => {
            inert::exact_code_block(&format!("suggestion:-{above}+0"), replacement)
        }
        Suggestions::Unsupported => diff_block(finding, replacement, pull),
    }
}

/// Shows a replacement as a diff, with the command that applies it.
fn diff_block(finding: &Finding, replacement: &str, pull: &PullContext) -> Option<String> {
    let old = finding.quote.lines().collect_vec();
    let new = replacement.lines().collect_vec();
    let edits = capture_diff_slices(Algorithm::Myers, &old, &new);
    let diff = edits
        .iter()
        .flat_map(|edit| edit.iter_changes(&old, &new))
        .map(|change| format!("{}{}", change.tag(), change.value()))
        .join("\n");
    Some(format!(
        "{}\n\nTo apply this, run `fs-review fix {} --pr {}` on the branch.",
        inert::exact_code_block("diff", &diff)?,
        inert::word(&finding.id),
        inert::word(pull.url.rsplit('/').next()?)
    ))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        record::{Label, Severity},
        render::testing::{
            assert_only_our_markup, explained_finding, finding, hostile_review, pull, report_of,
            review,
        },
    };

    const ON_LINES: Position = Position::OnLines(Some(Suggestions::ForRange));

    fn comment(finding: Finding, position: Position) -> String {
        let verdict = report_of(vec![finding.clone()]).verdict;
        inline_comment(&finding, &verdict, &pull(), position)
    }

    fn suggest(replacement: &str, style: Suggestions) -> Option<String> {
        let finding = Finding {
            replacement: Some(replacement.into()),
            end_line: Some(4),
            ..finding()
        };
        suggestion_block(&finding, style, &pull())
    }

    #[test]
    fn a_forge_without_suggestions_gets_a_diff() {
        let finding = Finding {
            quote: "keep\nold".into(),
            replacement: Some("keep\nnew\n".into()),
            ..finding()
        };
        let block = suggestion_block(&finding, Suggestions::Unsupported, &pull()).unwrap();
        assert!(
            block.starts_with("```diff\n keep\n-old\n+new\n```\n"),
            "{block}"
        );
        assert!(block.contains(&format!("`fs-review fix {} --pr 7`", finding.id)));
    }

    #[test]
    fn inline_comments() {
        let low = Finding {
            severity: Severity::Low,
            ..finding()
        };
        let question = Finding {
            label: Label::Question,
            category: "security".into(),
            ..finding()
        };
        let comments = [
            comment(explained_finding(), ON_LINES),
            comment(low, Position::OnLines(None)),
            comment(question, Position::Elsewhere),
        ];
        insta::assert_snapshot!(comments.join("\n\n=====\n\n"));
    }

    #[test]
    fn a_finding_that_is_open_again_says_that_it_blocks() {
        let verdict = report_of(vec![finding()]).verdict;
        let reply = open_reply(&finding(), None, &verdict, &review().head_sha.unwrap());
        assert!(reply.starts_with("Open again as of aaaaaaa.\n\n**Blocks merging**"));
    }

    #[test]
    fn suggestions_are_exact() {
        assert_eq!(
            suggest("```sh\n// @a <b>\n```\n", Suggestions::ForRange).unwrap(),
            "````suggestion\n```sh\n// @a <b>\n```\n````"
        );
        assert_eq!(
            suggest("", Suggestions::WithOffsets).unwrap(),
            "```suggestion:-2+0\n```"
        );
    }

    #[rstest]
    fn a_suggestion_that_is_unsafe_or_changes_nothing_is_dropped(
        #[values("/close", "a\r\nb", "<!-- fullsend:review-agent -->", "\u{202e}", &finding().quote)]
        replacement: &str,
    ) {
        assert_eq!(suggest(replacement, Suggestions::WithOffsets), None);
    }

    #[test]
    fn every_field_of_a_finding_is_escaped() {
        let mut random = fastrand::Rng::with_seed(7);
        let head = review().head_sha.unwrap();
        for _ in 0..500 {
            let finding = hostile_review(&mut random).into_review().findings.remove(0);
            let verdict = report_of(vec![finding.clone()]).verdict;
            assert_only_our_markup(&open_reply(&finding, None, &verdict, &head));
            assert_only_our_markup(&comment(finding.clone(), ON_LINES));
            assert_only_our_markup(&comment(finding, Position::Elsewhere));
        }
    }
}
