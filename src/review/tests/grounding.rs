//! Tests of locating and verifying claims, and of the tools.

use rstest::rstest;

use super::*;
use crate::{
    change::Change,
    model::Toolbox,
    review::{
        code::{ReviewedCode, locate},
        prompt::{ToolScope, Tools},
    },
};

#[tokio::test]
async fn a_bug_that_two_agents_find_is_verified_once_without_their_reasoning() {
    let mut pull = Pull::with_bug();
    let found = with(
        with(
            claim(BUG, "An item is skipped."),
            "scenario",
            "my own reasoning",
        ),
        "line",
        40,
    );
    pull.plant([with(found, "replacement", "return items[:size]")]);
    let review = pull.review().await;

    let finding = only(&review.findings);
    assert_eq!(
        (finding.line, &*finding.quote),
        (Some(2), "    return items[:size - 1]")
    );
    assert_eq!(
        finding.replacement.as_deref(),
        Some("    return items[:size]")
    );
    assert_eq!(finding.verification, Verification::Confirmed);
    assert_eq!(finding.found_by, ["correctness", "security"]);
    let verification = only(&pull.prompts("verdict")).clone();
    assert!(
        verification.contains("An item is skipped.") && !verification.contains("my own reasoning")
    );
    assert_eq!(pull.calls().len(), 3);
}

#[tokio::test]
async fn invented_and_rejected_claims_are_withheld() {
    let mut pull = Pull::with_bug();
    pull.plant([
        claim(BUG, "An item is skipped."),
        with(
            with(
                claim("eval(request.body)", "Runs input."),
                "severity",
                "low",
            ),
            "cue",
            BUG,
        ),
    ]);
    pull.answers("verdict", rejected());
    let review = pull.review().await;

    assert!(review.findings.is_empty() && review.gaps.is_empty());
    let reasons = review
        .withheld
        .iter()
        .map(|withheld| withheld.reason)
        .collect_vec();
    assert_eq!(
        reasons,
        [WithheldReason::Ungrounded, WithheldReason::Rejected]
    );
    assert_eq!(
        review
            .agents
            .iter()
            .find(|agent| agent.id == "security")
            .unwrap()
            .invalid,
        2
    );
}

#[tokio::test]
async fn rejecting_a_claim_keeps_other_claims_on_the_same_line() {
    let mut pull = Pull::with_bug();
    let descriptions = [
        "Skips one element.",
        "Crashes with null.",
        "Mutates shared state.",
    ];
    pull.plant(descriptions.map(|description| claim(BUG, description)));
    pull.script(|call| call.prompt.contains("Skips one element.").then(rejected));
    let review = pull.review().await;

    assert_eq!(
        review
            .findings
            .iter()
            .map(|it| &it.description)
            .sorted()
            .collect_vec(),
        descriptions[1..]
    );
    assert_eq!(
        only(&review.withheld).finding.description,
        "Skips one element."
    );
}

#[rstest]
#[tokio::test]
async fn unrepairable_needs_both_the_agent_and_verification(#[values(false, true)] agrees: bool) {
    let mut pull = Pull::with_bug();
    pull.plant([with(
        with(claim(BUG, "A back door."), "severity", "critical"),
        "unrepairable",
        true,
    )]);
    pull.answers(
        "verdict",
        Ok(json!({ "verdict": "confirmed", "severity": "critical", "unrepairable": agrees })),
    );
    assert_eq!(only(&pull.review().await.findings).unrepairable, agrees);
}

