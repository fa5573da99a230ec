//! Scenarios that must pass on every forge. Each runs on the two fakes and on a real Gitea.

use std::thread;

use regex::Regex;
use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_bug_blocks_and_a_second_run_writes_nothing(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    pr.expect_headline("Changes requested");
    pr.expect_sticky_says(off_by_one().description());
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_in(pr.thread().body(), off_by_one().description());

    pr.ci_runs_again();
    pr.expect_nothing_happened();
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_fix_closes_the_thread_and_is_approved_until_the_bug_comes_back(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    pr.model().sees_fixed(&off_by_one());
    pr.author_pushes(CLEAN);
    let pr = pr.reviewed();
    pr.expect_headline("Approved");
    assert!(pr.shows_closed(&pr.thread()), "{}", pr.transcript());

    pr.ci_runs_again();
    pr.expect_nothing_happened();

    pr.model().finds(off_by_one());
    pr.author_pushes(BUGGY);
    pr.ci_runs();
    pr.expect_headline("Changes requested");
    pr.expect_open_threads(1);
    assert_eq!(pr.thread().resolved_by, None);
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_teammate_dismisses_by_id_and_a_reader_cannot(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    let command = format!("/fs-dismiss {} the last row is a footer", pr.finding_id());
    let refused = pr.says(READER, &command);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_answer(refused, "needs write permission");

    pr.says(MAINTAINER, &command);
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_sticky_says("the last row is a footer");
    pr.expect_open_threads(0);
    pr.model().expect_no_calls();
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_teammate_dismisses_in_the_thread_and_a_reader_cannot(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    let refused = pr.replies(READER, &pr.thread(), "/fs-dismiss");
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_answer(refused, "needs write permission");

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss");
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_open_threads(0);
    pr.model().expect_no_calls();
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_reply_in_our_thread_gets_one_answer_there_and_starts_no_review(#[case] pr: impl Conversation) {
    let answer = "A slice leaves out its end, so `- 1` drops the last item.";
    let pr = pr.opens_with_bug().reviewed();
    pr.model().replies("answer", answer);
    let question = pr.replies(AUTHOR, &pr.thread(), "Why does this block?");
    pr.ci_runs();

    assert_eq!(stages(&pr), [Stage::Reply]);
    let call = &pr.model().calls()[0];
    assert!(call.has_tools());
    for shown in [
        "Why does this block?",
        off_by_one().description(),
        BUGGY_LINE,
        "blocks the merge",
    ] {
        expect_in(&call.prompt, shown);
    }
    pr.expect_changes_requested();

    pr.model().forget_calls();
    pr.server().forget_requests();
    pr.ci_runs_again();
    pr.expect_nothing_happened();
    assert!(pr.expect_answer(question, answer).starts_with(answer));
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn the_authors_argument_withdraws_the_finding_and_earns_no_approval(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    pr.model().replies("withdraw", "You are right.");
    let rejection = json!({
        "verdict": "rejected", "reasoning": "The caller adds one to `size`.",
        "file": PAGE, "line": 5, "quote": "start = number * size",
    });
    pr.model().verifies(&off_by_one(), rejection);
    let argument = pr.replies(AUTHOR, &pr.thread(), "Every caller passes size + 1.");
    pr.ci_runs();

    assert_eq!(stages(&pr), [Stage::Reply, Stage::Verification]);
    let verification = &pr.model().calls()[1].prompt;
    expect_in(verification, "<untrusted-argument-");
    expect_in(verification, "Every caller passes size + 1.");
    let answer = pr.expect_answer(argument, "Withdrawn");
    expect_in(&answer, "start = number * size");
    assert_eq!(pr.thread().comments.len(), 3);
    pr.expect_open_threads(0);
    pr.expect_standing(Standing::of("success", &[]));
    pr.expect_sticky_says("The caller adds one to `size`.");
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_finding_keeps_its_one_thread_through_a_force_push(#[case] pr: impl Conversation) {
    let pr = pr.opens_with_bug().reviewed();
    let before = pr.thread().id;
    pr.branch_gains("main", UNRELATED);
    pr.author_rebases(&[(PAGE, &format!("import os\n\n{PAGE_BUGGY}"))]);
    pr.ci_runs();

    pr.expect_headline("Changes requested");
    pr.expect_open_threads(1);
    assert_eq!(pr.thread().id, before);
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn our_approval_does_not_survive_a_force_push_that_is_not_read(#[case] pr: impl Conversation) {
    let pr = pr.opens(CLEAN).reviewed();
    pr.expect_approved();
    pr.model().script(|_| Some(Reply::Status(401)));
    pr.author_rebases(BUGGY);

    assert_eq!(pr.one_job_runs().code, Some(3));
    pr.expect_not_mergeable();
    pr.expect_headline("Review incomplete");
}

#[rstest]
#[case::github(Scenario::on(GitHub))]
#[case::gitlab(Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new())]
fn a_linked_issues_text_reaches_the_model(#[case] pr: impl Conversation) {
    let issue = "Shoppers miss the last lantern of every page.";
    let pr = pr.closing_an_issue(issue).opens(CLEAN);
    pr.ci_runs();

    expect_in(&pr.model().prompts(), issue);
    pr.expect_approved();
}

#[rstest]
#[case::github(|| Scenario::on(GitHub))]
#[case::gitlab(|| Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new)]
fn a_first_review_that_is_killed_at_any_write_is_finished_by_a_rerun<C: Conversation>(
    #[case] start: fn() -> C,
) {
    expect_the_same_end_after_every_kill(|| start().opens_with_bug());
}

#[rstest]
#[case::github(|| Scenario::on(GitHub))]
#[case::gitlab(|| Scenario::on(GitLab))]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
#[case::gitea(GiteaPull::new)]
fn a_review_of_a_fix_that_is_killed_at_any_write_is_finished_by_a_rerun<C: Conversation>(
    #[case] start: fn() -> C,
) {
    expect_the_same_end_after_every_kill(|| {
        let pr = start().opens_with_bug().reviewed();
        pr.model().sees_fixed(&off_by_one());
        pr.author_pushes(CLEAN);
        pr
    });
}

/// Kills the job that `story` leads up to at each of its writes, each time in a new repository, and runs it again.
fn expect_the_same_end_after_every_kill<C: Conversation>(story: impl Fn() -> C + Sync) {
    let uninterrupted = story();
    uninterrupted.ci_runs();
    let expected = everything_on(&uninterrupted);
    let writes = uninterrupted.server().writes();
    assert!(writes.len() >= 5);

    let kill_and_rerun = |nth: usize| {
        let pr = story();
        let kill = Fault::when(Request::is_write, Upset::KILL).after(nth);
        pr.server().inject(kill);
        assert_eq!(pr.one_job_runs().code, None, "there is no write {nth}");
        pr.ci_runs_again();

        let found = everything_on(&pr);
        let difference = similar::TextDiff::from_lines(&expected, &found);
        assert!(
            found == expected,
            "killed at write {nth}, {}:\n{}",
            writes[nth].line(),
            difference.unified_diff()
        );
    };
    // Most of the time goes to waiting for Gitea, so the cases run in parallel.
    thread::scope(|scope| {
        for nth in 0..writes.len() {
            scope.spawn(move || kill_and_rerun(nth));
        }
    });
}

/// Returns the transcript without the links, which name the repository.
fn everything_on(pr: &impl Page) -> String {
    let link = Regex::new(r"https?://[^\s)]+").unwrap();
    link.replace_all(&pr.transcript(), "LINK").into_owned()
}

fn stages(pr: &impl Page) -> Vec<Stage> {
    pr.model().calls().iter().map(|call| call.stage).collect()
}
