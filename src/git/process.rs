//! Runs a git command, and turns its failure into an error.

use std::{
    io::Write,
    process::{Command, ExitStatus, Output, Stdio},
};

use super::{GitError, version::too_old};

/// Git exits with this when it does not know an option.
const USAGE_ERROR: i32 = 129;

/// Runs a command with `input` on its standard input. A non-zero exit status is not an error.
pub(super) fn output_of(command: &mut Command, input: &[u8]) -> Result<Output, GitError> {
    if input.is_empty() {
        return command
            .stdin(Stdio::null())
            .output()
            .map_err(GitError::NotRunnable);
    }
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(GitError::NotRunnable)?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // If git stops reading early, its exit status says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output().map_err(GitError::NotRunnable)
    })
}

/// Runs a command and returns its standard output. A non-zero exit status is an error.
pub(super) fn stdout_of(mut command: Command, input: &[u8]) -> Result<Vec<u8>, GitError> {
    let output = output_of(&mut command, input)?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(failure(&command, output.status, &output.stderr))
    }
}

/// The error for a command that failed.
pub(super) fn failure(command: &Command, status: ExitStatus, stderr: &[u8]) -> GitError {
    if status.code() == Some(USAGE_ERROR)
        && let Some(error) = too_old()
    {
        return error;
    }
    GitError::Failed {
        command: subcommand(command),
        reason: String::from_utf8_lossy(stderr).trim().to_owned(),
    }
}

pub(super) fn subcommand(command: &Command) -> String {
    let mut words = command.get_args().map(|word| word.to_string_lossy());
    words
        .find(|word| !word.starts_with('-') && !word.contains('='))
        .unwrap_or_default()
        .into_owned()
}
