//! Classifies each changed file by its name, its contents and the repository's attributes.

use itertools::Itertools;

use super::attributes::{Attributes, Mark};
use crate::{
    change::{Change, Content, FileChange, Line, Status},
    config::Rules,
    files::{self, Class, generated},
    git::Tree,
};

const EXECUTABLE_MODE: &str = "100755";
/// How many files that mention a generator are opened to see whether it generated them.
const GENERATOR_CANDIDATES: usize = 20;

pub struct Classifier<'a> {
    change: &'a Change,
    rules: &'a Rules,
    /// The files that the change cannot alter: those of the rules, or else those of the base.
    trusted_tree: Option<&'a Tree>,
    trusted: Attributes<'a>,
    /// The attributes after the change. They are only read if it edits a `.gitattributes` file.
    proposed: Attributes<'a>,
}

impl<'a> Classifier<'a> {
    pub fn new(change: &'a Change, rules: &'a Rules, rules_tree: Option<&'a Tree>) -> Self {
        let trusted_tree = rules_tree.or(change.base.as_ref());
        let edits_attributes = change
            .files
            .iter()
            .any(|file| files::file_name(&file.path) == ".gitattributes");
        Self {
            change,
            rules,
            trusted_tree,
            trusted: Attributes::of(trusted_tree),
            proposed: Attributes::of(change.head.as_ref().filter(|_| edits_attributes)),
        }
    }

    pub fn class(&mut self, file: &FileChange) -> Class {
        let by_name = class_by_name(file);
        if is_lfs_pointer(file) {
            return Class::LfsPointer;
        }
        if by_name == Some(Class::Lockfile) {
            return Class::Lockfile;
        }
        if is_executable(file, by_name) {
            return Class::Executable;
        }
        if self.is_binary(file, by_name) {
            return Class::Binary;
        }
        if !file.paths().any(|path| self.rules.is_protected(path)) {
            if file
                .paths()
                .all(|path| self.is_marked(path, Mark::Vendored))
            {
                return Class::Vendored;
            }
            if file
                .paths()
                .all(|path| self.is_marked(path, Mark::Generated))
                || self.keeps_notice(file) && !self.must_be_read(file)
            {
                return Class::Generated;
            }
        }
        match by_name {
            Some(Class::Notebook) => Class::Notebook,
            _ if self.must_be_read(file) || starts_with(file, "#!") => Class::Source,
            Some(Class::Snapshot) => Class::Snapshot,
            Some(Class::Data | Class::Binary) => Class::Data,
            _ => Class::Source,
        }
    }

    /// Returns whether the repository marks the file as written by hand, with `-linguist-generated`.
    pub fn must_be_read(&mut self, file: &FileChange) -> bool {
        self.trusted.lookup(&file.path, Mark::Generated) == Some(false)
    }

    /// Returns whether the change makes the file count as generated or vendored, by an attribute or by its path.
    pub fn gains_mark(&mut self, file: &FileChange) -> bool {
        let gains = |mark| {
            let is_marked_now = (self.proposed.lookup(&file.path, mark))
                .or_else(|| self.trusted.lookup(&file.path, mark))
                .unwrap_or_else(|| is_marked_by_path(&file.path, mark, self.change.head.as_ref()));
            is_marked_now && !self.is_marked(file.old_path(), mark)
        };
        file.status != Status::Deleted && [Mark::Generated, Mark::Vendored].into_iter().any(gains)
    }

