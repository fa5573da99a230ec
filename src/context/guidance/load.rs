//! Finds and reads the guidance files of a tree.

use std::{
    collections::{BTreeSet, VecDeque},
    path::Path,
};

use itertools::Itertools;

use super::{
    guides::{Guides, folders_above},
    imports::{imports_of, without_dots},
    kind::{Kind, Tool, is_rules_folder, kind_of},
    rule::Rule,
    scope::{self, within},
};
use crate::{
    change::Change,
    git::{GitError, Tree},
    redact,
    symbols::folder_of,
    text,
};

/// If the tree has more guidance files than this, only those for the changed folders are read.
const MAX_GUIDES: usize = 200;
const MAX_SCOPED_FILES: usize = 500;
const MAX_IMPORT_DEPTH: usize = 4;
const MAX_IMPORTS: usize = 40;
const BROKEN_LINK: &str = "it is a symlink that leads to no file of the repository";

/// Reads the conventions file and every guidance file that may apply to the change.
pub(in crate::context) fn load(
    tree: Option<&Tree>,
    conventions: Option<&str>,
    change: &Change,
) -> Result<Guides, GitError> {
    let Some(tree) = tree else {
        return Ok(Guides::default());
    };
    let mut loader = Loader {
        tree,
        changed_folders: folders_above(change.files.iter()),
        guides: Guides::default(),
    };
    if let Some(path) = conventions
        && !loader.add_with_imports("", path)?
    {
        loader.guides.problems.insert(format!(
            "the conventions file {path} is not in the branch that the rules come from"
        ));
    }
    let paths = loader.guidance_paths()?;
    let mut found = paths
        .iter()
        .filter_map(|path| Some((path, kind_of(path)?)))
        .collect_vec();
    if found.len() > MAX_GUIDES {
        found.retain(|(_, (_, folder))| loader.changed_folders.contains(folder));
    }
    // `AGENTS.md` and similar files come first, because other tools' files are often symlinks to them.
    found.sort_by_key(|(_, (kind, _))| *kind != Kind::WithImports);
    let mut scoped_files = 0;
    for (path, (kind, folder)) in found {
        match kind {
            Kind::WithImports => _ = loader.add_with_imports(folder, path)?,
            Kind::Plain => loader.add_plain(folder, path)?,
            Kind::Scoped(tool) if scoped_files < MAX_SCOPED_FILES => {
                scoped_files += 1;
                loader.add_scoped(tool, folder, path)?;
            }
            Kind::Scoped(_) => {
                let cause = format!("only the first {MAX_SCOPED_FILES} rule files are read");
                loader.note_unused(folder, path, &cause);
            }
        }
    }
    Ok(loader.guides)
}

struct Loader<'a> {
    tree: &'a Tree,
    changed_folders: BTreeSet<&'a str>,
    guides: Guides,
}

