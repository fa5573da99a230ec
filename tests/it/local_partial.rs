//! `review --staged`, `review PATH...` and `review --rules REV`.

use rstest::rstest;

use crate::support::{fixtures::*, *};

fn with_two_bugs() -> Laptop {
    let laptop = Laptop::new();
    laptop.stages(BUGGY).writes(&[(PRICE, PRICE_BUGGY)]);
    laptop.model.finds(off_by_one());
    laptop.model.finds(wrong_discount());
    laptop
}

#[rstest]
#[case(PAGE)]
#[case("--staged")]
fn a_partial_review_says_so_and_the_next_whole_one_reads_the_rest(#[case] part: &str) {
    let laptop = with_two_bugs();
    let partial = laptop.json(&["review", part]);
    assert_eq!(
        (finding_files(&partial), &partial["partial"]),
        (vec![PAGE], &true.into())
    );
    expect_not_in(&laptop.model.prompts(), "price * rate");
    laptop.model.forget_calls();
    let text = laptop.job(&["review", part]).succeeds();
    text.expect_said("1 blocking finding (partial review).");
    laptop.model.expect_no_calls();

    // Agents now miss the first bug, but its finding is kept.
    laptop.model.finds_nothing();
    laptop.model.finds(wrong_discount());
    let whole = laptop.review();
    assert_eq!(
        (finding_files(&whole).len(), whole.get("partial")),
        (2, None)
    );
}

#[test]
fn a_review_of_one_path_reuses_the_whole_one_and_forgets_nothing() {
    let laptop = Laptop::with_two_findings();
    let partial = laptop.json(&["review", PAGE]);
    assert_eq!(finding_files(&partial), [PAGE]);
    assert_eq!(
        each(&partial["coverage"], "reason"),
        ["", "outside the named paths"]
    );
    assert_eq!(finding_files(&laptop.json(&["findings"])), [PAGE, PRICE]);
    assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
    laptop.model.expect_no_calls();

    laptop.model.sees_fixed(&off_by_one());
    laptop
        .writes(CLEAN)
        .job(&["review", PAGE, "--exit-code"])
        .exits(0);
    assert_eq!(finding_files(&laptop.json(&["findings"])), [PRICE]);
    assert_eq!(finding_files(&laptop.review()), [PRICE]);
}

#[test]
fn a_staged_review_reads_the_index_and_not_the_files() {
    let laptop = with_two_bugs();
    laptop.writes(CLEAN);
    assert_eq!(finding_files(&laptop.json(&["review", "--staged"])), [PAGE]);
    assert_eq!(finding_files(&laptop.review()), [PRICE]);
}

#[rstest]
#[case("page.py", &[PAGE])]
#[case("./../src/page.py", &[PAGE])]
#[case(".", &[PAGE, PRICE])]
#[case("../src/", &[PAGE, PRICE])]
#[case("../README.md", &[])]
fn a_path_is_taken_from_the_current_folder(#[case] path: &str, #[case] found: &[&str]) {
    let laptop = with_two_bugs();
    let job = laptop.job(&["review", path, "--format", "json"]);
    let result = job.in_folder(&laptop.path().join("src")).succeeds().json();
    assert_eq!(finding_files(&result), found);
}

#[rstest]
#[case("src/pag", "is not among the files")]
#[case("main", "name a revision with --base")]
#[case("../elsewhere", "outside the repository")]
fn a_wrong_path_is_an_error(#[case] path: &str, #[case] cause: &str) {
    let laptop = with_two_bugs();
    laptop.job(&["review", PAGE, path]).fails_with(cause);
    laptop.model.expect_no_calls();
}

