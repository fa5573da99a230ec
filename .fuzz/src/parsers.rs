//! Feeds one input to every parser that we wrote. The product has no library, so its files are compiled in by path.

#![no_main]
#![allow(
    dead_code,
    unused_imports,
    reason = "only the parsers of these modules are called"
)]

#[path = "../../src/change/mod.rs"]
mod change;
#[path = "../../src/trigger/command.rs"]
mod command;
#[path = "../../src/tracker/criteria.rs"]
mod criteria;
#[path = "../../src/digest.rs"]
mod digest;
#[path = "../../src/git/mod.rs"]
mod git;
#[path = "../../src/render/inert/mod.rs"]
mod inert;
#[path = "../../src/tracker/jira_markup.rs"]
mod jira_markup;
#[path = "../../src/tracker/links.rs"]
mod links;
#[path = "../../src/record/mod.rs"]
mod record;
#[path = "../../src/redact/mod.rs"]
mod redact;
#[path = "../../src/model/repair.rs"]
mod repair;
#[path = "../../src/review/sheet.rs"]
mod sheet;
#[path = "../../src/text.rs"]
mod text;

/// All that `repair` takes from its neighbour, whose other needs are heavy to build.
mod schema {
    pub fn branches(node: &serde_json::Value) -> Option<&Vec<serde_json::Value>> {
        node["anyOf"].as_array()
    }
}

use pulldown_cmark::{Event, Options, Parser, Tag};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut change) = change::Change::from_patch(bytes) {
        redact::mask_change(&mut change);
    }
    let text = String::from_utf8_lossy(bytes);
    command::parse(&text);
    criteria::find(&text, true);
    jira_markup::to_markdown(&text);
    links::find(&text, "acme/shop", "https://forge.example/acme/shop/pull/1");
    record::hidden::hidden_finding(&text);
    let _ = record::hidden::Seal::default().open(&text);
    let _ = record::result_file::parse(&text);
    let schema = serde_json::json!({"required": ["findings"], "properties": {"findings": {"type": "array"}}});
    if let Ok(mut answer) = repair::find_answer(&text, &schema) {
        repair::conform(&mut answer, &schema);
    }
    if let Some((quote, code)) = text.split_once('\n') {
        sheet::Sheet::new(1, code.lines()).find(quote);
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
});
