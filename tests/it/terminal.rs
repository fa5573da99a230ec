//! `fs-review review` on a developer's machine.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

fn laptop_with(bug: Bug) -> Laptop {
    let laptop = Laptop::new();
    laptop.commits(BUGGY).model.finds(bug);
    laptop
}

#[test]
fn a_finding_is_shown_on_its_source_line_without_colour() {
    let run = laptop_with(off_by_one()).job(&["review"]).succeeds();

    assert!(!run.said().contains('\x1b'));
    insta::with_settings!({ filters => [(r"\([0-9a-f]{7}\)", "(COMMIT)"), (r"[\d.]+ ?(s|ms|seconds)\b", "TIME"), (r"[\d,.]+k? (tokens|in|out)\b", "N $1")] }, {
        insta::assert_snapshot!(run.stdout);
    });
}

#[test]
fn a_suggested_change_that_splits_a_line_shows_the_removed_line() {
    let split = "    return items[\n        start : start + size - 1]";
    let run = laptop_with(off_by_one().with("replacement", split))
        .job(&["review"])
        .succeeds();

    expect_in(
        &run.stdout,
        &format!(
            "6 - {BUGGY_LINE}\n6 +     return items[\n7 +         start : start + size - 1]\n"
        ),
    );
}

#[test]
fn the_result_and_the_fullsend_result_match_their_schemas() {
    let laptop = laptop_with(off_by_one());
    let job = laptop.job(&["review", "--format", "json", "--output", "review.json"]);
    job.env("FULLSEND_OUTPUT_DIR", laptop.path().join("out").display())
        .succeeds();

    let result = read_json(laptop.path().join("review.json"));
    jsonschema::validate(&read_json("schemas/review.schema.json"), &result).unwrap();
    assert_eq!(each(&result["findings"], "quote"), [BUGGY_LINE]);
    assert_eq!(
        result["findings"][0]["found_by"],
        json!(["correctness", "security"])
    );
    assert!(result["usage"]["input_tokens"].as_u64() > Some(0));

    let strict = read_json(laptop.path().join("out/agent-result.json"));
    let allowed = [
        "action",
        "pr_number",
        "repo",
        "head_sha",
        "body",
        "findings",
    ];
    assert_eq!(strict["action"], "request-changes");
    assert!(
        strict
            .as_object()
            .unwrap()
            .keys()
            .all(|key| allowed.contains(&key.as_str())),
        "{strict}"
    );
}

#[test]
fn markdown_holds_the_findings() {
    let run = laptop_with(off_by_one())
        .job(&["review", "--format", "markdown"])
        .succeeds();

    expect_in(&run.stdout, off_by_one().description());
    expect_in(&run.stdout, "src/page.py:6");
}

#[rstest]
#[case::approve(off_by_one().with("severity", "low"), 0)]
#[case::request_changes(off_by_one(), 1)]
#[case::comment(off_by_one().with("label", "question"), 2)]
#[case::reject(off_by_one().with("severity", "critical").with("unrepairable", true), 4)]
fn exit_codes_match_fullsend(#[case] bug: Bug, #[case] code: i32) {
    laptop_with(bug).job(&["review", "--exit-code"]).exits(code);
}

#[test]
fn with_no_arguments_it_reads_the_branch_and_uncommitted_work_else_the_last_commit() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN).writes(UNRELATED);
    assert_eq!(
        each(&laptop.review()["coverage"], "path"),
        ["src/greet.py", PAGE]
    );
    assert_eq!(laptop.git(&["status", "--porcelain"]), "?? src/greet.py");

    laptop.git(&["switch", "--quiet", "main"]);
    laptop.commits(&[]);
    assert_eq!(each(&laptop.review()["coverage"], "path"), ["src/greet.py"]);
}

#[test]
fn without_a_model_the_checks_run_and_it_says_that_no_model_read_it() {
    let laptop = Laptop::new();
    laptop
        .commits(CLEAN)
        .job(&["review", "--exit-code"])
        .without_model()
        .exits(2)
        .expect_said("no model");

    laptop.commits(&[("deploy.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]);
    laptop
        .job(&["review", "--exit-code"])
        .without_model()
        .exits(1)
        .expect_said("deploy.py:1");
}

#[test]
fn an_agent_can_read_search_and_find_symbols() {
    let laptop = Laptop::with(&[("src/limits.py", "def largest_page():\n    return 500\n")]);
    laptop
        .commits(CLEAN)
        .model
        .script(|call| match (call.stage, call.tool_results().len()) {
            (Stage::Agent, 0) => Some(Reply::Tool("read_file", json!({ "path": "src/limits.py" }))),
            (Stage::Agent, 1) => Some(Reply::Tool("search", json!({ "text": "return 500" }))),
            (Stage::Agent, 2) => Some(Reply::Tool(
                "find_symbol",
                json!({ "name": "largest_page" }),
            )),
            _ => None,
        });
    assert_eq!(laptop.review()["action"], "approve");

    let results = laptop
        .model
        .calls_at(Stage::Agent)
        .pop()
        .unwrap()
        .tool_results();
    for (result, expected) in
        results
            .iter()
            .zip(["return 500", "src/limits.py", "def largest_page"])
    {
        expect_in(result, expected);
    }
    assert_eq!(results.len(), 3);
}

#[test]
fn an_agent_that_never_stops_using_tools_does_not_give_a_clean_review() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN).model.answers(
        Stage::Agent,
        Reply::Tool("read_file", json!({ "path": PAGE })),
    );

    assert_eq!(
        laptop.job(&["review", "--format", "json"]).exits(3).json()["complete"],
        false
    );
}

#[test]
fn a_busy_model_and_a_malformed_answer_are_asked_again() {
    let laptop = laptop_with(off_by_one());
    laptop
        .model
        .server
        .inject(Fault::on("POST", Upset::status(429)));
    laptop.model.script(|call| {
        let is_first_try = call.stage == Stage::Verification && !call.prompt.contains("perhaps-so");
        is_first_try.then(|| Reply::Text(r#"{"verdict": "perhaps-so"}"#.into()))
    });

    assert_eq!(laptop.review()["action"], "request-changes");
    assert_eq!(laptop.model.calls_at(Stage::Verification).len(), 2);
}

#[test]
fn context_lists_the_callers_of_what_changed() {
    let laptop = Laptop::with(&[(
        "src/list.py",
        "from page import page\n\nrows = page([], 0, 10)\n",
    )]);
    laptop.commits(&[(PAGE, &PAGE_CLEAN.replace("size):", "size, order):"))]);
    let context = laptop
        .job(&[
            "context", "--base", "main", "--head", "HEAD", "--format", "json",
        ])
        .succeeds()
        .json();

    let is_the_call =
        |caller: &serde_json::Value| caller["file"] == "src/list.py" && caller["line"] == 3;
    assert!(
        context["callers"]
            .as_array()
            .unwrap()
            .iter()
            .any(is_the_call),
        "{context}"
    );
    laptop.model.expect_no_calls();
}