#[rstest]
fn other_rules_are_tried_without_touching_the_branchs_review(#[values(".", "trial")] rules: &str) {
    let laptop = Laptop::with_two_findings();
    let settings = [(".fs-review.yaml", "ignore: [src/price.py]\n")];
    if rules == "." {
        laptop.writes(&settings);
    } else {
        laptop
            .commits(&[])
            .git(&["switch", "--quiet", "--create", "trial", "main"]);
        laptop
            .commits(&settings)
            .git(&["switch", "--quiet", "feature"]);
    }
    let tried = laptop.json(&["review", "--rules", rules]);
    assert_eq!(finding_files(&tried), [PAGE]);
    expect_in(&tried["notes"].to_string(), "CI takes them from the base");

    laptop.model.forget_calls();
    assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
    laptop.model.expect_no_calls();
}

#[test]
fn a_result_made_under_other_rules_approves_nothing() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let clone = pr.cloned();
    let result = pr.file("review.json");
    std::fs::write(clone.join(".fs-review.yaml"), "ignore: [src/]\n").unwrap();
    let url = format!("{}/pull/{}", pr.world().web_url(), pr.number);
    let args = ["review", "--pr", &url, "--rules", ".", "--output", &result];
    pr.in_clone(&clone, &args).model(&pr.model).succeeds();
    assert_eq!(read_json(&result)["action"], "approve");

    pr.job(&["publish", &result]).run();
    pr.expect_not_mergeable();
}

/// It quotes a line that no test's change edits.
fn on_an_old_line() -> Bug {
    Bug::new(
        PAGE,
        4,
        "def page(items, number, size):",
        "A size of zero is accepted.",
    )
}

#[test]
fn a_partial_reviews_finding_on_an_unchanged_line_is_kept() {
    let laptop = Laptop::new();
    laptop.writes(CLEAN).review();
    laptop.model.finds(on_an_old_line());
    assert_eq!(
        finding_files(&laptop.json(&["review", PAGE, "--fresh"])),
        [PAGE]
    );
    assert_eq!(finding_files(&laptop.review()), [PAGE]);
}

#[test]
fn a_path_is_read_again_if_it_may_have_caused_a_finding_elsewhere() {
    let laptop = Laptop::new();
    laptop
        .model
        .finds(on_an_old_line().on_seeing("price * rate"));
    laptop
        .writes(CLEAN)
        .writes(&[(PRICE, PRICE_BUGGY)])
        .review();
    assert_eq!(finding_files(&laptop.json(&["review", PRICE])), [PAGE]);
}

#[test]
fn a_staged_review_starts_over_after_a_commit() {
    let laptop = with_two_bugs();
    laptop.json(&["review", "--staged"]);
    laptop
        .commits(&[(PAGE, &PAGE_BUGGY.replace(" : ", ":"))])
        .stages(UNRELATED);
    assert_eq!(laptop.json(&["review", "--staged"])["action"], "approve");
}

#[test]
fn many_partial_reviews_lose_no_finding() {
    let laptop = with_two_bugs();
    for path in [PAGE, PRICE] {
        laptop.json(&["review", path]);
    }
    assert_eq!(finding_files(&laptop.json(&["findings"])).len(), 2);

    laptop.review();
    for number in 0..9 {
        let path = format!("src/step_{number}.py");
        laptop
            .writes(&[(&path, "step = 1\n")])
            .json(&["review", &path]);
    }
    assert_eq!(finding_files(&laptop.json(&["findings"])).len(), 2);
}

#[test]
fn a_finding_whose_line_was_edited_is_not_duplicated_by_a_staged_review() {
    let laptop = Laptop::new();
    laptop.model.finds(wrong_discount());
    laptop.writes(&[(PRICE, PRICE_BUGGY)]).review();
    laptop.model.finds_nothing();
    laptop
        .model
        .finds(wrong_discount().with("quote", "    return price * rate * 1"));
    laptop
        .stages(&[(PRICE, &PRICE_BUGGY.replace("* rate", "* rate * 1"))])
        .review();

    laptop.json(&["review", "--staged"]);
    assert_eq!(finding_files(&laptop.json(&["findings"])), [PRICE]);
    assert_eq!(finding_files(&laptop.review()), [PRICE]);
}
