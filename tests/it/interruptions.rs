//! A rerun after any failed write gives the same result as one successful run.

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// Sets up the pull request for the job that gets the fault.
type Story = fn(ForgeKind) -> Scenario;

fn a_bug_is_found(forge: ForgeKind) -> Scenario {
    Scenario::on(forge).opens_with_bug()
}

fn the_bug_is_fixed(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr
}

fn a_command_gets_it_rejected(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens(BUGGY).reviewed();
    pr.model.finds(
        off_by_one()
            .with("severity", "critical")
            .with("unrepairable", true),
    );
    pr.says(MAINTAINER, "/fs-review");
    pr
}

fn an_argument_withdraws_it(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.model.replies("withdraw", "");
    pr.model.sees_fixed(&off_by_one());
    pr.replies(AUTHOR, &pr.thread(), "Every caller adds one.");
    pr
}

/// Returns the transcript, and the number of earlier reviews in the history, which the transcript leaves out.
fn everything_on(pr: &Scenario) -> String {
    format!(
        "{}\nhistory: {}",
        pr.transcript(),
        pr.sticky_thread()
            .body()
            .matches("sticky:history-start")
            .count()
    )
}

#[rstest]
#[case::found(a_bug_is_found)]
#[case::fixed(the_bug_is_fixed)]
#[case::rejected(a_command_gets_it_rejected)]
#[case::withdrawn(an_argument_withdraws_it)]
fn a_job_recovers_from_a_fault_at_each_write(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] story: Story,
) {
    let pr = story(forge);
    let before = pr.world().save();
    pr.ci_runs();
    let expected = everything_on(&pr);
    let writes = pr.server.writes();
    assert!(writes.len() >= 5);

    for (nth, write) in writes.iter().enumerate() {
        for (how, upset) in [
            ("502", Upset::StatusAfter(502)),
            ("drop", Upset::Drop),
            ("kill", Upset::KILL),
        ] {
            pr.world().restore(&before);
            pr.server
                .inject(Fault::when(Request::is_write, upset).after(nth));
            let code = pr.ci().run().code;
            assert_eq!(
                code,
                (how != "kill").then_some(0),
                "{how} at {}",
                write.line()
            );
            pr.ci_runs();

            let found = everything_on(&pr);
            let difference = similar::TextDiff::from_lines(&expected, &found)
                .unified_diff()
                .to_string();
            assert!(
                found == expected,
                "{how} at write {nth}, {}:\n{difference}",
                write.line()
            );
        }
    }
}

#[rstest]
fn a_write_that_never_arrived_or_was_throttled_is_sent_again(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    pr.server
        .inject(Fault::on("POST .*/(comments|notes)$", Upset::DropBefore));
    pr.server.inject(Fault::on(
        "POST .*/(reviews|discussions)$",
        Upset::status(429),
    ));
    pr.server.inject(Fault::on("GET .*/7$", Upset::status(503)));
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says(off_by_one().description());
}

#[rstest]
fn a_fetch_that_fails_once_is_tried_again(
    #[values(Upset::status(502), Upset::DropBefore)] upset: Upset,
) {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.server.inject(Fault::when(Request::is_git, upset));
    pr.ci_runs();

    pr.expect_approved();
}

#[rstest]
fn two_jobs_that_publish_at_once_leave_each_comment_once(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(false, true)] left_over: bool,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    let other = pr.clone();
    let other_job = Upset::call(move || drop(other.ci_runs()));
    pr.server
        .inject(Fault::on("POST .*/(comments|notes)$", other_job));
    if left_over {
        pr.server
            .inject(Fault::on("DELETE .*/(comments|notes)/", Upset::status(403)));
        pr.ci_runs();
    }
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says(off_by_one().description());
    assert!(
        pr.notes()
            .iter()
            .filter(|note| note.body().contains(FIX_MARKER))
            .count()
            <= 1
    );
    pr.server.forget_requests();
    pr.model.forget_calls();
    pr.ci_runs();
    pr.expect_nothing_happened();
}
