//! A local review reuses its branch's memory, and gives the same result as without it.

use std::{fs, path::PathBuf, thread};

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// The files of every branch's memory that have this extension.
pub fn stored(laptop: &Laptop, extension: &str) -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let files = list(laptop.path().join(".git/fs-review")).flat_map(list);
    files
        .filter(|file| file.extension().is_some_and(|it| it == extension))
        .collect()
}

fn agent_prompts(laptop: &Laptop) -> String {
    let calls = laptop.model.calls_at(Stage::Agent);
    calls.into_iter().map(|call| call.prompt).collect()
}

#[test]
fn with_nothing_changed_no_model_is_called_also_after_a_commit() {
    let laptop = Laptop::with_two_findings();
    let again = laptop.job(&["review", "--exit-code"]).exits(1);
    again.expect_said("0 fixed, 2 still open, 0 new");

    laptop.commits(&[]);
    let committed = laptop.review();
    assert_eq!(finding_files(&committed), [PAGE, PRICE]);
    assert_eq!(committed["action"], "request-changes");
    laptop.model.expect_no_calls();
}

#[test]
fn the_working_tree_the_index_and_the_objects_stay_as_they_were() {
    let laptop = Laptop::new();
    laptop.writes(BUGGY).writes(UNRELATED);
    let look = || {
        let status = laptop.git(&["status", "--porcelain", "--ignored"]);
        [
            status,
            laptop.git(&["count-objects"]),
            laptop.git(&["for-each-ref"]),
        ]
    };
    let before = look();
    laptop.review();
    laptop.writes(CLEAN).review();
    assert_eq!(look(), before);
    assert_eq!(stored(&laptop, "pack").len(), 1);
}

#[test]
fn after_an_edit_it_says_what_was_fixed_what_is_open_and_what_is_new() {
    let laptop = Laptop::with_two_findings();
    let fixed = laptop.finding_in(PAGE);
    laptop.model.sees_fixed(&off_by_one());
    let quote = "    return f\"Hello, {name}\"";
    let rude = Bug::new("src/greet.py", 2, quote, "The name is not escaped.");
    laptop.model.finds(rude);
    laptop.writes(CLEAN).writes(UNRELATED);

    laptop
        .job(&["review"])
        .succeeds()
        .expect_said("Since the last review: 1 fixed, 1 still open, 1 new.")
        .expect_said(&format!("Fixed: {fixed} src/page.py:6"));
    expect_not_in(&agent_prompts(&laptop), "return price * rate");
    let next = laptop.review();
    assert_eq!(finding_files(&next), ["src/greet.py", PRICE]);
    assert_eq!(next["fixed"], serde_json::json!([]));
}

#[rstest]
fn only_the_edited_part_of_an_uncommitted_file_is_read(#[values(true, false)] has_pack: bool) {
    let laptop = Laptop::new();
    let text = numbered("value", 200);
    laptop.writes(&[("src/values.py", &text)]).review();
    laptop.model.forget_calls();
    if !has_pack {
        fs::write(&stored(&laptop, "pack")[0], "PACK").unwrap();
    }
    let edited = text.replace("value_190 = 190", "value_190 = 0");
    assert_eq!(
        laptop.writes(&[("src/values.py", &edited)]).review()["action"],
        "approve"
    );

    let prompts = agent_prompts(&laptop);
    expect_in(&prompts, "value_190 = 0");
    assert_eq!(prompts.contains("value_60 = 60"), !has_pack);
}

#[test]
fn a_bug_that_comes_back_is_open_again() {
    let laptop = Laptop::with_two_findings();
    laptop
        .model
        .verifies(&off_by_one(), serde_json::json!({ "verdict": "rejected" }));
    assert_eq!(finding_files(&laptop.writes(CLEAN).review()), [PRICE]);
    laptop.model.recovers();
    assert_eq!(finding_files(&laptop.writes(BUGGY).review()), [PRICE, PAGE]);
}

#[test]
fn each_branch_has_its_own_memory() {
    let laptop = Laptop::with_two_findings();
    laptop
        .commits(&[])
        .git(&["switch", "--quiet", "--create", "feature-2", "main"]);
    let other = laptop.writes(UNRELATED).review();
    assert_eq!(
        (
            finding_files(&other).len(),
            other["fixed"].as_array().unwrap().len()
        ),
        (0, 0)
    );

    laptop.commits(&[]).git(&["switch", "--quiet", "feature"]);
    laptop.model.forget_calls();
    assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
    laptop.model.expect_no_calls();
}

#[test]
fn a_rebase_costs_nothing_and_merged_work_is_no_longer_reported() {
    let laptop = Laptop::with_two_findings();
    laptop.commits(&[]).git(&["switch", "--quiet", "main"]);
    laptop
        .commits(UNRELATED)
        .git(&["rebase", "--quiet", "main", "feature"]);
    assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
    laptop.model.expect_no_calls();

    laptop.git(&["branch", "--force", "main"]);
    let next = laptop.writes(&[("src/next.py", "step = 1\n")]).review();
    assert_eq!(
        (finding_files(&next).len(), &next["action"]),
        (0, &"approve".into())
    );
}

#[rstest]
#[case::fresh(&["--fresh"])]
#[case::another_model(&["--model", "openai-compatible/larger"])]
#[case::other_rules(&["--severity-threshold", "high"])]
fn everything_is_read_again_for(#[case] flags: &[&str]) {
    let laptop = Laptop::with_two_findings();
    assert_eq!(
        finding_files(&laptop.json(&[&["review"], flags].concat())),
        [PAGE, PRICE]
    );
    expect_in(&agent_prompts(&laptop), "return price * rate");
}

