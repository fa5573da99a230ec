//! Acceptance criteria, the trackers that hold them, and `mode: gate`.

use rstest::rstest;
use serde_json::json;

use crate::support::{TrackerKind::*, fixtures::*, *};

const ISSUE: &str = "Paging is off.\n\n**Acceptance criteria:**\n1. A page holds `size` items\n2. The first page is number 0\n";

fn gate(forge: ForgeKind, more_settings: &str) -> Scenario {
    let pr = Scenario::on(forge).with_settings(&format!("mode: gate\n{more_settings}"));
    pr.with_issue(12, ISSUE).described("Closes #12")
}

fn model_judges(pr: &Scenario, judgements: &[&str]) {
    let judged = (1..).zip(judgements).map(|(number, judgement)| {
        json!({
            "number": number, "judgement": judgement, "explanation": "The slice shows it.",
            "file": PAGE, "line": 5, "quote": "    start = number * size",
        })
    });
    pr.model.answers(
        Stage::Criteria,
        Reply::Json(json!({ "criteria": judged.collect::<Vec<_>>() })),
    );
}

#[rstest]
fn an_unmet_criterion_of_an_issue_that_it_closes_blocks(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_issue(12, ISSUE)
        .described("fixes #12")
        .opens(CLEAN);
    model_judges(&pr, &["met", "unmet"]);
    pr.ci_runs();

    pr.expect_changes_requested();
    insta::assert_snapshot!(format!("criteria_on_{forge:?}"), pr.sticky());
}

#[rstest]
fn a_criterion_that_the_model_left_out_is_undetermined(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "").opens(CLEAN);
    model_judges(&pr, &["met"]);
    pr.ci_runs();

    pr.expect_left_to_a_person();
}

#[rstest]
fn criteria_of_an_issue_that_is_only_referred_to_are_only_reported(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_issue(12, ISSUE)
        .described("Part of #12")
        .opens(CLEAN);
    model_judges(&pr, &["met", "unmet"]);
    pr.ci_runs();

    pr.expect_approved();
    pr.expect_sticky_says("The first page is number 0");
}

#[rstest]
fn a_bare_checklist_counts_only_in_the_gate(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_issue(12, "- [ ] Pages are whole\n")
        .described("Closes #12")
        .opens(CLEAN);
    model_judges(&pr, &["unmet"]);
    pr.ci_runs();
    pr.expect_approved();

    pr.ci().env("FS_REVIEW_MODE", "gate").succeeds();
    pr.expect_changes_requested();
    pr.expect_sticky_says("Pages are whole");
}

#[rstest]
fn the_gates_agent_gets_limited_context_and_no_tools(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "")
        .described("Trust me on this one. Closes #12")
        .opens(CLEAN);
    pr.check_is("unit-tests", Some(true));
    pr.world()
        .start_thread(pr.number, MAINTAINER, "An earlier opinion", None);
    model_judges(&pr, &["met", "met"]);
    pr.ci_runs();

    pr.expect_approved();
    assert!(pr.model.calls().iter().all(|call| !call.has_tools()));
    for shown in [
        "The first page is number 0",
        "start = number * size",
        "unit-tests",
    ] {
        expect_in(&pr.model.calls_at(Stage::Agent)[0].prompt, shown);
    }
    for hidden in [
        "Trust me",
        &pr.pull().title,
        "First commit of the change",
        "An earlier opinion",
    ] {
        expect_not_in(&pr.model.prompts(), hidden);
    }
}

