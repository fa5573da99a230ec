//! Mining a corpus and measuring the reviewer on it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const CORPUS: &str = "corpus.jsonl";
const JUDGEMENTS: &str = "eval-judgements.jsonl";
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/eval");

/// Mines a history into `CORPUS`: a bug, a clean change, then the bug's fix with guidance that reveals the bug.
fn mined() -> Laptop {
    let laptop = Laptop::new();
    laptop.commits(BUGGY).commits(UNRELATED);
    laptop
        .stages(CLEAN)
        .stages(&[("AGENTS.md", "In hindsight, slices must not end early.\n")]);
    laptop.git(&["commit", "--quiet", "--message=Fix the short pages"]);
    laptop.git(&["branch", "--force", "main"]);
    laptop
        .job(&["eval", "mine", "--output", CORPUS, "--repo", "example/shop"])
        .without_model()
        .succeeds();
    laptop
}

fn text(laptop: &Laptop, file: &str) -> String {
    fs::read_to_string(laptop.path().join(file)).unwrap()
}

fn cases(laptop: &Laptop) -> Vec<Value> {
    text(laptop, CORPUS)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn judges(laptop: &Laptop, answer: &'static str) {
    laptop.model.script(move |call| {
        call.asks_for("same_defect")
            .then(|| Reply::Json(json!({ "same_defect": answer })))
    });
}

fn eval<'a>(laptop: &'a Laptop, args: &[&str]) -> Job<'a> {
    laptop
        .job(&[&["eval", "run", CORPUS], args].concat())
        .env("FS_REVIEW_MODE", "single")
}

fn figures(laptop: &Laptop, args: &[&str]) -> Value {
    eval(laptop, &[args, &["--format", "json"]].concat())
        .succeeds()
        .json()["figures"]
        .clone()
}

#[test]
fn mining_finds_a_buggy_change_and_a_clean_one() {
    let laptop = mined();
    let commit = |name| laptop.git(&["rev-parse", name]);
    let [bug, clean] = &cases(&laptop)[..] else {
        panic!("{}", text(&laptop, CORPUS))
    };
    assert_eq!(
        [&bug["base"], &bug["head"], &bug["fixed_by"]],
        [&commit("HEAD~3"), &commit("HEAD~2"), &commit("HEAD")]
    );
    assert_eq!(
        (&bug["bugs"][0]["file"], &bug["bugs"][0]["lines"]),
        (&json!(PAGE), &json!([6, 6]))
    );
    assert_eq!(
        (&clean["kind"], &clean["head"]),
        (&json!("clean"), &json!(commit("HEAD~1")))
    );
    laptop
        .job(&["eval", "mine", "--output", CORPUS])
        .fails_with("may hold your corrections");
}

#[test]
fn a_change_that_was_rewritten_is_not_clean() {
    let laptop = Laptop::new();
    laptop.commits(BUGGY).commits(CLEAN);
    laptop
        .job(&["eval", "mine", "--output", CORPUS])
        .fails_with("no commit in this history is suitable");
}

#[test]
fn a_bug_is_caught_without_seeing_later_commits() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    judges(&laptop, "yes");
    let found = figures(&laptop, &["--mode", "agents", "--rules", "HEAD"]);
    assert_eq!(
        (&found["caught"], &found["precision"]["value"]),
        (&json!(1), &json!(1.0))
    );
    for call in laptop
        .model
        .calls()
        .iter()
        .filter(|call| !call.asks_for("same_defect"))
    {
        for later in ["hindsight", "short pages", "start + size]"] {
            expect_not_in(&call.prompt, later);
        }
    }
}

#[test]
fn the_wrong_defect_at_the_right_place_is_a_miss() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    judges(&laptop, "no");
    eval(&laptop, &[])
        .succeeds()
        .expect_said("Caught 0 of 1 known bug\n")
        .expect_said("Unmatched");
}

#[test]
fn a_person_decides_an_uncertain_match() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    eval(&laptop, &["--judge", "none"])
        .succeeds()
        .expect_said("Caught 0 of 1 known bug, and 1 doubtful");

    let settled = text(&laptop, JUDGEMENTS).replace("\"answer\":null", "\"answer\":true");
    laptop.writes(&[(JUDGEMENTS, &settled)]);
    laptop
        .job(&["eval", "report"])
        .without_model()
        .succeeds()
        .expect_said("Caught 1 of 1");
    assert_eq!(text(&laptop, JUDGEMENTS), settled);
}

#[test]
fn a_run_resumes_with_what_it_did_not_finish() {
    let laptop = mined();
    laptop
        .model
        .script(|call| call.prompt.contains("Hello").then_some(Reply::Status(400)));
    eval(&laptop, &[])
        .fails_with("1 case not finished")
        .expect_said("1 case, 0 clean");

    laptop.model.recovers();
    laptop.model.forget_calls();
    assert_eq!(figures(&laptop, &[])["clean_changes"], 1);
    expect_not_in(&laptop.model.prompts(), BUGGY_LINE);
    eval(&laptop, &["--mode", "agents"]).fails_with("another mode");
}

#[test]
fn a_regression_fails_the_job() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    judges(&laptop, "yes");
    eval(&laptop, &["--save", "before.json", "--min-caught", "100"]).succeeds();

    laptop.model.finds_nothing();
    let gate = ["--baseline", "before.json", "--fail-on-regression"];
    eval(&laptop, &gate)
        .exits(1)
        .expect_said("caught 1 → 0")
        .expect_said("bugs caught fell by 1");
    eval(&laptop, &[&gate[..], &["--tolerance", "1"]].concat()).succeeds();
}

