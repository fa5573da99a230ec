//! Finds what a file defines and uses: with tree-sitter if there is a grammar, and otherwise from its words.

mod arity;
mod changed;
mod definition;
mod index;
mod language;
mod lexical;
mod node;
mod outline;
mod source;
#[cfg(test)]
mod tests;
mod words;

pub use changed::{Alteration, Symbol, altered_symbols};
pub use definition::Kind;
pub use index::{Index, Mention};
pub use language::{FileKind, Language, folder_of, module_name};
pub use lexical::{is_distinctive, is_import, words_in};
pub use outline::syntax_tree;
pub use source::{Role, Source, Use, read_sources};

use crate::git::{GitError, Tree};

const MAX_FILES: usize = 100;
const MAX_HITS_PER_FILE: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub file: String,
    pub line: u32,
    pub is_definition: bool,
    /// The line, masked and shortened.
    pub text: String,
}

/// Finds a name's definitions, followed by its uses. For `Type::name` or `module.name`, only the last part is searched.
pub fn find(tree: &Tree, name: &str) -> Result<Vec<Hit>, GitError> {
    let name = name
        .rsplit([':', '.', '#', '\\', '>'])
        .next()
        .unwrap_or(name)
        .trim()
        .trim_end_matches(['(', ')', '?', '!']);
    let index = Index::build(tree, [name])?;
    let mut mentions: Vec<&Mention> = index.mentions(name).iter().collect();
    mentions.sort_by_key(|mention| (!mention.defines, !index.kind(mention.file).is_code()));
    let files: Vec<usize> = mentions
        .iter()
        .take(MAX_FILES)
        .map(|mention| mention.file)
        .collect();
    let mut hits = Vec::new();
    for source in index.read(&files)? {
        let mut uses = source.uses(index.words()).remove(name).unwrap_or_default();
        uses.sort_by_key(|found| found.role != Role::Definition);
        hits.extend(uses.iter().take(MAX_HITS_PER_FILE).map(|found| Hit {
            file: source.path.clone(),
            line: found.line,
            is_definition: found.role == Role::Definition,
            text: source.excerpt(found.line),
        }));
    }
    hits.sort_by_key(|hit| !hit.is_definition);
    Ok(hits)
}
