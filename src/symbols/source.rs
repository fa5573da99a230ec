//! The text of one file, with its outline.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use bstr::ByteSlice;
use rayon::prelude::*;

use super::{
    language::FileKind,
    lexical,
    outline::Outline,
    words::{Words, around},
};
use crate::{
    files,
    git::{GitError, Listed, Tree},
    redact,
    text::{Limit, truncate},
};

/// How much of the files that a search finds is parsed. Definitions in the rest are guessed from their words.
const PARSE_BUDGET_BYTES: usize = 2 << 20;
/// How much text is read. Files beyond it are left out.
const TEXT_BUDGET_BYTES: usize = 32 << 20;
/// Each line costs this much more of the text budget, because its definitions and names take memory too.
const BYTES_PER_LINE: usize = 64;
const MAX_EXCERPT_BYTES: usize = 200;

pub struct Source {
    pub path: String,
    pub kind: FileKind,
    /// Not masked.
    pub text: String,
    line_starts: Vec<usize>,
    may_parse: bool,
    outline: OnceLock<Outline>,
    /// The masked lines. `None` if the text holds no secret.
    masked: OnceLock<Option<Vec<String>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub line: u32,
    pub role: Role,
    pub arguments: Option<usize>,
    /// Whether it follows `.`, `->` or `::`.
    pub is_member: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Call,
    Reference,
    Definition,
    /// In a string, or in a file that is not code.
    Text,
    Comment,
}

impl Source {
    pub fn new(path: &str, text: String) -> Self {
        let line_starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self {
            path: path.to_owned(),
            kind: FileKind::of(path),
            text,
            line_starts,
            may_parse: true,
            outline: OnceLock::new(),
            masked: OnceLock::new(),
        }
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| {
            let parsed = match self.kind {
                FileKind::Parsed(language) if self.may_parse => {
                    Outline::parse(language, &self.text)
                }
                _ => None,
            };
            match parsed {
                Some(outline) if outline.is_exact => outline,
                Some(outline) => self.with_guesses(outline),
                None => lexical::outline(self.kind, &self.text),
            }
        })
    }

    /// Adds guessed definitions, because a syntax error or a macro can hide some from the grammar.
    fn with_guesses(&self, mut outline: Outline) -> Outline {
        let known: HashSet<u32> = outline.definitions.iter().map(|known| known.line).collect();
        let guessed = lexical::outline(self.kind, &self.text).definitions;
        outline.definitions.extend(
            guessed
                .into_iter()
                .filter(|guess| !known.contains(&guess.line)),
        );
        outline
    }

    /// A line with its line ending, not masked.
    pub fn raw_line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        self.text.get(
            start
                ..self
                    .line_starts
                    .get(number as usize)
                    .copied()
                    .unwrap_or(self.text.len()),
        )
    }

    /// A masked line. The whole file is masked, because one line does not show that it is inside a private key.
    pub fn line(&self, number: u32) -> Option<&str> {
        let masked = self
            .masked
            .get_or_init(|| match redact::mask_file(&self.path, &self.text) {
                Cow::Borrowed(_) => None,
                Cow::Owned(text) => Some(text.lines().map(str::to_owned).collect()),
            });
        match masked {
            Some(lines) => lines
                .get((number as usize).checked_sub(1)?)
                .map(String::as_str),
            None => self.raw_line(number)?.lines().next(),
        }
    }

    /// A masked line, trimmed and kept short.
    pub fn excerpt(&self, number: u32) -> String {
        let line = self.line(number).unwrap_or_default().trim();
        truncate(line, Limit::Bytes(MAX_EXCERPT_BYTES), "…").into_owned()
    }

    /// The uses of each word, at most one for each line.
    pub fn uses<'w>(&self, words: &'w Words) -> HashMap<&'w str, Vec<Use>> {
        let mut uses: HashMap<&str, Vec<Use>> = HashMap::new();
        for (word, place) in words.find(self.text.as_bytes()) {
            let found = self.use_at(&place);
            let known = uses.entry(words.get(word)).or_default();
            match known.last_mut().filter(|last| last.line == found.line) {
                Some(last) if found.role < last.role => *last = found,
                Some(_) => {}
                None => known.push(found),
            }
        }
        uses
    }

    fn use_at(&self, place: &Range<usize>) -> Use {
        let outline = self.outline();
        let bytes = self.text.as_bytes();
        let (before, after) = around(bytes, place);
        let before = bytes[before].to_str_lossy();
        let after = bytes[after].to_str_lossy();
        let name = outline
            .names
            .binary_search_by_key(&place.start, |name| name.bytes.start)
            .ok()
            .map(|at| &outline.names[at]);
        // After a syntax error, a grammar can misread a bare call as a method's header.
        let is_bare_call = || {
            before.trim().is_empty()
                && after.starts_with('(')
                && lexical::defines(&before, &after).is_none()
        };
        let role = match name {
            Some(name) if name.is_definition && (outline.is_exact || !is_bare_call()) => {
                Role::Definition
            }
            Some(name) if name.is_call || after.starts_with('(') => Role::Call,
            Some(_) => Role::Reference,
            None if self.kind == FileKind::Prose => Role::Text,
            None if lexical::is_comment(&before) => Role::Comment,
            None if outline.is_exact || !self.kind.is_code() => Role::Text,
            None if lexical::defines(&before, &after).is_some() => Role::Definition,
            None if after.starts_with('(') => Role::Call,
            None => Role::Reference,
        };
        Use {
            line: self
                .line_starts
                .partition_point(|start| *start <= place.start) as u32,
            role,
            arguments: name.and_then(|name| name.arguments),
            is_member: before.ends_with('.') || before.ends_with("->") || before.ends_with("::"),
        }
    }

    /// The functions that these lines call, and the types that they mention. `lines` must be sorted.
    pub fn names_called_on(&self, lines: &[u32]) -> Vec<&str> {
        let outline = self.outline();
        if outline.names.is_empty() && self.kind.is_code() {
            let lines = lines.iter().filter_map(|line| self.raw_line(*line));
            let called = |line| {
                lexical::words(line)
                    .filter(move |(at, word)| line[at + word.len()..].starts_with('('))
            };
            return lines.flat_map(called).map(|(_, word)| word).collect();
        }
        let on_lines = outline
            .names
            .iter()
            .filter(|name| !name.is_definition && lines.binary_search(&name.line).is_ok());
        let written =
            on_lines.filter_map(|name| Some((name.is_call, self.text.get(name.bytes.clone())?)));
        let wanted =
            written.filter(|(is_call, name)| *is_call || name.starts_with(char::is_uppercase));
        wanted
            .map(|(_, name)| name.trim_end_matches(['?', '!']))
            .collect()
    }
}

