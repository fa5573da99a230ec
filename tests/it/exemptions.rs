//! `fs-review: allow(CATEGORY) REASON` on an agent's finding, in the commit hook and in CI.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const ALLOW: &str = "fs-review: allow(logic-error) the last row is a footer";
const HOOK: &[&str] = &["local", "--block", "logic-error,security"];

fn exempt_page() -> String {
    PAGE_BUGGY.replace(BUGGY_LINE, &format!("{BUGGY_LINE}  # {ALLOW}"))
}

/// Makes the agents misquote the bug, so that only verification finds its line.
fn finds_it_only_in_verification(model: &Model) {
    let misquoted = Bug::new(PAGE, 1, "yield rows", off_by_one().description());
    model.finds(misquoted.on_seeing(BUGGY_LINE.trim()));
    model.verifies(&off_by_one(), off_by_one().confirmation());
}

#[rstest]
#[case::on_the_line(PAGE, "", &format!("  # {ALLOW}"))]
#[case::above(PAGE, &format!("# {ALLOW}\n"), "")]
#[case::beside_a_masked_value("deploy.yaml", "password: hunter\n", &format!(" # {ALLOW}"))]
#[case::in_jsx("page.tsx", &format!("{{/* {ALLOW} */}}\n"), "")]
#[case::in_a_template("page.vue", &format!("<!-- {ALLOW} -->\n"), "")]
#[case::in_erlang("page.erl", "", &format!(" % {ALLOW}"))]
fn the_comment_that_the_hook_recommends_lets_the_commit_through(
    #[case] path: &str,
    #[case] above: &str,
    #[case] after: &str,
) {
    let laptop = Laptop::new();
    let line = "last: size - 1";
    laptop
        .model
        .finds(Bug::new(path, 1, line, "The last item is skipped."));
    laptop
        .stages(&[(path, &format!("{line}\n"))])
        .job(HOOK)
        .exits(1)
        .expect_said("`fs-review: allow(logic-error) REASON`");

    laptop
        .stages(&[(path, &format!("{above}{line}{after}\n"))])
        .job(HOOK)
        .succeeds()
        .expect_said("the last row is a footer");
}

#[test]
fn an_exemption_works_in_a_patch_that_applies_to_no_repository() {
    let laptop = Laptop::new();
    let bug = Bug::new("far.py", 40, "last = size - 1", "The last item is skipped.");
    laptop.model.finds(bug);
    let patch = |comment: &str| {
        format!(
            "--- a/far.py\n+++ b/far.py\n@@ -40 +40 @@\n-last = size\n+last = size - 1{comment}\n"
        )
    };

    laptop.job(HOOK).stdin(patch("")).exits(1);
    let exempt = patch(&format!("  # {ALLOW}"));
    laptop.job(HOOK).stdin(exempt).succeeds();
}

#[test]
fn an_exemption_works_on_the_line_that_verification_finds() {
    let laptop = Laptop::new();
    finds_it_only_in_verification(&laptop.model);

    laptop.stages(BUGGY).job(HOOK).exits(1);
    laptop
        .stages(&[(PAGE, &exempt_page())])
        .job(HOOK)
        .succeeds();
}

#[test]
fn the_hook_recommends_a_comment_for_each_category() {
    let laptop = Laptop::new();
    laptop.model.finds(off_by_one());
    laptop
        .model
        .finds(wrong_discount().with("category", "security"));

    laptop
        .stages(&[(PAGE, PAGE_BUGGY), (PRICE, PRICE_BUGGY)])
        .job(HOOK)
        .exits(1)
        .expect_said("page.py:6, or stage a comment on that line: `fs-review: allow(logic-error)")
        .expect_said("price.py:2, or stage a comment on that line: `fs-review: allow(security)");
}

#[rstest]
#[case::removed_line("pay.py", "check(user)\npay()\n", "pay()\n", "check(user)")]
#[case::json("limits.json", "{\"most\": 9}\n", "{\"most\": 0}\n", "{\"most\": 0}")]
fn the_hook_recommends_no_comment_where_none_works(
    #[case] path: &str,
    #[case] before: &str,
    #[case] after: &str,
    #[case] quote: &str,
) {
    let laptop = Laptop::with(&[(path, before)]);
    laptop
        .model
        .finds(Bug::new(path, 1, quote, "Every payment goes wrong."));

    let run = laptop.stages(&[(path, after)]).job(HOOK).exits(1);
    run.expect_said("--no-verify");
    expect_not_in(&run.said(), "allow(");
}

#[rstest]
fn in_ci_an_exemption_that_the_change_adds_needs_a_person(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(false, true)] is_misquoted: bool,
) {
    let pr = Scenario::on(forge).opens(&[(PAGE, &exempt_page())]);
    if is_misquoted {
        finds_it_only_in_verification(&pr.model);
    } else {
        pr.model.finds(off_by_one());
    }
    pr.ci_runs();
    pr.expect_left_to_a_person();
    pr.expect_sticky_says("the last row is a footer");

    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_headline("Approved by a person");
}

#[test]
fn an_exemption_for_another_category_does_not_close_a_finding() {
    let pr = Scenario::on(GitHub)
        .with_settings("blocking:\n  categories: [security]")
        .opens(BUGGY);
    pr.model.finds(off_by_one().with("category", "security"));
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.model.finds_nothing();
    pr.model.finds(off_by_one());
    let above = format!("    # {ALLOW}\n{BUGGY_LINE}");
    pr.author_pushes(&[(PAGE, &PAGE_BUGGY.replace(BUGGY_LINE, &above))]);
    pr.ci_runs();
    pr.expect_changes_requested();
}
