//! Money, time, reviews per day, cancellation and the ledger.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

/// One dollar per thousand input tokens. Output tokens are free.
const DEAR: &str = "openai-compatible/scripted=1000/0";

#[rstest]
fn running_out_of_money_is_incomplete_and_parallel_agents_do_not_overspend(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(&[("big.py", &numbered("value", 40))]);
    let job = pr.job(&["run", "--result", &pr.file("review.json")]);
    job.env("FS_REVIEW_PRICES", DEAR)
        .env("FS_REVIEW_MAX_COST", "7.25")
        .exits(3)
        .expect_said("cost");

    pr.expect_incomplete();
    let spent = read_json(pr.file("review.json"))["usage"]["cost_usd"]
        .as_f64()
        .unwrap();
    assert!(spent > 0.0 && spent <= 7.25, "{spent}");
    pr.expect_sticky_says("cost");
    expect_not_in(&pr.transcript(), "$");

    pr.ci()
        .env("FS_REVIEW_PRICES", DEAR)
        .env("FS_REVIEW_MAX_COST", 0)
        .succeeds();
    pr.expect_approved();
}

#[rstest]
fn without_a_price_the_token_limit_holds_and_findings_so_far_are_kept(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr =
        Scenario::on(forge).opens(&[("deploy.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]);
    pr.ci()
        .env("FS_REVIEW_MAX_TOKENS", 100)
        .exits(3)
        .expect_said("price");

    pr.model.expect_no_calls();
    pr.expect_threads_at(&["deploy.py:1"]);
    pr.expect_sticky_says("FS_REVIEW_MAX_TOKENS");
}

#[rstest]
fn running_out_of_time_is_incomplete(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let _hanging = pr.model.hangs();
    pr.ci().env("FS_REVIEW_MAX_MINUTES", "0.002").exits(3);

    pr.expect_incomplete();
    pr.expect_sticky_says("FS_REVIEW_MAX_MINUTES");
}

#[rstest]
fn past_the_daily_limit_a_rebase_passes_and_a_review_needs_write_access(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let limited = || pr.ci().env("FS_REVIEW_MAX_REVIEWS_PER_DAY", 2).run();
    limited();
    // This calls no model, and so does not count.
    pr.author_rebases(&[]);
    limited();
    pr.author_pushes(UNRELATED);
    limited();
    pr.expect_approved();

    pr.model.forget_calls();
    pr.author_rebases(&[]);
    limited();
    pr.expect_approved();

    pr.author_pushes(&[("third.py", "third = 3\n")]);
    limited();
    pr.expect_incomplete();
    pr.expect_status_says("limit");
    pr.expect_sticky_says("daily limit");

    pr.says(TRIAGER, "/fs-review");
    limited();
    pr.model.expect_no_calls();
    pr.says(MAINTAINER, "/fs-review");
    limited();
    pr.expect_approved();
}

#[rstest]
fn a_cancelled_job_sets_its_status_before_it_exits(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let _hanging = pr.model.hangs();
    pr.model.server.inject(Fault::on("POST", Upset::Cancel));
    pr.ci()
        .env("FS_REVIEW_LEDGER", pr.file("ledger.jsonl"))
        .exits(3);

    pr.expect_incomplete();
    pr.expect_status_says("cancel");
    assert_eq!(read_json(pr.file("ledger.jsonl"))["complete"], false);
}

#[rstest]
fn every_review_adds_a_line_to_the_ledger(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    let job = || {
        pr.ci()
            .env("FS_REVIEW_LEDGER", pr.file("ledger.jsonl"))
            .env("FS_REVIEW_PRICES", "openai-compatible/scripted=3/15")
    };
    pr.model.script(|_| Some(Reply::Refusal));
    job().exits(3);
    pr.model.recovers();
    job().succeeds();
    job().succeeds();

    let ledger = fs::read_to_string(pr.file("ledger.jsonl")).unwrap();
    let lines: Value = ledger
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    assert_eq!(each(&lines, "action"), ["failure", "request-changes"]);
    assert_eq!(
        (&lines[1]["version"], &lines[1]["pr_number"]),
        (&1.into(), &7.into())
    );
    assert!(lines[0]["push_to_status_seconds"].is_u64());
    for figure in ["input_tokens", "cost_usd", "minutes"] {
        assert!(lines[1][figure].as_f64() > Some(0.0), "{figure}");
    }
}

#[test]
fn what_a_cancelled_job_had_spent_is_in_the_ledger() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let _hanging = pr.model.hangs_at(Stage::Verification);
    pr.model.server.inject(Fault::when(
        |request| request.text().contains(off_by_one().description()),
        Upset::Cancel,
    ));
    pr.ci()
        .env("FS_REVIEW_LEDGER", pr.file("ledger.jsonl"))
        .exits(3);

    assert!(read_json(pr.file("ledger.jsonl"))["input_tokens"].as_u64() > Some(0));
}

/// Reviews some 1,900 new lines with a model that calls tools for as long as it may. A million tokens in cost $3.
fn review_with_busy_model(max_cost: &str) -> Value {
    let laptop = Laptop::new();
    let files: Vec<_> = (0..20)
        .map(|index| (format!("src/part_{index}.py"), numbered("value", 95)))
        .collect();
    let mut files: Vec<_> = files
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()))
        .collect();
    files.extend(BUGGY);
    laptop.commits(&files);
    laptop.model.finds(off_by_one());
    laptop.model.script(|call| {
        let may_call = call.has_tools() && call.request["tool_choice"] != "none";
        may_call.then(|| {
            Reply::Tool(
                "read_file",
                json!({ "path": "src/part_0.py", "start_line": 1 }),
            )
        })
    });
    let job = laptop.job(&["review", "--format", "json", "--max-cost", max_cost]);
    job.env("FS_REVIEW_PRICES", "openai-compatible/scripted=3/15")
        .run()
        .json()
}

#[rstest]
#[case::too_little_for_every_agent("0.2", false)]
#[case::too_little_for_every_tool_turn("1.2", true)]
fn on_a_small_budget_started_agents_finish_and_their_findings_are_verified(
    #[case] max_cost: &str,
    #[case] is_complete: bool,
) {
    let result = review_with_busy_model(max_cost);

    assert!(result["usage"]["cost_usd"].as_f64().unwrap() <= max_cost.parse().unwrap());
    assert_eq!(result["complete"], is_complete);
    assert_eq!(each(&result["findings"], "verification"), ["confirmed"]);
    let calls = result["usage"]["calls"].as_array().unwrap();
    let turns = |agent: &str| calls.iter().filter(|call| call["name"] == agent).count();
    assert!(turns("correctness") > 0 && turns("security") > 0);
    assert!(turns("correctness") >= turns("style"));
}

#[test]
fn a_cost_limit_for_a_model_with_no_price_is_an_error_that_asks_for_one() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN);
    laptop
        .job(&["review", "--max-cost", "1"])
        .exits(3)
        .expect_said("set FS_REVIEW_PRICES to openai-compatible/scripted=INPUT/OUTPUT");
    laptop.model.expect_no_calls();
}
