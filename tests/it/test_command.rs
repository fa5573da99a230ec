//! `fs-review tests`

use std::{fs, path::Path};

use rstest::rstest;

use crate::support::*;

fn opened(forge: ForgeKind) -> Scenario {
    Scenario::on(forge).opens(&[("src/size.py", "SIZE = 10\n")])
}

fn tests<'a>(pr: &'a Scenario, command: &str) -> Job<'a> {
    pr.job_in(
        Checkout::Main,
        &[
            "tests",
            "--authors",
            "someone, Author",
            "--command",
            command,
        ],
    )
}

#[track_caller]
fn expect_tests(pr: &Scenario, state: &str, words: &str) {
    let status = pr
        .status_of(&pr.head(), "fs-review/tests")
        .expect("there is no status");
    assert_eq!(status.state, state, "{}", status.description);
    expect_in(&status.description, words);
}

/// Starts one process in the command's group and, on Linux, one outside it. Each writes down its id.
fn with_background_work(ids: &str, then: &str) -> String {
    let stray = format!(
        "setsid sh -c 'echo $$ >{ids}.stray; exec sleep 600' & until [ -s {ids}.stray ]; do sleep 0.1; done;"
    );
    format!(
        "sleep 600 & echo $! >{ids}; {} {then}",
        if cfg!(target_os = "linux") {
            &stray
        } else {
            ""
        }
    )
}

#[track_caller]
fn expect_stopped(ids: &str) {
    let written = fs::read_to_string(ids).unwrap()
        + &fs::read_to_string(format!("{ids}.stray")).unwrap_or_default();
    for id in written.lines() {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        assert!(
            stat.is_empty() || stat.contains(") Z "),
            "still running: {stat}"
        );
    }
}

#[rstest]
fn the_head_is_tested_in_a_worktree_that_is_then_removed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opened(forge);
    let run = tests(
        &pr,
        &format!(
            "pwd && grep -q SIZE src/size.py && test $(git rev-parse HEAD) = {}",
            pr.head()
        ),
    )
    .succeeds();
    expect_tests(&pr, "success", "passed");
    let worktree = Path::new(run.stdout.lines().next().unwrap());
    assert!(worktree.is_absolute() && !worktree.exists());
    assert!(pr.status().is_none() && pr.notes().is_empty());
}

#[rstest]
fn a_failure_gets_one_comment_which_a_fix_brings_up_to_date(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opened(forge);
    let command = "cat src/size.py && grep -q 20 src/size.py";
    let comments = || {
        pr.notes()
            .iter()
            .map(|note| note.body().to_owned())
            .collect::<Vec<_>>()
    };
    tests(&pr, command).succeeds();
    tests(&pr, command).succeeds();
    assert!(
        matches!(&comments()[..], [only] if only.contains("SIZE = 10")),
        "{}",
        pr.transcript()
    );

    pr.author_pushes(&[("src/size.py", "SIZE = 20\n")]);
    tests(&pr, command).succeeds();
    assert!(
        matches!(&comments()[..], [only] if only.contains("passed") && !only.contains("SIZE")),
        "{}",
        pr.transcript()
    );
}

#[rstest]
fn the_reviewer_is_given_a_failure_with_the_end_of_its_output(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opened(forge);
    tests(&pr, "seq 200000; echo test_last_page FAILED >&2; exit 2")
        .succeeds()
        .expect_said("199999\n200000");
    expect_tests(
        &pr,
        forge.pick("failure", "failed"),
        "200000 test_last_page FAILED",
    );
    pr.ci_runs();
    expect_in(&pr.model.prompts(), "test_last_page FAILED");
}

#[rstest]
fn no_token_reaches_the_command(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = opened(forge);
    let seen = tempfile::NamedTempFile::new().unwrap();
    let file = seen.path().display();
    let command = format!("test -z \"$(ls -A ~)\" && env >{file} && git config --list >>{file}");
    tests(&pr, &command)
        .env("LANG", "C.UTF-8")
        .env("DEPLOY_PASSWORD", "hunter2")
        .succeeds();
    expect_tests(&pr, "success", "passed");

    let seen = fs::read_to_string(seen.path()).unwrap();
    assert!(
        seen.contains("CI=true\n") && seen.contains("LANG=C.UTF-8\n") && seen.contains("PATH="),
        "{seen}"
    );
    for secret in [
        TOKEN,
        MODEL_KEY,
        "hunter2",
        "extraheader",
        "token-of-the-job",
        "remote.",
    ] {
        expect_not_in(&seen, secret);
    }
}

