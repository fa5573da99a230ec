//! Sample reviews for tests, and assertions that use an independent parser to check that Markdown is inert.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;
use serde_json::json;

use super::{Links, PullContext};
use crate::{
    change::{Change, Status},
    config::Settings,
    findings::{self, Finding, NO_FILE},
    forge::Role,
    policy::{Basis, Facts, Report, decide},
    record::*,
    store::result_v1::{self, Review},
    text::pattern,
};

const PROJECT_URL: &str = "https://forge.example/acme/shop";

pub fn change() -> Change {
    let page = |end: &str| {
        format!("def page(items, start, size):\n    end = {end}\n    return items[start:end]\n")
    };
    Change::of(
        &[("src/page.py", &page("start + size"))],
        &[("src/page.py", &page("start + size - 1"))],
    )
}

pub fn finding() -> Finding {
    Finding {
        id: "1a2b3c4d".into(),
        severity: Severity::High,
        category: "logic-error".into(),
        file: "src/page.py".into(),
        line: Some(2),
        quote: "    end = start + size - 1".into(),
        description: "A slice excludes `end`, so every page loses its last item.".into(),
        remediation: Some("Do not subtract one.".into()),
        replacement: Some("    end = start + size".into()),
        found_by: vec!["correctness".into()],
        verification: Verification::Confirmed,

        ..Finding::default()
    }
}

/// A finding with a title, a scenario and evidence.
pub fn explained_finding() -> Finding {
    Finding {
        title: "Every page loses a row".into(),
        scenario: "`page(items, 0, 10)` returns nine items, and the tenth is on no page.".into(),
        evidence: "`list_orders` passes `size` unchanged, and nothing adds the row back.".into(),
        ..finding()
    }
}

/// A pull request by someone with write permission, on which `finding()` has a thread.
pub fn pull() -> PullContext {
    let url = format!("{PROJECT_URL}/pull/7");
    let mut links = Links::new(&url, &review().into_review(), crate::forge::Dialect::GITHUB);
    links
        .threads
        .insert(finding().id, format!("{url}#discussion_r1"));
    PullContext {
        url,
        links,
        author: "author".into(),
        author_role: Role::Write,
        replies: true,
        ..PullContext::default()
    }
}

/// A result that covers these files. Each is a path, an outcome and a reason.
pub fn covering(files: &[(&str, Outcome, &str)]) -> Review {
    let cover = |&(path, outcome, reason): &(&str, Outcome, &str)| FileCoverage {
        path: path.into(),
        renamed_from: None,
        change: Status::Modified,
        outcome,
        read_by: if outcome == Outcome::Read {
            vec!["correctness".into(), "security".into()]
        } else {
            vec![]
        },
        reason: reason.into(),
    };
    let coverage: Vec<_> = files.iter().map(cover).collect();
    Review {
        tally: Tally::of(&coverage),
        coverage,
        ..Review::default()
    }
}

/// The report for a result, with `facts` and the default settings.
pub fn report_with(result: Review, facts: Facts, more: Vec<findings::Finding>) -> Report {
    let skipped = result.skipped.clone();
    let mut review = result.into_review();
    review.findings.extend(more);
    let basis = skipped.map_or(Basis::Reviewed(&review), Basis::Skipped);
    let verdict = decide(
        basis,
        &Facts {
            findings: &review.findings,
            ..facts
        },
        &Settings::default(),
    );
    Report {
        pull: Some(("acme/shop".into(), 7)),
        review,
        verdict,
    }
}

pub fn report(result: Review) -> Report {
    report_with(result, Facts::default(), Vec::new())
}

/// The report for one file that was read, with these findings.
pub fn report_of(findings: Vec<Finding>) -> Report {
    let result = Review {
        head_sha: review().head_sha,
        ..covering(&[("src/page.py", Outcome::Read, "")])
    };
    report_with(result, Facts::default(), findings)
}

