//! An index of which files mention which words. It is built in one pass, whereas `git grep` slows down with each
//! pattern.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{
    language::FileKind,
    lexical,
    source::{Source, read_listed},
    words::{Words, around},
};
use crate::git::{GitError, Listed, Tree};

pub struct Index {
    tree: Tree,
    files: Arc<[Listed]>,
    kinds: Vec<FileKind>,
    words: Words,
    /// The mentions of each word, in the order of the files.
    mentions: Vec<Vec<Mention>>,
}

/// How one file uses one word, judged without parsing.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub file: usize,
    pub defines: bool,
    pub imports: bool,
    /// Whether the word is on a line that does not define it.
    pub uses: bool,
}

impl Index {
    pub fn build<'a>(
        tree: &Tree,
        words: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, GitError> {
        let words = Words::new(words)?;
        let files = tree.files()?;
        let kinds: Vec<FileKind> = files.iter().map(kind_of).collect();
        let mut mentions = vec![Vec::new(); words.sorted.len()];
        if !mentions.is_empty() {
            let searched: Vec<usize> = (0..files.len())
                .filter(|file| kinds[*file] != FileKind::Unsearched)
                .collect();
            let listed: Vec<_> = searched.iter().map(|file| &files[*file]).collect();
            let found = tree.search(&listed, |at, text| mentions_in(searched[at], text, &words))?;
            for (word, mention) in found.into_iter().flatten() {
                mentions[word].push(mention);
            }
        }
        Ok(Self {
            tree: tree.clone(),
            files,
            kinds,
            words,
            mentions,
        })
    }

    pub fn words(&self) -> &Words {
        &self.words
    }

    pub fn path(&self, file: usize) -> &str {
        &self.files[file].path
    }

    pub fn kind(&self, file: usize) -> FileKind {
        self.kinds[file]
    }

    pub fn file(&self, path: &str) -> Option<usize> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
    }

    pub fn mentions(&self, word: &str) -> &[Mention] {
        let found = self
            .words
            .sorted
            .binary_search_by(|known| known.as_str().cmp(word));
        found.map_or(&[], |word| &self.mentions[word])
    }

    pub fn mention(&self, word: &str, file: usize) -> Option<&Mention> {
        let mentions = self.mentions(word);
        mentions
            .binary_search_by_key(&file, |mention| mention.file)
            .ok()
            .map(|at| &mentions[at])
    }

    /// Reads and outlines these files. They are parsed in order until the parsing budget is used up.
    pub fn read(&self, files: &[usize]) -> Result<Vec<Source>, GitError> {
        read_listed(
            &self.tree,
            &files
                .iter()
                .map(|file| &self.files[*file])
                .collect::<Vec<_>>(),
        )
    }
}

fn kind_of(file: &Listed) -> FileKind {
    if file.is_link || file.path.contains("node_modules/") {
        FileKind::Unsearched
    } else {
        FileKind::of(&file.path)
    }
}

fn mentions_in(file: usize, text: &[u8], words: &Words) -> Vec<(usize, Mention)> {
    let mut found = std::collections::BTreeMap::new();
    for (word, place) in words.find(text) {
        let mention = found.entry(word).or_insert(Mention {
            file,
            defines: false,
            imports: false,
            uses: false,
        });
        let (before, after) = around(text, &place);
        let line = text[before.start..after.end].to_str_lossy();
        // A prototype declares a function that is defined elsewhere.
        let is_prototype = text[after.clone()].starts_with(b"(")
            && line.trim_end().ends_with(';')
            && !line.contains(['{', '>']);
        let defines = !is_prototype
            && lexical::defines(&text[before].to_str_lossy(), &text[after].to_str_lossy())
                .is_some();
        let imports = lexical::is_import(&line);
        mention.defines |= defines && !imports;
        mention.imports |= imports;
        mention.uses |= !defines || imports;
    }
    found.into_iter().collect()
}
