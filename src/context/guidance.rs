//! The team's written guidance. It is read from the rules tree only, so a change cannot write its own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use serde::Serialize;

use super::notes::clipped;
use crate::{
    change::{Change, FileChange},
    digest::digest,
    git::{GitError, Tree},
    record::SourceProblem,
    redact,
    symbols::folder_of,
    text,
};

const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "REVIEW.md"];
/// With more than this in the tree, only those that apply to the change are read.
const MAX_GUIDES: usize = 200;
const MAX_IMPORT_DEPTH: usize = 4;
const MAX_IMPORTS: usize = 40;
const MAX_FILE_BYTES: usize = 24_000;
const BUDGET_BYTES: usize = 48_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Guidance {
    pub path: String,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Guides {
    /// The files that apply to each folder. The root is "".
    by_folder: BTreeMap<String, Vec<String>>,
    texts: BTreeMap<String, String>,
    /// Also the symlinks that led to a text.
    named: BTreeSet<String>,
    problems: BTreeSet<String>,
}

/// A digest that changes when guidance does, and every path that is read as guidance.
pub fn digest_and_files(
    rules_tree: Option<&Tree>,
    conventions: Option<&str>,
    change: &Change,
) -> (String, Vec<String>) {
    // `Context::gather` meets the same failure, and reports it.
    let guides = Guides::load(rules_tree, conventions, change).unwrap_or_default();
    let scopes = guides
        .by_folder
        .iter()
        .flat_map(|(folder, paths)| paths.iter().flat_map(move |path| [folder, path]));
    (digest(scopes.chain(guides.texts.values())), guides.files())
}

impl Guides {
    pub fn load(
        tree: Option<&Tree>,
        conventions: Option<&str>,
        change: &Change,
    ) -> Result<Self, GitError> {
        let mut guides = Self::default();
        let Some(tree) = tree else { return Ok(guides) };
        if let Some(path) = conventions
            && !guides.add(tree, "", path)?
        {
            guides.problems.insert(format!(
                "the conventions file {path} is not in the branch that the rules come from"
            ));
        }
        let files = tree.files()?;
        let mut found = files
            .iter()
            .filter_map(|file| Some((scope_of(&file.path)?, &file.path)))
            .collect_vec();
        if found.len() > MAX_GUIDES {
            let folders = folders_above(change.files.iter());
            found.retain(|(folder, _)| folders.contains(folder));
        }
        for (folder, path) in found {
            guides.add(tree, folder, path)?;
        }
        Ok(guides)
    }

    /// Adds a file and what it imports. Returns whether the file is there.
    fn add(&mut self, tree: &Tree, folder: &str, path: &str) -> Result<bool, GitError> {
        self.named.insert(path.to_owned());
        let mut queue = VecDeque::from([(path.to_owned(), 0)]);
        let (mut added, mut imports) = (Vec::new(), 0);
        while let Some((named, depth)) = queue.pop_front() {
            let Some(real) = self
                .read(tree, &named)?
                .filter(|real| !added.contains(real))
            else {
                continue;
            };
            let wanted = imports_of(&self.texts[&real]);
            let room = if depth < MAX_IMPORT_DEPTH {
                MAX_IMPORTS - imports
            } else {
                0
            };
            if wanted.len() > room {
                self.problems.insert(format!(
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
            self.named.insert(without_dots(&named));
            added.push(real);
        }
        let is_there = !added.is_empty();
        self.by_folder
            .entry(folder.to_owned())
            .or_default()
            .extend(added);
        Ok(is_there)
    }

    /// Returns the path under which the text is kept.
    fn read(&mut self, tree: &Tree, path: &str) -> Result<Option<String>, GitError> {
        let Some(real) = tree.follow_links(path)? else {
            return Ok(None);
        };
        if !self.texts.contains_key(&real) {
            let bytes = match tree.read(&real) {
                Err(error @ GitError::TooLarge(_)) => {
                    self.problems.insert(error.to_string());
                    None
                }
                other => other?,
            };
            let Some(bytes) = bytes else { return Ok(None) };
            let text = text::decode(&bytes).replace("\r\n", "\n");
            self.texts.insert(
                real.clone(),
                redact::mask_file(&real, text.trim()).into_owned(),
            );
        }
        Ok(Some(real))
    }

    pub fn applying_to(&self, files: &[&FileChange]) -> Vec<Guidance> {
        let folders = folders_above(files.iter().copied());
        let paths = folders
            .iter()
            .filter_map(|folder| self.by_folder.get(*folder))
            .flatten()
            .unique();
        let texts = paths
            .map(|path| (path, &self.texts[path]))
            .filter(|(_, text)| !text.is_empty())
            .collect_vec();
        let limit = fair_share(texts.iter().map(|(_, text)| text.len()));
        texts
            .into_iter()
            .map(|(path, text)| Guidance {
                path: path.clone(),
                text: clipped(text, limit),
            })
            .collect()
    }

    pub fn files(&self) -> Vec<String> {
        self.named
            .iter()
            .merge(self.texts.keys())
            .dedup()
            .cloned()
            .collect()
    }

    pub fn problems(&self) -> Vec<SourceProblem> {
        self.problems
            .iter()
            .map(|problem| SourceProblem {
                source: "guidance".into(),
                problem: problem.clone(),
            })
            .collect()
    }
}

/// The longest that any text may be for all to fit, so that a long file cannot push out a short one.
fn fair_share(lengths: impl ExactSizeIterator<Item = usize>) -> usize {
    let (mut room, count) = (BUDGET_BYTES, lengths.len());
    for (taken, length) in lengths.sorted().enumerate() {
        let share = room / (count - taken);
        if length > share {
            return share.min(MAX_FILE_BYTES);
        }
        room -= length;
    }
    MAX_FILE_BYTES
}

/// The folder that a file guides, if it is guidance.
fn scope_of(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_tucked_away = folder.rsplit('/').next() == Some(".claude");
    NAMES.contains(&name).then(|| {
        if is_tucked_away {
            folder_of(folder)
        } else {
            folder
        }
    })
}

fn folders_above<'a>(files: impl Iterator<Item = &'a FileChange>) -> BTreeSet<&'a str> {
    let above = |path: &'a str| path.match_indices('/').map(|(at, _)| &path[..at]);
    files
        .flat_map(FileChange::paths)
        .flat_map(above)
        .chain([""])
        .collect()
}

/// Each `@path` outside code.
fn imports_of(text: &str) -> Vec<String> {
    let (mut imports, mut in_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(prose) if !in_code => {
                let named = prose
                    .split_whitespace()
                    .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
                let paths = named.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']));
                imports.extend(
                    paths
                        .filter(|path| !path.is_empty() && !path.starts_with(['/', '~']))
                        .map(str::to_owned),
                );
            }
            _ => {}
        }
    }
    imports.into_iter().unique().collect()
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(name),
        }
    }
    kept.join("/")
}