/// A report with a summary and `explained_finding()`.
pub fn explained_report() -> Report {
    let mut report = report_of(vec![explained_finding()]);
    report.review.summary = Some(ChangeSummary {
        text: "Pages no longer overlap. `page` now computes an inclusive end. Its callers are unchanged.".into(),
        read_first: vec![KeyPlace {
            file: "src/page.py".into(),
            line: Some(2),
            why: "The new end of a page.".into(),
        }],
    });
    report
}

/// A result with something in every part.
pub fn review() -> Review {
    let files = covering(&[
        ("Cargo.lock", Outcome::Skipped, "lockfile"),
        ("src/page.py", Outcome::Read, ""),
    ]);
    let call = |stage, name, start_ms, duration_ms| {
        json!({"stage": stage, "name": name, "model": "test/model", "start_ms": start_ms, "duration_ms": duration_ms,
               "input_tokens": 3000, "output_tokens": 200, "cost_usd": 0.012})
    };
    let review = json!({
        "version": 1, "action": "request-changes", "complete": true, "repo": "acme/shop", "pr_number": 7,
        "head_sha": "a".repeat(40), "coverage": files.coverage, "tally": files.tally,
        "findings": [
            {"id": "5e6f7a8b", "severity": "medium", "label": "question", "category": "scope", "file": NO_FILE,
             "description": "Is the new retry loop meant to be here?", "found_by": ["intent"], "carried": true},
            result_v1::Finding::from(&finding()),
        ],
        "fixed": [{"id": "9c0d1e2f", "severity": "high", "category": "injection", "file": "src/db.py", "line": 9,
                   "description": "The query is built from user input."}],
        "withheld": [{"severity": "high", "category": "security", "file": "src/page.py", "line": 3, "reason": "rejected",
                      "description": "`start` may be negative.", "detail": "Every caller checks it."}],
        "criteria": [
            {"issue": "#12", "text": "Pages hold `size` items", "binding": true, "judgement": "unmet",
             "explanation": "One is lost.", "place": "src/page.py:2", "quote": "end = start + size - 1"},
            {"issue": "#13", "text": "Both a | b work", "judgement": "cannot-tell"},
        ],
        "agents": [{"id": "correctness", "status": "ran", "why": "always runs", "model": "test/model", "valid": 1},
                   {"id": "security", "status": "ran", "why": "always runs", "model": "test/model", "invalid": 1},
                   {"id": "docs", "why": "triage did not pick it"}],
        "context": {"issues": ["#12", "#13"], "guidance": ["AGENTS.md"], "callers": 3,
                    "ci": [{"name": "lint", "result": "passed"}, {"name": "unit", "result": "failed"}],
                    "problems": [{"source": "history", "problem": "the clone is shallow"}]},
        "triage": {"risk": "medium", "claims": ["Pages no longer overlap."],
                   "batches": [{"category": "logic", "files": ["src/page.py"], "concern": 0.8, "drift": 0.1, "risk": 0.5,
                                "flagged": true, "read": true}]},
        "notes": ["The fallback model answered."],
        "usage": {"input_tokens": 9000, "cached_tokens": 2500, "output_tokens": 600, "cost_usd": 0.036, "seconds": 12.5,
                  "calls": [call("agent", "correctness", 200, 8000), call("agent", "security", 200, 6000),
                            call("verification", "1a2b3c4d", 8300, 4000)]},
    });
    serde_json::from_value(review).unwrap()
}

/// Random text made of syntax that a forge, a terminal or a CI runner could act on.
pub fn hostile_text(random: &mut fastrand::Rng) -> String {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "`", "`", "``", "```", "~~~", "\n", "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "\\", "|", "-|-", "- ", "1. ",
        "> ", "# ", "---", "*", "_", "$", "[", "]", "(", ")", "!", "<", ">", "a", "é", "\u{a0}", ":", "@", "@team",
        "&#64;team", "&commat;team", "<img src=x>", "<script>", "</details>", "<div", "![a](http://example.com/a)",
        "[a]: http://example.com", "[a]", "[^", "http://example.com/", "<1", "@a.b>", "<!--", "-->", "/approve",
        "<!-- fullsend:review-agent -->", "<!-- sticky:history-end -->", "<!-- fs-review:state:x -->", "/fs-override a",
        "::error::", "##[group]", "#1", "!2", "~", "\x1b[2J", "\u{9b}", "\0", "\u{202e}", "\u{2028}",
        "\n<details>\n<summary>Previous run</summary>\n", "\n<!-- fs-review:prompt -->\n",
    ];
    (0..random.usize(..14))
        .map(|_| PIECES[random.usize(..PIECES.len())])
        .collect()
}

