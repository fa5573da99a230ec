//! Git's version. A review checks it only after git has failed, so that the commit hook starts one process fewer.

use std::process::Command;

use super::{GitError, OLDEST_VERSION};

/// Git's major and minor version, or an error if it is too old.
pub fn version() -> Result<(u32, u32), GitError> {
    let output = Command::new("git").arg("--version").output();
    let output = output.map_err(GitError::NotRunnable)?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut numbers = printed
        .trim()
        .split([' ', '.'])
        .filter_map(|word| word.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= OLDEST_VERSION => Ok(found),
        Some((major, minor)) => Err(GitError::TooOld { major, minor }),
        None => Err(GitError::Failed {
            command: "--version".into(),
            reason: printed.trim().to_owned(),
        }),
    }
}

/// The error to report in place of another, if git is too old.
pub(super) fn too_old() -> Option<GitError> {
    version()
        .err()
        .filter(|error| matches!(error, GitError::TooOld { .. }))
}
