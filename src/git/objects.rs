//! Reads objects through one long-lived `git cat-file`.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
    sync::{Mutex, PoisonError},
};

use super::{GitError, Oid, Repo};

#[derive(Default)]
pub(super) struct Objects(Mutex<Option<CatFile>>);

struct CatFile {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Repo {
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
        let mut slot = self
            .0
            .objects
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut reader = match slot.take() {
            Some(reader) => reader,
            None => CatFile::start(self).map_err(GitError::NotRunnable)?,
        };
        // After a failure the stream may be out of step, so the reader is not put back.
        let value = read(&mut reader).map_err(|_| GitError::BadObject(id.clone()))?;
        *slot = Some(reader);
        Ok(value)
    }
}

impl CatFile {
    fn start(repo: &Repo) -> io::Result<Self> {
        let mut command =
            repo.command(&["cat-file", "--batch-command=%(objecttype) %(objectsize)"]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (requests, replies) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            child,
            requests,
            replies: BufReader::new(replies),
        })
    }

    fn ask(&mut self, verb: &str, name: &str) -> io::Result<u64> {
        self.requests
            .write_all(format!("{verb} {name}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        header
            .split_whitespace()
            .last()
            .unwrap_or_default()
            .parse()
            .map_err(io::Error::other)
    }

    fn contents(&mut self, name: &str) -> io::Result<Vec<u8>> {
        let size = usize::try_from(self.ask("contents", name)?).map_err(io::Error::other)?;
        let mut content = vec![0; size + 1];
        self.replies.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
