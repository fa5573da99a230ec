//! Reads objects through one long-lived `git cat-file`.

use std::{io, sync::PoisonError};

use super::{GitError, Oid, Repo, cat_file::CatFile, version::too_old};

impl Repo {
    /// Checks that objects can be read, which fails if git is too old. It reads the empty tree, which always exists.
    pub fn check_readable(&self) -> Result<(), GitError> {
        self.object_size(&self.empty_tree()).map(drop)
    }

    pub fn object_size(&self, id: &Oid) -> Result<u64, GitError> {
        self.with_reader(id, |reader| reader.ask("info", id.as_str()))
    }

    /// The content of an object, or `None` if it is larger than `limit`.
    pub fn blob(&self, id: &Oid, limit: u64) -> Result<Option<Vec<u8>>, GitError> {
        self.with_reader(id, |reader| {
            if reader.ask("info", id.as_str())? > limit {
                Ok(None)
            } else {
                reader.contents(id.as_str()).map(Some)
            }
        })
    }

    pub(super) fn raw_tree(&self, id: &Oid) -> Result<Vec<u8>, GitError> {
        self.with_reader(id, |reader| reader.contents(&format!("{id}^{{tree}}")))
    }

    fn with_reader<T>(
        &self,
        id: &Oid,
        read: impl FnOnce(&mut CatFile) -> io::Result<T>,
    ) -> Result<T, GitError> {
        let mut slot = self.0.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = match slot.take() {
            Some(reader) => reader,
            None => CatFile::start(self.command(&[])).map_err(GitError::NotRunnable)?,
        };
        // After a failure the stream may be out of sync, so the reader is not put back.
        let value = read(&mut reader)
            .map_err(|_| too_old().unwrap_or_else(|| GitError::BadObject(id.clone())))?;
        *slot = Some(reader);
        Ok(value)
    }
}
