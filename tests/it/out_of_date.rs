//! A verdict is withdrawn when it no longer holds, renewed when it can be, and otherwise left alone.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const DAILY_LIMIT: &str = "FS_REVIEW_MAX_REVIEWS_PER_DAY";

fn reviewed_on_request(pr: Scenario) -> Scenario {
    pr.says(MAINTAINER, "/fs-review");
    pr.reviewed()
}

#[test]
fn a_fork_that_is_approved_from_a_comment_gets_no_label_that_could_go_stale() {
    let pr = reviewed_on_request(Scenario::on(GitHub).by(OUTSIDER).forked().opens(CLEAN));

    pr.expect_standing(Standing {
        approved: true,
        ..Standing::of("success", &[])
    });
}

#[rstest]
fn the_withdraw_phase_withdraws_only_a_verdict_on_an_earlier_commit(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = reviewed_on_request(Scenario::on(forge).by(OUTSIDER).forked().opens(CLEAN));
    let withdraw = || {
        pr.job(&["run", "--phase", "withdraw"])
            .env("GITHUB_EVENT_NAME", "pull_request_target")
            .succeeds()
    };
    pr.is_reopened_by(MAINTAINER);
    withdraw();
    assert!(pr.standing().approved);

    pr.author_pushes(BUGGY);
    withdraw();
    pr.expect_headline("Out of date");
    pr.model.expect_no_calls();
}

#[rstest]
fn the_next_job_withdraws_the_verdict_after_a_push_that_skipped_ci(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    let head = pr.head();
    pr.world()
        .push(pr.number, &head, "Shorten pages [skip ci]", &edits(BUGGY));
    pr.is_approved_by(READER);
    pr.ci().without_model().run();

    pr.expect_not_mergeable();
    assert!(pr.agrees_with_headline(), "{}", pr.transcript());
}

#[rstest]
#[case::by_an_outsider(|pr: Scenario| pr.by(OUTSIDER))]
#[case::to_a_draft(Scenario::draft)]
fn a_push_that_is_not_reviewed_marks_the_summary_out_of_date(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] restrict: fn(Scenario) -> Scenario,
) {
    let pr = restrict(Scenario::on(forge).opens(CLEAN).reviewed());
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    pr.expect_headline("Out of date");
    pr.expect_sticky_says("/fs-review");
    pr.model.expect_no_calls();
}

#[test]
fn a_shared_head_keeps_the_worst_verdict_of_its_pull_requests() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    pr.branch_gains("release", UNRELATED);
    let blocked = pr.with_same_head(8, "release").reviewed();
    blocked.expect_changes_requested();
    pr.model.finds_nothing();
    pr.ci_runs();

    assert_eq!(pr.standing().status, Some("failure"), "{}", pr.transcript());
    expect_in(&pr.transcript(), "#8");
}

#[test]
fn an_approval_that_cannot_be_dismissed_is_replaced_by_a_change_request() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.world().permits.dismiss = false;
    pr.author_pushes(&[("CODEOWNERS", "* @author\n")]);
    pr.ci().run();

    pr.expect_standing(Standing {
        changes_requested: true,
        ..Standing::of("pending", &["requires-manual-review"])
    });
}

#[rstest]
fn a_job_that_finds_new_rules_reviews_again(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.branch_gains("main", &[("AGENTS.md", "Prices are in cents.\n")]);
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();

    pr.expect_headline("Approved");
    expect_in(&pr.model.prompts(), "Prices are in cents.");
}

#[rstest]
fn past_the_daily_limit_the_summary_agrees_with_the_status(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.author_pushes(UNRELATED);
    pr.ci().env(DAILY_LIMIT, 1).run();

    pr.model.expect_no_calls();
    pr.expect_not_mergeable();
    assert!(pr.agrees_with_headline(), "{}", pr.transcript());
    pr.expect_sticky_says("daily limit");
}

