//! Tests of what a review reuses from earlier reviews, and of how findings are followed across pushes.

use rstest::rstest;

use super::*;

#[tokio::test]
async fn reviewing_the_same_change_again_calls_no_model() {
    let mut pull = Pull::with_bug();
    let first = pull.review().await;
    let second = pull.review().await;

    assert!(pull.calls().is_empty());
    assert_eq!(
        only(&second.findings),
        &Finding {
            carried: true,
            ..only(&first.findings).clone()
        }
    );
    assert_eq!(
        (outcomes(&second), &second.reading),
        (vec![("page.py", Outcome::Carried)], &first.reading)
    );
}

#[tokio::test]
async fn files_are_read_again_when_the_mode_changes() {
    let mut pull = Pull::with_bug();
    pull.review().await;
    pull.mode = Mode::Verified;
    assert_eq!(outcomes(&pull.review().await), [("page.py", Outcome::Read)]);
}

#[tokio::test]
async fn a_finding_survives_rewording_shifts_and_renames() {
    let mut pull = Pull::with_bug();
    let first = only(&pull.review().await.findings).clone();
    pull.repo.git(&["mv", "page.py", "paging.py"]);
    pull.push(&[("paging.py", &format!("import os\n\n{BUGGY}"))]);
    pull.plant([with(
        claim(BUG, "Each page has its last item skipped."),
        "file",
        "paging.py",
    )]);
    let review = pull.review().await;

    let finding = only(&review.findings);
    assert_eq!(
        (&finding.id, &finding.description, &*finding.place()),
        (&first.id, &first.description, "paging.py:4")
    );
    assert!(finding.carried && review.fixed.is_empty());
}

#[tokio::test]
async fn a_finding_stays_open_if_a_full_review_does_not_report_it() {
    let mut pull = Pull::with_bug();
    pull.review().await;
    pull.plant([]);
    pull.answers("verdict", rejected());
    pull.scope = Scope::Everything;
    pull.push(&[("other.py", "x = 1\n")]);
    assert!(only(&pull.review().await.findings).carried);
    assert!(pull.prompts("verdict").is_empty());
}

#[tokio::test]
async fn a_fix_closes_a_finding_only_once_it_is_verified() {
    let mut pull = Pull::with_bug();
    let id = only(&pull.review().await.findings).id.clone();
    pull.push(&[(
        "page.py",
        "def page(items, size):\n    return items[0:size]\n",
    )]);
    pull.answers("verdict", REFUSED);
    let review = pull.review().await;
    assert_eq!(
        (&only(&review.findings).id, only(&review.gaps).kind),
        (&id, GapKind::Failure)
    );

    pull.answers("verdict", rejected());
    let review = pull.review().await;
    assert!(review.findings.is_empty() && review.gaps.is_empty());
    assert_eq!((&only(&review.fixed).id, pull.calls().len()), (&id, 1));
}

#[tokio::test]
async fn a_rewritten_line_that_is_still_wrong_keeps_its_id() {
    let mut pull = Pull::with_bug();
    let id = only(&pull.review().await.findings).id.clone();
    pull.push(&[(
        "page.py",
        "import os\ndef page(items, size):\n    return items[0:size - 1]\n",
    )]);
    let review = pull.review().await;

    let finding = only(&review.findings);
    assert_eq!(
        (&finding.id, finding.line, finding.quote.trim()),
        (&id, Some(3), "return items[0:size - 1]")
    );
    pull.review().await;
    assert!(pull.calls().is_empty());
}

#[tokio::test]
async fn a_new_bug_where_one_was_fixed_is_a_new_finding() {
    let mut pull = Pull::with_bug();
    pull.review().await;
    pull.push(&[(
        "page.py",
        "def page(items, size):\n    return items[size]\n",
    )]);
    pull.plant([claim(
        "return items[size]",
        "Gives one element, not a list.",
    )]);
    pull.script(|call| call.prompt.contains("each page is skipped").then(rejected));
    let review = pull.review().await;
    assert_ne!(only(&review.findings).id, only(&review.fixed).id);
}

