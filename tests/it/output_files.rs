//! What a command leaves on disk: the files that users name, and no temporary ones.

use std::{
    fs,
    process::{Child, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rstest::rstest;
use tempfile::TempDir;

use crate::support::{fixtures::*, *};

fn laptop() -> Laptop {
    let laptop = Laptop::new();
    laptop.commits(BUGGY);
    laptop
}

/// Kills the child and fails if `is_done` stays false for a minute.
#[track_caller]
fn wait_until(child: &mut Child, mut is_done: impl FnMut(&mut Child) -> bool) {
    let start = Instant::now();
    while !is_done(child) {
        if start.elapsed() > Duration::from_secs(60) {
            child.kill().unwrap();
            panic!("the command hangs");
        }
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
fn wait_for_exit(child: &mut Child) -> ExitStatus {
    wait_until(child, |child| child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

#[rstest]
#[case("/dev/stdout", 1)]
#[case("/dev/null", 0)]
fn the_ledger_may_be_a_pipe_or_a_device(#[case] ledger: &str, #[case] rows: usize) {
    let laptop = laptop();
    let home = TempDir::new().unwrap();
    let job = laptop.job(&["review", "--output", "/dev/null", "--ledger", ledger]);
    let mut child = job
        .command(home.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();

    assert!(wait_for_exit(&mut child).success());
    let printed = std::io::read_to_string(child.stdout.unwrap()).unwrap();
    assert_eq!(printed.lines().count(), rows, "{printed}");
    assert!(printed.lines().all(|row| row.starts_with('{')));
}

#[test]
fn a_row_starts_on_a_new_line_of_the_ledger() {
    let laptop = laptop();
    let folder = TempDir::new().unwrap();
    let ledger = folder.path().join("ledger.jsonl");
    fs::write(&ledger, "{}").unwrap();
    for _ in 0..2 {
        laptop
            .job(&["review", "--ledger", ledger.to_str().unwrap()])
            .succeeds();
    }
    assert_eq!(fs::read_to_string(ledger).unwrap().lines().count(), 3);
}
