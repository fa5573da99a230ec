//! The entry of the fuzz target in `.fuzz`. Tests compile it too, so that it keeps up with the parsers.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    change,
    model::repair,
    redact,
    render::inert,
    review::code::SearchableLines,
    store,
    tracker::{criteria, jira_markup, links},
    trigger::command,
};

/// Feeds one input to every parser that we wrote, and panics if a result is unsafe to show.
pub fn fuzz(bytes: &[u8]) {
    if let Ok(mut change) = change::Change::from_patch(bytes) {
        redact::mask_change(&mut change);
    }
    let text = String::from_utf8_lossy(bytes);
    command::parse(&text);
    criteria::find(&text, &crate::tracker::Headings::new(&[]));
    jira_markup::to_markdown(&text);
    let pull = links::PullTexts {
        title: &text,
        description: &text,
        branch: &text,
        project: "acme/shop",
        url: "https://forge.example/acme/shop/pull/1",
        title_links_issues: true,
    };
    links::find(&pull, |_, _| {
        Some(crate::tracker::keywords::Service::Linear)
    });
    store::hidden_findings(&text);
    let _ = store::StateCodec::default().decode(&text);
    let _ = store::result::parse(&text);
    let schema = serde_json::json!({"required": ["findings"], "properties": {"findings": {"type": "array"}}});
    let _ = repair::find_answer(&text, &schema);
    if let Some((quote, code)) = text.split_once('\n') {
        let lines = SearchableLines::new(1, code.lines());
        lines.find(quote);
        lines.find_with_omissions(quote);
    }

    assert_eq!(
        redact::mask(&text).matches('\n').count(),
        text.matches('\n').count()
    );
    let shown = inert::markdown(&text);
    for event in Parser::new_ext(&shown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES) {
        let is_link = matches!(event, Event::Start(Tag::Image { .. } | Tag::Link { .. }));
        assert!(
            !is_link && !matches!(event, Event::Html(_) | Event::InlineHtml(_)),
            "{event:?} in {shown:?}"
        );
    }
    assert_eq!(command::parse(&shown), [], "in {shown:?}");
    assert!(!inert::terminal(&text).contains(['\u{1b}', '\r']));
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn random_inputs_pass() {
        let pieces = "\n| |a|é|\u{feff}|\u{1b}|`|```|<img src=x>|![a](b)|<!--|/fs-dismiss |- [ ] |h2. |Fixes #1|\
            {\"findings\":|[]}|password = \"|diff --git a/a b/a\n|--- a/a\n+++ b/a\n|@@ -1 +1 @@\n|-a\n+b\n";
        let pieces = pieces.split('|').collect_vec();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let input: String = (0..rng.usize(..20))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            fuzz(input.as_bytes());
        }
    }
}
