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

fn first_line(pr: &Scenario) -> String {
    pr.sticky().lines().next().unwrap().to_owned()
}

#[rstest]
fn a_finding_links_to_its_code_and_thread_from_the_first_job(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    pr.ci_runs();

    expect_in(&first_line(&pr), "fs-review · **Changes requested:**");
    expect_in(&first_line(&pr), "The author must push a fix");
    pr.expect_sticky_says(&format!("/blob/{}/{PAGE}#L6)", pr.head()));
    let anchor = forge.pick("#discussion_r", "#note_");
    pr.expect_sticky_says(&format!("{anchor}{})", pr.thread().comments[0].id));
    let is_sticky =
        |request: &&Request| String::from_utf8_lossy(&request.body).contains("review-agent");
    assert_eq!(pr.server.writes().iter().filter(is_sticky).count(), 2);

    let pr = pr.reviewed();
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[test]
fn the_link_is_added_although_the_new_thread_could_not_be_listed() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let refusal = Upset::Answer(Response::error(403, "Forbidden"));
    pr.server
        .inject(Fault::on(r"GET .*/pulls/\d+/comments", refusal).always());
    pr.ci_runs();

    pr.expect_sticky_says("#discussion_r");
}

#[rstest]
fn an_outage_is_not_blamed_on_the_change(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.model.script(|_| Some(Reply::Status(529)));
    pr.ci().exits(3);

    let words = "the model is unavailable (HTTP 529). The change is not the cause.";
    expect_in(&first_line(&pr), words);
    pr.expect_status_says(words);
}

#[rstest]
fn a_mistake_in_the_targets_settings_is_shown_with_who_must_fix_it(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("approve: sometimes")
        .opens(CLEAN);
    pr.ci().run();

    expect_in(
        &first_line(&pr),
        "the review settings are invalid. The change is not the cause. A maintainer must fix them",
    );
    pr.expect_sticky_says("1 | approve: sometimes\n");
}

#[rstest]
fn a_refused_approval_is_not_shown_as_given(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.world().permits.approve = false;
    let pr = pr.reviewed();

    assert_eq!(pr.headline(), "Passed");
    expect_in(&first_line(&pr), "not permitted to approve");
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[rstest]
fn a_person_is_not_asked_to_approve_twice(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("approve: low-risk\nlow_risk: {max_lines: 1}")
        .opens(CLEAN)
        .reviewed();
    pr.expect_sticky_says("A person should approve");
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    expect_in(&first_line(&pr), "`maintainer` has approved this commit.");
    expect_not_in(&pr.sticky(), "should approve");
}
