//! What a command leaves on disk: the files that users name, and no temporary ones.

use std::{
    fs::{self, File, Permissions},
    os::unix::{
        fs::{FileTypeExt, PermissionsExt, symlink},
        process::ExitStatusExt,
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{fixtures::*, *};

fn laptop() -> Laptop {
    let laptop = Laptop::new();
    laptop.commits(BUGGY);
    laptop
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn review_to(laptop: &Laptop, file: &Path) {
    laptop
        .job(&[
            "review",
            "--format",
            "json",
            "--output",
            file.to_str().unwrap(),
        ])
        .succeeds();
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

#[test]
fn a_failed_write_keeps_the_previous_output() {
    let laptop = laptop();
    let home = TempDir::new().unwrap();
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("review.html");
    fs::write(&file, "previous").unwrap();
    let review = laptop
        .job(&["review", "--output", file.to_str().unwrap()])
        .command(home.path());
    let variables = review
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    // A limit on the size of files makes the write fail halfway, as a full disk would.
    let output = Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh"])
        .arg(review.get_program())
        .args(review.get_args())
        .env_clear()
        .envs(variables)
        .current_dir(laptop.path())
        .output()
        .unwrap();

    assert_eq!(output.status.code(), Some(3));
    expect_in(
        &String::from_utf8_lossy(&output.stderr),
        "review.html: File too large",
    );
    assert_eq!(fs::read_to_string(file).unwrap(), "previous");
    assert_eq!(names_in(folder.path()), ["review.html"]);
}

#[test]
fn the_output_keeps_its_symlink_and_its_mode() {
    let laptop = laptop();
    let folder = TempDir::new().unwrap();
    let [link, target, usual] = ["link", "target", "usual"].map(|name| folder.path().join(name));
    let mode = |file: &Path| file.metadata().unwrap().permissions().mode() & 0o777;
    symlink("target", &link).unwrap();
    fs::write(&usual, "").unwrap();

    review_to(&laptop, &link);
    assert_eq!(mode(&target), mode(&usual));

    fs::write(&target, "previous").unwrap();
    fs::set_permissions(&target, Permissions::from_mode(0o660)).unwrap();
    review_to(&laptop, &link);
    assert!(link.is_symlink());
    assert_eq!(mode(&target), 0o660);
    assert_eq!(read_json(target)["complete"], true);
}

#[test]
fn the_output_may_be_a_named_pipe() {
    let folder = TempDir::new().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let reader = thread::spawn({
        let pipe = pipe.clone();
        || read_json(pipe)
    });
    review_to(&laptop(), &pipe);

    assert!(pipe.metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap()["complete"], true);
}

#[test]
fn the_output_may_be_a_standard_output_that_appends_to_a_file() {
    let laptop = laptop();
    let home = TempDir::new().unwrap();
    let log = home.path().join("log");
    fs::write(&log, "earlier\n").unwrap();
    let job = laptop.job(&["review", "--format", "json", "--output", "/dev/stdout"]);
    let stdout = File::options().append(true).open(&log).unwrap();

    assert!(
        job.command(home.path())
            .stdout(stdout)
            .status()
            .unwrap()
            .success()
    );
    assert!(fs::read_to_string(log).unwrap().starts_with("earlier\n{"));
}

#[rstest]
fn a_signal_leaves_no_temporary_folder(
    #[values("review", "local")] command: &str,
    #[values(Signal::INT, Signal::TERM)] signal: Signal,
) {
    let laptop = Laptop::new();
    laptop.stages(BUGGY);
    let _hanging = laptop.model.hangs();
    let home = TempDir::new().unwrap();
    let mut command = laptop.job(&[command]).command(home.path());
    let mut child = command.stdin(Stdio::null()).spawn().unwrap();
    wait_until(&mut child, |_| !laptop.model.calls().is_empty());
    assert!(!names_in(home.path()).is_empty());

    kill_process(Pid::from_child(&child), signal).unwrap();
    assert_eq!(wait_for_exit(&mut child).signal(), Some(signal.as_raw()));
    assert_eq!(names_in(home.path()), [""; 0]);
}

#[test]
fn sarif_has_the_fingerprint_that_github_reads_and_it_survives_moved_lines() {
    let laptop = Laptop::new();
    let fingerprint = |text: &str| {
        let job = laptop
            .commits(&[("migrations/002_drop.sql", text)])
            .job(&["review", "--format", "sarif"]);
        let report = job.without_model().succeeds().json();
        report["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"].clone()
    };

    let first = fingerprint("DROP TABLE orders;\n");
    assert!(first.is_string());
    assert_eq!(fingerprint("SELECT 1;\nDROP TABLE orders;\n"), first);
}

#[test]
fn an_incomplete_review_is_sarif_that_github_takes_and_shows_as_an_error() {
    let laptop = laptop();
    let job = laptop.job(&["review", "--format", "sarif"]);
    let report = job
        .env("FS_REVIEW_API_KEY", "an-expired-key")
        .exits(3)
        .json();

    let run = &report["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert_eq!(each(&run["results"], "ruleId"), ["incomplete-review"]);
    assert_eq!(each(&run["results"], "level"), ["error"]);
    assert_eq!(
        each(&run["tool"]["driver"]["rules"], "id"),
        ["incomplete-review"]
    );
    assert_eq!(run["properties"]["complete"], false);
}
