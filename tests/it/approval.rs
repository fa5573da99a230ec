//! `approve` and `low_risk`: which clean changes get our approval.

use std::fs;

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const LOW_RISK: &str = "approve: low-risk";
const ADVICE: &str = "A person should approve this change, because ";
const AWAITS_PERSON: &str = "gives it once a teammate with write permission has approved";

fn low_risk(forge: ForgeKind) -> Scenario {
    Scenario::on(forge).with_settings(LOW_RISK)
}

/// Opens a change that is large enough for triage, which rates it high-risk.
fn opens_risky(pr: Scenario) -> Scenario {
    pr.model
        .answers(Stage::Triage, Reply::Json(json!({ "risk": "high" })));
    pr.opens(&[("src/rates.py", &numbered("rate", 20))])
}

#[track_caller]
fn expect_passed(pr: &Scenario, because: &str) {
    pr.expect_headline("Passed");
    pr.expect_sticky_says(&format!("{ADVICE}{because}."));
}

#[rstest]
fn a_change_is_approved_until_a_push_makes_it_too_large(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = low_risk(forge)
        .opens(&[("src/rates.py", &numbered("rate", 300))])
        .reviewed();
    pr.expect_headline("Approved");

    pr.author_pushes(&[("src/rates.py", &numbered("rate", 301))]);
    pr.ci_runs();
    expect_passed(
        &pr,
        "it has 301 changed lines, and the limit for low risk is 300",
    );

    let pr = pr.reviewed();
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[rstest]
#[case(
    "db/migrations/1.py",
    1,
    "it touches the sensitive path `db/migrations/1.py`"
)]
#[case(
    "db/rows.py",
    9,
    "it has 12 changed lines, and the limit for low risk is 10"
)]
fn an_ignored_file_counts_toward_the_low_risk_limits(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] path: &str,
    #[case] lines: usize,
    #[case] because: &str,
) {
    let pr = Scenario::on(forge)
        .with_settings("approve: low-risk\nlow_risk: {max_lines: 10}\nignore: [db/]")
        .opens(&[
            ("src/rates.py", &numbered("rate", 3)),
            (path, &numbered("row", lines)),
        ])
        .reviewed();

    expect_passed(&pr, because);
}

#[rstest]
fn a_high_risk_is_remembered_by_later_jobs_and_pushes(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = opens_risky(low_risk(forge)).reviewed();
    expect_passed(&pr, "it was rated high-risk");

    pr.ci_runs();
    pr.expect_nothing_happened();
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_headline("Passed");
    pr.expect_sticky_says("left that to a person, because it was rated high-risk.");

    pr.model
        .answers(Stage::Triage, Reply::Json(json!({ "risk": "low" })));
    for lines in [22, 40] {
        pr.author_pushes(&[("src/rates.py", &numbered("rate", lines))]);
        pr.ci_runs();
        expect_passed(&pr, "it was rated high-risk");
    }
}

#[test]
fn a_serious_issue_in_a_category_that_does_not_block_is_not_low_risk() {
    let settings = format!("{LOW_RISK}\nblocking: {{categories: [secret]}}");
    let pr = Scenario::on(GitHub).with_settings(&settings);
    expect_passed(
        &pr.opens_with_bug().reviewed(),
        "it has an open issue in a category that does not block",
    );
}

#[test]
fn a_change_whose_triage_failed_is_approved_only_once_it_is_rated() {
    let pr = low_risk(GitHub).opens(&[("src/rates.py", &numbered("rate", 20))]);
    pr.model.answers(Stage::Triage, Reply::Refusal);
    pr.ci_runs();
    pr.model.recovers();
    pr.author_pushes(&[("src/rates.py", &numbered("rate", 22))]);
    pr.ci_runs();
    expect_passed(&pr, "the call that rates its risk failed");

    pr.says(AUTHOR, "/fs-review");
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_dismissal_lifts_the_change_request_and_approves_nothing(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = low_risk(forge).opens_with_bug().reviewed();
    pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} intended", pr.finding_id()),
    );
    pr.ci_runs();

    expect_passed(&pr, "it passed only after a finding was dismissed");
}

#[rstest]
fn our_approval_follows_the_other_checks(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = low_risk(forge).opens(CLEAN);
    pr.check_is("unit-tests", None);
    let pr = pr.reviewed();
    pr.expect_approved();

    pr.check_is("unit-tests", Some(false));
    pr.ci_runs();
    expect_passed(&pr, "the check `unit-tests` failed");

    pr.check_is("unit-tests", Some(true));
    pr.ci_runs();
    pr.expect_headline("Approved");
    pr.model.expect_no_calls();
}

#[test]
fn an_approval_that_cannot_be_dismissed_is_replaced_once() {
    let pr = low_risk(GitHub).opens(CLEAN).reviewed();
    pr.world().permits.dismiss = false;
    pr.check_is("unit-tests", Some(false));
    let pr = pr.reviewed();
    pr.expect_standing(Standing {
        changes_requested: true,
        ..Standing::of("success", &[])
    });

    pr.check_is("unit-tests", Some(true));
    pr.ci_runs();
    pr.expect_approved();
}

#[test]
fn a_poll_withdraws_our_approval_after_a_check_fails() {
    let mr = low_risk(GitLab).opens(CLEAN);
    mr.scheduled_poll(&[]).succeeds();
    mr.expect_approved();

    mr.check_is("unit-tests", Some(false));
    mr.scheduled_poll(&[]).succeeds();
    expect_passed(&mr, "the check `unit-tests` failed");
}

