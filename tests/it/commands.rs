//! Every command gets a visible result where it was typed.

use rstest::rstest;

use crate::support::{fixtures::*, *};

fn blocked(forge: ForgeKind) -> Scenario {
    Scenario::on(forge).opens_with_bug().reviewed()
}

#[rstest]
#[case::on_the_last_line("I fixed the tests.\n/fs-review")]
#[case::with_a_comma("/fs-review, please")]
fn a_review_command_is_run_and_answered(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] comment: &str,
) {
    let pr = blocked(forge);
    let command = pr.says(AUTHOR, comment);
    pr.ci_runs();

    assert!(!pr.model.calls_at(Stage::Agent).is_empty());
    pr.expect_answer(command, "Verdict: **Changes requested**");
}

#[rstest]
#[case::mistyped(AUTHOR, "/fs-reveiw", "Did you mean `/fs-review`?")]
#[case::fullsends(AUTHOR, "/fs-fix", "`/fs-fix` is an unknown command")]
#[case::help(OUTSIDER, "/fs-help", "You need triage permission")]
#[case::no_triage(READER, "/fs-review", "needs triage permission")]
#[case::no_triage_to_ask(OUTSIDER, "/fs-ask why?", "needs triage permission")]
#[case::no_write(TRIAGER, "/fs-override now", "needs write permission")]
#[case::no_question(AUTHOR, "/fs-ask", "needs a question")]
#[case::no_id(MAINTAINER, "/fs-reopen", "needs the id")]
fn a_command_that_changes_nothing_is_answered_once(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] person: &str,
    #[case] comment: &str,
    #[case] answer: &str,
) {
    let pr = blocked(forge);
    let command = pr.says(person, comment);
    pr.ci_runs();
    pr.model.expect_no_calls();
    pr.server.forget_requests();
    pr.ci_runs();

    pr.expect_answer(command, answer);
    pr.expect_changes_requested();
    pr.expect_nothing_happened();
}

#[rstest]
fn fullsend_commands_are_ignored_where_fullsend_is_installed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_files(&[(".fullsend/config.yaml", "roles: [fix]\n")])
        .opens_with_bug()
        .reviewed();
    pr.says(MAINTAINER, "/fs-fix");
    pr.ci_runs();

    pr.expect_nothing_happened();
}

#[test]
fn help_lists_what_this_person_can_do() {
    let pr = blocked(GitHub);
    let help = [OUTSIDER, TRIAGER, AUTHOR, MAINTAINER].map(|person| {
        let command = pr.says(person, "/fs-help");
        pr.ci_runs();
        let answer = pr.expect_answer(command, "You can do this here");
        format!("=== {person}\n{}", answer.split_once("\n\n").unwrap().1)
    });

    insta::assert_snapshot!(help.join("\n\n"));
}

#[rstest]
fn a_refused_dismissal_is_answered_in_its_thread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked(forge);
    let command = pr.replies(AUTHOR, &pr.thread(), "/fs-dismiss it is fine");
    pr.ci_runs();

    pr.expect_answer(command, "the author cannot clear this alone");
    pr.expect_open_threads(1);
}

#[rstest]
fn one_command_dismisses_two_findings_and_offers_rules_that_load(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_two_bugs().reviewed();
    let [one, other] =
        [off_by_one(), wrong_discount()].map(|bug| pr.thread_about(&bug).finding_id());
    let command = pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {one} {other} both are \"intended\": see #3"),
    );
    pr.ci_runs();
    pr.expect_approved();

    let answer = pr.expect_answer(command, "Verdict: **Approved**");
    let yaml = answer
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("yaml");
    let later = Scenario::on(forge).with_settings(yaml).opens(CLEAN);
    later.ci_runs();
    expect_in(
        &later.model.prompts(),
        "## A rule for src/page.py\nboth are \"intended\": see #3.",
    );
}

