//! A finding's title, scenario and evidence.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const TITLE: &str = "Pages lose their last item";
const SCENARIO: &str = "With ten items and a size of five, the first page has four.";

fn verification_says(pr: &Scenario, reasoning: &str) {
    let mut answer = off_by_one().confirmation();
    answer["reasoning"] = reasoning.into();
    answer["trigger"] = "Anyone opens a full page.".into();
    answer["harm"] = "One order is hidden.".into();
    pr.model.verifies(&off_by_one(), answer);
}

fn with_explained_bug(forge: ForgeKind, title: Value, scenario: &str) -> Scenario {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model
        .finds(off_by_one().with("title", title).with("scenario", scenario));
    verification_says(&pr, "The slice ends one early.");
    pr
}

#[rstest]
fn the_title_and_scenario_are_kept_and_hidden_from_verification(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = with_explained_bug(forge, TITLE.into(), SCENARIO);
    let first = pr.ci_result()["findings"][0].clone();
    assert_eq!([&first["title"], &first["scenario"]], [TITLE, SCENARIO]);
    assert_eq!(
        first["evidence"],
        "The slice ends one early.\n\nWhen it happens: Anyone opens a full page.\n\nEffect: One order is hidden."
    );

    pr.replies(AUTHOR, &pr.thread(), "I will look.");
    pr.model.finds_nothing();
    verification_says(&pr, "It still ends one early.");
    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nSIZE = 5\n"))]);
    let again = pr.ci_result()["findings"][0].clone();
    assert_eq!([&again["title"], &again["scenario"]], [TITLE, SCENARIO]);
    expect_in(text(&again["evidence"]), "It still ends one early.");
    for call in pr.model.calls_at(Stage::Verification) {
        expect_not_in(&call.prompt, TITLE);
        expect_not_in(&call.prompt, SCENARIO);
    }
}

#[rstest]
fn explanations_are_recovered_from_the_thread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = with_explained_bug(forge, TITLE.into(), SCENARIO).reviewed();
    pr.summary_is_deleted();
    pr.model.finds_nothing();
    let finding = &pr.ci_result()["findings"][0];
    assert_eq!([&finding["title"], &finding["scenario"]], [TITLE, SCENARIO]);
}

#[test]
fn explanations_are_masked_and_limited_in_length() {
    let long = format!("{}\n{}", leaked_token(), "最後の要素".repeat(2000));
    let pr = with_explained_bug(GitHub, json!(long), &long);
    verification_says(&pr, &long);
    let result = pr.ci_result();
    expect_not_in(&result.to_string(), &leaked_token());
    for (field, most) in [("title", 101), ("scenario", 1001), ("evidence", 1500)] {
        let chars = text(&result["findings"][0][field]).chars().count();
        assert!((50..=most).contains(&chars), "{field} has {chars}");
    }
    expect_not_in(text(&result["findings"][0]["title"]), "\n");
}

#[test]
fn a_claim_needs_no_title() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    let claim = off_by_one().with("title", Value::Null);
    let answer = json!({ "findings": [claim.fields()] }).to_string();
    pr.model.answers(Stage::Agent, Reply::Text(answer));
    let result = pr.ci_result();
    assert_eq!(result["action"], "request-changes");
    assert_eq!(result["findings"][0].get("title"), None);
}

#[test]
fn checks_and_rules_give_titles() {
    let pr = Scenario::on(GitHub).opens(&[
        (
            "pay.py",
            "try:\n    charge()\nexcept Exception:\n    pass\n",
        ),
        (".fs-review.yaml", "mode: nonsense\n"),
    ]);
    let result = pr.ci_result();
    let mut titles = each(&result["findings"], "title");
    titles.sort_unstable();
    assert_eq!(
        titles,
        [
            "An error is caught and ignored",
            "Protected paths need a person's approval",
            "The review settings are invalid"
        ]
    );
}