#[tokio::test]
async fn a_copy_of_the_line_added_above_does_not_take_its_id() {
    let mut pull = Pull::with_bug();
    let id = only(&pull.review().await.findings).id.clone();
    pull.push(&[(
        "page.py",
        &format!("{}\n{BUGGY}", BUGGY.replace("page", "first")),
    )]);
    let review = pull.review().await;
    let places = review
        .findings
        .iter()
        .map(|finding| (finding.line, finding.id == id))
        .collect_vec();
    assert_eq!(places, [(Some(2), false), (Some(5), true)]);
}

#[tokio::test]
async fn a_finding_on_a_signature_is_verified_again_when_a_caller_changes() {
    let signature = "def page(items, size, start):";
    let after = PAGE.replace("def page(items, size):", signature);
    let mut pull = Pull::new(
        &[
            ("page.py", PAGE),
            ("list.py", "from page import page\npage([], 1)\n"),
        ],
        &[("page.py", &after)],
    );
    pull.plant([claim(signature, "A caller passes two arguments.")]);
    pull.review().await;
    pull.push(&[("list.py", "from page import page\npage([], 1, 0)\n")]);
    pull.plant([]);
    pull.answers("verdict", rejected());
    assert_eq!(pull.review().await.fixed.len(), 1);
    assert!(only(&pull.prompts("verdict")).contains("page([], 1, 0)"));
}

#[rstest]
#[case("high", 0)]
#[case("critical", 1)]
#[tokio::test]
async fn a_dismissed_defect_is_raised_again_only_if_more_severe(
    #[case] severity: &str,
    #[case] raised: usize,
) {
    let mut pull = Pull::with_bug();
    let first = only(&pull.review().await.findings).clone();
    pull.dismiss_all("The last row is a sentinel");
    pull.scope = Scope::Everything;
    pull.plant([with(
        with(claim(BUGGY, &first.description), "severity", severity),
        "cue",
        BUG,
    )]);
    let review = pull.review().await;
    assert_eq!(
        (review.findings.len(), pull.prompts("verdict").len()),
        (raised, raised)
    );
    assert_eq!(only(&review.withheld).finding.id, first.id);
    assert!(
        pull.prompts("findings")
            .iter()
            .all(|prompt| prompt.contains("is a sentinel"))
    );
}

#[tokio::test]
async fn a_more_severe_claim_is_not_forgotten_when_its_verification_fails() {
    let mut pull = Pull::with_bug();
    let id = only(&pull.review().await.findings).id.clone();
    pull.scope = Scope::Everything;
    pull.plant([with(
        claim(BUG, "The last item of each page is skipped and lost."),
        "severity",
        "critical",
    )]);
    pull.answers("verdict", REFUSED);
    assert_eq!(only(&pull.review().await.findings).severity, Severity::High);

    pull.script(|_| None);
    let review = pull.review().await;
    assert_eq!(
        (&only(&review.findings).id, only(&review.findings).severity),
        (&id, Severity::Critical)
    );
}

#[tokio::test]
async fn an_incomplete_review_resumes_where_it_stopped() {
    let mut pull = Pull::with_bug();
    let fails =
        |call: &Call| call.asks_for == "verdict" || call.prompt.contains("# Your part: Security");
    pull.script(move |call| fails(call).then_some(REFUSED));
    let review = pull.review().await;
    assert_eq!(
        (outcomes(&review), review.gaps.len()),
        (vec![("page.py", Outcome::Missed)], 2)
    );
    assert_eq!(
        only(&review.findings).verification,
        Verification::Unverified
    );

    pull.script(|_| None);
    let review = pull.review().await;
    assert_eq!((ran(&review), pull.calls().len()), (vec!["security"], 2));
    assert_eq!(only(&review.coverage).read_by, ["correctness", "security"]);
    assert_eq!(only(&review.findings).verification, Verification::Confirmed);
}

#[tokio::test]
async fn a_new_description_is_read_by_the_intent_agent_and_can_answer_a_scope_question() {
    let mut pull = Pull::new(&[], &[("page.py", &lines("a", 20))]);
    pull.plant([with(
        with(claim("a_7 = 7", "Why this?"), "category", "scope"),
        "label",
        "question",
    )]);
    pull.review().await;
    pull.intent.description = "Adds constants".into();
    pull.plant([]);
    pull.answers("verdict", rejected());
    let review = pull.review().await;
    assert_eq!(
        (ran(&review), review.fixed.len(), pull.calls().len()),
        (vec!["intent"], 1, 2)
    );
}

