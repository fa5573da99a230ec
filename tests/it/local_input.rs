//! What a local review compares, in the checkouts that people have.

use std::{fs, process::Command};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

fn run_all(laptop: &Laptop, commands: &str) {
    for command in commands.split("; ").filter(|command| !command.is_empty()) {
        laptop.git(&command.split(' ').collect::<Vec<_>>());
    }
}

fn with_outcome<'a>(result: &'a Value, outcome: &str) -> Vec<&'a str> {
    let files = result["coverage"].as_array().unwrap().iter();
    files
        .filter(|file| file["outcome"] == outcome)
        .map(|file| text(&file["path"]))
        .collect()
}

fn compared(result: &Value) -> &str {
    text(&result["notes"][0])
}

#[rstest]
#[case::develop("branch -m main develop", "develop")]
#[case::trunk("branch -m main trunk", "trunk")]
#[case::stale_master("branch -m main develop; branch master develop~1", "develop")]
#[case::configured(
    "branch -m main live; branch other live~1; config init.defaultBranch live",
    "live"
)]
#[case::only_other("branch -m main live", "live")]
#[case::no_remote_head(
    "update-ref refs/remotes/origin/develop main; branch -D main",
    "origin/develop"
)]
#[case::other_remote(
    "update-ref refs/remotes/work/live main; symbolic-ref refs/remotes/work/HEAD refs/remotes/work/live; branch -f main main~1",
    "work/live"
)]
#[case::tracked(
    "branch release main; branch -f main main~1; branch --set-upstream-to release",
    "release"
)]
#[case::pushed(
    "remote add origin .; update-ref refs/remotes/origin/feature HEAD~1; branch --set-upstream-to origin/feature",
    "main"
)]
#[case::merged_elsewhere(
    "switch -qc dev main; merge -q --no-ff --no-edit feature~1; switch -q feature",
    "main"
)]
fn the_base_is_found_and_named(#[case] commands: &str, #[case] base: &str) {
    let laptop = Laptop::new();
    laptop.commits(&[("earlier.py", "earlier = 1\n")]);
    run_all(&laptop, "branch -f main");
    laptop.commits(CLEAN).commits(UNRELATED);
    run_all(&laptop, commands);
    let result = laptop.review();

    assert_eq!(with_outcome(&result, "read"), ["src/greet.py", PAGE]);
    expect_in(compared(&result), &format!(" with {base} ("));
}

#[test]
fn the_first_branch_is_the_base_when_none_has_a_usual_name() {
    let laptop = Laptop::new();
    run_all(
        &laptop,
        "branch -m main live; switch -q live; reflog expire --expire=all --all; switch -q feature; branch other",
    );
    laptop.commits(CLEAN).commits(UNRELATED);

    expect_in(compared(&laptop.review()), " with live (");
}

#[rstest]
fn every_format_says_what_was_compared(
    #[values("text", "markdown", "html", "json", "sarif")] format: &str,
) {
    let laptop = Laptop::new();
    laptop.commits(CLEAN).writes(UNRELATED);
    let [head, base] =
        ["feature", "main"].map(|name| laptop.git(&["rev-parse", "--short=7", name]));

    laptop
        .job(&["review", "--format", format])
        .succeeds()
        .expect_said(&format!(
            "Compared feature ({head}) and its uncommitted work with main ({base})."
        ));
}

#[test]
fn a_branch_with_no_change_has_nothing_to_review() {
    let laptop = Laptop::new();
    let run = laptop.job(&["review"]).succeeds();
    run.expect_said("Nothing to review")
        .expect_said("there is no change")
        .expect_said("--base HEAD~1");
    laptop.model.expect_no_calls();

    run_all(&laptop, "switch -q main");
    laptop
        .commits(CLEAN)
        .job(&["review"])
        .succeeds()
        .expect_said("only the last commit");
}

#[test]
fn untracked_files_that_are_not_source_reach_no_model_and_are_listed() {
    let private = [
        ".env",
        "customers.csv",
        "debug.log",
        "dump.sql",
        "notes.txt",
        "src/export.xyz",
    ];
    let laptop = Laptop::new();
    laptop
        .commits(CLEAN)
        .writes(UNRELATED)
        .writes(&private.map(|path| (path, "page zebra-crossing\n")));
    laptop
        .model
        .script(|call| match (call.stage, call.tool_results().len()) {
            (Stage::Agent, 0) => Some(Reply::Tool("read_file", json!({ "path": "customers.csv" }))),
            (Stage::Agent, 1) => Some(Reply::Tool("search", json!({ "text": "zebra" }))),
            _ => None,
        });
    let result = laptop.review();

    assert_eq!(with_outcome(&result, "read"), ["src/greet.py", PAGE]);
    assert_eq!(with_outcome(&result, "skipped"), private);
    let calls = laptop.model.calls();
    let tool_results: String = calls.iter().flat_map(Call::tool_results).collect();
    expect_in(&tool_results, "Nothing was found");
    expect_not_in(&(laptop.model.prompts() + &tool_results), "zebra-crossing");
    laptop
        .job(&["review"])
        .succeeds()
        .expect_said("`git add`")
        .expect_said(".env");

    run_all(&laptop, "add --intent-to-add notes.txt");
    assert_eq!(with_outcome(&laptop.review(), "read"), ["notes.txt"]);
}

