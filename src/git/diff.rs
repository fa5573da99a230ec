//! Patches between trees, in the form that forges show.

use std::{
    io::{Read, Seek},
    process::{Command, Stdio},
};

use super::{GitError, Oid, Repo, process::failure};

const PLAIN_PATCH: [&str; 12] = [
    "--patch",
    "--unified=3",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--indent-heuristic",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--full-index",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--no-relative",
];

impl Repo {
    /// The patch between two trees, or `None` if it is longer than `limit`.
    ///
    /// A file larger than `largest` counts as binary.
    pub fn diff_trees(
        &self,
        base: &Oid,
        head: &Oid,
        largest: u64,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, GitError> {
        let threshold = format!("core.bigFileThreshold={largest}");
        let mut command = self.command(&[
            "-c",
            &threshold,
            "-c",
            "core.attributesFile=/dev/null",
            "diff-tree",
            "-r",
        ]);
        // The checkout's attributes and `.gitmodules` belong to the change, and must not hide any of it.
        command.env("GIT_ATTR_SOURCE", self.empty_tree().as_str());
        command.args([
            "--ignore-submodules=none",
            "--submodule=short",
            "--find-renames",
            "-l3000",
        ]);
        command
            .args(PLAIN_PATCH)
            .args([base.as_str(), head.as_str(), "--"]);
        bounded_output(command, limit)
    }
}

/// Runs a command and returns its output, or `None` if that is longer than `limit`.
fn bounded_output(mut command: Command, limit: usize) -> Result<Option<Vec<u8>>, GitError> {
    // Errors go to a file. A second pipe would not be read meanwhile, and git would block when it is full.
    let mut errors = tempfile::tempfile().map_err(GitError::Scratch)?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(errors.try_clone().map_err(GitError::Scratch)?);
    let mut child = command.spawn().map_err(GitError::NotRunnable)?;
    let mut patch = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout
            .take(limit as u64 + 1)
            .read_to_end(&mut patch)
            .map_err(GitError::NotRunnable)?;
    }
    let status = child.wait().map_err(GitError::NotRunnable)?;
    if patch.len() > limit {
        return Ok(None);
    }
    if status.success() {
        return Ok(Some(patch));
    }
    let mut stderr = Vec::new();
    errors
        .rewind()
        .and_then(|()| errors.read_to_end(&mut stderr))
        .map_err(GitError::Scratch)?;
    Err(failure(&command, status, &stderr))
}
