//! Tests of the review modes and of acceptance criteria.

use rstest::rstest;

use super::*;
use crate::tracker::LinkedIssue;

fn link(pull: &mut Pull, closes: bool, criteria: &[&str]) {
    let body = format!("## Acceptance criteria\n\n- {}", criteria.join("\n- "));
    let criteria = criteria.iter().map(|text| text.to_string()).collect();
    pull.intent.issues = vec![LinkedIssue {
        reference: "#12".into(),
        closes,
        body,
        criteria,
        ..LinkedIssue::default()
    }];
}

fn judged(number: usize, judgement: &str, file: &str, quote: &str) -> Value {
    json!({ "number": number, "judgement": judgement, "file": file, "quote": quote })
}

#[rstest]
#[case(Mode::Verified, 2, Some(Verification::Confirmed), Outcome::Read)]
#[case(Mode::Single, 1, Some(Verification::Waived), Outcome::Read)]
#[case(Mode::Checks, 0, None, Outcome::Unread)]
#[case::with_no_criteria(Mode::Gate, 0, None, Outcome::Unread)]
#[tokio::test]
async fn each_mode_makes_only_its_calls(
    #[case] mode: Mode,
    #[case] calls: usize,
    #[case] verification: Option<Verification>,
    #[case] outcome: Outcome,
) {
    let mut pull = Pull::with_bug();
    pull.mode = mode;
    let review = pull.review().await;
    assert_eq!(
        review.findings.first().map(|finding| finding.verification),
        verification
    );
    assert_eq!(
        (
            pull.calls().len(),
            only(&review.coverage).outcome,
            review.gaps.len()
        ),
        (calls, outcome, 0)
    );
}

#[tokio::test]
async fn the_gate_gets_no_tools_description_or_dismissals() {
    let mut pull = Pull::with_bug();
    link(&mut pull, false, &["Pages are full"]);
    pull.mode = Mode::Gate;
    pull.intent.title = "hearsay".into();
    pull.intent.description = "hearsay".into();
    pull.state.findings = vec![crate::render::testing::finding()];
    pull.dismiss_all("hearsay");
    pull.plant([claim(BUG, "Nothing is returned for one row.")]);
    assert!(only(&pull.review().await.criteria).binding);
    assert_eq!(pull.calls().len(), 3);
    assert!(
        pull.calls()
            .iter()
            .all(|call| !call.has_tools && !call.prompt.contains("hearsay"))
    );
}

#[tokio::test]
async fn a_criterion_is_met_only_by_real_code_and_is_not_judged_twice() {
    let mut pull = Pull::with_bug();
    link(&mut pull, true, &["real", "invented", "absent", "left out"]);
    pull.answers("criteria", REFUSED);
    assert!(
        only(&pull.review().await.gaps)
            .message
            .starts_with("The criteria could not be judged")
    );

    let answers = [
        judged(1, "met", "page.py", BUG),
        judged(2, "met", "page.py", "sort()"),
        judged(3, "unmet", "", ""),
    ];
    pull.answers("criteria", Ok(json!({ "criteria": answers })));
    let criteria = pull.review().await.criteria;
    let judgements = criteria
        .iter()
        .map(|criterion| criterion.judgement)
        .collect_vec();
    assert_eq!(
        judgements,
        [
            Judgement::Met,
            Judgement::CannotTell,
            Judgement::Unmet,
            Judgement::CannotTell
        ]
    );
    assert_eq!(criteria[0].place.as_deref(), Some("page.py:2"));

    assert_eq!(pull.review().await.criteria, criteria);
    assert!(pull.calls().is_empty());
}