#[test]
fn untracked_files_never_fail_a_review() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN).writes(UNRELATED).writes(&[
        ("huge.py", &numbered("value", 400_000)),
        ("bundle.js", &"run();".repeat(30_000)),
        ("refused.py", "refused = 1\n"),
        (
            "shop.sql",
            "--\n-- PostgreSQL database dump\n--\nSET a = 0;\n",
        ),
        (".git/info/attributes", "refused.py filter=broken\n"),
    ]);
    for number in 0..1_100 {
        laptop.writes(&[(&format!("packages/module_{number}.py"), "value = 1\n")]);
    }
    run_all(
        &laptop,
        "init -q empty; clone -q . nested; worktree add -q --detach linked; \
         config filter.broken.clean false; config filter.broken.required true",
    );
    assert!(
        Command::new("mkfifo")
            .arg(laptop.path().join("pipe.py"))
            .status()
            .unwrap()
            .success()
    );
    let result = laptop.review();

    assert_eq!(result["action"], "comment");
    assert_eq!(with_outcome(&result, "read"), ["src/greet.py", PAGE]);
    assert_eq!(
        with_outcome(&result, "unread"),
        ["bundle.js", "huge.py", "packages/", "refused.py"]
    );
    assert_eq!(
        with_outcome(&result, "skipped"),
        ["empty/", "linked/", "nested/", "shop.sql"]
    );
    laptop.job(&["agents"]).succeeds();
}

#[test]
fn untracked_source_that_is_too_large_needs_a_person_unless_it_is_ignored() {
    let laptop = Laptop::with(&[(".fs-review.yaml", "ignore: [ignored.py]\n")]);
    let large = numbered("value", 40_000);
    laptop.commits(CLEAN).writes(&[("ignored.py", &large)]);
    laptop.job(&["review", "--exit-code"]).succeeds();

    laptop.writes(&[("large.py", &large)]);
    laptop
        .job(&["review", "--exit-code"])
        .exits(2)
        .expect_said("large.py")
        .expect_said("`git add`");
}

#[rstest]
fn a_sparse_checkout_shows_only_what_changed(
    #[values("--cone src", "--cone --sparse-index src", "--no-cone /src/")] patterns: &str,
) {
    let laptop = Laptop::with(&[("absent/a.py", "a = 1\n"), ("outside/b.py", "b = 1\n")]);
    run_all(&laptop, &format!("sparse-checkout set {patterns}"));
    laptop
        .stages(CLEAN)
        .writes(&[("outside/b.py", "b = 2\n"), ("outside/new.py", "new = 1\n")]);

    assert_eq!(
        each(&laptop.review()["coverage"], "path"),
        ["outside/b.py", "outside/new.py", PAGE]
    );
    laptop.job(&["local"]).succeeds().expect_said("no findings");
}

#[test]
fn a_clone_without_a_checkout_shows_no_deletions() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN);
    run_all(&laptop, "clone -q --no-checkout . copy");
    let job = Job::new(
        &laptop.path().join("copy"),
        &["review", "--base", "origin/main", "--format", "json"],
    );

    assert_eq!(
        each(&job.succeeds().json()["coverage"], "change"),
        ["modified"]
    );
}

#[test]
fn with_a_blob_missing_the_rest_is_searched_and_the_file_is_named() {
    let laptop = Laptop::with(&[
        (
            "src/list.py",
            "from page import page\n\nrows = page([], 0, 10)\n",
        ),
        ("src/lost.py", "lost = 1\n"),
    ]);
    laptop.commits(&[(PAGE, &PAGE_CLEAN.replace("size):", "size, order):"))]);
    let id = laptop.git(&["rev-parse", "HEAD:src/lost.py"]);
    fs::remove_file(
        laptop
            .path()
            .join(".git/objects")
            .join(&id[..2])
            .join(&id[2..]),
    )
    .unwrap();
    laptop.model.script(|call| {
        let is_first = call.stage == Stage::Agent && call.tool_results().is_empty();
        is_first.then(|| Reply::Tool("search", json!({ "text": "rows =" })))
    });

    laptop
        .job(&["review", "--head", "HEAD"])
        .succeeds()
        .expect_said("src/lost.py");
    let call = laptop.model.calls_at(Stage::Agent).pop().unwrap();
    expect_in(&call.prompt, "page([], 0, 10)");
    expect_in(&call.tool_results()[0], "src/list.py:3");
    expect_in(&call.tool_results()[0], "src/lost.py");
}