#[rstest]
fn reopening_undoes_a_dismissal(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked(forge);
    let dismissal = pr.replies(
        MAINTAINER,
        &pr.thread(),
        "/fs-dismiss the last row is a footer",
    );
    pr.ci_runs();
    pr.expect_answer(dismissal, "Dismissed");
    pr.expect_open_threads(0);

    let reopening = pr.says(MAINTAINER, &format!("/fs-reopen {}", pr.finding_id()));
    pr.ci_runs();
    pr.expect_answer(reopening, "Reopened");
    pr.expect_changes_requested();
    pr.expect_open_threads(1);
    pr.model.expect_no_calls();

    pr.summary_is_deleted();
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.replies(
        MAINTAINER,
        &pr.thread(),
        "/fs-dismiss it is a footer after all",
    );
    pr.ci_runs();
    pr.expect_approved();
}

#[test]
fn a_teammate_can_add_a_reason_to_a_dismissal() {
    let pr = blocked(GitHub);
    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss");
    pr.ci_runs();
    let again = pr.replies(
        MAINTAINER,
        &pr.thread(),
        "/fs-dismiss the last row is a footer",
    );
    pr.ci_runs();

    pr.expect_answer(again, "rules:");
    pr.expect_sticky_says("the last row is a footer");
}

#[test]
fn a_conversation_of_decisions() {
    let pr = blocked(GitHub);
    for (person, comment) in [
        (AUTHOR, "/fs-dismiss it is fine"),
        (MAINTAINER, "/fs-dismiss The last row is a footer."),
        (MAINTAINER, "/fs-reopen"),
        (MAINTAINER, "/fs-override a hotfix"),
    ] {
        pr.replies(person, &pr.thread(), comment);
        pr.ci_runs();
    }

    insta::assert_snapshot!(pr.replies_in_thread());
}

#[rstest]
fn a_dismissal_and_a_review_command_in_one_comment_both_run(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = blocked(forge);
    let command = pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} intended\n/fs-review", pr.finding_id()),
    );
    pr.ci_runs();

    pr.expect_approved();
    assert!(!pr.model.calls_at(Stage::Agent).is_empty());
    assert_eq!(pr.answers_to(command).len(), 2);
}

#[rstest]
fn a_command_on_a_closed_pull_request_is_refused(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = blocked(forge);
    let run = || match forge {
        GitHub => pr.ci_runs(),
        GitLab => pr.scheduled_poll(&[]).succeeds(),
    };
    run();
    pr.is_closed_by(MAINTAINER);
    let command = pr.says(MAINTAINER, "/fs-override ship it");
    run();
    run();

    pr.is_reopened_by(MAINTAINER);
    run();

    pr.expect_answer(command, "this pull request is closed");
    pr.expect_changes_requested();
    pr.model.expect_no_calls();
}

#[test]
fn an_outsider_cannot_trigger_unlimited_answers() {
    let pr = blocked(GitLab);
    let commands: Vec<u64> = (0..8).map(|_| pr.says(OUTSIDER, "/fs-help")).collect();
    pr.ci_runs();
    pr.ci_runs();

    assert_eq!(commands.iter().flat_map(|it| pr.answers_to(*it)).count(), 5);
}

#[rstest]
fn of_two_jobs_only_the_one_with_the_finding_answers(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let run_both = || {
        pr.ci_runs();
        pr.ci().env("FS_REVIEW_NAME", "second").succeeds();
    };
    pr.ci_runs();
    pr.model.finds(off_by_one());
    run_both();
    pr.model.replies("answer", "A slice leaves out its end.");

    let dismiss = format!("/fs-dismiss {} intended", pr.finding_id());
    let question = pr.replies(AUTHOR, &pr.thread(), "Why?");
    run_both();
    pr.expect_answer(question, "A slice leaves out its end.");
    let ask = format!("/fs-ask Is {} right?", pr.finding_id());
    for (comment, answer) in [
        ("/fs-help", "You can do this here"),
        (&ask, "A slice leaves out its end."),
        (&dismiss, "Dismissed"),
    ] {
        let command = pr.says(MAINTAINER, comment);
        run_both();
        pr.expect_answer(command, answer);
    }
}
