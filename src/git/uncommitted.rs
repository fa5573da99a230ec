//! Turns uncommitted work and patches into trees, so that everything else reads only git objects.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use bstr::ByteSlice;

use super::{
    GitError, MAX_FILE_BYTES, Oid, Repo,
    process::{output_of, stdout_of},
    version::too_old,
};

/// Something in the work tree that git neither tracks nor ignores.
pub struct Untracked {
    /// Relative to the root of the work tree. The path of a nested repository or worktree ends in a slash.
    pub path: PathBuf,
    /// The outermost folder around it that holds nothing tracked, or else its own path.
    pub group: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Reverse,
}

impl Repo {
    pub fn empty_tree(&self) -> Oid {
        Oid::empty_tree(self.0.layout.sha256)
    }

    /// What `git commit` would commit.
    pub fn staged_tree(&self) -> Result<Oid, GitError> {
        self.copy_index()?;
        self.write_tree()
    }

    /// During a merge, the tree that git merged automatically, including conflict markers.
    pub fn automatic_merge(&self) -> Option<Oid> {
        if !self.0.layout.git_dir.join("MERGE_HEAD").exists() {
            return None;
        }
        let mut merge =
            self.in_scratch(&["merge-tree", "--write-tree", "--allow-unrelated-histories"]);
        // A conflict makes it fail, after it has printed the tree.
        let output = output_of(merge.args(["HEAD", "MERGE_HEAD"]), b"").ok()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let tree = printed.lines().next().and_then(|line| line.parse().ok());
        if tree.is_none()
            && let Some(error) = too_old()
        {
            tracing::warn!("all that the merge brings in is checked too, because {error}");
        }
        tree
    }

    /// Lists what is untracked. Git leaves out pipes, sockets and folders that it may not read.
    pub fn untracked(&self) -> Result<Vec<Untracked>, GitError> {
        self.copy_index()?;
        let list = |options: &[&str]| -> Result<Vec<PathBuf>, GitError> {
            let mut command =
                self.in_scratch(&["ls-files", "-z", "--others", "--exclude-standard"]);
            command.args(options);
            let listing = stdout_of(command, b"")?;
            let names = listing.split_str("\0").filter(|name| !name.is_empty());
            Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
        };
        let groups: HashSet<PathBuf> = list(&["--directory"])?.into_iter().collect();
        let untracked = list(&[])?.into_iter().map(|path| {
            let group = path.ancestors().find_map(|folder| groups.get(folder));
            Untracked {
                group: group.unwrap_or(&path).clone(),
                path,
            }
        });
        Ok(untracked.collect())
    }

    /// The current files, including all readable untracked ones. Do not use it for a review: some may be private.
    pub fn working_tree(&self) -> Result<Oid, GitError> {
        let root = self.work_tree().unwrap_or(Path::new(""));
        let untracked = self.untracked()?;
        let is_small_file = |path: &&Path| {
            fs::symlink_metadata(root.join(path))
                .is_ok_and(|it| !it.is_dir() && it.len() <= MAX_FILE_BYTES)
        };
        let paths = untracked.iter().map(|file| file.path.as_path());
        self.working_tree_with(&paths.filter(is_small_file).collect::<Vec<_>>())
    }

    /// The tracked files as they are now, and those of `untracked` that git can add.
    pub fn working_tree_with(&self, untracked: &[&Path]) -> Result<Oid, GitError> {
        self.copy_index()?;
        if self.0.layout.index.exists() {
            // Files that a sparse checkout leaves out keep their committed content.
            stdout_of(self.in_scratch(&["add", "--update", "--sparse"]), b"")?;
        } else if let Ok(head) = self.resolve("HEAD") {
            // After `git clone --no-checkout`, no file has been deleted.
            stdout_of(self.in_scratch(&["read-tree", head.as_str()]), b"")?;
        }
        self.add_files(untracked);
        self.write_tree()
    }

    /// Applies a series of patches to `start`, or reverts them, and returns the tree. `None` if one does not apply.
    ///
    /// `has_context` is false for patches that were made with `--unified=0`.
    pub fn patched_tree(
        &self,
        start: &Oid,
        patches: &[Vec<u8>],
        direction: Direction,
        has_context: bool,
    ) -> Result<Option<Oid>, GitError> {
        stdout_of(self.in_scratch(&["read-tree", start.as_str()]), b"")?;
        let mut patches: Vec<_> = patches.iter().collect();
        if direction == Direction::Reverse {
            patches.reverse();
        }
        for patch in patches {
            let mut apply = self.in_scratch(&[
                "apply",
                "--cached",
                "--whitespace=nowarn",
                "--no-ignore-whitespace",
            ]);
            apply.args((direction == Direction::Reverse).then_some("--reverse"));
            apply.args((!has_context).then_some("--unidiff-zero"));
            if let Err(error) = stdout_of(apply, patch) {
                tracing::debug!("{error}");
                return Ok(None);
            }
        }
        self.write_tree().map(Some)
    }

    /// Adds files to our index. Git adds none if one fails, so the list is then halved until that one is alone.
    fn add_files(&self, paths: &[&Path]) {
        if paths.is_empty() {
            return;
        }
        let names = paths.iter().map(|path| path.as_os_str().as_bytes());
        let add = self.in_scratch(&["update-index", "--add", "--replace", "-z", "--stdin"]);
        if stdout_of(add, &bstr::join("\0", names)).is_err() && paths.len() > 1 {
            let (first, second) = paths.split_at(paths.len() / 2);
            self.add_files(first);
            self.add_files(second);
        }
    }

    fn write_tree(&self) -> Result<Oid, GitError> {
        // Looking for every file's blob would slow the commit hook, and a partial clone would fetch them all.
        self.run_for_oid(self.in_scratch(&["write-tree", "--missing-ok"]))
    }

    /// Copies the index into our own folder. A new repository has none.
    fn copy_index(&self) -> Result<(), GitError> {
        let index = &self.0.layout.index;
        let Ok(written) = fs::metadata(index).and_then(|index| index.modified()) else {
            return Ok(());
        };
        let copy = self.0.scratch.path().join("index");
        // Keep the modification time: git uses it to decide which files may have changed since.
        fs::copy(index, &copy)
            .and_then(|_| fs::File::open(copy)?.set_modified(written))
            .map_err(GitError::Scratch)
    }

    /// A command whose index and new objects stay in our own folder.
    pub(super) fn in_scratch(&self, args: &[&str]) -> Command {
        let mut command = self.command(&[]);
        for setting in [
            "core.splitIndex=false",
            "index.sparse=false",
            "core.safecrlf=false",
        ] {
            command.args(["-c", setting]);
        }
        command
            .args(args)
            .env("GIT_INDEX_FILE", self.0.scratch.path().join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.scratch_objects())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.0.layout.objects);
        command
    }
}
