//! The files of one commit. Nothing here touches the host's files, so no path or symlink can lead out of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use bstr::ByteSlice;

use super::{GitError, Listed, MAX_COMPARED_BYTES, MAX_FILE_BYTES, Oid, Repo};
use crate::{
    files::{self, Class},
    text,
};

#[derive(Clone)]
pub struct Tree {
    repo: Repo,
    id: Oid,
    folders: Arc<Mutex<HashMap<Oid, Arc<Folder>>>>,
    /// The blobs that a partial clone lacks and could not fetch.
    unfetched: Arc<OnceLock<HashSet<Oid>>>,
    /// The paths that a search had to skip.
    unsearched: Arc<Mutex<BTreeSet<String>>>,
    files: Arc<Mutex<Option<Arc<[Listed]>>>>,
}

type Folder = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    pub id: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Symlink,
    Folder,
    Submodule,
}

impl Repo {
    /// The files of a commit or a tree.
    pub fn tree(&self, id: &Oid) -> Tree {
        Tree::new(self.clone(), id.clone())
    }
}

impl Tree {
    fn new(repo: Repo, id: Oid) -> Self {
        Self {
            repo,
            id,
            folders: Arc::default(),
            unfetched: Arc::default(),
            unsearched: Arc::default(),
            files: Arc::default(),
        }
    }

    /// A commit, or a bare tree when uncommitted work is reviewed.
    pub fn id(&self) -> &Oid {
        &self.id
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn entry(&self, path: &str) -> Result<Option<Entry>, GitError> {
        let mut entry = Entry {
            kind: EntryKind::Folder,
            id: self.id.clone(),
        };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            if entry.kind != EntryKind::Folder {
                return Ok(None);
            }
            let Some(child) = self.folder(&entry.id)?.get(name).cloned() else {
                return Ok(None);
            };
            entry = child;
        }
        Ok(Some(entry))
    }

    /// What a folder holds, by name. Empty if there is no such folder.
    pub fn list(&self, folder: &str) -> Result<Arc<Folder>, GitError> {
        match self.entry(folder)? {
            Some(Entry {
                kind: EntryKind::Folder,
                id,
            }) => self.folder(&id),
            _ => Ok(Arc::default()),
        }
    }

    /// The content of a file, or the target of a symlink.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        // Most of a large notebook is outputs, which are left out of its text.
        let limit = match Class::by_name(path) {
            Some(Class::Notebook) => MAX_COMPARED_BYTES,
            _ => MAX_FILE_BYTES,
        };
        match self.entry(path)? {
            Some(Entry {
                kind: EntryKind::File | EntryKind::Symlink,
                id,
            }) => self
                .repo
                .blob(&id, limit)?
                .ok_or_else(|| GitError::TooLarge(path.to_owned()))
                .map(Some),
            _ => Ok(None),
        }
    }

    /// The [text](files::text) of a file, not masked.
    pub fn text(&self, path: &str) -> Result<Option<String>, GitError> {
        Ok(self
            .read(path)?
            .map(|bytes| files::text(path, &bytes).into_owned()))
    }

    /// Where `path` leads when symlinks are followed inside this tree. `None` if it is missing or leads out.
    pub fn follow_links(&self, path: &str) -> Result<Option<String>, GitError> {
        self.follow_links_noting(path, |_| {})
    }

    /// Like `follow_links`, and calls `passed` with the path of each symlink on the way.
    pub fn follow_links_noting(
        &self,
        path: &str,
        mut passed: impl FnMut(String),
    ) -> Result<Option<String>, GitError> {
        const MAX_LINKS: usize = 8;
        let mut ahead: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut walked: Vec<String> = Vec::new();
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            match name.as_str() {
                "" | "." => continue,
                ".." if walked.pop().is_some() => continue,
                _ => walked.push(name),
            }
            let here = walked.join("/");
            let Some(entry) = self.entry(&here)? else {
                return Ok(None);
            };
            if entry.kind == EntryKind::Symlink {
                let target = self.text(&here)?.unwrap_or_default();
                passed(here);
                links += 1;
                if links > MAX_LINKS || target.starts_with('/') {
                    return Ok(None);
                }
                walked.pop();
                ahead.extend(target.rsplit('/').map(str::to_owned));
            }
        }
        Ok(Some(walked.join("/")))
    }

    /// The files that hold any of these strings, in order of their paths.
    pub fn files_containing(&self, needles: &[&str]) -> Result<Vec<String>, GitError> {
        let needles = needles.iter().filter(|needle| !needle.is_empty());
        let finders: Vec<_> = needles.map(bstr::Finder::new).collect();
        if finders.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.files()?;
        let files: Vec<&Listed> = files.iter().filter(|file| !file.is_link).collect();
        let hits = self.search(&files, |at, blob| {
            let is_hit = finders.iter().any(|finder| finder.find(blob).is_some());
            is_hit.then(|| files[at].path.clone())
        })?;
        Ok(hits.into_iter().flatten().collect())
    }

    /// Calls `look` with the position and content of each file.
    ///
    /// A file that is too large is passed as empty. One whose blob is missing or damaged is skipped, and `search_gap`
    /// reports it.
    pub fn search<T: Send>(
        &self,
        files: &[&Listed],
        look: impl Fn(usize, &[u8]) -> T + Sync,
    ) -> Result<Vec<T>, GitError> {
        let unfetched = self
            .unfetched
            .get_or_init(|| self.repo.fetch_missing_blobs(&self.id));
        let (mut skipped, present): (Vec<usize>, Vec<usize>) =
            (0..files.len()).partition(|at| unfetched.contains(&files[*at].id));
        let ids: Vec<&Oid> = present.iter().map(|at| &files[*at].id).collect();
        let seen = self
            .repo
            .map_readable_blobs(&ids, |at, blob| look(present[at], blob))?;
        let unreadable = present.iter().zip(&seen).filter(|(_, seen)| seen.is_none());
        skipped.extend(unreadable.map(|(at, _)| at));
        let mut unsearched = self
            .unsearched
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        unsearched.extend(skipped.into_iter().map(|at| files[at].path.clone()));
        Ok(seen.into_iter().flatten().collect())
    }

    /// A sentence that names the files which searches have skipped, if there are any.
    pub fn search_gap(&self) -> Option<String> {
        const NAMES_SHOWN: usize = 5;
        let paths = self
            .unsearched
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let names = text::some_of(paths.iter(), NAMES_SHOWN, paths.len());
        (!paths.is_empty()).then(|| {
            format!("Not searched, because the content is missing from this clone or damaged: {names}. Run `git fsck`, or clone again.")
        })
    }

    /// Every file and symlink, in order of their paths.
    pub fn files(&self) -> Result<Arc<[Listed]>, GitError> {
        let mut known = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some(files) => Ok(files.clone()),
            None => Ok(known.insert(self.repo.list_files(&self.id)?.into()).clone()),
        }
    }

    fn folder(&self, id: &Oid) -> Result<Arc<Folder>, GitError> {
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = folders.get(id) {
            return Ok(folder.clone());
        }
        let parsed = parse_folder(&self.repo.raw_tree(id)?, id.as_str().len() / 2);
        let folder = Arc::new(parsed.ok_or_else(|| GitError::BadObject(id.clone()))?);
        folders.insert(id.clone(), folder.clone());
        Ok(folder)
    }
}