#[rstest]
fn ticking_a_box_in_the_description_needs_no_review(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .described("- [ ] Tested\n- [ ] Documented")
        .opens(CLEAN)
        .reviewed();
    pr.author_describes("- [x] Tested\n- [ ] Documented");
    pr.ci_runs();

    pr.model.expect_no_calls();
    pr.expect_headline("Approved");
}

#[rstest]
fn reviews_that_got_no_answer_do_not_count_toward_the_daily_limit(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.model.script(|_| Some(Reply::Status(503)));
    for push in [UNRELATED, &[("src/more.py", "more = 1\n")]] {
        pr.ci().env(DAILY_LIMIT, 2).exits(3);
        pr.author_pushes(push);
    }
    pr.model.recovers();
    pr.ci().env(DAILY_LIMIT, 2).succeeds();

    pr.expect_approved();
}

#[rstest]
fn cancelling_a_rerun_leaves_the_verdict_alone(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.server
        .inject(Fault::when(Request::is_git, Upset::Cancel));
    pr.ci().run();

    pr.expect_headline("Approved");
    pr.expect_nothing_happened();
}

#[rstest]
fn cancelling_an_old_commits_job_leaves_the_new_commit_alone(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    // One agent, so that the model's calls come one after the other.
    let pr = Scenario::on(forge)
        .with_settings("mode: verified")
        .opens(UNRELATED)
        .reviewed();
    pr.model.finds(off_by_one());
    pr.author_pushes(BUGGY);
    let newer = pr.clone();
    let push_and_review = Upset::call(move || {
        newer.author_pushes(CLEAN);
        newer.ci().model(&Model::start(Running::default())).run();
    });
    let asks = |words| move |request: &Request| request.text().contains(words);
    pr.model
        .server
        .inject(Fault::when(asks("# Your part"), push_and_review));
    pr.model
        .server
        .inject(Fault::when(asks("# The claim"), Upset::Cancel));
    let _hanging = pr.model.hangs_at(Stage::Verification);
    pr.ci().run();

    pr.expect_headline("Approved");
}

/// An approved change on top of the branch `stack`, which holds a bug.
fn approved_on_a_stack(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).with(|pull| pull.target = "stack".into());
    pr.branch_gains("stack", BUGGY);
    pr.model.finds(off_by_one());
    let pr = pr.opens(UNRELATED).reviewed();
    pr.expect_approved();
    pr
}

#[test]
fn a_retarget_ends_the_green_status_while_the_comments_cannot_be_read() {
    let pr = approved_on_a_stack(GitHub);
    pr.author_retargets("main");
    pr.server
        .inject(Fault::on("GET .*/issues/\\d+/comments", Upset::status(502)).always());
    pr.ci().exits(3);

    pr.expect_not_mergeable();
}

#[test]
fn a_retarget_ends_the_green_status_while_the_poll_has_no_review_to_spare() {
    let mr = approved_on_a_stack(GitLab);
    let others = [5, 9].map(|number| mr.another(number).opens(&[("other.py", "other = 1\n")]));
    mr.author_retargets("main");
    mr.scheduled_poll(&["--max-reviews-per-poll", "1"])
        .succeeds();

    assert!(others.iter().any(|other| other.status().is_some()));
    assert_eq!(mr.standing().status, Some("pending"), "{}", mr.transcript());
    mr.expect_not_mergeable();
}

#[test]
fn a_draft_with_the_same_head_leaves_the_status_alone() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.branch_gains("release", UNRELATED);
    pr.with_same_head(8, "release").draft().ci_runs();
    pr.expect_approved();
    pr.ci_runs();
    pr.expect_approved();
}

#[test]
fn a_job_lists_the_open_pull_requests_once() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    pr.ci_runs();
    let requests = pr.server.requests();
    let lines = requests.iter().map(|request| request.line());
    let listings = lines.filter(|line| line.split('?').next().unwrap().ends_with("/pulls"));
    assert_eq!(listings.count(), 1);
}