    /// Returns the line with a generator's notice, if the change adds one to a file that had none.
    pub fn gains_notice<'f>(&self, file: &'f FileChange) -> Option<&'f Line> {
        let near_top = |line: &&Line| line.new as usize <= generated::HEADER_LINES;
        let mut candidates = file
            .added()
            .take_while(near_top)
            .filter(|line| generated::may_be_notice(&line.text))
            .peekable();
        candidates.peek()?;
        let text = match &self.change.head {
            Some(head) => head.text(&file.path).ok()??,
            None => file
                .hunks
                .first()?
                .new_side()
                .take_while(near_top)
                .map(|it| &it.text)
                .join("\n"),
        };
        let notice = generated::notice(text.lines())?;
        candidates
            .find(|line| line.text.ends_with(notice))
            .filter(|_| !self.had_notice(file))
    }

    /// Returns whether a file in the base already has a notice from this generator.
    pub fn is_in_use(&self, generator: &str) -> bool {
        let Some(base) = &self.change.base else {
            return false;
        };
        let is_its_output = |path: &String| {
            let text = base.text(path).ok().flatten().unwrap_or_default();
            generated::notice(text.lines()).is_some_and(|it| generated::generator(it) == generator)
        };
        let paths = base.files_containing(&[generator]).unwrap_or_default();
        paths.iter().take(GENERATOR_CANDIDATES).any(is_its_output)
    }

    fn is_binary(&self, file: &FileChange, by_name: Option<Class>) -> bool {
        match (by_name, file.content) {
            (Some(Class::Binary), Content::Text) => file.hunks.is_empty() || self.is_pdf(file),
            (Some(Class::Binary), _) => true,
            (None, Content::Binary) => !file.paths().any(may_be_written_by_hand),
            _ => false,
        }
    }

    /// Returns whether a file that looks like text is a PDF, which can be all ASCII.
    fn is_pdf(&self, file: &FileChange) -> bool {
        let is_pdf = |text: &String| text.starts_with("%PDF-");
        file.path.to_ascii_lowercase().ends_with(".pdf")
            && (self.change.versions(file))
                .is_none_or(|versions| versions.iter().all(|it| it.is_empty() || is_pdf(it)))
    }

    fn is_marked(&mut self, path: &str, mark: Mark) -> bool {
        let attribute = self.trusted.lookup(path, mark);
        attribute.unwrap_or_else(|| is_marked_by_path(path, mark, self.trusted_tree))
    }

    fn had_notice(&self, file: &FileChange) -> bool {
        file.status != Status::Added && has_notice(self.change.base.as_ref(), file.old_path())
    }

    fn keeps_notice(&self, file: &FileChange) -> bool {
        self.had_notice(file)
            && (file.status == Status::Deleted || has_notice(self.change.head.as_ref(), &file.path))
    }
}

/// Returns the class that the file's name implies. Both paths of a rename must agree, because otherwise a rename could
/// remove source code without a review.
fn class_by_name(file: &FileChange) -> Option<Class> {
    match Class::by_name(&file.path) {
        class @ Some(Class::Executable | Class::Notebook) => class,
        class if class == Class::by_name(file.old_path()) => class,
        _ if file.paths().any(files::is_source_code) => Some(Class::Source),
        _ => None,
    }
}

/// Returns whether the path is that of code or settings, or has no extension.
pub fn may_be_written_by_hand(path: &str) -> bool {
    match Class::by_name(path) {
        Some(class) => matches!(class, Class::Source | Class::Notebook),
        None => files::is_settings(path) || !files::file_name(path).contains('.'),
    }
}

fn is_executable(file: &FileChange, by_name: Option<Class>) -> bool {
    // An image is often marked executable by accident.
    let is_marked = by_name.is_none() && file.new_mode.as_deref() == Some(EXECUTABLE_MODE);
    // An upgrade gives a cached package a new file name, so only a package that is modified in place is suspicious.
    let is_replaced_package = file.path.contains(".yarn/cache/") && file.status == Status::Modified;
    by_name == Some(Class::Executable)
        || is_replaced_package
        || file.content == Content::Executable
        || file.content == Content::Binary && is_marked
}

/// Returns whether the file is a Git LFS pointer. A pointer is short enough to be in one hunk.
fn is_lfs_pointer(file: &FileChange) -> bool {
    let [hunk] = &file.hunks[..] else {
        return false;
    };
    match file.status {
        Status::Deleted => files::is_lfs_pointer(hunk.old_side().map(|it| &*it.text)),
        _ => files::is_lfs_pointer(hunk.new_side().map(|it| &*it.text)),
    }
}

fn starts_with(file: &FileChange, start: &str) -> bool {
    let first = file.hunks.first().and_then(|hunk| hunk.new_side().next());
    first.is_some_and(|line| line.new == 1 && line.text.starts_with(start))
}

/// Returns whether the path alone implies `mark`, as a vendor folder does.
fn is_marked_by_path(path: &str, mark: Mark, tree: Option<&Tree>) -> bool {
    let exists = |path: &String| tree.is_some_and(|tree| matches!(tree.entry(path), Ok(Some(_))));
    match mark {
        Mark::Generated => Class::by_name(path) == Some(Class::Generated),
        Mark::Vendored => files::vendor_folders(path)
            .any(|manifests| manifests.is_none_or(|manifests| manifests.iter().any(exists))),
    }
}

fn has_notice(tree: Option<&Tree>, path: &str) -> bool {
    let text = tree.and_then(|tree| tree.text(path).ok()?);
    text.is_some_and(|text| generated::notice(text.lines()).is_some())
}