#[rstest]
#[case("src/a.py", 9, "total  =  price*2", None)]
#[case("src/a.py", 9, "total  =  price * 2", Some((2, false)))]
#[case("./b/src/a.py", -1, "```python\ntotal = price * 2\n```", Some((2, false)))]
#[case("a.py", 0, "+    total = price * 2", Some((2, false)))]
#[case("src/a.py", 2, "2 +    total = price * 2\n3      return total", Some((2, false)))]
#[case("src/a.py", 2, "2+     total = price * 2", Some((2, false)))]
#[case("src/a.py", 2, "-    check(price)\n+    total = price * 2", Some((2, false)))]
#[case("src/a.py", 2, "check(price)", Some((2, true)))]
#[case("elsewhere.py", 2, "total = price * 2", None)]
#[case("../src/a.py", 2, "return total", None)]
#[case("src/a.py", 2, "", None)]
fn quotes_are_found_with_or_without_a_repository(
    #[case] file: &str,
    #[case] line: i64,
    #[case] quote: &str,
    #[case] expected: Option<(u32, bool)>,
) {
    let patch = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,3 +1,3 @@\n def f(price):\n-    check(price)\n+    total = price * 2\n     return total\n";
    let before = "def f(price):\n    check(price)\n    return total\n";
    let after = "def f(price):\r\n    total = price * 2\r\n    return total";
    for change in [
        Change::from_patch(patch.as_bytes()).unwrap(),
        Change::of(&[("src/a.py", before)], &[("src/a.py", after)]),
    ] {
        let place = locate(&ReviewedCode::new(Arc::new(change)), file, line, quote);
        assert_eq!(
            place.map(|place| (place.span.line, place.removed)),
            expected
        );
    }
}

#[tokio::test]
async fn findings_may_cite_untouched_files_and_the_description() {
    let mut pull = Pull::new(
        &[("page.py", PAGE), ("list.py", "rows = page(all, 10)\n")],
        &[("page.py", BUGGY)],
    );
    pull.intent.title = "Fix a typo".into();
    let caller = with(
        claim("rows = page(all, 10)", "Gets nine rows."),
        "file",
        "list.py",
    );
    let scope = with(
        with(claim("Fix a typo", "Is this a typo?"), "category", "scope"),
        "label",
        "question",
    );
    pull.plant([with(caller, "cue", BUG), scope]);
    assert_eq!(
        pull.review()
            .await
            .findings
            .iter()
            .map(Finding::place)
            .collect_vec(),
        [NO_FILE, "list.py:1"]
    );
}

#[tokio::test]
async fn tools_read_only_the_commit_and_mask_secrets() {
    let secret = "words-that-open-the-tools-test";
    redact::register(secret);
    let head = TestRepo::new().commit(&[(
        "src/a.py",
        &format!("def total():\n    return '{secret}'\n"),
    )]);
    let other = TestRepo::new().commit(&[("user.py", "total()\n")]);
    let tools = Tools {
        head,
        base: Some(TestRepo::new().commit(&[("src/a.py", "one\ntwo\nthree\n")])),
        other_repos: vec![("shop".into(), other)],
        scope: ToolScope::ThisRepository,
    };
    let search_shop = json!({ "text": "total", "repository": "shop" });
    for (tool, arguments, expected) in [
        (
            "read_file",
            json!({ "path": "src/a.py", "start_line": 2 }),
            "\n2     return",
        ),
        (
            "read_file",
            json!({ "path": "src/a.py", "start_line": 2, "end_line": 2, "before": true }),
            ".\n2 two\n</untrusted",
        ),
        ("read_file", json!({ "path": "src" }), "a.py"),
        (
            "read_file",
            json!({ "path": "../README.md" }),
            "is not in that commit",
        ),
        ("read_file", json!({ "path": 7 }), "do not fit"),
        (
            "search",
            json!({ "text": "def total" }),
            "src/a.py:1: def total():",
        ),
        (
            "search",
            json!({ "text": "words-that-open" }),
            "Nothing was found",
        ),
        ("search", search_shop.clone(), "You cannot read shop"),
        (
            "find_symbol",
            json!({ "name": "total" }),
            "src/a.py:1 (definition)",
        ),
    ] {
        let result = tools.call(tool, arguments).await;
        assert!(
            result.contains(expected)
                && result.starts_with("<untrusted-")
                && !result.contains(secret),
            "{result}"
        );
    }
    assert!(
        Tools {
            scope: ToolScope::AllRepositories,
            ..tools
        }
        .call("search", search_shop)
        .await
        .contains("user.py:1")
    );
}
