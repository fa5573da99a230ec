//! What the summary and the status say is true and complete.

use rstest::rstest;

use crate::support::{fixtures::*, *};

#[rstest]
fn all_blocking_findings_are_counted(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(&[("values.py", &numbered("value", 6))]);
    for line in 1..=6 {
        let quote = format!("value_{line} = {line}");
        pr.model.finds(Bug::new(
            "values.py",
            line,
            &quote,
            &format!("Value {line} is wrong."),
        ));
    }
    pr.ci_runs();
    pr.expect_status_says("6 blocking findings");
    pr.expect_sticky_says("6 blocking findings");

    pr.replies(MAINTAINER, &pr.threads()[0], "/fs-dismiss");
    pr.ci_runs();
    pr.expect_status_says("5 blocking findings");
    pr.expect_sticky_says("5 blocking findings");
}

#[rstest]
fn an_advisory_review_says_that_it_is_advice(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("advisory: true")
        .opens_with_bug()
        .reviewed();

    expect_not_in(&pr.transcript(), "cannot merge");
    assert_eq!(pr.headline(), "Would request changes");
    if forge == GitHub {
        expect_in(&pr.pull().reviews[0].body, "advice");
    }
}

#[rstest]
fn the_headline_shows_an_override(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.model.script(|_| Some(Reply::Status(401)));
    pr.ci().exits(3);
    pr.expect_headline("Review incomplete");
    pr.says(MAINTAINER, "/fs-override the provider is down");
    pr.ci_runs();

    pr.expect_headline("Overridden");
}

#[rstest]
fn the_headline_shows_a_persons_approval(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_question().reviewed();
    pr.expect_headline("Needs a person's review");
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_headline("Approved by a person");
}

#[rstest]
fn every_protected_path_is_named_wherever_one_is(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let paths = ["CODEOWNERS", ".github/labels.txt", "scripts/deploy.sh"];
    let pr = Scenario::on(forge)
        .opens(&paths.map(|path| (path, "# Empty for now.\n")))
        .reviewed();

    pr.expect_left_to_a_person();
    let sticky = pr.sticky();
    let naming: Vec<_> = sticky
        .split("\n\n")
        .filter(|paragraph| paths.iter().any(|path| paragraph.contains(path)))
        .collect();
    assert!(!naming.is_empty(), "{sticky}");
    for paragraph in naming {
        for path in paths {
            expect_in(paragraph, path);
        }
    }
}

#[rstest]
fn an_approval_after_dismissals_says_who_dismissed_how_many(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_two_bugs().reviewed();
    for thread in pr.threads() {
        pr.replies(MAINTAINER, &thread, "/fs-dismiss");
    }
    pr.ci_runs();

    pr.expect_headline("Approved");
    pr.expect_sticky_says("2 findings dismissed by maintainer");
    expect_not_in(&pr.sticky(), "Looks good to me");
}

#[rstest]
fn findings_below_the_threshold_are_counted_with_where_to_read_them(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("severity_threshold: high")
        .opens(&[(PAGE, PAGE_BUGGY), (PRICE, PRICE_BUGGY)]);
    for bug in [off_by_one(), wrong_discount()] {
        pr.model.finds(bug.with("severity", "medium"));
    }
    pr.ci_runs();

    pr.expect_headline("Needs a person's review");
    pr.expect_sticky_says("--format json");
    let counted = regex::Regex::new(r"\b2 [^.\n]*below the severity threshold").unwrap();
    assert!(counted.is_match(&pr.sticky()), "{}", pr.sticky());
}