#[test]
fn unreadable_checks_do_not_count_as_passed() {
    let pr = low_risk(GitHub).opens(CLEAN).reviewed();
    pr.token_has(&json!({ "contents": "read", "issues": "write", "pull-requests": "write", "statuses": "write" }));
    pr.ci_runs().expect_said("checks: read");

    expect_passed(&pr, "the results of the other checks could not be read");
}

#[test]
fn by_default_the_checks_are_not_looked_up_and_do_not_count() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.check_is("unit-tests", Some(false));
    pr.ci_runs();

    pr.expect_approved();
    let requests = pr.server.requests();
    assert!(!requests.iter().any(|it| it.path.contains("check-runs")));
}

#[rstest]
fn with_never_a_clean_change_gets_only_the_status(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("approve: false")
        .opens_with_bug()
        .reviewed();
    pr.expect_changes_requested();

    pr.model.sees_fixed(&off_by_one());
    pr.author_pushes(CLEAN);
    pr.ci_runs();
    pr.expect_headline("Passed");
    pr.expect_status_says("passed: no findings");
    expect_not_in(&pr.sticky(), ADVICE);
}

#[rstest]
fn the_publish_phase_decides_as_one_job_would(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = opens_risky(low_risk(forge));
    let file = pr.file("review.json");
    let phase = |name| pr.job(&["run", "--phase", name, "--result", &file]);
    phase("review").succeeds();
    let mut result = read_json(&file);
    assert_eq!(
        [&result["action"], &result["no_approval"]],
        ["approve", "high-risk"]
    );

    result["no_approval"].take();
    fs::write(&file, result.to_string()).unwrap();
    phase("publish").without_model().succeeds();
    expect_passed(&pr, "it was rated high-risk");
}

#[rstest]
#[case("src/rates.py", "Approved")]
#[case("src/login.py", "Passed")]
fn an_imported_approval_follows_the_approval_policy(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] path: &str,
    #[case] headline: &str,
) {
    let pr = low_risk(forge).opens(&[(path, "rate = 1\n")]);
    let finding = json!({ "severity": "medium", "category": "style", "file": path, "line": 1, "description": "A bare number." });
    let result = json!({ "action": "approve", "pr_number": pr.number, "repo": PROJECT, "head_sha": pr.head(), "findings": [finding] });
    fs::write(pr.file("review.json"), result.to_string()).unwrap();
    pr.job(&["publish", &pr.file("review.json")]).succeeds();

    pr.expect_headline(headline);
    expect_not_in(&pr.transcript(), "Blocks merging");
}

#[test]
fn a_local_review_says_why_it_only_passed_and_exits_successfully() {
    let laptop = Laptop::with(&[(".fs-review.yaml", LOW_RISK)]);
    laptop.commits(&[("src/login.py", "tries = 3\n")]);
    let review = |format| {
        laptop
            .job(&["review", "--exit-code", "--format", format])
            .succeeds()
    };
    let why = "because it touches the sensitive path src";

    review("text")
        .expect_said("Passed: no findings.")
        .expect_said(why);
    review("html").expect_said(why);
}

fn under_rule(settings: &str) -> Scenario {
    let mr = Scenario::on(GitLab).with_settings(settings);
    mr.world().gitlab.approval_rules = Some(vec![vec![GitLab.reviewer()]]);
    mr
}

#[rstest]
#[case("approve: never")]
#[case("approve: low-risk\nlow_risk: {max_lines: 1}")]
#[case("approve: low-risk\nignore: [src/]")]
#[case("approve: low-risk\npaths: [docs/]")]
fn when_a_rule_requires_our_approval_we_approve_after_a_person_does(#[case] settings: &str) {
    let mr = under_rule(settings).opens(CLEAN);
    let poll = || mr.scheduled_poll(&[]).succeeds();
    let expect_waiting = || {
        mr.expect_standing(Standing::of("success", &[]));
        mr.expect_sticky_says(AWAITS_PERSON);
    };
    mr.is_approved_by(AUTHOR);
    poll();
    expect_waiting();

    mr.is_approved_by(MAINTAINER);
    poll();
    mr.expect_standing(Standing {
        approved: true,
        ..Standing::of("success", &[])
    });
    mr.expect_sticky_says(&format!("on the decision of `{MAINTAINER}`"));

    mr.is_unapproved_by(MAINTAINER);
    poll();
    expect_waiting();

    mr.is_approved_by(MAINTAINER);
    poll();
    mr.author_pushes(&[(PRICE, "rate = 1\n")]);
    poll();
    expect_waiting();
}

#[test]
fn when_a_rule_requires_our_approval_a_low_risk_change_or_an_override_gets_it() {
    under_rule(LOW_RISK)
        .opens(CLEAN)
        .reviewed()
        .expect_approved();

    let mr = under_rule("approve: never").opens_with_bug().reviewed();
    mr.says(MAINTAINER, "/fs-override a hotfix");
    mr.ci_runs();
    assert!(mr.standing().approved);
}

#[test]
fn doctor_explains_a_rule_that_requires_our_approval() {
    under_rule(LOW_RISK)
        .opens(CLEAN)
        .job(&["doctor"])
        .succeeds()
        .expect_said(
            "with `approve: low-risk`, a change that is not low-risk gets the required approval",
        );
}

#[test]
fn an_approval_withdrawn_for_a_failed_check_gives_that_reason() {
    let pr = low_risk(GitHub).opens(CLEAN).reviewed();
    pr.check_is("unit-tests", Some(false));
    pr.ci_runs();

    let writes = pr.server.writes();
    let dismissal = writes.iter().find(|it| it.path.ends_with("/dismissals"));
    let body = String::from_utf8_lossy(&dismissal.unwrap().body);
    expect_in(&body, "because the check `unit-tests` failed");
}