/// A result with `hostile_text` in its untrusted fields.
pub fn hostile_review(random: &mut fastrand::Rng) -> Review {
    let mut text = || hostile_text(random);
    let mut review = review();
    for finding in review
        .findings
        .iter_mut()
        .chain(&mut review.fixed)
        .chain([&mut review.withheld[0].finding])
    {
        finding.id = text();
        finding.category = text();
        finding.file = text();
        finding.quote = text();
        finding.description = text();
        finding.title = format!("{} a{}", text(), text());
        finding.scenario = format!("{} a{}", text(), text());
        finding.evidence = format!("{} a{}", text(), text());
        finding.remediation = Some(text());
        finding.replacement = Some(text());
        finding.line = Some(2);
        finding.found_by = vec![text()];
    }
    let criterion = &mut review.criteria[0];
    criterion.issue = text();
    criterion.text = text();
    criterion.explanation = text();
    criterion.place = Some(text());
    criterion.quote = Some(text());
    review.reason = Some(text());
    review.coverage[0].path = text();
    review.coverage[0].reason = text();
    review.agents[0].id = text();
    review.context.ci[1].name = text();
    review.context.problems[0].problem = text();
    review.gaps = vec![
        Gap::new(GapKind::Failure, text()),
        Gap::new(GapKind::Failure, format!("{INVALID_SETTINGS}\n{}", text())),
    ];
    review.summary = Some(ChangeSummary {
        text: text(),
        read_first: vec![KeyPlace {
            file: text(),
            line: Some(1),
            why: text(),
        }],
    });
    review.notes = vec![text()];
    review.imported = random.bool();
    review
}

pub fn assert_no_commands(text: &str) {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*::|##\[|[\p{Cc}\u{202e}\u{2028}--\n\t]"));
    assert_eq!(COMMAND.find(text), None, "in {text:?}");
}

pub fn assert_inert(markdown: &str) {
    assert_markup(markdown, |_| false);
}

/// Like `assert_inert`, but allows our own folded blocks, which must be balanced, and links into the project.
pub fn assert_only_our_markup(markdown: &str) {
    static FOLD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(</?details>|<summary>(Why|Prompt for a coding agent|Details[\w :,.]*)</summary>)?\s*$",
        )
    });
    let mut depth = 0;
    assert_markup(markdown, |event| match event {
        Event::Html(html) => {
            depth += i32::from(html.trim() == "<details>");
            depth -= i32::from(html.trim() == "</details>");
            FOLD.is_match(html) && (0..=1).contains(&depth)
        }
        Event::Start(Tag::Link { dest_url, .. }) => dest_url.starts_with(PROJECT_URL),
        _ => false,
    });
    assert_eq!(depth, 0, "a folded block is left open in {markdown:?}");
}

fn assert_markup(markdown: &str, mut is_ours: impl FnMut(&Event) -> bool) {
    static RAW: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*/(approve(\s|$)|fs-)|<!-- (fullsend|sticky|fs-review)"));
    static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[^[:alnum:]])@[[:alnum:]]"));
    assert_no_commands(markdown);
    assert_eq!(RAW.find(markdown), None, "in {markdown:?}");
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
    let followed = format!("{markdown}\n\nThe end");
    let mut in_code = false;
    let mut ended = false;
    for event in TextMergeStream::new(Parser::new_ext(&followed, options)) {
        match event {
            _ if is_ours(&event) => {}
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Image { .. } | Tag::Link { .. }) => {
                panic!("{event:?} in {markdown:?}")
            }
            Event::Text(text) if !in_code => {
                assert!(!MENTION.is_match(&text), "a mention in {markdown:?}");
                ended = &*text == "The end";
            }
            _ => {}
        }
    }
    assert!(ended, "a block is left open in {markdown:?}");
}