#[test]
fn a_run_without_a_model_keeps_the_findings_and_what_was_read() {
    let laptop = Laptop::with_two_findings();
    laptop
        .job(&["review", "--exit-code"])
        .without_model()
        .exits(1);
    assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
    laptop.model.expect_no_calls();
}

#[test]
fn an_incomplete_review_is_finished_by_the_next() {
    let laptop = Laptop::new();
    laptop.writes(BUGGY).model.finds(off_by_one());
    laptop.model.answers(Stage::Agent, Reply::Status(400));
    laptop.job(&["review"]).exits(3);
    assert_eq!(laptop.json(&["findings"])["current"], false);

    laptop.model.recovers();
    assert_eq!(finding_files(&laptop.review()), [PAGE]);
}

#[rstest]
#[case::empty(|_: &str| String::new(), "damaged")]
#[case::cut(|text: &str| text[..text.len() / 2].to_owned(), "damaged")]
#[case::edited(|text: &str| text.replace("\"open\"", "{\"fixed\":null}"), "damaged")]
#[case::other_json(|_: &str| "{\"version\":1}".to_owned(), "damaged")]
#[case::newer(|_: &str| "{\"version\":2}".to_owned(), "a newer fs-review")]
fn a_damaged_memory_causes_a_fresh_review_and_keeps_dismissals(
    #[case] damage: fn(&str) -> String,
    #[case] why: &str,
) {
    let laptop = Laptop::with_two_findings();
    laptop
        .job(&["dismiss", &laptop.finding_in(PRICE), "intended"])
        .succeeds();
    let file = &stored(&laptop, "json")[0];
    fs::write(file, damage(&fs::read_to_string(file).unwrap())).unwrap();
    laptop.job(&["findings"]).fails_with(why);

    let result = laptop.review();
    assert_eq!(finding_files(&result), [PAGE]);
    expect_in(&result["notes"].to_string(), why);
    expect_in(&agent_prompts(&laptop), BUGGY_LINE);
}

#[test]
fn a_memory_that_cannot_be_written_does_not_fail_the_review() {
    let laptop = Laptop::new();
    laptop.writes(BUGGY).writes(&[(".git/fs-review", "")]);
    laptop.model.finds(off_by_one());
    let run = laptop.job(&["review", "--exit-code"]).exits(1);
    run.expect_said("this review was not saved");
}

#[test]
fn a_run_that_ends_later_does_not_lose_what_another_found() {
    let laptop = Laptop::new();
    laptop.writes(BUGGY).model.finds(off_by_one());
    let blind = Model::start(Running::default());
    let held = blind.hangs();
    thread::scope(|scope| {
        scope.spawn(|| {
            laptop
                .job(&["review", "--exit-code"])
                .model(&blind)
                .exits(0)
        });
        while blind.calls().is_empty() {
            thread::yield_now();
        }
        laptop.job(&["review", "--exit-code"]).exits(1);
        drop(held);
    });
    assert_eq!(finding_files(&laptop.json(&["findings"])), [PAGE]);
    assert_eq!(finding_files(&laptop.review()), [PAGE]);
}

#[test]
fn secrets_are_masked_in_what_is_stored() {
    let laptop = Laptop::new();
    let leak = format!("TOKEN = \"{}\"\n", leaked_token());
    assert_eq!(
        finding_files(&laptop.writes(&[("src/keys.py", &leak)]).review()),
        ["src/keys.py"]
    );
    expect_not_in(
        &fs::read_to_string(&stored(&laptop, "json")[0]).unwrap(),
        &leaked_token(),
    );
}

#[test]
fn a_fix_in_a_new_caller_is_noticed() {
    let laptop = Laptop::new();
    let mean = "def mean(rows):\n    return sum(rows) / len(rows)\n";
    let caller = "from stats import mean\n\n\ndef report(rows):\n    return mean(rows)\n";
    let bug = Bug::new(
        "src/stats.py",
        2,
        "    return sum(rows) / len(rows)",
        "An empty report crashes.",
    );
    laptop.model.finds(bug.clone());
    laptop
        .writes(&[("src/stats.py", mean), ("src/report.py", caller)])
        .review();

    laptop.model.sees_fixed(&bug);
    let guarded = caller.replace("mean(rows)", "mean(rows) if rows else 0");
    let result = laptop.writes(&[("src/report.py", &guarded)]).review();
    assert_eq!(each(&result["fixed"], "file"), ["src/stats.py"]);
}

#[test]
fn a_line_that_is_put_back_as_the_base_has_it_is_not_shown_as_new() {
    let values = numbered("value", 100);
    let laptop = Laptop::with(&[("src/values.py", &values)]);
    let one_edit = values.replace("value_2 = 2\n", "value_2 = 0\n");
    laptop
        .writes(&[("src/values.py", &one_edit.replace("= 90", "= 0"))])
        .review();
    laptop.model.forget_calls();

    laptop.writes(&[("src/values.py", &one_edit)]).review();
    expect_in(&agent_prompts(&laptop), "value_2 = 0");
    expect_not_in(&agent_prompts(&laptop), "value_90 = 90");
}

#[test]
fn a_summary_of_the_buggy_code_is_not_repeated_after_the_fix() {
    let laptop = Laptop::new();
    laptop.writes(BUGGY).model.finds(off_by_one());
    let first = laptop
        .writes(&[("src/values.py", &numbered("value", 20))])
        .review();
    assert_eq!(first["summary"]["text"], SUMMARY);

    laptop.model.sees_fixed(&off_by_one());
    assert_eq!(laptop.writes(CLEAN).review().get("summary"), None);
    laptop.model.forget_calls();
    laptop.review();
    laptop.model.expect_no_calls();
}
