//! Overlapping jobs on one pull request end in the right state. The first pauses at each write while the second runs.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const REPORT: &str = "src/report.py";
const REPORT_TEXT: &str = "from page import page\n\nFIRST_TEN = page(range(99), 0, 10)[9]\n";

fn outside_the_diff() -> Bug {
    let quote = "FIRST_TEN = page(range(99), 0, 10)[9]";
    Bug::new(REPORT, 3, quote, "This index is now out of range.").on_seeing(BUGGY_LINE)
}

#[derive(Clone, Copy)]
enum Held {
    Push,
    Command,
}

/// A model for one job, so that two jobs can find different things.
fn model_finding(bug: Option<&Bug>) -> Model {
    let model = Model::start(Running::default());
    if let Some(bug) = bug {
        model.finds(bug.clone());
    }
    model
}

#[rstest]
#[case::held_push_finds_it(Held::Push, Some(off_by_one()), None)]
#[case::held_push_misses_it(Held::Push, None, Some(off_by_one()))]
#[case::held_command_finds_it(Held::Command, Some(off_by_one()), None)]
#[case::held_command_misses_it(Held::Command, None, Some(off_by_one()))]
#[case::found_outside_the_diff(Held::Command, Some(outside_the_diff()), None)]
#[case::missed_outside_the_diff(Held::Push, None, Some(outside_the_diff()))]
#[case::two_on_one_line(Held::Push, Some(off_by_one()), Some(leak_on_the_same_line()))]
fn a_bug_that_either_job_finds_blocks(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] held: Held,
    #[case] first_finds: Option<Bug>,
    #[case] second_finds: Option<Bug>,
) {
    let pr = Scenario::on(forge)
        .with_files(&[(REPORT, REPORT_TEXT)])
        .opens(CLEAN)
        .reviewed();
    pr.author_pushes(BUGGY);
    let push = pr.at_this_event();
    pr.says(MAINTAINER, "/fs-review");
    let (first, second) = match held {
        Held::Push => (&push, &pr),
        Held::Command => (&pr, &push),
    };
    let before = pr.world().save();
    let planted = [first_finds.as_ref(), second_finds.as_ref()];
    let mut most_found = 0;

    for nth in 0.. {
        eprintln!("The first job is held at write {nth}.");
        pr.world().restore(&before);
        let models = planted.map(model_finding);
        let was_held = pr.server.holds_at_write(
            nth,
            || drop(first.ci().model(&models[0]).run()),
            || drop(second.ci().model(&models[1]).run()),
        );

        // A job that starts after the other has published may have nothing left to review.
        let found: Vec<_> = (planted.iter().zip(&models))
            .filter_map(|(bug, model)| bug.filter(|_| !model.calls_at(Stage::Agent).is_empty()))
            .collect();
        expect_exactly(&pr, &found);
        most_found = most_found.max(found.len());
        if !was_held {
            break;
        }
    }
    assert_eq!(most_found, planted.iter().flatten().count());
}

#[track_caller]
fn expect_exactly(pr: &Scenario, bugs: &[&Bug]) {
    if bugs.is_empty() {
        return pr.expect_headline("Approved");
    }
    pr.expect_headline("Changes requested");
    pr.expect_status_says(&format!("{} blocking finding", bugs.len()));
    for bug in bugs {
        pr.expect_sticky_says(bug.description());
    }
    let inline = bugs.iter().filter(|bug| bug.fields()["file"] == PAGE);
    pr.expect_open_threads(inline.count());
    let mut ids: Vec<_> = pr.open_threads().iter().map(Thread::finding_id).collect();
    ids.dedup();
    pr.expect_open_threads(ids.len());
}

#[rstest]
fn two_jobs_that_reopen_a_finding_leave_one_reply(#[values(GitHub, GitLab)] forge: ForgeKind) {
    for nth in 0.. {
        let pr = Scenario::on(forge).opens_with_bug().reviewed();
        pr.says(MAINTAINER, &format!("/fs-dismiss {}", pr.finding_id()));
        pr.ci_runs();
        pr.says(MAINTAINER, &format!("/fs-reopen {}", pr.finding_id()));
        let run = || drop(pr.ci_runs());
        let was_held = pr.server.holds_at_write(nth, run, run);

        let replies = pr.replies_in_thread();
        assert_eq!(
            replies.matches("Open again").count(),
            1,
            "write {nth}: {replies}"
        );
        if !was_held {
            assert!(nth > 0, "the job wrote nothing");
            break;
        }
    }
}

#[rstest]
fn a_slow_dismissal_is_kept_and_does_not_approve_a_newer_commit(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    for nth in 0.. {
        eprintln!("The dismissal's job is held at write {nth}.");
        let pr = Scenario::on(forge).opens_with_bug().reviewed();
        pr.model.finds(wrong_discount());
        pr.says(MAINTAINER, &format!("/fs-dismiss {}", pr.finding_id()));
        let was_held = pr.server.holds_at_write(
            nth,
            || drop(pr.ci().run()),
            || {
                pr.author_pushes(&[(PRICE, PRICE_BUGGY)]);
                pr.ci().run();
            },
        );

        pr.expect_headline("Changes requested");
        pr.expect_status_says("1 blocking finding");
        pr.expect_sticky_says(wrong_discount().description());
        assert!(!pr.shows_closed(&pr.thread_about(&wrong_discount())));
        pr.expect_open_threads(1);
        if !was_held {
            assert!(nth > 0, "the dismissal's job wrote nothing");
            break;
        }
    }
}

#[rstest]
fn a_finding_that_one_job_calls_fixed_and_a_later_one_reports_stays_open(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nPAGE_SIZE = 20\n"))]);
    let push = pr.at_this_event();
    pr.says(MAINTAINER, "/fs-review");
    let rejecting = model_finding(None);
    rejecting.sees_fixed(&off_by_one());
    let was_held = pr.server.holds_at_write(
        0,
        || drop(pr.ci().run()),
        || drop(push.ci().model(&rejecting).run()),
    );

    assert!(was_held);
    assert!(!rejecting.calls_at(Stage::Verification).is_empty());
    expect_exactly(&pr, &[&off_by_one()]);
}