#[test]
fn the_output_is_masked_and_cannot_command_the_runner() {
    let pr = opened(GitHub);
    let secret = fixtures::leaked_token();
    let run = tests(
        &pr,
        &format!("printf '::add-mask::x\\n\\033[31mred\\377 {secret}\\n'; false"),
    )
    .succeeds();
    let posted = pr
        .status_of(&pr.head(), "fs-review/tests")
        .unwrap()
        .description;
    assert!(
        posted.contains("red") && !posted.contains("31m") && !posted.contains(&secret),
        "{posted}"
    );
    assert!(
        !run.said().contains(&secret)
            && !run
                .said()
                .lines()
                .any(|line| line.trim_start().starts_with("::"))
    );
}

#[rstest]
fn a_fork_a_signature_and_a_closed_pull_request_run_nothing(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let gated = || {
        Scenario::on(forge).with_settings(
            "mode: gate\ngate:\n  signature: Made by an agent\n  accounts: [maintainer]\n",
        )
    };
    let fork = gated().forked();
    let signed = gated().by(MAINTAINER).described("Made by an agent");
    for (pr, why) in [
        (fork, "fork"),
        (signed, "not among the authors"),
        (gated(), "closed"),
    ] {
        let pr = pr.opens(fixtures::BUGGY);
        if why == "closed" {
            pr.is_closed_by(MAINTAINER);
        }
        tests(&pr, &format!("touch {}", pr.file("ran")))
            .succeeds()
            .expect_said(why);
        assert!(!Path::new(&pr.file("ran")).exists());
        pr.expect_nothing_happened();
    }
}

#[test]
fn what_the_command_left_running_is_stopped() {
    let pr = opened(GitHub);
    tests(&pr, &with_background_work(&pr.file("ids"), "true")).succeeds();
    expect_tests(&pr, "success", "passed");
    expect_stopped(&pr.file("ids"));
}

#[rstest]
fn a_command_that_hangs_is_a_failure(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = opened(forge);
    tests(&pr, "sleep 600")
        .env("FS_REVIEW_TEST_TIMEOUT", "200ms")
        .succeeds();
    expect_tests(
        &pr,
        forge.pick("failure", "failed"),
        "timed out after 200ms",
    );
}

#[rstest]
fn a_cancelled_job_stops_the_command_and_leaves_no_pending_status(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = opened(forge);
    // The shell's parent is the job, which the runner would signal.
    tests(
        &pr,
        &with_background_work(&pr.file("ids"), "kill -TERM $PPID; wait"),
    )
    .fails_with("cancelled");
    expect_tests(&pr, forge.pick("error", "failed"), "cancelled");
    expect_stopped(&pr.file("ids"));
}

#[test]
fn a_head_that_cannot_be_fetched_is_an_error() {
    let pr = opened(GitHub);
    pr.server
        .inject(Fault::when(Request::is_git, Upset::status(404)).always());
    tests(&pr, "true").fails_with("cannot fetch");
    expect_tests(&pr, "error", "could not be run");
}

#[test]
fn the_command_and_the_authors_must_be_given() {
    let pr = opened(GitHub);
    pr.job(&["tests", "--authors", AUTHOR, "--command", " "])
        .fails_with("no test command");
    pr.job(&["tests", "--command", "true"])
        .env("FS_REVIEW_TEST_AUTHORS", "")
        .fails_with("--authors");
    pr.expect_nothing_happened();
}

#[rstest]
fn a_write_with_an_unknown_outcome_is_looked_up(#[values(GitHub, GitLab)] forge: ForgeKind) {
    for upset in [Upset::StatusAfter(502), Upset::DropBefore] {
        for nth in 0..3 {
            let pr = opened(forge);
            pr.server
                .inject(Fault::when(Request::is_write, upset.clone()).after(nth));
            tests(&pr, "false").succeeds();

            expect_tests(&pr, forge.pick("failure", "failed"), "failed");
            assert_eq!(pr.notes().len(), 1);
        }
    }
}