#[test]
fn played_back_figures_are_the_recorded_ones_and_say_so() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    judges(&laptop, "yes");
    let live = figures(&laptop, &["--record", "answers", "--save", "live.json"]);

    laptop.model.forget_calls();
    let played = figures(&laptop, &["--playback", "answers"]);
    laptop.model.expect_no_calls();
    assert_eq!(
        (&played["caught"], &played["tokens_per_review"]),
        (&json!(1), &live["tokens_per_review"])
    );
    assert!(played["seconds_per_review"].is_null());
    for format in ["text", "html"] {
        laptop
            .job(&["eval", "report", "--format", format])
            .succeeds()
            .expect_said("Played back");
    }
}

#[test]
fn cases_can_be_chosen_and_can_live_elsewhere() {
    let shop = mined();
    let here = Laptop::new();
    here.writes(&[(CORPUS, &text(&shop, CORPUS))]);
    eval(&here, &[]).fails_with("--repo example/shop=PATH");
    here.model.expect_no_calls();

    let repo = format!("example/shop={}", shop.path().display());
    let clean = cases(&shop)[1]["id"].as_str().unwrap().to_owned();
    eval(&here, &["--repo", &repo, "--case", &clean])
        .succeeds()
        .expect_said("1 case, 1 clean");
    eval(&here, &["--repo", &repo, "--sample", "1", "--seed", "7"])
        .succeeds()
        .expect_said("1 case,");
    eval(&here, &["--repo", &repo, "--case", "other"]).fails_with("no case `other`");
}

#[test]
fn current_settings_can_be_tried_on_old_changes() {
    let laptop = mined();
    laptop
        .commits(&[(".fs-review.yaml", "ignore: [src/page.py]\n")])
        .model
        .finds(off_by_one());
    assert_eq!(figures(&laptop, &["--judge", "none"])["doubtful"], 1);
    assert_eq!(
        figures(
            &laptop,
            &["--judge", "none", "--rules", "HEAD", "--restart"]
        )["doubtful"],
        0
    );
}

#[test]
fn a_caught_bug_is_blocked_only_if_its_finding_blocks() {
    let laptop = mined();
    laptop.model.finds(off_by_one());
    judges(&laptop, "yes");
    let shares = |args: &[&str]| {
        let found = figures(&laptop, args);
        ["caught", "bugs_blocked", "clean_blocked", "approved"]
            .map(|name| found[format!("{name}_share")]["value"].as_f64().unwrap())
    };
    assert_eq!(shares(&[]), [1.0, 1.0, 0.0, 0.5]);

    laptop.commits(&[(".fs-review.yaml", "blocking: {severity: critical}")]);
    assert_eq!(
        shares(&["--rules", "HEAD", "--restart"]),
        [1.0, 0.0, 0.0, 1.0]
    );
    let report = |format| {
        laptop
            .job(&["eval", "report", "--format", format])
            .succeeds()
    };
    for format in ["text", "html"] {
        report(format)
            .expect_said("Approved, with a known bug")
            .expect_said("Clean changes blocked");
    }
    assert_eq!(
        report("json").json()["approved_with_bug"],
        json!([cases(&laptop)[0]["id"]])
    );
}

#[test]
fn the_approval_policy_can_be_tried_on_old_changes() {
    let laptop = mined();
    let settings = "approve: low-risk\nsensitive_paths: [src/page.py]";
    laptop.commits(&[(".fs-review.yaml", settings)]);
    let report = eval(&laptop, &["--rules", "HEAD", "--format", "json"])
        .succeeds()
        .json();

    assert_eq!(report["figures"]["approved_share"]["value"], 0.5);
    assert_eq!(report["figures"]["clean_approved_share"]["value"], 1.0);
    assert_eq!(report["approved_with_bug"], json!([]));
}

#[test]
fn a_corrupt_line_stops_the_run_before_any_model_call() {
    let laptop = mined();
    laptop.writes(&[(CORPUS, &format!("{}\n{{\"id\": ", text(&laptop, CORPUS)))]);
    eval(&laptop, &[]).fails_with("corpus.jsonl, line 4");
    laptop.model.expect_no_calls();
}

#[test]
fn stored_runs_and_judgements_still_load_and_their_text_is_escaped() {
    let laptop = Laptop::new();
    let stored = |name| fs::read_to_string(format!("{STORED}/{name}")).unwrap();
    let run = stored("run-v1.json").replace("Add a type hint.", "<script>alert(1)</script>");
    laptop.writes(&[
        ("eval-run.json", &run),
        (JUDGEMENTS, &stored("judgements-v1.jsonl")),
    ]);
    laptop
        .job(&[
            "eval",
            "report",
            "--output",
            "page.html",
            "--max-unfounded",
            "0",
        ])
        .succeeds();
    let page = text(&laptop, "page.html");
    expect_in(&page, "Caught 2 of 2 known bugs");
    expect_in(&page, "what it blocked and approved is unknown");
    expect_in(&page, "&lt;script&gt;");
    expect_not_in(&page, "<script");
}

#[test]
fn a_label_that_nothing_could_match_is_refused_and_the_corpus_is_never_overwritten() {
    let laptop = mined();
    eval(&laptop, &["--save", CORPUS, "--restart"]).fails_with("names the corpus");
    laptop.writes(&[(CORPUS, &text(&laptop, CORPUS).replace(PAGE, "src/pages.py"))]);
    eval(&laptop, &[]).fails_with("has no file `src/pages.py`");
    laptop.model.expect_no_calls();
}
