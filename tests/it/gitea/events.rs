//! What Gitea gives the example workflow's jobs. The adapter and the docs rely on it. The binary does not run here.

use serde_json::json;

use crate::support::{fixtures::*, gitea::*, *};

/// What a job may do.
#[derive(Debug, PartialEq)]
struct Access {
    has_secrets: bool,
    token_writes: bool,
}

const BOTH: Access = Access {
    has_secrets: true,
    token_writes: true,
};
const ONLY_SECRETS: Access = Access {
    has_secrets: true,
    token_writes: false,
};
const NEITHER: Access = Access {
    has_secrets: false,
    token_writes: false,
};

/// Takes the one task that is queued, and expects its event and its access.
#[track_caller]
fn expect_task(pr: &GiteaPull, event: &str, expected: Access) {
    let task = pr.ci.next_task();
    let api = Api {
        token: task.field("token").into(),
    };
    let route = pr.repository.route(&format!("/statuses/{}", pr.head()));
    let status = json!({ "context": "probe", "state": "success" });
    let access = Access {
        has_secrets: task.secrets.contains_key(TOKEN_SECRET),
        token_writes: send(api.request("POST", &route).json(&status)).status == 201,
    };
    pr.ci.runner.finish(&task, Some(0));

    assert_eq!((task.field("event_name"), access), (event, expected));
    assert!(pr.ci.runner.fetch_task().is_none());
}

/// Posts a comment on a line as `MAINTAINER`, and returns its thread.
fn comments_on_a_line(pr: &GiteaPull) -> Thread {
    let comment = json!({ "path": PAGE, "new_position": 6, "body": "Is this right?" });
    pr.reviews(
        MAINTAINER,
        json!({ "event": "COMMENT", "comments": [comment] }),
    );
    pr.pull().threads.pop().unwrap()
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn on_a_branch_every_event_gets_the_secrets_and_a_token_that_writes() {
    let pr = GiteaPull::new().opens(BUGGY);
    expect_task(&pr, "pull_request_target", BOTH);
    pr.says(READER, "Hello");
    expect_task(&pr, "issue_comment", BOTH);
    let thread = comments_on_a_line(&pr);
    expect_task(&pr, "pull_request_review", BOTH);
    pr.replies(AUTHOR, &thread, "Yes.");
    expect_task(&pr, "issue_comment", BOTH);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn on_a_fork_a_comment_gets_no_secrets_and_only_a_review_gets_a_token_that_writes() {
    let pr = GiteaPull::new().in_an_outsiders_fork().opens(BUGGY);
    expect_task(&pr, "pull_request_target", ONLY_SECRETS);
    pr.author_pushes(CLEAN);
    expect_task(&pr, "pull_request_target", ONLY_SECRETS);
    pr.is_labelled(MAINTAINER, "paging");
    expect_task(&pr, "pull_request_target", ONLY_SECRETS);
    pr.says(MAINTAINER, "Hello");
    expect_task(&pr, "issue_comment", NEITHER);
    let thread = comments_on_a_line(&pr);
    expect_task(&pr, "pull_request_review", BOTH);
    pr.replies(MAINTAINER, &thread, "It is.");
    expect_task(&pr, "issue_comment", NEITHER);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn the_job_of_a_review_is_on_the_forks_commit_and_the_others_are_on_main() {
    let pr = GiteaPull::new().in_an_outsiders_fork().opens(CLEAN);
    let main = pr.repository.tip("main").unwrap();
    assert_eq!(pr.ci.next_task().field("sha"), main);
    pr.says(MAINTAINER, "Hello");
    assert_eq!(pr.ci.next_task().field("sha"), main);
    pr.is_approved_by(MAINTAINER);
    assert_eq!(pr.ci.next_task().field("sha"), pr.head());
}
