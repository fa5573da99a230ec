//! What `init`, `doctor` and `tests` need from git. No review uses any of it.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{GitError, Oid, Repo, repo::finish};

pub const OLDEST_VERSION: (u32, u32) = (2, 38);

/// Major and minor.
pub fn version() -> Result<(u32, u32), GitError> {
    let mut command = Command::new("git");
    command.arg("--version");
    let said = line(&finish(command, b"")?);
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.parse().ok());
    numbers
        .next()
        .zip(numbers.next())
        .ok_or_else(|| GitError::Failed {
            command: "--version".into(),
            reason: said,
        })
}

impl Repo {
    pub fn origin_url(&self) -> Option<String> {
        self.run(&["remote", "get-url", "origin"])
            .ok()
            .map(|url| line(&url))
    }

    /// Where git looks for hooks, which `core.hooksPath` may have moved.
    pub fn hooks_folder(&self) -> Result<PathBuf, GitError> {
        // Our usual command turns hooks off through that same setting.
        let mut command = Command::new("git");
        command.current_dir(self.work_tree().unwrap_or(&self.0.layout.git_dir));
        command.args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]);
        Ok(line(&finish(command, b"")?).into())
    }

    /// Adds a worktree, so this is for a temporary repository. None of the user's filters runs on its files.
    pub fn check_out(&self, commit: &Oid, folder: &Path) -> Result<(), GitError> {
        let mut command = self.command(&["worktree", "add", "--quiet", "--detach"]);
        command.arg(folder).arg(commit.as_str());
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        finish(command, b"").map(drop)
    }
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output)
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}
