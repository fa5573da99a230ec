//! Whose commands and approvals count, although our account may not ask Gitea for another person's permission.

use serde_json::json;

use crate::support::{fixtures::*, gitea::*, *};

const PROTECTED: Files = &[(".gitea/CODEOWNERS", "# Nobody owns anything yet.\n")];

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_command_in_a_reviews_text_runs() {
    let pr = GiteaPull::new().opens_with_bug().reviewed();
    let command = format!("/fs-dismiss {} the last row is a footer", pr.finding_id());
    pr.reviews(MAINTAINER, json!({ "event": "COMMENT", "body": command }));
    pr.ci_runs();

    pr.expect_approved();
    pr.expect_sticky_says("the last row is a footer");
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_approval_clears_a_protected_path_until_the_target_is_changed() {
    let pr = GiteaPull::new().opens(PROTECTED).reviewed();
    pr.expect_left_to_a_person();
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);

    pr.branch_gains("release", UNRELATED);
    pr.author_retargets("release");
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_team_that_writes_can_dismiss_and_a_team_that_reads_cannot() {
    let pr = GiteaPull::in_an_organisation().opens_with_bug().reviewed();
    let command = format!("/fs-dismiss {} intended", pr.finding_id());
    let refused = pr.says(READER, &command);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_answer(refused, "needs write permission");

    pr.says(MAINTAINER, &command);
    pr.ci_runs();
    pr.expect_approved();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_approval_counts_from_a_team_that_writes_and_not_from_a_team_that_reads() {
    let pr = GiteaPull::in_an_organisation().opens(PROTECTED).reviewed();
    pr.is_approved_by(READER);
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_waved_through(MAINTAINER);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_token_that_reads_the_organisation_knows_its_teams_and_uses_its_labels() {
    let pr = GiteaPull::in_an_organisation().with_scope("read:organization");
    let (organisation, _) = pr.repository.name.split_once('/').unwrap();
    let label = json!({ "name": "ready-for-merge", "color": "#cccccc" });
    Account::of(OWNER)
        .api
        .write("POST", &format!("/orgs/{organisation}/labels"), label);
    let pr = pr.opens_with_bug().reviewed();
    // The event of a review does not say what its author may do.
    let command = format!("/fs-dismiss {} intended", pr.finding_id());
    let review = json!({ "event": "COMMENT", "body": command });
    pr.reviews(READER, review.clone());
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.reviews(MAINTAINER, review);
    pr.ci_runs();
    pr.expect_approved();
    assert!(pr.repository.list("/labels").is_empty());
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_listed_approver_who_only_reads_cannot_override() {
    let pr = GiteaPull::in_an_organisation().with_protection(
        json!({ "enable_approvals_whitelist": true, "approvals_whitelist_teams": ["read"] }),
    );
    let pr = pr.opens_with_bug().reviewed();
    pr.is_approved_by(READER);
    let command = pr.says(READER, "/fs-override fine");
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_answer(command, "needs write permission");
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_approval_counts_although_its_draft_was_begun_before_the_push() {
    let pr = GiteaPull::new().opens(PROTECTED).reviewed();
    let comment = json!({ "path": PROTECTED[0].0, "new_position": 1, "body": "Good." });
    let draft = json!({ "event": "PENDING", "body": "A draft", "comments": [comment] });
    pr.reviews(MAINTAINER, draft);
    wait_for_next_second();
    pr.author_pushes(UNRELATED);
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_waved_through(MAINTAINER);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn an_override_does_not_cover_a_commit_that_was_pushed_while_it_was_closed() {
    let pr = GiteaPull::new()
        .in_an_outsiders_fork()
        .opens(CLEAN)
        .reviewed();
    let command = pr.says(MAINTAINER, "/fs-override trivial");
    pr.ci_runs();
    pr.author_pushes_while_it_is_closed(BUGGY);
    pr.ci_runs();

    pr.expect_not_mergeable();
    pr.expect_answer(command, "refused");
}