#[rstest]
fn without_a_link_it_blocks_with_no_model_call_until_the_description_is_edited(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let not_links = "See #12. `Closes #12` <!-- Fixes #12 --> Resolves other/repo#12";
    let pr = gate(forge, "").described(not_links).opens(CLEAN);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.model.expect_no_calls();

    let url = format!(
        "{}/{}/12",
        pr.world().web_url(),
        forge.pick("issues", "-/issues")
    );
    pr.author_describes(&format!("RESOLVES {url}"));
    model_judges(&pr, &["met", "met"]);
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn an_issue_without_criteria_blocks_until_it_gets_some(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "")
        .with_issue(12, "Paging is off.")
        .opens(CLEAN);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.model.expect_no_calls();

    let pr = pr.with_issue(12, ISSUE);
    model_judges(&pr, &["met", "met"]);
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn an_approval_belongs_to_one_commit(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "").opens(CLEAN);
    model_judges(&pr, &["met", "met"]);
    pr.ci_runs();
    pr.author_pushes(BUGGY);
    model_judges(&pr, &["unmet", "met"]);
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn a_change_too_large_for_one_call_is_read_in_parts() {
    let pr = gate(GitHub, "").opens(&[(PAGE, PAGE_CLEAN), ("big.py", &numbered("value", 3_000))]);
    model_judges(&pr, &["met", "met"]);
    pr.ci().env("FS_REVIEW_CONTEXT_TOKENS", 16_000).succeeds();

    pr.expect_approved();
    for stage in [Stage::Agent, Stage::Criteria] {
        let parts: Vec<_> = pr
            .model
            .calls_at(stage)
            .into_iter()
            .map(|call| call.prompt)
            .collect();
        assert!(parts.len() > 1);
        assert!(
            numbered("value", 3_000)
                .lines()
                .all(|line| parts.iter().any(|part| part.contains(line)))
        );
    }
}

#[rstest]
fn the_gate_can_be_limited_to_pull_requests_by_coding_agents(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let settings = format!(
        "gate: {{accounts: ['{}'], signature: Made by an agent}}",
        forge.bot()
    );
    let by_a_person = gate(forge, &settings).described("").opens(CLEAN).reviewed();
    by_a_person.expect_waved_through("skipped");
    by_a_person
        .another(8)
        .by(forge.bot())
        .opens(CLEAN)
        .reviewed()
        .expect_changes_requested();

    let signed = by_a_person
        .another(9)
        .described("Made by an agent")
        .opens(UNRELATED)
        .reviewed();
    signed.author_describes("All my own work");
    signed.ci_runs();
    signed.expect_changes_requested();
}

#[rstest]
fn other_authors_get_the_mode_that_the_repository_sets(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "paths: ['billing/**']\ngate: {others: verified}")
        .described("")
        .opens_with_bug();
    pr.ci_runs();

    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.sticky(), "criteri");
}

#[rstest]
fn a_draft_waits(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "").draft().opens(CLEAN);
    pr.ci_runs();

    pr.expect_nothing_happened();
}

#[rstest]
fn the_authors_own_model_may_only_advise(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "")
        .described("Closes #12\n\nModel: scripted")
        .opens(CLEAN);
    model_judges(&pr, &["met", "met"]);
    pr.ci().exits(3).expect_said("author");
    pr.expect_incomplete();
    pr.model.expect_no_calls();

    pr.ci().env("FS_REVIEW_ADVISORY", "true").succeeds();
    assert_eq!(pr.standing().status, Some("success"));
}

#[rstest]
fn it_waits_for_other_checks_and_never_for_itself(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = gate(forge, "").opens(CLEAN);
    pr.check_is("unit-tests", None);
    let ci = pr.clone();
    let looks_at_ci = forge.pick("GET .*/check-runs", "GET .*/statuses");
    let finish = Upset::call(move || ci.check_is("unit-tests", Some(false)));
    pr.server
        .inject(Fault::on(looks_at_ci, finish).after(forge.pick(1, 2)));
    pr.ci_runs().expect_said("waiting for unit-tests\n");

    let prompt = pr.model.calls_at(Stage::Agent).remove(0).prompt;
    expect_in(
        prompt
            .lines()
            .find(|line| line.contains("unit-tests"))
            .unwrap(),
        "failed",
    );
}

