//! Drafts and forks wait until someone asks for their review.

use crate::support::{fixtures::*, *};

fn waiting_draft() -> GiteaPull {
    let pr = GiteaPull::new().draft().opens_with_bug();
    pr.ci_runs().expect_said("draft");
    pr.expect_nothing_happened();
    pr
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_draft_is_reviewed_when_its_title_loses_the_prefix() {
    let pr = waiting_draft();
    pr.author_marks_ready();
    pr.ci_runs();

    pr.expect_headline("Changes requested");
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_draft_is_reviewed_when_it_gets_our_label_and_no_other() {
    let pr = waiting_draft();
    pr.is_labelled(MAINTAINER, "paging");
    pr.ci_runs();
    pr.expect_nothing_happened();

    pr.is_labelled(MAINTAINER, "ready-for-review");
    pr.ci_runs();
    pr.expect_headline("Changes requested");
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_outsiders_fork_is_reviewed_once_for_a_maintainers_label() {
    let pr = GiteaPull::new().in_an_outsiders_fork().opens(CLEAN);
    pr.ci_runs().expect_said("permission");
    pr.expect_nothing_happened();

    // This job has no secrets, and a token that only reads.
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs().expect_said("ready-for-review");
    pr.model().expect_no_calls();
    pr.expect_not_mergeable();

    pr.is_labelled(MAINTAINER, "ready-for-review");
    let pr = pr.reviewed();
    assert_eq!(pr.headline(), "Approved");
    assert_eq!(pr.standing().status, Some("success"));

    pr.author_pushes(BUGGY);
    pr.ci_runs();
    pr.model().expect_no_calls();
    pr.expect_not_mergeable();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_dismissal_on_a_fork_is_applied_by_the_job_of_the_label() {
    let pr = GiteaPull::new().in_an_outsiders_fork().opens_with_bug();
    pr.says(MAINTAINER, "/fs-review");
    pr.is_labelled(MAINTAINER, "ready-for-review");
    let pr = pr.reviewed();
    pr.expect_changes_requested();

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();
    pr.expect_nothing_happened();

    pr.is_labelled_again(MAINTAINER, "ready-for-review");
    pr.ci_runs();
    pr.expect_status_says("1 finding dismissed");
    assert_eq!(pr.headline(), "Approved");
}