#[rstest]
#[tokio::test]
async fn a_one_hunk_push_costs_under_a_twentieth_of_the_first_review(
    #[values(300, 600)] count: usize,
) {
    let files = (0..count)
        .map(|n| {
            (
                format!("shop/rules_{n}.txt"),
                lines(&format!("rule_number_{n}"), 30),
            )
        })
        .collect_vec();
    let mut pull = Pull::new(
        &[],
        &files
            .iter()
            .map(|(path, text)| (&**path, &**text))
            .collect_vec(),
    );
    let cost = |pull: &Pull| {
        pull.calls()
            .iter()
            .map(|call| call.prompt.len())
            .sum::<usize>()
    };
    let review = pull.review().await;
    let first = cost(&pull);
    assert_eq!(review.tally.count(Outcome::Read), count);
    assert!(
        review
            .reading
            .iter()
            .map(|reading| reading.digests.len())
            .sum::<usize>()
            <= 512
    );

    pull.push(&[(&files[7].0, &format!("{}extra = 1\n", files[7].1))]);
    let review = pull.review().await;
    assert!(cost(&pull) * 20 < first, "{} of {first}", cost(&pull));
    assert!(
        pull.prompts("findings")
            .iter()
            .all(|prompt| prompt.contains("extra = 1"))
    );
    assert_eq!(
        review.tally.count(Outcome::Read) + review.tally.count(Outcome::Carried),
        count
    );
}

const SWALLOWS: &str = "try:\n    pay()\nexcept Exception:\n    pass\n";
const MAY_SWALLOW: &str = "pay().catch(() => {});\n";

#[tokio::test]
async fn a_certain_finding_stays_open_until_its_check_stops_reporting_it() {
    let mut pull = Pull::new(&[], &[("page.py", SWALLOWS)]);
    pull.review().await;
    assert!(only(&pull.review().await.findings).carried);
    pull.push(&[("page.py", "pay()\n")]);
    assert_eq!(
        (
            pull.review().await.fixed.len(),
            pull.prompts("verdict").len()
        ),
        (1, 0)
    );
}

#[tokio::test]
async fn an_uncertain_check_is_verified_once_and_only_with_a_model() {
    let mut pull = Pull::new(&[], &[("page.js", MAY_SWALLOW)]);
    pull.mode = Mode::Checks;
    let review = pull.review().await;
    assert_eq!(
        (only(&review.findings).verification, review.gaps.len()),
        (Verification::Unverified, 0)
    );

    pull.mode = Mode::Agents;
    pull.state = State::default();
    pull.answers("verdict", rejected());
    for calls in [3, 0] {
        assert_eq!(
            only(&pull.review().await.withheld).reason,
            WithheldReason::Rejected
        );
        assert_eq!(pull.calls().len(), calls);
    }
}

#[rstest]
#[tokio::test]
async fn an_exemption_that_the_change_adds_needs_approval(#[values(false, true)] added: bool) {
    let exempted = |text: &str| {
        text.replace(
            "    return",
            "    # fs-review: allow(logic-error) the last row is a footer\n    return",
        )
    };
    let before = if added {
        PAGE.to_owned()
    } else {
        exempted(PAGE)
    };
    let mut pull = Pull::new(&[("page.py", &before)], &[("page.py", &exempted(BUGGY))]);
    pull.plant([claim(BUG, "An item is skipped.")]);
    for _ in 0..2 {
        let review = pull.review().await;
        assert_eq!(only(&review.withheld).reason, WithheldReason::Exempt);
        assert_eq!(review.findings.len(), usize::from(added));
        assert!(
            review
                .findings
                .iter()
                .all(|it| it.label == Label::Question && it.description.contains("a footer"))
        );
    }
}

#[tokio::test]
async fn a_finding_whose_quote_is_gone_is_unverified_until_verification_succeeds() {
    let mut pull = Pull::with_bug();
    let path = only(&pull.review().await.findings).file.clone();
    pull.push(&[(&path, "def page(items, size):\n    return items[0:size]\n")]);
    pull.answers("verdict", REFUSED);
    assert_eq!(
        only(&pull.review().await.findings).verification,
        Verification::Unverified
    );

    pull.answers("verdict", rejected());
    assert_eq!(pull.review().await.fixed.len(), 1);
}
