use rstest::rstest;
use serde_json::Value;

use crate::support::{fixtures::*, *};

const NEW_FILE: &str = "diff --git a/migrations/drop.sql b/migrations/drop.sql\nnew file mode 100644\n\
                        --- /dev/null\n+++ b/migrations/drop.sql\n@@ -0,0 +1,2 @@\n+SELECT 1;\n+DROP TABLE orders;\n";

fn review_of(patch: &str) -> Value {
    let result = Laptop::new()
        .job(&["review", "--patch", "-", "--format", "json"])
        .stdin(patch)
        .succeeds()
        .json();
    let file = &result["coverage"][0];
    let finding = &result["findings"][0];
    serde_json::json!([file["path"], file["change"], finding["line"]])
}

fn result_of(pr: &Scenario) -> Value {
    pr.job(&["run", "--result", &pr.file("review.json")])
        .succeeds();
    read_json(pr.file("review.json"))
}

/// alibaba/open-code-review#365
#[rstest]
fn a_name_that_git_escapes_is_commented_on_under_its_real_path(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_files(&[("café.py", PAGE_BEFORE)])
        .opens(&[("café.py", PAGE_BUGGY)]);
    pr.model.finds(off_by_one().with("file", "café.py"));
    pr.ci_runs();

    pr.expect_threads_at(&["café.py:6"]);
}

/// alibaba/open-code-review#933
#[test]
fn a_patch_with_crlf_is_read_like_one_with_lf() {
    assert_eq!(
        review_of(&NEW_FILE.replace('\n', "\r\n")),
        serde_json::json!(["migrations/drop.sql", "added", 2])
    );
}

/// reviewdog/reviewdog#1927
#[rstest]
fn a_change_to_the_final_newline_gets_no_empty_suggestion(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_files(&[("one.py", "only = 1\n")])
        .opens(&[("one.py", "only = 1")]);
    pr.model.finds(
        Bug::new("one.py", 2, "only = 1", "The newline is gone.").with("replacement", "only = 1\n"),
    );
    pr.ci_runs();

    pr.expect_threads_at(&["one.py:1"]);
    expect_not_in(pr.thread().body(), "```suggestion");
}

/// The-PR-Agent/pr-agent#2776
#[test]
fn a_moved_file_does_not_look_newly_written() {
    let mut moved = edits(&[("lib/page.py", PAGE_BEFORE)]);
    moved.insert(PAGE.into(), Entry::Deleted);
    let pr = Scenario::on(GitHub).opens_edits(&moved);

    assert_eq!(each(&result_of(&pr)["coverage"], "renamed_from"), [PAGE]);
    expect_not_in(&pr.model.prompts(), "return items[");
}

/// The-PR-Agent/pr-agent#915
#[test]
fn undecodable_bytes_do_not_stop_the_review() {
    let pr = Scenario::on(GitHub).opens_edits(&Edits::from([
        (
            "data.tar.gz".into(),
            Entry::File(b"\x1f\x8b\x08\0\0\xff".into()),
        ),
        (
            PAGE.into(),
            Entry::File([b"# caf\xe9\n", PAGE_BUGGY.as_bytes()].concat()),
        ),
    ]));
    pr.model.finds(off_by_one());

    assert_eq!(
        each(&result_of(&pr)["coverage"], "outcome"),
        ["skipped", "read"]
    );
    pr.expect_threads_at(&["src/page.py:7"]);
}

/// The-PR-Agent/pr-agent#2014
#[rstest]
fn a_submodule_bump_is_named_as_unread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let at = |digit: &str| Edits::from([("engine".into(), Entry::Submodule(digit.repeat(40)))]);
    let pr = Scenario::on(forge);
    pr.branch_gains_edits("main", &at("1"));
    let pr = pr.opens_edits(&at("2")).reviewed();

    pr.expect_left_to_a_person();
    pr.expect_sticky_says("engine");
    pr.expect_sticky_says("submodule");
}

/// reviewdog/reviewdog#951
#[test]
fn a_blank_line_before_a_patch_does_not_empty_it() {
    assert_eq!(
        review_of(&format!("\n{NEW_FILE}")),
        serde_json::json!(["migrations/drop.sql", "added", 2])
    );
}

/// reviewdog/reviewdog#2150 and The-PR-Agent/pr-agent#2805. The fake forges serve no diff at all.
#[rstest]
fn more_files_than_the_forge_would_list_are_all_read(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let file = |index| {
        (
            format!("many/file_{index}.py"),
            Entry::File(format!("value_{index} = {index}\n").into()),
        )
    };
    let pr = Scenario::on(forge)
        .with_settings("mode: single")
        .opens_edits(&(0..301).map(file).collect());

    assert_eq!(each(&result_of(&pr)["coverage"], "outcome"), ["read"; 301]);
    let prompts = pr.model.prompts();
    assert!((0..301).all(|index| prompts.contains(&format!("value_{index} = {index}"))));
}
