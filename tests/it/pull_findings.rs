//! `findings` and `fix` for what CI found on a pull request.

use std::fs;

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// The token is now that of a person who can only read.
fn read_by_a_person(pr: Scenario) -> Scenario {
    pr.world().token_owner = READER;
    pr.world().gitlab.personal_token = true;
    pr.model.forget_calls();
    pr
}

fn url(pr: &Scenario) -> String {
    let kind = pr.forge.pick("pull", "-/merge_requests");
    format!("{}/{kind}/{}", pr.world().web_url(), pr.number)
}

#[rstest]
fn findings_are_found_by_url_by_number_and_by_branch(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_two_bugs().reviewed();
    pr.replies(
        MAINTAINER,
        &pr.thread_about(&wrong_discount()),
        "/fs-dismiss intended",
    );
    let pr = read_by_a_person(pr.reviewed());
    let clone = pr.cloned();
    let seen = pr.server.requests().len();

    for flags in [
        &["--pr", &url(&pr)][..],
        &["--pr", &format!("#{}", pr.number)],
        &[],
    ] {
        let args = [&["findings", "--format", "json"], flags].concat();
        let listed = pr.in_clone(&clone, &args).succeeds().json();
        assert_eq!(
            each(&listed["findings"], "description"),
            [off_by_one().description()]
        );
        let finding = &listed["findings"][0];
        assert_eq!(
            (&finding["line"], &finding["blocking"]),
            (&6.into(), &true.into())
        );
        let first_comment = pr.thread_about(&off_by_one()).comments[0].id;
        assert!(
            finding["url"]
                .as_str()
                .unwrap()
                .ends_with(&first_comment.to_string())
        );
        assert_eq!(listed["current"], true);
    }
    let requests = pr.server.requests();
    let mut to_api = requests[seen..]
        .iter()
        .filter(|it| !it.is_git() && !it.line().ends_with("graphql"));
    assert!(!to_api.any(|it| it.is_write()));
    pr.model.expect_no_calls();
}

#[rstest]
fn lines_follow_a_push_that_is_not_reviewed_yet(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.author_pushes(&[(PAGE, &format!("import os\n\n{PAGE_BUGGY}"))]);
    let pr = read_by_a_person(pr);
    let elsewhere = tempfile::TempDir::new().unwrap();

    let args = ["findings", "--pr", &url(&pr), "--format", "json"];
    let listed = pr.in_clone(elsewhere.path(), &args).succeeds().json();
    assert_eq!(
        (&listed["findings"][0]["line"], &listed["current"]),
        (&8.into(), &false.into())
    );
}

#[rstest]
fn fix_applies_a_pull_requests_replacement(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("\n", "\r\n")] ending: &str,
) {
    let saved = |text: &str| text.replace('\n', ending);
    let pr = Scenario::on(forge).opens(&[(PAGE, &saved(PAGE_BUGGY))]);
    pr.model.finds(off_by_one());
    let pr = read_by_a_person(pr.reviewed());
    let clone = pr.cloned();
    fs::write(clone.join(PAGE), saved(&format!("import os\n{PAGE_BUGGY}"))).unwrap();

    pr.in_clone(&clone, &["fix", "--pr", &pr.number.to_string()])
        .succeeds();
    let fixed = fs::read_to_string(clone.join(PAGE)).unwrap();
    assert_eq!(fixed, saved(&format!("import os\n{PAGE_CLEAN}")));
}

#[rstest]
fn an_outsiders_copy_of_a_review_is_not_applied(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let copy = pr
        .another(pr.number + 1)
        .opens(&[(PAGE, &format!("{PAGE_BUGGY}\n"))]);
    copy.says(OUTSIDER, pr.sticky_thread().body());
    let copy = read_by_a_person(copy);
    let clone = copy.cloned();

    copy.in_clone(&clone, &["fix"])
        .fails_with("someone else wrote it");
    assert_eq!(git(&clone, &["status", "--porcelain"]), "");
}

#[rstest]
fn findings_are_listed_after_the_summary_is_deleted(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.summary_is_deleted();
    let pr = read_by_a_person(pr);
    let run = pr.in_clone(&pr.cloned(), &["findings"]).succeeds();
    run.expect_said("1 open finding, 1 blocking")
        .expect_said("has no finished review");
}

#[test]
fn an_outsiders_branch_of_the_same_name_is_not_used() {
    let pr = Scenario::on(GitHub).forked().opens_with_bug().reviewed();
    let laptop = Laptop::new();
    laptop.git(&["remote", "add", "origin", &pr.world().web_url()]);
    laptop.git(&["branch", "--move", "--force", &pr.pull().branch()]);
    pr.in_clone(laptop.path(), &["findings"])
        .fails_with("no open pull request");
}

#[test]
fn a_public_pull_request_needs_no_token() {
    let pr = Scenario::on(GitHub).opens_with_bug().reviewed();
    pr.world().public = true;
    let job = pr
        .in_clone(&pr.cloned(), &["findings"])
        .without("GITHUB_TOKEN");
    job.succeeds().expect_said("1 open finding, 1 blocking");
}

#[rstest]
fn a_token_that_cannot_fetch_the_code_still_lists_findings(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = read_by_a_person(Scenario::on(forge).opens_with_bug().reviewed());
    pr.server
        .inject(Fault::when(Request::is_git, Upset::status(403)).always());
    let elsewhere = tempfile::TempDir::new().unwrap();
    let run = pr
        .in_clone(elsewhere.path(), &["findings", "--pr", &url(&pr)])
        .succeeds();
    run.expect_said("src/page.py:6")
        .expect_said("default settings");
}
