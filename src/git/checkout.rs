//! What `init`, `doctor`, `findings` and `tests` need from git. No review uses any of it.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::{GitError, Oid, Repo, process::stdout_of};

pub struct HooksFolder {
    pub path: PathBuf,
    pub owner: HooksOwner,
}

/// Who is affected by a file in a hooks folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HooksOwner {
    ThisClone,
    /// The folder holds tracked files.
    Team,
    /// The folder is outside the repository, or a setting outside the repository names it.
    OtherRepositories,
}

impl Repo {
    pub fn origin_url(&self) -> Option<String> {
        self.remote_url(&self.remote().url)
    }

    pub fn remote_url(&self, name: &str) -> Option<String> {
        let url = self.run(&["remote", "get-url", "--", name]).ok()?;
        Some(line(&url))
    }

    /// Where git looks for hooks, which `core.hooksPath` or a symlink may have moved.
    pub fn hooks_folder(&self) -> Result<HooksFolder, GitError> {
        // `self.command` overrides `core.hooksPath` to turn hooks off, so it cannot be used here.
        let ask = |args: &[&str]| {
            let mut command = Command::new("git");
            command.current_dir(self.work_tree().unwrap_or(&self.0.layout.git_dir));
            command.args(args);
            stdout_of(command, b"").map(|output| line(&output))
        };
        // Git resolves the symlinks in these paths.
        let path = PathBuf::from(ask(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "hooks",
        ])?);
        let setting = ask(&["config", "--show-scope", "--get", "core.hooksPath"]).ok();
        let is_set_elsewhere =
            setting.is_some_and(|it| !it.starts_with("local") && !it.starts_with("worktree"));
        let is_in_work_tree = self.work_tree().is_some_and(|root| path.starts_with(root));
        let owner = if is_set_elsewhere {
            HooksOwner::OtherRepositories
        } else if path.starts_with(self.common_dir()?) {
            HooksOwner::ThisClone
        } else if !is_in_work_tree {
            HooksOwner::OtherRepositories
        } else if ask(&["-C", &path.to_string_lossy(), "ls-files"])
            .is_ok_and(|files| !files.is_empty())
        {
            HooksOwner::Team
        } else {
            HooksOwner::ThisClone
        };
        Ok(HooksFolder { path, owner })
    }

    /// Checks a commit out into `folder`, without running the user's filters.
    ///
    /// This adds a worktree, so use it only on a temporary repository.
    pub fn check_out(&self, commit: &Oid, folder: &Path) -> Result<(), GitError> {
        let mut command = self.command(&["worktree", "add", "--quiet", "--detach"]);
        command.arg(folder).arg(commit.as_str());
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        stdout_of(command, b"").map(drop)
    }
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output)
        .trim_end_matches(['\r', '\n'])
        .to_owned()
}
