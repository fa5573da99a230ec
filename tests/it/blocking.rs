//! `blocking.severity` and `blocking.categories`.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const FROM_HIGH: &str = "blocking: {severity: high}";
const FROM_LOW: &str = "blocking: {severity: low}";
const ONLY_SECURITY: &str = "blocking: {categories: [security]}";

fn medium_bug() -> Bug {
    off_by_one().with("severity", "medium")
}

fn finds(forge: ForgeKind, settings: &str, bug: Bug) -> Scenario {
    let pr = Scenario::on(forge).with_settings(settings).opens(BUGGY);
    pr.model.finds(bug);
    pr
}

#[rstest]
fn a_non_blocking_finding_is_shown_and_the_status_is_green(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(FROM_HIGH, ONLY_SECURITY)] settings: &str,
    #[values("issue", "question")] label: &str,
) {
    let pr = finds(forge, settings, medium_bug().with("label", label)).reviewed();

    pr.expect_headline("Approved");
    pr.expect_status_says("1 finding, none blocking");
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.transcript(), "**Blocks merging");
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[rstest]
fn with_severity_low_a_low_issue_blocks_and_the_author_cannot_dismiss_it(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = finds(forge, FROM_LOW, off_by_one().with("severity", "low")).reviewed();
    pr.expect_changes_requested();
    expect_in(pr.thread().body(), "**Blocks merging");

    let command = pr.says(AUTHOR, &format!("/fs-dismiss {} fine", pr.finding_id()));
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_answer(command, "the author cannot clear this alone");
}

#[test]
fn with_severity_low_a_suggestion_on_the_same_defect_does_not_hide_a_low_issue() {
    let pr = finds(GitHub, FROM_LOW, medium_bug().with("label", "suggestion"));
    pr.model.finds(off_by_one().with("severity", "low"));
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[rstest]
fn the_author_may_dismiss_a_non_blocking_finding(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = finds(forge, FROM_HIGH, medium_bug()).reviewed();
    pr.says(AUTHOR, &format!("/fs-dismiss {} fine", pr.finding_id()));
    pr.ci_runs();

    pr.expect_status_says("1 finding dismissed by");
}

#[rstest]
#[case("medium", "Approved")]
#[case("high", "Needs a person's review")]
fn a_hidden_issue_needs_a_person_only_if_it_would_block(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] severity: &str,
    #[case] headline: &str,
) {
    let settings = format!("{FROM_HIGH}\nseverity_threshold: critical");
    let pr = finds(forge, &settings, off_by_one().with("severity", severity)).reviewed();

    pr.expect_headline(headline);
}

#[rstest]
#[case("{}", "Needs a person's review")]
#[case(FROM_HIGH, "Approved")]
#[case(ONLY_SECURITY, "Approved")]
fn an_unlocated_issue_needs_a_person_only_if_it_would_block(
    #[case] settings: &str,
    #[case] headline: &str,
) {
    let misquoted = medium_bug().with("quote", "raise NothingLikeThis()");
    let pr = finds(GitHub, settings, misquoted).reviewed();

    pr.expect_headline(headline);
}

#[rstest]
fn an_issue_that_could_not_be_verified_is_not_green_until_it_is(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let settings = format!("{FROM_HIGH}\nseverity_threshold: high");
    let pr = finds(forge, &settings, medium_bug());
    pr.model.answers(Stage::Verification, Reply::Truncated);
    pr.ci().exits(3);
    pr.expect_incomplete();

    pr.model.recovers();
    pr.model.forget_calls();
    pr.ci_runs();
    assert_eq!(pr.model.calls_at(Stage::Verification).len(), 1);
    pr.expect_approved();
}

#[rstest]
#[case(
    "blocking: {severity: critical, categories: [secret]}",
    "Needs a person's review"
)]
#[case("blocking: {categories: [logic-error]}", "Approved")]
fn an_added_exemption_needs_a_person_if_its_finding_would_block(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] settings: &str,
    #[case] headline: &str,
) {
    let code = format!(
        "use('{}')  # fs-review: allow(secret) it is revoked\n",
        leaked_token()
    );
    let pr = Scenario::on(forge)
        .with_settings(settings)
        .opens(&[("src/use.py", &code)])
        .reviewed();

    pr.expect_headline(headline);
}

#[rstest]
fn a_protected_path_needs_a_person_regardless_of_the_blocking_settings(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("blocking: {severity: critical, categories: [secret]}")
        .opens(&[("scripts/deploy.sh", "echo done\n")])
        .reviewed();

    pr.expect_headline("Needs a person's review");
}
