//! How each forge and tracker links an issue, and where its criteria are found.

use rstest::rstest;
use serde_json::json;

use crate::support::{TrackerKind::*, fixtures::*, *};

const ISSUE: &str =
    "## Acceptance criteria\n- A page holds `size` items\n- The first page is number 0";
const SECOND_CRITERION: &str = "The first page is number 0";

/// What becomes of the issue's second criterion, which is unmet.
#[derive(Clone, Copy, Debug)]
enum Effect {
    Blocks,
    Reported,
    NotLinked,
}
use Effect::*;

fn opened(forge: ForgeKind, title: &str, branch: &str, description: &str) -> Scenario {
    let pr = Scenario::on(forge)
        .with_issue(12, ISSUE)
        .described(description)
        .with(|pull| {
            pull.title = title.into();
            pull.source = Some(branch.into());
        })
        .opens(CLEAN);
    let judged = [(1, "met"), (2, "unmet")].map(|(number, judgement)| {
        json!({
            "number": number, "judgement": judgement, "explanation": "The slice shows it.",
            "file": PAGE, "line": 5, "quote": "    start = number * size",
        })
    });
    pr.model
        .answers(Stage::Criteria, Reply::Json(json!({ "criteria": judged })));
    pr
}

#[track_caller]
fn expect(pr: &Scenario, effect: Effect) {
    match effect {
        Blocks => pr.expect_changes_requested(),
        Reported | NotLinked => pr.expect_approved(),
    };
    match effect {
        Blocks | Reported => expect_in(&pr.sticky(), SECOND_CRITERION),
        NotLinked => expect_not_in(&pr.sticky(), SECOND_CRITERION),
    }
}

#[rstest]
#[case(GitLab, "Paging", "Implements #12", Blocks)]
#[case(GitLab, "Closing #12", "", Blocks)]
#[case(GitHub, "Fixes #12", "Implements #12", NotLinked)]
fn each_forges_closing_keywords_are_recognized(
    #[case] forge: ForgeKind,
    #[case] title: &str,
    #[case] description: &str,
    #[case] effect: Effect,
) {
    let pr = opened(forge, title, "paging", description);
    pr.ci_runs();

    expect(&pr, effect);
}

#[rstest]
#[case(Linear, "Paging", "paging", "Completes ENG-12", Blocks)]
#[case(Linear, "Paging", "ada/eng-12-paging", "", Blocks)]
#[case(Linear, "[ENG-12] Paging", "paging", "Towards ENG-12", Reported)]
#[case(Linear, "Paging", "eng-12-paging", "Skip ENG-12", NotLinked)]
#[case(JiraCloud, "Paging", "feature/ENG-12_paging", "", Reported)]
fn a_trackers_own_rules_link_its_issues(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] kind: TrackerKind,
    #[case] title: &str,
    #[case] branch: &str,
    #[case] description: &str,
    #[case] effect: Effect,
) {
    let pr = opened(forge, title, branch, description);
    let tracker = Tracker::start(kind);
    pr.ci().envs(tracker.env()).succeeds();

    expect(&pr, effect);
}

#[test]
fn a_key_that_is_added_to_the_title_is_judged_without_a_push() {
    let pr = opened(GitHub, "Paging", "paging", "");
    let tracker = Tracker::start(Linear);
    pr.ci().envs(tracker.env()).succeeds();
    expect(&pr, NotLinked);

    let pr = pr.with(|pull| pull.title = "ENG-12: paging".into());
    pr.ci().envs(tracker.env()).succeeds();
    expect(&pr, Blocks);
}

#[rstest]
fn a_name_that_only_looks_like_a_key_is_mentioned_but_an_outage_is_an_error(
    #[values(Linear, JiraCloud)] kind: TrackerKind,
) {
    let pr = opened(GitHub, "Fix UTF-8 in ENG-404", "eng-2027-plans", "");
    let tracker = Tracker::start(kind);
    tracker
        .server
        .inject(Fault::on("", Upset::status(503)).always());
    pr.ci().envs(tracker.env()).fails_with("503");
    pr.expect_incomplete();

    tracker.server.recovers();
    pr.ci().envs(tracker.env()).succeeds();
    pr.expect_approved();
    pr.expect_sticky_says("not found, and so not judged: ENG-404, ENG-2027");
}

#[rstest]
fn an_issue_without_criteria_and_a_missing_one_are_mentioned(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opened(forge, "Paging", "paging", "Closes #13, #404").with_issue(13, "It is off.");
    pr.ci_runs();

    pr.expect_approved();
    pr.expect_sticky_says("No acceptance criteria were found in `#13`");
    pr.expect_sticky_says("not found, and so not judged: `#404`");
}

#[rstest]
#[case::scenarios(
    "*Acceptance criteria*\n*Given* a list\n\n*Then* a page is *whole*\n\n*Given* page 0\n*Then* it is the first",
    None,
    "it is the first"
)]
#[case::icons(
    "h3. Acceptance criteria\n(/) pages are whole\n(x) page 0 is the first",
    None,
    "(ENG-12): page 0 is the first"
)]
#[case::custom_field(
    "Paging is off.",
    Some("* Pages are whole\r\n* Page 0 is the first"),
    "Page 0 is the first"
)]
#[case::field_and_list(
    "h2. Definition of done\n* Page 0 is the first",
    Some("Pages are whole"),
    "Page 0 is the first"
)]
fn jiras_forms_of_criteria_are_judged(
    #[case] description: &'static str,
    #[case] custom: Option<&'static str>,
    #[case] second: &str,
) {
    let pr = opened(GitHub, "Paging", "paging", "Fixes ENG-12");
    let tracker = Tracker::jira(description, custom);
    pr.ci().envs(tracker.env()).succeeds();

    pr.expect_changes_requested();
    let sticky = pr.sticky();
    let unmet = sticky.lines().find(|line| line.contains("Unmet criterion"));
    expect_in(unmet.unwrap(), second);
    expect_not_in(&pr.model.prompts(), "i0001r");
}

#[rstest]
fn a_transient_linear_error_is_retried(
    #[values("lock timeout", "ratelimited", "internal error")] kind: &str,
) {
    let pr = opened(GitHub, "Paging", "paging", "Fixes ENG-12");
    let tracker = Tracker::start(Linear);
    let error = Response::linear_error(400, kind, "Try again");
    tracker.server.inject(Fault::on("", Upset::Answer(error)));
    pr.ci().envs(tracker.env()).succeeds();

    expect(&pr, Blocks);
}

#[rstest]
#[case("authentication error", "key is valid")]
#[case("usage limit exceeded", "administrator")]
fn permanent_linear_errors_get_their_own_help(#[case] kind: &str, #[case] help: &str) {
    let pr = opened(GitHub, "ENG-12", "paging", "");
    let tracker = Tracker::start(Linear);
    let error = Response::linear_error(400, kind, "Refused");
    tracker.server.inject(Fault::on("", Upset::Answer(error)));
    pr.ci().envs(tracker.env()).fails_with(help);

    assert_eq!(tracker.server.requests().len(), 1);
}
