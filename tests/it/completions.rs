//! `completions`.

use std::{io, process::Command};

use rstest::rstest;
use tempfile::TempDir;

use crate::support::*;

#[rstest]
fn each_shell_gets_a_script(#[values("bash", "zsh", "fish", "elvish", "powershell")] shell: &str) {
    let folder = TempDir::new().unwrap();
    let run = Job::new(folder.path(), &["completions", shell]).succeeds();
    expect_in(&run.stdout, "doctor");
}

#[rstest]
#[case("fs-review doc", "doctor\n")]
#[case("fs-review init --ho", "--hook\n")]
#[case("fs-review init --forge gitl", "gitlab\n")]
#[case("fs-review agents li", "list\n")]
fn bash_completes(#[case] line: &str, #[case] expected: &str) {
    const PRESS_TAB: &str = r#"
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        complete=$(complete -p fs-review); complete=${complete#*-F }
        ${complete%% *} fs-review "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}""#;
    let folder = TempDir::new().unwrap();
    let script = Job::new(folder.path(), &["completions", "bash"]).succeeds();
    let file = folder.path().join("complete.bash");
    std::fs::write(&file, script.stdout + PRESS_TAB).unwrap();
    let bash = Command::new("bash")
        .arg(file)
        .args(line.split(' '))
        .output();
    assert_eq!(String::from_utf8_lossy(&bash.unwrap().stdout), expected);
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let folder = TempDir::new().unwrap();
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut command = Job::new(folder.path(), &["completions", "zsh"]).command(folder.path());
    let output = command.stdout(writer).output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}