/// Reads the files at these paths. Returns them by path, and the paths that exceeded the budget. Symlinks are skipped.
pub fn read_sources<'a>(
    tree: &Tree,
    paths: impl IntoIterator<Item = &'a str>,
) -> Result<(HashMap<String, Source>, HashSet<String>), GitError> {
    let files = tree.files()?;
    let find = |path: &str| {
        files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|at| &files[at])
    };
    let listed: Vec<&Listed> = paths
        .into_iter()
        .filter_map(find)
        .filter(|file| !file.is_link)
        .collect();
    let read: HashMap<String, Source> = read_within_budget(tree, &listed)?
        .into_iter()
        .map(|source| (source.path.clone(), source))
        .collect();
    let left_out = listed
        .iter()
        .filter(|file| !read.contains_key(&file.path))
        .map(|file| file.path.clone())
        .collect();
    Ok((read, left_out))
}

/// Reads and outlines the files. They are parsed in order until the parsing budget is used up.
pub(super) fn read_listed(tree: &Tree, files: &[&Listed]) -> Result<Vec<Source>, GitError> {
    let mut sources = read_within_budget(tree, files)?;
    let mut spent = 0;
    for source in sources
        .iter_mut()
        .filter(|source| matches!(source.kind, FileKind::Parsed(_)))
    {
        spent += source.text.len();
        source.may_parse = spent <= PARSE_BUDGET_BYTES;
    }
    sources.par_iter().for_each(|source| _ = source.outline());
    Ok(sources)
}

fn read_within_budget(tree: &Tree, files: &[&Listed]) -> Result<Vec<Source>, GitError> {
    // This many are read in order from one stream, so the budget runs out at the same file every time.
    const FILES_AT_ONCE: usize = 1000;
    let spent = AtomicUsize::new(0);
    let mut sources = Vec::new();
    for files in files
        .chunks(FILES_AT_ONCE)
        .take_while(|_| spent.load(Ordering::Relaxed) < TEXT_BUDGET_BYTES)
    {
        let ids: Vec<_> = files.iter().map(|file| &file.id).collect();
        sources.extend(tree.repo().map_blobs(&ids, |at, bytes| {
            let weight = bytes.len() + BYTES_PER_LINE * bytes.find_iter("\n").count();
            let fits = spent.fetch_add(weight, Ordering::Relaxed) < TEXT_BUDGET_BYTES;
            fits.then(|| {
                let path = &files[at].path;
                Source::new(path, files::text(path, bytes).into_owned())
            })
        })?);
    }
    Ok(sources.into_iter().flatten().collect())
}
