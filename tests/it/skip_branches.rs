//! `skip_branches` skips only a protected branch of the same repository.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const RELEASE: &str = "release/1.0";

/// A pull request from a protected branch, not yet opened.
fn from(forge: ForgeKind, branch: &str) -> Scenario {
    let pr = Scenario::on(forge).with_settings("skip_branches: [next, release/*]");
    pr.world().protected_branches.push(branch.into());
    pr.with(|pull| pull.source = Some(branch.into()))
}

fn lookups(pr: &Scenario) -> usize {
    let requests = pr.server.requests();
    let is_lookup = |it: &&Request| it.path.contains("/branches/") && !it.path.ends_with("/main");
    requests.iter().filter(is_lookup).count()
}

#[track_caller]
fn expect_reviewed_because(pr: &Scenario, why: &str) {
    pr.ci_runs();
    pr.expect_not_mergeable();
    pr.expect_open_threads(1);
    pr.expect_sticky_says(&format!("was reviewed because {why}"));
}

#[rstest]
fn a_protected_branch_is_skipped_until_a_person_asks(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, RELEASE).opens_with_bug();
    pr.ci_runs();
    pr.expect_waved_through("skipped");
    pr.expect_status_says(RELEASE);
    pr.model.expect_no_calls();
    assert_eq!(lookups(&pr), 1);

    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.expect_changes_requested();

    // The open finding outweighs the setting too.
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_changes_requested();
}

#[rstest]
fn another_name_is_reviewed_without_a_lookup(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, "feature/next").opens_with_bug();
    pr.ci_runs();

    pr.expect_changes_requested();
    expect_not_in(&pr.sticky(), "was reviewed because");
    assert_eq!(lookups(&pr), 0);
}

#[rstest]
fn an_unprotected_branch_is_reviewed(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, RELEASE).opens_with_bug();
    pr.world().protected_branches.pop();
    expect_reviewed_because(&pr, "it is not protected");
}

#[rstest]
fn a_forks_branch_of_the_same_name_is_reviewed(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, RELEASE).forked().opens_with_bug();
    let head = pr.head();
    pr.world()
        .origin
        .set_ref(&format!("refs/heads/{RELEASE}"), &head);
    expect_reviewed_because(&pr, "it is in a fork");
}

#[rstest]
fn a_head_that_is_not_the_branchs_tip_is_reviewed(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, RELEASE).opens_with_bug();
    pr.branch_gains(RELEASE, UNRELATED);
    expect_reviewed_because(&pr, "its latest commit is not the head");
}

#[rstest]
fn a_failed_lookup_never_skips(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = from(forge, RELEASE).opens_with_bug();
    pr.server
        .inject(Fault::on("branches/release", Upset::status(403)).always());
    expect_reviewed_because(&pr, "its protection could not be looked up");
}