impl Loader<'_> {
    /// The paths of the guidance files, including those behind a symlink to a folder of rules.
    fn guidance_paths(&mut self) -> Result<Vec<String>, GitError> {
        let files = self.tree.files()?;
        let mut paths = Vec::new();
        for file in files.iter() {
            if kind_of(&file.path).is_some() {
                paths.push(file.path.clone());
            } else if file.is_link
                && is_rules_folder(&file.path)
                && let Some(target) = self.follow(&file.path)?.filter(|it| !it.is_empty())
            {
                let inside = files.iter().filter_map(|it| within(&target, &it.path));
                paths.extend(inside.map(|inner| format!("{}/{inner}", file.path)));
                self.guides.rule_paths.insert(target);
            }
        }
        Ok(paths)
    }

    /// Adds a file and what it imports. Returns whether the file exists.
    fn add_with_imports(&mut self, folder: &str, path: &str) -> Result<bool, GitError> {
        self.guides.named.insert(path.to_owned());
        let mut queue = VecDeque::from([(path.to_owned(), 0)]);
        let mut added = Vec::new();
        let mut imports = 0;
        while let Some((named, depth)) = queue.pop_front() {
            // A missing file counts too, because creating it would add guidance. `@team` is a mention, not a file.
            if Path::new(&named).extension().is_some() {
                self.guides.rule_paths.insert(without_dots(&named));
            }
            let Some(real) = self.keep_text(&named)?.filter(|real| !added.contains(real)) else {
                continue;
            };
            let wanted = imports_of(&self.guides.texts[&real]);
            let room = if depth < MAX_IMPORT_DEPTH {
                MAX_IMPORTS - imports
            } else {
                0
            };
            if wanted.len() > room {
                self.guides.problems.insert(format!(
                    "{path} imports too many files, or too deeply, so some are not read"
                ));
            }
            imports += wanted.len().min(room);
            queue.extend(
                wanted
                    .iter()
                    .take(room)
                    .map(|import| (format!("{}/{import}", folder_of(&real)), depth + 1)),
            );
            self.guides.named.insert(without_dots(&named));
            added.push(real);
        }
        let is_there = !added.is_empty();
        self.guides
            .by_folder
            .entry(folder.to_owned())
            .or_default()
            .extend(added);
        Ok(is_there)
    }

    fn add_plain(&mut self, folder: &str, path: &str) -> Result<(), GitError> {
        self.guides.named.insert(path.to_owned());
        if self.follow(path)?.is_none() {
            self.note_unused(folder, path, BROKEN_LINK);
        } else if let Some(real) = self.keep_text(path)?
            && !self.is_known(folder, &real)
        {
            let paths = self.guides.by_folder.entry(folder.to_owned());
            paths.or_default().push(real);
        }
        Ok(())
    }

    fn add_scoped(&mut self, tool: Tool, folder: &str, path: &str) -> Result<(), GitError> {
        let Some(real) = self.follow(path)? else {
            self.note_unused(folder, path, BROKEN_LINK);
            return Ok(());
        };
        self.guides.rule_paths.insert(real.clone());
        if self.is_known(folder, &real) {
            return Ok(());
        }
        let Some(content) = self.read(&real)? else {
            return Ok(());
        };
        match scope::parse(tool, &content.replace('\r', "\n")) {
            Ok(Some((scope, body))) if !body.is_empty() => self.guides.rules.push(Rule {
                text: redact::mask_file(&real, body).into_owned(),
                path: real,
                folder: folder.to_owned(),
                scope,
            }),
            Ok(_) => {}
            Err(cause) => self.note_unused(folder, path, &cause),
        }
        Ok(())
    }

    /// Whether the file already applies to all of this folder.
    fn is_known(&self, folder: &str, real: &str) -> bool {
        ["", folder]
            .iter()
            .filter_map(|folder| self.guides.by_folder.get(*folder))
            .flatten()
            .any(|path| path == real)
    }

    /// Records why a file is not used, unless the change is outside its folder.
    fn note_unused(&mut self, folder: &str, path: &str, cause: &str) {
        if self.changed_folders.contains(folder) {
            let problem = format!("{path} is not used: {cause}");
            self.guides.problems.insert(problem);
        }
    }

    /// Follows symlinks. Each one is recorded, because editing it would change the guidance.
    fn follow(&mut self, path: &str) -> Result<Option<String>, GitError> {
        self.tree
            .follow_links_noting(path, |link| _ = self.guides.rule_paths.insert(link))
    }

    /// Reads a file into `texts`. Returns the path under which it is kept.
    fn keep_text(&mut self, path: &str) -> Result<Option<String>, GitError> {
        let Some(real) = self.follow(path)? else {
            return Ok(None);
        };
        if !self.guides.texts.contains_key(&real) {
            let Some(text) = self.read(&real)? else {
                return Ok(None);
            };
            let masked = redact::mask_file(&real, text.trim()).into_owned();
            self.guides.texts.insert(real.clone(), masked);
        }
        Ok(Some(real))
    }

    /// The text of a file, not masked.
    fn read(&mut self, real: &str) -> Result<Option<String>, GitError> {
        let bytes = match self.tree.read(real) {
            Err(error @ GitError::TooLarge(_)) => {
                self.guides.problems.insert(error.to_string());
                None
            }
            other => other?,
        };
        Ok(bytes.map(|bytes| text::decode(&bytes).replace("\r\n", "\n")))
    }
}
