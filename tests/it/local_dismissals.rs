//! A local `dismiss` applies to one branch on one machine.

use std::fs;

use rstest::rstest;

use crate::support::{fixtures::*, *};

fn with_price_dismissed() -> (Laptop, String) {
    let laptop = Laptop::with_two_findings();
    let id = laptop.finding_in(PRICE);
    let typed = format!("`f_{}`", id.to_uppercase());
    laptop
        .job(&["dismiss", &typed, "rate", "is", "the", "share", "paid"])
        .succeeds();
    (laptop, id)
}

fn open_files(laptop: &Laptop, args: &[&str]) -> String {
    finding_files(&laptop.json(args)).join(" ")
}

#[test]
fn a_dismissal_holds_through_edits_and_fresh_reviews_until_it_is_undone() {
    let (laptop, id) = with_price_dismissed();
    assert_eq!(open_files(&laptop, &["findings"]), PAGE);
    assert_eq!(open_files(&laptop, &["review"]), PAGE);
    laptop.model.expect_no_calls();

    laptop.model.sees_fixed(&off_by_one());
    laptop
        .writes(CLEAN)
        .writes(&[(PRICE, &format!("import math\n\n\n{PRICE_BUGGY}"))]);
    for args in [
        &["review", "--exit-code"][..],
        &["review", "--exit-code", "--fresh"],
    ] {
        laptop
            .job(args)
            .exits(0)
            .expect_said("1 finding dismissed by you");
    }

    laptop.job(&["dismiss", "--undo", &id]).succeeds();
    assert_eq!(open_files(&laptop, &["review"]), PRICE);
    laptop
        .job(&["dismiss", "--undo", &id])
        .fails_with("no dismissal");
}

#[test]
fn a_dismissal_does_not_apply_to_another_branch() {
    let (laptop, _) = with_price_dismissed();
    laptop.git(&["switch", "--quiet", "--create", "copy"]);
    assert_eq!(open_files(&laptop, &["review"]), format!("{PAGE} {PRICE}"));
}

#[rstest]
fn a_review_in_ci_uses_nothing_that_is_stored(
    #[values("CI", "GITHUB_ACTIONS", "GITLAB_CI")] variable: &str,
) {
    let (laptop, id) = with_price_dismissed();
    let job = laptop
        .job(&["review", "--format", "json"])
        .env(variable, "true");
    assert_eq!(finding_files(&job.succeeds().json()), [PAGE, PRICE]);
    expect_in(&laptop.model.prompts(), BUGGY_LINE);
    let listed = laptop.job(&["findings"]).env(variable, "true").succeeds();
    listed.expect_said("2 open findings");
    laptop
        .job(&["dismiss", &id, "why"])
        .env(variable, "true")
        .fails_with("does not count in CI");
}

#[rstest]
fn a_job_in_the_same_checkout_still_blocks(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    let clone = pr.cloned();
    let local = pr.in_clone(&clone, &["review", "--base", "HEAD~1", "--format", "json"]);
    let result = local.model(&pr.model).succeeds().json();
    pr.in_clone(
        &clone,
        &["dismiss", each(&result["findings"], "id")[0], "fine"],
    )
    .succeeds();

    let workspace = forge.pick("GITHUB_WORKSPACE", "CI_PROJECT_DIR");
    pr.ci()
        .in_folder(&clone)
        .env(workspace, clone.display())
        .succeeds();
    pr.expect_changes_requested();
}

#[test]
fn a_damaged_dismissal_is_named_and_does_not_count() {
    let (laptop, _) = with_price_dismissed();
    let branch = crate::local_memory::stored(&laptop, "json")[0].with_file_name("dismissals");
    let file = fs::read_dir(branch)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(&file, "{").unwrap();

    let run = laptop.job(&["review", "--format", "json"]).succeeds();
    run.expect_said(&file.file_name().unwrap().to_string_lossy());
    assert_eq!(finding_files(&run.json()), [PAGE, PRICE]);
}

#[test]
fn a_wrong_dismissal_is_refused() {
    let laptop = Laptop::with_two_findings();
    let id = laptop.finding_in(PAGE);
    laptop
        .job(&["dismiss", &id, " "])
        .fails_with("needs a reason");
    laptop
        .job(&["dismiss", "0a1b2c3d", "why"])
        .fails_with("has no finding");
    laptop
        .job(&["dismiss", "page.py", "why"])
        .fails_with("eight letters");

    laptop.model.sees_fixed(&off_by_one());
    laptop
        .writes(CLEAN)
        .stages(&[("scripts/deploy.sh", "true\n")]);
    let result = laptop.review();
    laptop
        .job(&["dismiss", &id, "why"])
        .fails_with("no longer open");
    let mut findings = result["findings"].as_array().unwrap().iter();
    let protected = findings
        .find(|it| it["category"] == "protected-path")
        .unwrap();
    laptop
        .job(&["dismiss", protected["id"].as_str().unwrap(), "why"])
        .fails_with("approval");
}

#[rstest]
fn a_dismissal_does_not_apply_to_a_copy_of_the_line(
    #[values(&[], &["--fresh"], &["--staged"])] flags: &[&str],
) {
    let (laptop, _) = with_price_dismissed();
    let copy = PRICE_BUGGY.replace("discounted", "with_coupon");
    laptop.stages(&[(PRICE, &format!("{copy}\n\n{PRICE_BUGGY}"))]);
    let result = laptop.json(&[&["review"], flags].concat());
    assert_eq!(finding_files(&result), [PAGE, PRICE]);
}

#[rstest]
fn a_dismissal_does_not_apply_to_another_secret(#[values(&[], &["--fresh"])] flags: &[&str]) {
    let laptop = Laptop::new();
    let leak = format!("TOKEN = \"{}\"\n", leaked_token());
    laptop.writes(&[("src/keys.py", &leak)]).review();
    laptop
        .job(&["dismiss", &laptop.finding_in("src/keys.py"), "made up"])
        .succeeds();
    let review = [&["review", "--exit-code"], flags].concat();
    laptop
        .writes(&[("src/keys.py", &format!("import os\n{leak}"))])
        .job(&review)
        .exits(0);
    laptop
        .writes(&[("src/keys.py", &leak.replace("R7", "Q8"))])
        .job(&review)
        .exits(1);
}

#[test]
fn undoing_a_dismissal_reopens_nothing_outside_the_reviewed_change() {
    let (laptop, id) = with_price_dismissed();
    laptop.review();
    assert_eq!(open_files(&laptop, &["review", PAGE]), PAGE);
    laptop.job(&["dismiss", "--undo", &id]).succeeds();
    expect_in(
        &laptop.json(&["findings"])["notes"].to_string(),
        "no longer counts",
    );

    assert_eq!(open_files(&laptop, &["review", PAGE]), PAGE);
    assert_eq!(open_files(&laptop, &["review"]), format!("{PAGE} {PRICE}"));
}

#[rstest]
fn a_dismissal_applies_to_restored_code_only_in_the_same_function(
    #[values("discounted", "with_coupon")] name: &str,
) {
    let (laptop, _) = with_price_dismissed();
    laptop.writes(&[(PRICE, "rate = 1\n")]).review();
    laptop.writes(&[(PRICE, &PRICE_BUGGY.replace("discounted", name))]);
    assert_eq!(
        open_files(&laptop, &["review"]).contains(PRICE),
        name != "discounted"
    );
}
