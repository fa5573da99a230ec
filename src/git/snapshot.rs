//! Turns what is not committed into trees, so that everything else reads only git objects.

use std::{fs, path::PathBuf, process::Command, time::SystemTime};

use super::{
    GitError, Oid, Repo,
    repo::{finish, output_of},
};

impl Repo {
    pub fn empty_tree(&self) -> Oid {
        Oid::empty_tree(self.0.layout.sha256)
    }

    /// What `git commit` would commit.
    pub fn staged_tree(&self) -> Result<Oid, GitError> {
        self.copy_index()?;
        // Looking for every file's blob would only slow the commit hook.
        self.run_for_oid(self.in_scratch(&["write-tree", "--missing-ok"]))
    }

    /// During a merge, what git made of it by itself, conflict markers and all.
    pub fn automatic_merge(&self) -> Option<Oid> {
        if !self.0.layout.git_dir.join("MERGE_HEAD").exists() {
            return None;
        }
        let mut merge =
            self.in_scratch(&["merge-tree", "--write-tree", "--allow-unrelated-histories"]);
        // A conflict makes it fail, after it has printed the tree.
        let output = output_of(merge.args(["HEAD", "MERGE_HEAD"]), b"").ok()?;
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .next()?
            .parse()
            .ok()
    }

    /// The files as they are now, with the new ones that git does not ignore.
    pub fn working_tree(&self) -> Result<Oid, GitError> {
        if let Some((copy, written)) = self.copy_index()? {
            // Git tells from the index's own time which files may have changed unnoticed.
            fs::File::open(copy)
                .and_then(|copy| copy.set_modified(written))
                .map_err(GitError::Scratch)?;
        }
        finish(
            self.in_scratch(&["-c", "core.safecrlf=false", "add", "--all"]),
            b"",
        )?;
        self.run_for_oid(self.in_scratch(&["write-tree"]))
    }

    /// The tree that a patch makes of `start`, or with `reverse` the one that it came from. `None` if it does not fit.
    pub fn patched_tree(
        &self,
        start: &Oid,
        patch: &[u8],
        reverse: bool,
    ) -> Result<Option<Oid>, GitError> {
        finish(self.in_scratch(&["read-tree", start.as_str()]), b"")?;
        let mut apply = self.in_scratch(&[
            "apply",
            "--cached",
            "--whitespace=nowarn",
            "--no-ignore-whitespace",
        ]);
        apply.args(reverse.then_some("--reverse"));
        if finish(apply, patch).is_err() {
            return Ok(None);
        }
        self.run_for_oid(self.in_scratch(&["write-tree"])).map(Some)
    }

    /// Gives the copy, and when the original was written. A new repository has none.
    fn copy_index(&self) -> Result<Option<(PathBuf, SystemTime)>, GitError> {
        let (index, copy) = (&self.0.layout.index, self.0.scratch.path().join("index"));
        let Ok(written) = fs::metadata(index).and_then(|index| index.modified()) else {
            return Ok(None);
        };
        fs::copy(index, &copy).map_err(GitError::Scratch)?;
        Ok(Some((copy, written)))
    }

    /// A command whose index and new objects stay in our own folder.
    fn in_scratch(&self, args: &[&str]) -> Command {
        let mut command = self.command(&["-c", "core.splitIndex=false"]);
        command
            .args(args)
            .env("GIT_INDEX_FILE", self.0.scratch.path().join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.scratch_objects())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.0.layout.objects);
        command
    }
}
