//! The files of one commit. Nothing here touches the host's files, so no path or symlink can lead out of it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use bstr::ByteSlice;

use super::{
    GitError, Listed, MAX_COMPARED_BYTES, MAX_FILE_BYTES, Oid, Repo,
    repo::{failure, output_of},
};
use crate::files::{self, Class};

#[derive(Clone)]
pub struct Tree {
    repo: Repo,
    id: Oid,
    folders: Arc<Mutex<HashMap<Oid, Arc<Folder>>>>,
    blobs_fetched: Arc<OnceLock<()>>,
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
            blobs_fetched: Arc::default(),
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

    /// The same, and `passed` is told of each link on the way.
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
        let needles: Vec<&str> = needles
            .iter()
            .copied()
            .filter(|needle| !needle.is_empty())
            .collect();
        if needles.is_empty() {
            return Ok(Vec::new());
        }
        self.fetch_blobs();
        let mut grep = self.repo.command(&[
            "grep",
            "--no-color",
            "--no-recurse-submodules",
            "--no-textconv",
        ]);
        grep.args([
            "--full-name",
            "--text",
            "-Flz",
            "-f",
            "-",
            self.id.as_str(),
            "--",
        ]);
        let output = output_of(&mut grep, needles.join("\n").as_bytes())?;
        // Git exits with 1 both for no match and for a blob that it could not read.
        if !matches!(output.status.code(), Some(0 | 1)) || output.stderr.contains_str("error: ") {
            return Err(failure(&grep, &output.stderr));
        }
        let paths = output
            .stdout
            .split_str("\0")
            .filter_map(|hit| hit.get(self.id.as_str().len() + 1..));
        Ok(paths.map(|path| path.to_str_lossy().into_owned()).collect())
    }

    /// Every file and symlink, in order of their paths.
    pub fn files(&self) -> Result<Arc<[Listed]>, GitError> {
        let mut known = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some(files) => Ok(files.clone()),
            None => Ok(known.insert(self.repo.list_files(&self.id)?.into()).clone()),
        }
    }

    /// Before reading all of a blobless clone, which would otherwise fetch its files one at a time.
    pub fn fetch_blobs(&self) {
        self.blobs_fetched
            .get_or_init(|| self.repo.fetch_missing_blobs(&self.id));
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

/// A tree object is a run of `MODE NAME\0ID`.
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
    fn text_keeps_a_byte_order_mark() {
        let tree = TestRepo::new().commit(&[("a.py", "\u{feff}import os")]);
        assert_eq!(tree.text("a.py").unwrap().unwrap(), "import os");
    }

    #[test]
    fn search_reads_files_that_git_takes_for_binary() {
        let tree = TestRepo::new().commit(&[("café.py", "# \0\nneedle()"), ("other.py", "hay")]);
        assert_eq!(tree.files_containing(&["needle"]).unwrap(), ["café.py"]);
        assert!(tree.files_containing(&["absent", ""]).unwrap().is_empty());
    }
}
