//! What models are told of the dismissals on earlier pull requests.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const REASON: &str = "The last row is a footer that the caller adds";
const KEY: &str = "FS_REVIEW_STATE_KEY";

fn dismisses_by_id(pr: &Scenario, person: &str) {
    pr.says(person, &format!("/fs-dismiss {} {REASON}", pr.finding_id()));
}

/// Pull request 7, whose bug a maintainer dismissed in a general comment.
fn dismissed(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    dismisses_by_id(&pr, MAINTAINER);
    pr.reviewed()
}

/// Opens a pull request that edits the same function, and keeps the bug.
fn next_to(earlier: &Scenario) -> Scenario {
    earlier.model.forget_calls();
    let edited = PAGE_BUGGY.replace("number * size", "size * number");
    earlier.another(30).opens(&[(PAGE, &edited)])
}

#[track_caller]
fn expect_nothing_learned(pr: &Scenario) {
    assert!(!pr.model.calls_at(Stage::Agent).is_empty());
    expect_not_in(&pr.model.prompts(), REASON);
    expect_not_in(&pr.model.prompts(), "in merged pull requests");
}

#[track_caller]
fn expect_nothing_learned_once_merged(earlier: &Scenario) {
    earlier.is_merged();
    let pr = next_to(earlier);
    pr.ci_runs();
    expect_nothing_learned(&pr);
}

#[rstest]
fn agents_and_verification_are_told_and_the_review_says_so(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let earlier = dismissed(forge);
    earlier.is_merged();
    // More recent pull requests do not hide it.
    for number in 8..14 {
        earlier
            .another(number)
            .opens(UNRELATED)
            .says(AUTHOR, "Ready.");
    }
    let pr = next_to(&earlier);
    let result = pr.ci_result();

    for stage in [Stage::Agent, Stage::Verification] {
        let prompt = &pr.model.calls_at(stage)[0].prompt;
        let (_, untrusted) = prompt.split_once("<untrusted-dismissals-").unwrap();
        expect_in(
            untrusted,
            &format!("Dismissed by {MAINTAINER}. Reason: {REASON}"),
        );
    }
    expect_in(&result["notes"].to_string(), "in merged pull request 7.");
    // An earlier dismissal is not a rule: a confirmed finding still blocks.
    pr.expect_changes_requested();
}

#[rstest]
fn an_argument_that_we_answered_is_not_learned(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let earlier = Scenario::on(forge).opens_with_bug().reviewed();
    earlier.model.replies("withdraw", "");
    earlier.replies(AUTHOR, &earlier.thread(), REASON);
    earlier.ci_runs();
    expect_nothing_learned_once_merged(&earlier);
}

#[rstest]
fn a_dismissal_that_was_undone_is_not_learned(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let earlier = dismissed(forge);
    earlier.says(MAINTAINER, &format!("/fs-reopen {}", earlier.finding_id()));
    earlier.ci_runs();
    expect_nothing_learned_once_merged(&earlier);
}

#[test]
fn the_sticky_comment_may_come_after_a_long_discussion() {
    let earlier = Scenario::on(GitHub).opens_with_bug();
    let opened = earlier.at_this_event();
    for _ in 0..25 {
        earlier.says(AUTHOR, "More on this.");
    }
    opened.ci_runs();
    dismisses_by_id(&earlier, MAINTAINER);
    earlier.ci_runs();
    earlier.is_merged();
    let pr = next_to(&earlier);
    pr.ci_runs();

    expect_in(&pr.model.prompts(), REASON);
}

#[rstest]
fn a_learned_dismissal_follows_a_rename_and_does_not_apply_to_other_files(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let earlier = dismissed(forge);
    earlier.is_merged();
    let other = earlier.another(8).opens(UNRELATED);
    other.ci_runs();
    expect_nothing_learned(&other);

    let mut renamed = edits(&[("src/paging.py", &format!("import os\n{PAGE_BUGGY}"))]);
    renamed.insert(PAGE.into(), Entry::Deleted);
    let pr = earlier.another(9).opens_edits(&renamed);
    pr.ci_runs();
    expect_in(&pr.model.prompts(), REASON);
}

