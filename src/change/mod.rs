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
    /// In order of their paths.
    pub files: Vec<FileChange>,
    /// Both trees are missing for a patch that fits no repository at hand.
    pub base: Option<Tree>,
    pub head: Option<Tree>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileChange {
    /// The new path, or the old one of a deleted file.
    pub path: String,
    pub renamed_from: Option<String>,
    pub status: Status,
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    /// As the patch names them: possibly abbreviated, and missing when the content is the same.
    pub old_blob: Option<String>,
    pub new_blob: Option<String>,
    pub content: Content,
    /// Set once the file is classified.
    pub is_vendored: bool,
    /// What a review reads.
    pub hunks: Vec<Hunk>,
    /// What the forge shows, where that differs: a notebook's JSON, or every line of a file whose line endings changed.
    pub forge_hunks: Option<Vec<Hunk>>,
    /// Tells a reader how `hunks` differ from the file's bytes.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    /// A symlink's text is its target.
    #[default]
    Text,
    Binary,
    /// A binary that starts as a program does.
    Executable,
    /// The patch has no lines for it, and the file is not at hand.
    Opaque,
    Submodule,
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hunk {
    /// What git puts after the line numbers: usually the enclosing function.
    pub heading: String,
    pub lines: Vec<Line>,
    /// Of its exact bytes, without its place in the file.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub kind: LineKind,
    /// Both count from 1. On the side that lacks this line, it is the number of the next line there.
    pub old: u32,
    pub new: u32,
    /// Without its line ending.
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

    /// Both sides of a rename.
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

    /// The same for the same edit, also after a rebase that shifts its lines.
    pub fn digest(&self) -> String {
        let blob = self.new_blob.as_deref().filter(|_| self.hunks.is_empty());
        let mode = self.new_mode.as_deref();
        let facts = [
            &self.path,
            self.old_path(),
            mode.unwrap_or_default(),
            blob.unwrap_or_default(),
        ];
        crate::digest::digest(
            facts
                .into_iter()
                .chain(self.note)
                .chain(self.hunks.iter().map(|hunk| hunk.digest.as_str())),
        )
    }
}

impl Hunk {
    /// The lines as they stand after the change.
    pub fn new_side(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Removed)
    }

    pub fn old_side(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .filter(|line| line.kind != LineKind::Added)
    }
}

#[cfg(test)]
impl Change {
    /// The change between two commits of a new repository. Files that `after` leaves out stay as they were.
    pub fn of(before: &[(&str, &str)], after: &[(&str, &str)]) -> Self {
        let repo = crate::git::testing::TestRepo::new();
        let (base, head) = (repo.commit(before), repo.commit(after));
        Self::between(&repo.repo, &[base.id().clone()], head.id()).unwrap()
    }
}
