//! Lists and reads many files at once.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::Stdio,
};

use bstr::ByteSlice;
use rayon::prelude::*;

use super::{GitError, MAX_FILE_BYTES, Oid, Repo};

/// For up to this many blobs, a round trip for each is faster than starting a process.
const FEW_BLOBS: usize = 64;
const MIN_BLOBS_PER_STREAM: usize = 1000;
const MAX_STREAMS: usize = 8;

/// A file or symlink in a tree.
pub struct Listed {
    pub path: String,
    pub id: Oid,
    pub is_link: bool,
}

impl Repo {
    pub(super) fn list_files(&self, tree: &Oid) -> Result<Vec<Listed>, GitError> {
        let listing = self.run(&["ls-tree", "-r", "-z", "--full-tree", tree.as_str()])?;
        let mut files: Vec<Listed> = listing.split_str("\0").filter_map(parse_listed).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Calls `look` with the position and content of each blob. A blob that is too large is passed as empty.
    pub fn map_blobs<T: Send>(
        &self,
        ids: &[&Oid],
        look: impl Fn(usize, &[u8]) -> T + Sync,
    ) -> Result<Vec<T>, GitError> {
        let seen = self.map_readable_blobs(ids, look)?.into_iter().zip(ids);
        seen.map(|(seen, id)| seen.ok_or_else(|| GitError::BadObject((*id).clone())))
            .collect()
    }

    /// Like `map_blobs`, but gives `None` for each blob that is missing or damaged.
    pub(super) fn map_readable_blobs<T: Send>(
        &self,
        ids: &[&Oid],
        look: impl Fn(usize, &[u8]) -> T + Sync,
    ) -> Result<Vec<Option<T>>, GitError> {
        if ids.len() <= FEW_BLOBS {
            return Ok(self.read_singly(ids, look));
        }
        let share = ids
            .len()
            .div_ceil(rayon::current_num_threads().min(MAX_STREAMS))
            .max(MIN_BLOBS_PER_STREAM);
        let streams = ids.par_chunks(share).enumerate();
        let streams = streams
            .map(|(turn, ids)| self.stream_blobs(ids, |at, blob| look(turn * share + at, blob)));
        Ok(streams
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn read_singly<T>(&self, ids: &[&Oid], look: impl Fn(usize, &[u8]) -> T) -> Vec<Option<T>> {
        let read = |(at, id): (usize, &&Oid)| {
            let blob = self.blob(id, MAX_FILE_BYTES).ok()?;
            Some(look(at, &blob.unwrap_or_default()))
        };
        ids.iter().enumerate().map(read).collect()
    }

    fn stream_blobs<T>(
        &self,
        ids: &[&Oid],
        look: impl Fn(usize, &[u8]) -> T,
    ) -> Result<Vec<Option<T>>, GitError> {
        let mut command = self.command(&["cat-file", "--batch=%(objectsize)", "--buffer"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().map_err(GitError::NotRunnable)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut stdin, stdout) =
            pipes.ok_or_else(|| GitError::NotRunnable(io::ErrorKind::BrokenPipe.into()))?;
        let requests: String = ids.iter().flat_map(|id| [id.as_str(), "\n"]).collect();
        let mut seen: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(requests.as_bytes()));
            // Dropped before the writer is joined, so that git stops when we do.
            let mut replies = BufReader::with_capacity(1 << 16, stdout);
            let mut blob = Vec::new();
            let next = |at| {
                let is_present = read_blob(&mut replies, &mut blob).ok()?;
                Some(is_present.then(|| look(at, &blob)))
            };
            (0..ids.len()).map_while(next).collect()
        });
        child.wait().map_err(GitError::NotRunnable)?;
        // Git stops at a damaged blob.
        let done = seen.len();
        seen.extend(self.read_singly(&ids[done..], |at, blob| look(done + at, blob)));
        Ok(seen)
    }
}

/// Parses a row of `git ls-tree`: `MODE TYPE ID\tPATH`.
fn parse_listed(row: &[u8]) -> Option<Listed> {
    let (facts, path) = row.split_once_str("\t")?;
    let (mode, id) = facts.to_str().ok()?.split_once(" blob ")?;
    Some(Listed {
        path: path.to_str_lossy().into_owned(),
        id: id.parse().ok()?,
        is_link: mode == "120000",
    })
}

/// Reads the next reply into `blob`. Returns false if git says that the blob is missing.
fn read_blob(replies: &mut impl BufRead, blob: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = String::new();
    replies.read_line(&mut header)?;
    if header.ends_with(" missing\n") {
        return Ok(false);
    }
    let size: u64 = header.trim_end().parse().map_err(io::Error::other)?;
    blob.clear();
    let mut content = replies.by_ref().take(size);
    if size > MAX_FILE_BYTES {
        io::copy(&mut content, &mut io::sink())?;
    } else {
        content.read_to_end(blob)?;
    }
    replies.read_exact(&mut [0]).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::testing::TestRepo;

    #[test]
    fn blobs_come_back_in_order_and_a_missing_one_is_an_error() {
        let repo = TestRepo::new();
        repo.write("huge", vec![b'x'; MAX_FILE_BYTES as usize + 1]);
        let files = repo.commit(&[("a", "1"), ("b/c", "22")]).files().unwrap();
        let cycle = || files[..2].iter().map(|file| &file.id).cycle().take(2500);
        let ids: Vec<&Oid> = [&files[2].id].into_iter().chain(cycle()).collect();

        let sizes = repo
            .repo
            .map_blobs(&ids, |at, blob| (at, blob.len()))
            .unwrap();
        assert_eq!(
            (sizes[0], sizes[1], sizes[2500]),
            ((0, 0), (1, 1), (2500, 2))
        );

        let missing: Oid = "1".repeat(40).parse().unwrap();
        let ids: Vec<&Oid> = [&missing].into_iter().chain(cycle()).collect();
        assert!(matches!(
            repo.repo.map_blobs(&ids, |_, _| ()),
            Err(GitError::BadObject(_))
        ));
    }
}