#[rstest]
fn only_a_merged_pull_request_counts(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(false, true)] is_closed: bool,
) {
    let earlier = Scenario::on(forge).opens_with_bug().reviewed();
    earlier.replies(
        MAINTAINER,
        &earlier.thread(),
        &format!("/fs-dismiss {REASON}"),
    );
    earlier.ci_runs();
    if is_closed {
        earlier.is_closed_by(AUTHOR);
    }
    let pr = next_to(&earlier);
    pr.ci_runs();
    expect_nothing_learned(&pr);
}

#[rstest]
#[case::refused(READER, "")]
#[case::the_authors_own(AUTHOR, "author_may_clear: true")]
fn only_a_teammates_dismissal_counts(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(false, true)] is_in_thread: bool,
    #[case] person: &str,
    #[case] settings: &str,
) {
    let earlier = Scenario::on(forge)
        .with_settings(settings)
        .opens_with_bug()
        .reviewed();
    let thread = earlier.thread();
    earlier.replies(READER, &thread, "Is this real?");
    if is_in_thread {
        earlier.replies(person, &thread, &format!("/fs-dismiss {REASON}"));
    } else {
        dismisses_by_id(&earlier, person);
    }
    earlier.ci_runs();
    expect_nothing_learned_once_merged(&earlier);
}

#[rstest]
fn a_state_that_someone_else_posted_does_not_count(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let earlier = dismissed(forge);
    let copy = earlier.sticky_thread().body().to_owned();
    earlier.summary_is_deleted();
    earlier.says(AUTHOR, &copy);
    expect_nothing_learned_once_merged(&earlier);
}

#[rstest]
fn a_signed_state_counts_only_on_its_own_pull_request(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let run = |pr: &Scenario| pr.ci().env(KEY, "a key that is long enough").succeeds();
    let earlier = Scenario::on(forge).opens_with_bug();
    run(&earlier);
    dismisses_by_id(&earlier, MAINTAINER);
    run(&earlier);
    let other = earlier.another(8).opens(UNRELATED);
    run(&other);
    other.sticky_is_rewritten(|_| earlier.sticky_thread().body().to_owned());
    other.is_merged();
    let pr = next_to(&earlier);
    run(&pr);
    expect_nothing_learned(&pr);

    earlier.is_merged();
    pr.says(MAINTAINER, "/fs-review");
    run(&pr);
    expect_in(&pr.model.prompts(), REASON);
}

#[test]
fn the_gate_gets_no_earlier_dismissals() {
    let earlier = dismissed(GitHub);
    earlier.is_merged();
    let earlier = earlier
        .with_settings("mode: gate")
        .with_issue(3, "## Acceptance criteria\n- Pages are full\n");
    let pr = next_to(&earlier).described("Fixes #3");
    pr.ci_runs();
    expect_nothing_learned(&pr);
}

#[rstest]
fn a_failed_lookup_leaves_the_review_complete(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let earlier = dismissed(forge);
    earlier.is_merged();
    let pr = next_to(&earlier);
    let is_lookup = |request: &Request| {
        request.text().contains("pullRequests(") || request.line().ends_with("/7/discussions")
    };
    pr.server
        .inject(Fault::when(is_lookup, Upset::status(403)).always());
    let result = pr.ci_result();
    assert_eq!(result["complete"], true);
    assert_eq!(each(&result["context"]["problems"], "source"), ["threads"]);
}

#[rstest]
fn an_argument_in_our_thread_reaches_agents_and_not_verification(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("replies: false")
        .opens_with_bug()
        .reviewed();
    pr.replies(AUTHOR, &pr.thread(), REASON);
    pr.model.finds_nothing();
    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nSIZE = 5\n"))]);
    pr.ci_runs();
    expect_in(&pr.model.calls_at(Stage::Agent)[0].prompt, REASON);
    expect_not_in(&pr.model.calls_at(Stage::Verification)[0].prompt, REASON);
}
