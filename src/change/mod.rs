//! The change under review: its files, hunks and lines.

mod compare;
mod contents;
mod error;
mod load;
pub mod moved;
pub mod patch;

use error::MAX_PATCH_LINES;
pub use error::{ChangeError, MAX_PATCH_BYTES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::Tree;

#[derive(Default)]
pub struct Change {
    /// The changed files, sorted by path.
    pub files: Vec<FileChange>,
    /// The files before the change. This and `head` are `None` for a patch that was not applied to a repository.
    pub base: Option<Tree>,
    /// The files after the change.
    pub head: Option<Tree>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileChange {
    /// The new path, or the old path if the file was deleted.
    pub path: String,
    pub renamed_from: Option<String>,
    pub status: Status,
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    /// The blob ids in the patch. They may be abbreviated, and are `None` if the contents did not change.
    pub old_blob: Option<String>,
    pub new_blob: Option<String>,
    pub content: Content,
    /// Whether the file is third-party code. This is set when the file is classified.
    pub is_vendored: bool,
    /// The hunks that a review reads.
    pub hunks: Vec<Hunk>,
    /// The hunks that the forge shows, if they differ from `hunks`: a notebook's JSON, or every line of a file whose
    /// line endings changed.
    pub forge_hunks: Option<Vec<Hunk>>,
    /// Explains to the model how `hunks` differ from the file's bytes. It is part of the file's digest.
    pub note: Option<&'static str>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Added,
    #[default]
    Modified,
    Deleted,
    Renamed,
}

/// The kind of contents that a changed file has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    /// Text. The text of a symlink is its target.
    #[default]
    Text,
    Binary,
    /// A binary file that starts with the header of a program.
    Executable,
    /// The patch has no hunks for the file, and the file itself has not been read.
    Opaque,
    Submodule,
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// The text that git puts after the line numbers, which is usually the enclosing function.
    pub heading: String,
    pub lines: Vec<Line>,
    /// A digest of the hunk's exact bytes, without its line numbers.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub kind: LineKind,
    /// The line numbers before and after the change, from 1. The side that lacks this line has the number of its next
    /// line.
    pub old: u32,
    pub new: u32,
    /// The text, without the line ending.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

impl Change {
    pub fn file(&self, path: &str) -> Option<&FileChange> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|index| &self.files[index])
    }
}

impl FileChange {
    pub fn old_path(&self) -> &str {
        self.renamed_from.as_deref().unwrap_or(&self.path)
    }

    /// Returns the file's path, followed by its old path if it was renamed.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.path.as_str()).chain(self.renamed_from.as_deref())
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    pub fn added(&self) -> impl Iterator<Item = &Line> {
        self.lines().filter(|line| line.kind == LineKind::Added)
    }

    pub fn removed(&self) -> impl Iterator<Item = &Line> {
        self.lines().filter(|line| line.kind == LineKind::Removed)
    }

    pub fn changed_lines(&self) -> usize {
        self.lines()
            .filter(|line| line.kind != LineKind::Context)
            .count()
    }

    /// Returns a digest of the edit. It stays the same after a rebase that only shifts the lines.
    pub fn digest(&self) -> String {
        let blob = self.new_blob.as_deref().filter(|_| self.hunks.is_empty());
        let mode = self.new_mode.as_deref();
        let fields = [
            &self.path,
            self.old_path(),
            mode.unwrap_or_default(),
            blob.unwrap_or_default(),
        ];
        crate::digest::digest(
            fields
                .into_iter()
                .chain(self.note)
                .chain(self.hunks.iter().map(|hunk| hunk.digest.as_str())),
        )
    }
}

impl Hunk {
    /// Returns the hunk's lines after the change.
    pub fn new_side(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Removed)
    }

    /// Returns the hunk's lines before the change.
    pub fn old_side(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Added)
    }
}

#[cfg(test)]
impl Change {
    /// Returns the change between two commits of a new repository. Files that `after` omits are unchanged.
    pub fn of(before: &[(&str, &str)], after: &[(&str, &str)]) -> Self {
        let repo = crate::git::testing::TestRepo::new();
        let base = repo.commit(before);
        let head = repo.commit(after);
        Self::between(&repo.repo, &[base.id().clone()], head.id()).unwrap()
    }
}
