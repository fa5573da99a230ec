//! Saves and restores the objects of uncommitted work between runs, without adding them to the repository.

use super::{GitError, MAX_FILE_BYTES, Oid, Repo, process::stdout_of};

impl Repo {
    /// Packs the objects that `tree` has and `commit` lacks, except files that are too large to read.
    pub fn pack(&self, tree: &Oid, commit: Option<&Oid>) -> Result<Vec<u8>, GitError> {
        let known = commit.map(|commit| format!("^{commit}^{{tree}}\n"));
        let args = [
            "pack-objects",
            "--revs",
            "--stdout",
            "--quiet",
            "--window=0",
            "--no-use-bitmap-index",
            "--missing=allow-any",
            &format!("--filter=blob:limit={MAX_FILE_BYTES}"),
        ];
        let revisions = format!("{tree}\n{}", known.unwrap_or_default());
        self.run_with_input(&args, revisions.as_bytes())
    }

    /// Makes the objects of a pack readable until this run ends. Git names each by its content, so a damaged pack
    /// cannot give a wrong file.
    pub fn unpack(&self, pack: &[u8]) -> Result<(), GitError> {
        stdout_of(self.in_scratch(&["unpack-objects", "-q"]), pack).map(drop)
    }
}
