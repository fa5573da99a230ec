//! Git's version. A review asks for it only after git has failed, which saves the commit hook a process.

use std::process::Command;

use super::{GitError, OLDEST_VERSION};

/// Git's major and minor version, or an error if it is too old.
pub fn version() -> Result<(u32, u32), GitError> {
    let output = Command::new("git").arg("--version").output();
    let output = output.map_err(GitError::NotRunnable)?;
    let said = String::from_utf8_lossy(&output.stdout);
    let mut numbers = said
        .trim()
        .split([' ', '.'])
        .filter_map(|word| word.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found >= OLDEST_VERSION => Ok(found),
        Some((major, minor)) => Err(GitError::TooOld { major, minor }),
        None => Err(GitError::Failed {
            command: "--version".into(),
            reason: said.trim().to_owned(),
        }),
    }
}

/// The error to report in place of another, if git is too old.
pub(super) fn too_old() -> Option<GitError> {
    version()
        .err()
        .filter(|error| matches!(error, GitError::TooOld { .. }))
}
