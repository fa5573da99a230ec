//! Reads and writes a branch's memory: its saved local reviews and dismissals, in `.git/fs-review/`.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use itertools::Itertools;

use crate::{
    digest::{digest, short_digest},
    git::{GitError, Oid, Repo, Tree},
    save,
    store::memory_v1::{self, SavedDismissal, SavedReview},
};

const REVIEWS_FILE: &str = "reviews.json";
const DISMISSALS_FOLDER: &str = "dismissals";
const PACK_EXTENSION: &str = "pack";
/// A branch's reviews are deleted when it has had none for this long. Its dismissals stay.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_FILE_BYTES: u64 = 64 << 20;
/// How many characters of a branch's name are used in its folder's name.
const NAME_CHARS: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot write in {folder}: {source}\nhelp: check that you own that folder, and that the disk is not full"
)]
pub struct WriteError {
    folder: PathBuf,
    source: io::Error,
}

/// Why the saved reviews cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the saved review cannot be used: {0}\nhelp: run `fs-review review`")]
pub struct ReadError(pub String);

/// The saved local reviews and dismissals of one branch.
pub struct Memory {
    pub(super) repo: Repo,
    folder: PathBuf,
}

impl Memory {
    /// Returns the memory of the branch that `head` names, or else of the branch that is checked out.
    ///
    /// Worktrees share the memory of a branch. With a detached `HEAD`, each worktree has its own.
    pub fn of(repo: &Repo, head: Option<&str>) -> Result<Self, GitError> {
        let branch = head
            .and_then(|head| repo.branch_label(head))
            .or_else(|| repo.current_branch());
        let (name, id) = match &branch {
            Some(branch) => (branch.as_str(), digest([branch])),
            None => (
                "HEAD",
                digest([repo.git_dir().as_os_str().as_encoded_bytes()]),
            ),
        };
        let name: String = name
            .replace(|it: char| !it.is_ascii_alphanumeric(), "-")
            .chars()
            .take(NAME_CHARS)
            .collect();
        Ok(Self {
            folder: repo.common_dir()?.join(format!("fs-review/{name}-{id}")),
            repo: repo.clone(),
        })
    }

    /// Returns the saved reviews, latest first.
    pub(super) fn reviews(&self) -> Result<Vec<SavedReview>, ReadError> {
        let reviews = match read(&self.folder.join(REVIEWS_FILE)) {
            Ok(bytes) => memory_v1::decode_reviews(&bytes).map_err(|why| why.to_string()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error.to_string()),
        };
        reviews.map_err(ReadError)
    }

    /// Replaces the saved reviews with the result of `update`. A lock keeps other runs from writing in between.
    pub(super) fn update_reviews(
        &self,
        update: impl FnOnce(Vec<SavedReview>) -> Vec<SavedReview>,
    ) -> Result<(), WriteError> {
        self.write(|| {
            let lock = File::create(self.folder.join("lock"))?;
            // Some network file systems have no locks. The file is still replaced atomically.
            let _ = lock.lock();
            let reviews = update(self.reviews().unwrap_or_default());
            let text = memory_v1::encode_reviews(&reviews)?;
            save::replace(&self.folder.join(REVIEWS_FILE), text.as_bytes())?;
            self.update_packs(&reviews);
            self.delete_old_reviews();
            Ok(())
        })
    }

    /// Returns the files that a saved review read, after loading its pack of uncommitted work if necessary.
    ///
    /// If the pack is lost, the files cannot be read, and the next review reads the changed files in full.
    pub(super) fn files_of(&self, saved: &SavedReview) -> Option<Tree> {
        let id = saved.files()?;
        if self.repo.object_size(id).is_err()
            && let Ok(pack) = read(&self.pack_file(id))
            && let Err(error) = self.repo.unpack(&pack)
        {
            tracing::debug!("{error}");
        }
        Some(self.repo.tree(id))
    }

    /// Returns the saved dismissals. Each is in its own file, so that a damaged file loses only one.
    pub fn dismissals(&self) -> Vec<SavedDismissal> {
        let dismissals = self.dismissal_files().into_iter();
        dismissals.map(|(_, finding)| finding).collect()
    }