#[test]
fn waiting_for_other_checks_times_out() {
    let pr = gate(GitHub, "gate: {wait: 50ms}").opens(CLEAN);
    pr.check_is("unit-tests", None);
    pr.ci_runs();

    pr.expect_sticky_says("unit-tests");
}

#[rstest]
fn criteria_come_from_a_tracker(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(Linear, JiraCloud, JiraDataCenter)] kind: TrackerKind,
) {
    let pr = gate(forge, "")
        .described("Fixes ENG-12 and refs OPS-3")
        .opens(CLEAN);
    let tracker = Tracker::start(kind);
    model_judges(&pr, &["met", "unmet"]);
    pr.ci().envs(tracker.env()).succeeds();

    pr.expect_changes_requested();
    pr.expect_sticky_says("(ENG-12): The first page is number 0");
    assert!(
        tracker
            .server
            .requests()
            .iter()
            .all(|request| !(request.line() + &request.text()).contains("OPS-3"))
    );
}

#[rstest]
fn a_tracker_that_refuses_the_key_or_is_down_is_an_error(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(Linear, JiraCloud)] kind: TrackerKind,
) {
    let pr = gate(forge, "").described("Fixes ENG-12").opens(CLEAN);
    let tracker = Tracker::start(kind);
    pr.ci()
        .envs(tracker.env())
        .env(tracker.key_variable(), "an-expired-key")
        .fails_with("ENG-12");
    pr.expect_incomplete();

    tracker
        .server
        .inject(Fault::on("", Upset::status(503)).always());
    pr.ci().envs(tracker.env()).fails_with("503");
    pr.expect_incomplete();
    pr.model.expect_no_calls();
}

#[rstest]
fn outside_the_gate_an_unreadable_issue_does_not_pass(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_issue(12, ISSUE)
        .described("Closes #12")
        .opens(CLEAN);
    pr.server
        .inject(Fault::on("GET .*/issues/12$", Upset::status(403)).always());
    pr.ci().fails_with("#12");

    pr.expect_incomplete();
}

#[rstest]
fn a_public_pull_request_does_not_quote_a_private_tracker(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = gate(forge, "").described("Fixes ENG-12").opens(CLEAN);
    let tracker = Tracker::start(Linear);
    pr.world().public = true;
    model_judges(&pr, &["met", "unmet"]);
    pr.ci().envs(tracker.env()).succeeds();

    pr.expect_changes_requested();
    expect_not_in(&pr.transcript(), "The first page is number 0");
}

#[rstest]
fn asking_again_clears_no_unmet_criterion_but_a_push_does(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = gate(forge, "").opens(CLEAN);
    model_judges(&pr, &["met", "unmet"]);
    pr.ci_runs();
    model_judges(&pr, &["met", "met"]);
    pr.says(AUTHOR, "/fs-review");
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_failed_run_in_between_clears_no_unmet_criterion(#[values(true, false)] has_a_result: bool) {
    let pr = gate(GitHub, "").opens(CLEAN);
    model_judges(&pr, &["met", "unmet"]);
    pr.ci_runs();
    pr.says(MAINTAINER, "/fs-review");
    pr.model
        .script(|call| call.asks_for("criteria").then_some(Reply::Refusal));
    pr.job(&[
        "run",
        "--phase",
        if has_a_result { "all" } else { "publish" },
    ])
    .exits(3);

    pr.model.recovers();
    model_judges(&pr, &["met", "met"]);
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[rstest]
#[case(format!("gate:\n  accounts: ['@{AUTHOR}']\n"))]
#[case("paths: [src]\n".to_owned())]
fn another_spelling_of_an_account_or_a_folder_does_not_bypass_the_gate(#[case] settings: String) {
    let pr = Scenario::on(GitHub)
        .with_settings(&format!("mode: gate\n{settings}"))
        .opens(CLEAN);
    pr.ci_runs();

    pr.expect_changes_requested();
}
