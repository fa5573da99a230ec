//! What jobs leave in the ledger and on pull requests, and what `fs-review stats` reads from each.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

fn ci(pr: &Scenario) -> Job<'_> {
    pr.ci().env("FS_REVIEW_LEDGER", pr.file("ledger.jsonl"))
}

/// The `kind` of each line of the ledger.
fn kinds(pr: &Scenario) -> Vec<String> {
    let ledger = fs::read_to_string(pr.file("ledger.jsonl")).unwrap();
    let kind = |line| {
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["version"] == 1, line["kind"] == "review");
        line["kind"].as_str().unwrap().to_owned()
    };
    ledger.lines().map(kind).collect()
}

/// The report, which must be the same from both sources, apart from the cost.
#[track_caller]
fn agreed_stats(pr: &Scenario) -> Value {
    let ledger = pr.file("ledger.jsonl");
    let job = pr.outside_ci(&["stats", &ledger, "--days", "30", "--format", "json"]);
    let mut from_ledger = job.succeeds().json();
    let from_pulls = pr.job(&["stats", "--format", "json"]).succeeds().json();
    assert!(from_ledger["cost"].take().is_object());
    assert_eq!(from_ledger, from_pulls);
    from_pulls
}

#[rstest]
fn a_fix_is_reported(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    ci(&pr).succeeds();
    pr.model.sees_fixed(&off_by_one());
    for files in [CLEAN, UNRELATED] {
        pr.author_pushes(files);
        ci(&pr).succeeds();
    }
    pr.another(8).opens(UNRELATED);

    let stats = agreed_stats(&pr);
    assert_eq!(
        stats["verdicts"],
        json!({"approve": 2, "request-changes": 1})
    );
    assert_eq!(
        stats["findings"],
        json!({"total": 1, "fixed": 1, "dismissed": 0, "withdrawn": 0, "open": 0})
    );
    assert_eq!(each(&stats["fixed"], "file"), [PAGE]);
}

#[rstest]
fn dismissals_are_written_once_and_count_against_the_agent(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_two_bugs();
    ci(&pr).succeeds();
    for thread in pr.threads() {
        pr.replies(MAINTAINER, &thread, "/fs-dismiss the caller corrects it");
    }
    ci(&pr).succeeds();
    ci(&pr).succeeds();
    assert_eq!(kinds(&pr), ["review", "update"]);

    let stats = agreed_stats(&pr);
    assert_eq!(stats["reviews"], 1);
    assert_eq!(each(&stats["dismissed"], "by"), [MAINTAINER; 2]);
    assert_eq!(each(&stats["suggested_rules"], "path"), ["src/"]);
    let correctness = &stats["agents"][0];
    assert_eq!(correctness["dismissed"], 2);
    assert_eq!(correctness["efficiency"], 0.0);
}

#[rstest]
fn a_dismissal_is_written_once_wherever_publishing_failed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("comments/|notes/", "statuses/")] refused: &str,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    ci(&pr).succeeds();
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    let writes = format!("^(POST|PUT|PATCH) .*({refused})");
    pr.server
        .inject(Fault::on(&writes, Upset::status(400)).always());
    ci(&pr).run();
    pr.server.recovers();
    ci(&pr).succeeds();

    assert_eq!(kinds(&pr), ["review", "update"]);
}

#[rstest]
fn an_override_is_reported_after_a_push_has_ended_it(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    ci(&pr).succeeds();
    pr.says(MAINTAINER, "/fs-override a hotfix");
    ci(&pr).succeeds();
    let expected = json!([{
        "repo": PROJECT, "pr_number": 7, "head_sha": pr.head(), "by": MAINTAINER, "reason": "a hotfix",
    }]);
    assert_eq!(agreed_stats(&pr)["overrides"], expected);

    pr.author_pushes(UNRELATED);
    ci(&pr).succeeds();
    ci(&pr).succeeds();
    pr.expect_changes_requested();
    assert_eq!(agreed_stats(&pr)["overrides"], expected);
    assert_eq!(kinds(&pr), ["review", "update", "review"]);
}

#[test]
fn waiting_for_the_daily_limit_does_not_count_as_a_review() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    ci(&pr).succeeds();
    pr.author_pushes(UNRELATED);
    ci(&pr).env("FS_REVIEW_MAX_REVIEWS_PER_DAY", 1).run();

    pr.expect_sticky_says("daily limit");
    assert_eq!(agreed_stats(&pr)["reviews"], 1);
}

fn read_by_a_person(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.world().token_owner = MAINTAINER;
    pr.world().gitlab.personal_token = true;
    pr
}

#[rstest]
fn a_personal_token_finds_the_repositorys_bot_unless_a_login_is_given(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = read_by_a_person(forge);
    let stats = pr.job(&["stats", "--format", "json"]).succeeds().json();
    assert_eq!([&stats["reviews"], &stats["findings"]["open"]], [1, 1]);

    let job = pr.job(&["stats", "--login", "another-bot"]);
    expect_in(&job.fails_with("name it with --login").stdout, "0 reviews");
}

#[rstest]
fn a_copy_of_our_comment_by_an_outside_bot_is_not_counted(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = read_by_a_person(forge);
    let sticky = pr.sticky_thread().comments[0].id;
    pr.world().comment_mut(sticky).unwrap().author = forge.bot().into();
    pr.world().roles.insert(forge.bot().into(), Role::None);

    let run = pr.job(&["stats"]).fails_with("name it with --login");
    expect_in(&run.stdout, "0 reviews");
}

#[rstest]
fn an_empty_report_says_why(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let run = pr.job(&["stats"]).succeeds();
    run.expect_said("has a comment by fs-review")
        .expect_said("--name");
}
