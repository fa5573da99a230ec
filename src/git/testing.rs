//! Real repositories for unit tests.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Repo, Tree};

/// A repository in a temporary folder, which is kept until the last tree that came from it is dropped.
pub struct TestRepo {
    pub repo: Repo,
    pub folder: PathBuf,
}

impl TestRepo {
    pub fn new() -> Self {
        let scratch = super::repo::new_scratch().unwrap();
        let folder = scratch.path().join("work");
        fs::create_dir(&folder).unwrap();
        git(&folder, &["init", "-q", "-b", "main"]);
        let layout = super::repo::Layout::find(&folder).unwrap();
        Self {
            repo: Repo::at(layout, scratch),
            folder,
        }
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.folder, args)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(target, path).unwrap();
    }

    /// Writes the files and commits everything in the folder.
    pub fn commit(&self, files: &[(&str, &str)]) -> Tree {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change"]);
        self.repo.tree(&self.repo.resolve("HEAD").unwrap())
    }
}

fn git(folder: &Path, args: &[&str]) -> String {
    let output = Command::new("git")
        .current_dir(folder)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=Test", "-c", "user.email=test@example.test"])
        .args(args)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