/// Parses a tree object, which is a sequence of `MODE NAME\0ID`.
fn parse_folder(mut raw: &[u8], id_bytes: usize) -> Option<Folder> {
    let mut folder = Folder::new();
    while !raw.is_empty() {
        let (mode, rest) = raw.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("\0")?;
        let (id, rest) = rest.split_at_checked(id_bytes)?;
        let kind = match mode {
            b"40000" | b"040000" => EntryKind::Folder,
            b"120000" => EntryKind::Symlink,
            b"160000" => EntryKind::Submodule,
            _ => EntryKind::File,
        };
        folder.insert(
            name.to_str_lossy().into_owned(),
            Entry {
                kind,
                id: hex::encode(id).parse().ok()?,
            },
        );
        raw = rest;
    }
    Some(folder)
}

#[cfg(test)]
mod tests {
    use crate::git::testing::TestRepo;

    #[test]
    fn no_path_or_link_leads_out_of_the_tree() {
        let repo = TestRepo::new();
        repo.link("inside", "docs");
        repo.link("outside", "../secret");
        repo.link("absolute", "/etc/passwd");
        repo.link("loop", "loop");
        let tree = repo.commit(&[("docs/a.md", "text")]);

        assert_eq!(
            tree.follow_links("inside/a.md").unwrap().as_deref(),
            Some("docs/a.md")
        );
        for path in ["outside", "absolute", "loop", "../docs/a.md"] {
            assert_eq!(tree.follow_links(path).unwrap(), None, "{path}");
        }
        assert_eq!(
            tree.text("absolute").unwrap().as_deref(),
            Some("/etc/passwd")
        );
        assert_eq!(tree.text("docs/../docs/a.md").unwrap(), None);
    }

    #[test]
    fn text_drops_a_byte_order_mark() {
        let tree = TestRepo::new().commit(&[("a.py", "\u{feff}import os")]);
        assert_eq!(tree.text("a.py").unwrap().unwrap(), "import os");
    }

    #[test]
    fn search_reads_files_that_git_treats_as_binary() {
        let tree = TestRepo::new().commit(&[("café.py", "# \0\nneedle()"), ("other.py", "hay")]);
        assert_eq!(tree.files_containing(&["needle"]).unwrap(), ["café.py"]);
        assert!(tree.files_containing(&["absent", ""]).unwrap().is_empty());
    }

    #[rstest::rstest]
    fn search_skips_a_missing_or_damaged_blob_and_names_it(
        #[values(1, 100)] others: usize,
        #[values(None, Some(0), Some(60))] bytes_kept: Option<usize>,
    ) {
        let repo = TestRepo::new();
        for number in 0..others {
            repo.write(&format!("z{number}.py"), format!("needle({number})"));
        }
        let long: String = (0..999)
            .map(|number| format!("needle({number})\n"))
            .collect();
        let tree = repo.commit(&[("a.py", "needle()"), ("lost.py", &long)]);
        let id = repo.git(&["rev-parse", "HEAD:lost.py"]);
        let file = repo
            .folder
            .join(format!(".git/objects/{}/{}", &id[..2], &id[2..]));
        let stored = std::fs::read(&file).unwrap();
        std::fs::remove_file(&file).unwrap();
        if let Some(bytes) = bytes_kept {
            std::fs::write(&file, &stored[..bytes]).unwrap();
        }

        assert_eq!(
            tree.files_containing(&["needle"]).unwrap().len(),
            others + 1
        );
        assert!(tree.search_gap().unwrap().contains(": lost.py."));
    }
}
