//! The code of the fuzz target in `.fuzz`, which feeds arbitrary input to our own parsers.

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    change::Change,
    checks::{self, Allowlist},
    command,
    config::{self, Globs, Settings},
    context::guidance,
    files::{self, dependencies, generated},
    forge::{Dialect, GitHub, Gitea, address::Address, ci_config},
    model::repair,
    poll::webhook,
    redact,
    render::{self, inert},
    review::code::{SearchableLines, replacement},
    setup::coderabbit,
    store,
    text::decode,
    tracker::{Headings, criteria, jira_markup, keywords::Service, links},
};

/// The groups of parsers. An input runs only one, which keeps each run short.
const GROUPS: [fn(&[u8]); 7] = [
    patch,
    changed_file,
    comment,
    issue,
    model_answer,
    rule_file,
    event,
];

/// Feeds an input to the group that its first byte selects. Panics if a parser does, or if a result is unsafe to show.
pub fn fuzz(input: &[u8]) {
    if let Some((selector, bytes)) = input.split_first() {
        GROUPS[usize::from(*selector) % GROUPS.len()](bytes);
    }
}

fn patch(bytes: &[u8]) {
    let Ok(mut change) = Change::from_patch(bytes) else {
        return;
    };
    checks::run(&checks::Input {
        files: &change.files.iter().collect_vec(),
        head: None,
        allowlist: &Allowlist::of(None),
    });
    redact::mask_change(&mut change);
}

/// Reads the first line as a path, and the rest as that file's content.
fn changed_file(bytes: &[u8]) {
    let input = decode(bytes);
    let Some((path, content)) = input.split_once('\n') else {
        return;
    };
    let text = files::text(path, content.as_bytes());
    let masked = redact::mask_file(path, &text);
    assert_eq!(masked.matches('\n').count(), text.matches('\n').count());

    let numbered = || (1..).zip(content.lines());
    dependencies::moves(path, numbered().take(1), numbered());
    generated::notice(content.lines()).map(generated::generator);

    let added = content.lines().map(|line| format!("+{line}\n")).join("");
    let count = content.lines().count();
    patch(format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{added}").as_bytes());
}

fn comment(bytes: &[u8]) {
    let text = decode(bytes);
    command::parse(&text);
    render::parse_sticky(&text);
    store::hidden_findings(&text);
    let _ = store::StateCodec::default().decode(&text);
    redact::mask_prose(&text);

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

fn issue(bytes: &[u8]) {
    let text = decode(bytes);
    criteria::find(&text, &Headings::new(&[]));
    jira_markup::to_markdown(&text);
    let pull = links::PullTexts {
        title: &text,
        description: &text,
        branch: &text,
        project: "acme/shop",
        url: "https://forge.example/acme/shop/pull/1",
        dialect: Dialect::GITLAB,
    };
    links::find(&pull, |_, _| Some(Service::Linear));
}

/// Reads the input as JSON, and as a path, a quote, a replacement and the code, separated by NUL bytes.
fn model_answer(bytes: &[u8]) {
    let text = decode(bytes);
    let schema = serde_json::json!({"required": ["findings"], "properties": {"findings": {"type": "array"}}});
    let _ = repair::find_answer(&text, &schema);

    if let Some((path, quote, proposed, code)) = text.splitn(4, '\0').collect_tuple() {
        let lines = SearchableLines::new(1, code.lines());
        let spans = [lines.find(quote), lines.find_with_omissions(quote)];
        for span in spans.iter().filter_map(|found| found.first()) {
            replacement::fit_in_file(path, span, code.as_bytes(), quote, proposed);
        }
    }
}

fn rule_file(bytes: &[u8]) {
    let text = decode(bytes);
    let _ = config::parse_file::<Settings>(config::SETTINGS_FILE, bytes);
    let _ = Globs::new(text.lines().take(3));
    ci_config::has_own_jobs(&text);
    checks::fuzz_allowlists(&text);
    coderabbit::fuzz(bytes);
    guidance::fuzz(&text);
}

fn event(bytes: &[u8]) {
    let text = decode(bytes);
    let _ = Address::parse(&text, &[]);
    let _ = store::result::parse(&text);
    let _ = webhook::parse(&text);
    if let Some((name, json)) = text.split_once('\n') {
        let _ = GitHub::read_event(name, json, |body| !command::parse(body).is_empty());
        let _ = Gitea::read_event(name, json);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_inputs_pass() {
        let pieces = "\n| |\0|a|a.py\n|é|\u{feff}|\u{1b}|`|```|<img src=x>|![a](b)|<!--|/fs-dismiss |- [ ] |h2. |Fixes #1|\
            {\"findings\":|[]}|password = \"|diff --git a/a b/a\n|--- a/a\n+++ b/a\n|@@ -1 +1 @@\n|-a\n+b\n";
        let pieces = pieces.split('|').collect_vec();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let input: String = (0..rng.usize(..20))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            for selector in 0..GROUPS.len() as u8 {
                fuzz(&[&[selector], input.as_bytes()].concat());
            }
        }
    }
}