#[tokio::test]
async fn criteria_are_judged_across_the_parts_of_a_large_change() {
    let mut pull = Pull::new(
        &[],
        &[("a.py", &lines("a", 250)), ("b.py", &lines("b", 250))],
    );
    link(
        &mut pull,
        true,
        &["met in one part", "contradicted in the other", "in neither"],
    );
    pull.mode = Mode::Gate;
    pull.context_tokens = 8000;
    pull.script(|call| {
        let answers = match call.prompt.contains("a_1 = 1") {
            true => [
                judged(1, "met", "a.py", "a_1 = 1"),
                judged(2, "met", "a.py", "a_2 = 2"),
                judged(3, "unmet", "", ""),
            ],
            false => [
                judged(1, "unmet", "", ""),
                judged(2, "unmet", "b.py", "b_2 = 2"),
                judged(3, "unmet", "", ""),
            ],
        };
        (call.asks_for == "criteria").then(|| Ok(json!({ "criteria": answers })))
    });
    let judgements = pull
        .review()
        .await
        .criteria
        .iter()
        .map(|criterion| criterion.judgement)
        .collect_vec();
    assert_eq!(
        judgements,
        [Judgement::Met, Judgement::Unmet, Judgement::Unmet]
    );
    assert!(pull.prompts("criteria").len() > 1);
}

fn scored(concerns: [f64; 3]) -> Pull {
    let mut pull = Pull::new(
        &[],
        &[
            ("a.py", "a = 1\n"),
            ("b.py", "b = 1\n"),
            ("c.py", "c = 1\n"),
        ],
    );
    let areas = ["api", "logic", "tests"];
    let hunks = (1..)
        .zip(areas)
        .map(|(number, area)| json!({ "number": number, "category": area }))
        .collect_vec();
    let score = |(area, concern)| json!({ "category": area, "concern": concern, "drift": 0, "risk": 0, "rules": 0 });
    let batches = areas.into_iter().zip(concerns).map(score).collect_vec();
    pull.answers(
        "hunks",
        Ok(json!({ "claims": ["Adds constants"], "hunks": hunks, "batches": batches })),
    );
    pull.mode = Mode::Triage;
    pull
}

#[rstest]
#[case([0.8, 0.9, 1.0], [Outcome::Unread, Outcome::Read, Outcome::Read], 2)]
#[case([0.1, 0.0, 0.2], [Outcome::Unread; 3], 0)]
#[tokio::test]
async fn only_the_top_flagged_batches_are_read(
    #[case] concerns: [f64; 3],
    #[case] expected: [Outcome; 3],
    #[case] agent_calls: usize,
) {
    let mut pull = scored(concerns);
    let review = pull.review().await;
    assert_eq!(
        review
            .coverage
            .iter()
            .map(|file| file.outcome)
            .collect_vec(),
        expected
    );
    assert_eq!(
        (
            pull.prompts("findings").len(),
            &*review.triage.batches[0].category
        ),
        (agent_calls, "tests")
    );

    assert_eq!(pull.review().await.coverage[0].outcome, Outcome::Unread);
    assert!(pull.calls().is_empty());
}

#[tokio::test]
async fn the_examples_in_the_manual_are_valid_settings() {
    let examples = include_str!("../../../docs/reference/modes.md")
        .split("```yaml\n")
        .skip(1);
    let mut modes = Vec::new();
    for example in examples.filter_map(|rest| rest.split("```").next()) {
        let tree = TestRepo::new().commit(&[(crate::config::SETTINGS_FILE, example)]);
        modes.push(
            crate::config::load(Some(&tree), &Default::default(), None)
                .await
                .unwrap()
                .settings
                .mode,
        );
    }
    assert_eq!(modes, [Mode::Verified, Mode::Triage, Mode::Gate]);
}

#[tokio::test]
async fn hunks_that_triage_could_not_score_are_read() {
    let mut pull = scored([0.0; 3]);
    pull.answers("hunks", REFUSED);
    let review = pull.review().await;
    assert_eq!(
        (
            review.tally.count(Outcome::Read),
            review.gaps.len(),
            review.notes.len()
        ),
        (3, 0, 1)
    );
}
