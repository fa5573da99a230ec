//! Gitea itself refuses or accepts the merge, by what we posted.

use serde_json::json;

use crate::support::{fixtures::*, *};

const STATUS_IS_NOT_GREEN: &str = "Not all required status checks successful";
const CHANGES_ARE_REQUESTED: &str = "There are requested changes";
const APPROVALS_ARE_MISSING: &str = "Does not have enough approvals";

#[track_caller]
fn expect_merge_refused(pr: &GiteaPull, reason: &str) {
    expect_in(&pr.merge().expect_err("it was merged"), reason);
}

#[track_caller]
fn expect_merge_accepted(pr: &GiteaPull) {
    assert_eq!(pr.merge(), Ok(()), "\n{}", pr.transcript());
    assert!(pr.pull().merged);
}

fn is_fixed(pr: &GiteaPull) {
    pr.model().sees_fixed(&off_by_one());
    pr.author_pushes(CLEAN);
    pr.ci_runs();
}

/// Protects `main` by reviews alone, so that the status cannot be why a merge is refused.
fn requiring_reviews() -> GiteaPull {
    GiteaPull::new()
        .with_protection(json!({ "block_on_rejected_reviews": true, "required_approvals": 1 }))
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_required_status_stops_the_merge_until_the_fix() {
    let pr = GiteaPull::new()
        .requiring_our_status()
        .opens_with_bug()
        .reviewed();
    expect_merge_refused(&pr, STATUS_IS_NOT_GREEN);

    is_fixed(&pr);
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_required_status_stops_the_merge_until_a_dismissal() {
    let pr = GiteaPull::new()
        .requiring_our_status()
        .opens_with_bug()
        .reviewed();
    expect_merge_refused(&pr, STATUS_IS_NOT_GREEN);

    pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} intended", pr.finding_id()),
    );
    pr.ci_runs();
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn our_approval_of_the_fix_counts_as_the_required_one() {
    let pr = requiring_reviews().opens_with_bug().reviewed();
    expect_merge_refused(&pr, APPROVALS_ARE_MISSING);

    is_fixed(&pr);
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn our_change_request_outweighs_an_approval_until_a_dismissal() {
    let pr = requiring_reviews().opens_with_bug().reviewed();
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    expect_merge_refused(&pr, CHANGES_ARE_REQUESTED);

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn our_answer_in_a_thread_does_not_lift_our_change_request() {
    let pr = GiteaPull::new().with_protection(json!({ "block_on_rejected_reviews": true }));
    let pr = pr.opens_with_bug().reviewed();
    pr.model().replies("answer", "It drops an item.");
    let question = pr.replies(AUTHOR, &pr.thread(), "Why?");
    pr.ci_runs();

    pr.expect_answer(question, "It drops an item.");
    expect_merge_refused(&pr, CHANGES_ARE_REQUESTED);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn our_approval_still_counts_after_we_answer_in_a_thread() {
    let pr = requiring_reviews().opens_with_bug().reviewed();
    is_fixed(&pr);
    pr.model().replies("answer", "It dropped an item.");
    let question = pr.replies(AUTHOR, &pr.thread(), "/fs-ask What was wrong?");
    pr.ci_runs();

    pr.expect_answer(question, "It dropped an item.");
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_override_lifts_the_status_and_the_change_request_but_approves_nothing() {
    let pr = GiteaPull::new().with_protection(json!({
        "enable_status_check": true, "status_check_contexts": ["fs-review"],
        "block_on_rejected_reviews": true, "required_approvals": 1,
    }));
    let pr = pr.opens_with_bug().reviewed();
    expect_merge_refused(&pr, STATUS_IS_NOT_GREEN);

    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci_runs();
    pr.expect_headline("Overridden");
    expect_merge_refused(&pr, APPROVALS_ARE_MISSING);

    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn the_jobs_own_token_is_enough_to_stop_the_merge_until_the_fix() {
    let pr = GiteaPull::new()
        .with_only_the_jobs_token()
        .requiring_our_status();
    let pr = pr.opens_with_bug().reviewed();
    pr.expect_headline("Changes requested");
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_merge_refused(&pr, STATUS_IS_NOT_GREEN);

    is_fixed(&pr);
    pr.expect_headline("Approved");
    pr.expect_open_threads(0);
    expect_merge_accepted(&pr);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_request_for_our_review_gets_the_approval_again() {
    let pr = requiring_reviews().opens(CLEAN).reviewed();
    pr.author_requests_our_review();
    expect_merge_refused(&pr, APPROVALS_ARE_MISSING);

    pr.ci_runs();
    pr.model().expect_no_calls();
    expect_merge_accepted(&pr);
}
