//! Feeds one input to every parser that we wrote. The product has no library, so its files are compiled in by path.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the parsers of these modules are called")]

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

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut change) = change::Change::from_patch(bytes) {
        redact::mask_change(&mut change);
    }
    let text = String::from_utf8_lossy(bytes);
    command::parse(&text);
    criteria::find(&text, true);
    links::find(&text, "acme/shop", "https://forge.example/acme/shop/pull/1");
    record::hidden::hidden_finding(&text);
    let _ = record::hidden::Seal::default().open(&text);
    let _ = record::result_file::parse(&text);

    assert_eq!(redact::mask(&text).matches('\n').count(), text.matches('\n').count());
    assert!(!inert::markdown(&text).contains("<!--"));
    assert!(!inert::terminal(&text).contains(['\u{1b}', '\r']));
});