    pub(super) fn add_dismissal(&self, dismissed: &SavedDismissal) -> Result<(), WriteError> {
        let finding = &dismissed.finding;
        let name = short_digest([&finding.id, &finding.tracking.claim]);
        let folder = self.folder.join(DISMISSALS_FOLDER);
        self.write(|| {
            fs::create_dir_all(&folder)?;
            let text = memory_v1::encode_dismissal(dismissed)?;
            save::replace(&folder.join(format!("{name}.json")), text.as_bytes())
        })
    }

    /// Deletes the dismissals for which `matches` is true, and returns them.
    pub(super) fn remove_dismissals(
        &self,
        matches: impl Fn(&SavedDismissal) -> bool,
    ) -> Result<Vec<SavedDismissal>, WriteError> {
        let picked = self
            .dismissal_files()
            .into_iter()
            .filter(|(_, it)| matches(it));
        picked
            .map(|(file, finding)| self.write(|| fs::remove_file(file)).map(|()| finding))
            .collect()
    }

    fn dismissal_files(&self) -> Vec<(PathBuf, SavedDismissal)> {
        let decode = |file: PathBuf| {
            let finding = read(&file)
                .map_err(|error| error.to_string())
                .and_then(|bytes| memory_v1::decode_dismissal(&bytes).map_err(|it| it.to_string()))
                .inspect_err(|why| {
                    tracing::warn!(
                        "the dismissal in {} does not count: {why}\nhelp: delete that file, and dismiss the finding again",
                        file.display()
                    );
                });
            Some((file, finding.ok()?))
        };
        entries(&self.folder.join(DISMISSALS_FOLDER))
            .filter(|file| file.extension().is_some_and(|it| it == "json"))
            .filter_map(decode)
            .collect()
    }

    /// Packs the latest review's uncommitted work, and deletes the packs that no review needs.
    fn update_packs(&self, reviews: &[SavedReview]) {
        let needed = reviews.iter().filter_map(SavedReview::uncommitted);
        let needed = needed.map(|tree| self.pack_file(tree)).collect_vec();
        for pack in packs_in(&self.folder).filter(|pack| !needed.contains(pack)) {
            let _ = fs::remove_file(pack);
        }
        let latest = reviews.first().and_then(|it| it.state.review.as_ref());
        if let Some(diff) = latest.map(|review| &review.revision.diff)
            && let Some(tree) = &diff.uncommitted
            && !self.pack_file(tree).exists()
        {
            let saved = (self.repo.pack(tree, diff.head.as_ref()))
                .map_err(io::Error::other)
                .and_then(|pack| save::replace(&self.pack_file(tree), &pack));
            if let Err(error) = saved {
                tracing::debug!("{error}");
            }
        }
    }

    fn pack_file(&self, tree: &Oid) -> PathBuf {
        self.folder.join(format!("{tree}.{PACK_EXTENSION}"))
    }

    /// Deletes the saved reviews of every branch that has not been reviewed for `KEPT_FOR`.
    fn delete_old_reviews(&self) {
        for folder in self.folder.parent().into_iter().flat_map(entries) {
            let reviews = folder.join(REVIEWS_FILE);
            let written = reviews.metadata().and_then(|it| it.modified());
            if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                for file in packs_in(&folder).chain([reviews, folder.join("lock")]) {
                    let _ = fs::remove_file(file);
                }
                // This fails if the folder still has dismissals, which are meant to stay.
                let _ = fs::remove_dir(folder);
            }
        }
    }

    /// Creates the folder and calls `write`. Only the owner can open the folder, because it holds uncommitted work.
    fn write(&self, write: impl FnOnce() -> io::Result<()>) -> Result<(), WriteError> {
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder);
        created.and_then(|()| write()).map_err(|source| WriteError {
            folder: self.folder.clone(),
            source,
        })
    }
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(memory_v1::Unusable::Damaged));
    }
    fs::read(file)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).sorted()
}

fn packs_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|file| file.extension().is_some_and(|it| it == PACK_EXTENSION))
}
