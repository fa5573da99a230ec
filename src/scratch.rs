//! Temporary folders that can be removed when the process ends without dropping them.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tempfile::TempDir;

/// A git process that still writes into a folder can make its removal fail.
const REMOVAL_ATTEMPTS: usize = 5;

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A temporary folder that is removed when it is dropped, or by [`remove_all_then`].
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let mut folders = folders();
        let path = TempDir::with_prefix("fs-review-")?.keep();
        folders.insert(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
        folders().remove(&self.0);
    }
}

/// Removes every folder, and then calls `finish`. No thread can create another until that returns.
pub fn remove_all_then(finish: impl FnOnce()) {
    let folders = folders();
    folders.iter().for_each(|folder| remove(folder));
    finish();
}

fn remove(folder: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() {
            break;
        }
    }
}

fn folders() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}
