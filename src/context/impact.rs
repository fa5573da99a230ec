//! Finds the files that may use a changed symbol. It looks only at the words in them, so no file has to be parsed yet.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::changed::ChangedFile;
use crate::symbols::{
    Alteration, FileKind, Index, Kind, Mention, Symbol, folder_of, is_distinctive, module_name,
};

/// If more changed symbols than this share a name, each is searched for only near its module, to keep the time linear.
const MAX_WITH_SAME_NAME: usize = 8;
const MAX_NEAR_FILES: usize = 50;

/// Which repository is searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repository {
    /// The one that the change is in.
    Own,
    /// Another one. Its paths are unrelated to those of the change.
    Other,
}

/// A changed symbol, and the files that may use it.
pub struct Impact<'a> {
    pub changed: &'a ChangedFile<'a>,
    pub symbol: &'a Symbol,
    /// For a removed symbol, the file in which the change defines it again.
    pub moved_to: Option<&'a str>,
    /// Whether no other file seems to define the name.
    pub is_unique: bool,
    /// The source files that may use it, the most likely first.
    pub code: Vec<Candidate>,
    /// The docs that mention it, as positions in the index.
    pub prose: Vec<usize>,
}

/// A file that may use a symbol.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// Its position in the index.
    pub file: usize,
    /// A score for how closely the file is tied to the symbol's module.
    pub closeness: u8,
    /// Whether the name, in this file, probably means this symbol.
    pub is_likely: bool,
    /// Whether this is the changed file that has the symbol.
    pub is_own_file: bool,
}

/// The words that `impacts` asks the index about.
pub fn words_for<'a>(changed: &'a ChangedFile) -> impl Iterator<Item = &'a str> {
    let names = changed
        .symbols
        .iter()
        .flat_map(|symbol| [Some(symbol.name.as_str()), symbol.owner.as_deref()]);
    names.flatten().chain(changed.file.paths().map(module_name))
}

/// Finds the impact of each changed symbol. Removed symbols come first, then changed signatures, then the rest.
pub fn impacts<'a>(
    index: &Index,
    changed: &'a [ChangedFile],
    repository: Repository,
) -> Vec<Impact<'a>> {
    let is_own_repo = repository == Repository::Own;
    let symbols = || {
        changed
            .iter()
            .flat_map(|changed| changed.symbols.iter().map(move |symbol| (changed, symbol)))
    };
    let name_counts = symbols().counts_by(|(_, symbol)| symbol.name.as_str());
    let count_definers = |name| {
        index
            .mentions(name)
            .iter()
            .filter(|mention| mention.defines)
            .count()
    };
    let definers: HashMap<&str, usize> = name_counts
        .keys()
        .map(|name| (*name, count_definers(name)))
        .collect();
    let added = symbols().filter(|(_, symbol)| symbol.alteration == Alteration::Added);
    let added_in: HashMap<_, _> = added
        .map(|(to, symbol)| ((&symbol.owner, &symbol.name), to.file.path.as_str()))
        .collect();

    let impact = |(changed, symbol): (&'a ChangedFile, &'a Symbol)| {
        let name = symbol.name.as_str();
        let path = changed.file.old_path();
        let own_file = index.file(&changed.file.path).filter(|_| is_own_repo);
        let is_removed = symbol.alteration == Alteration::Removed;
        let moved_to = added_in
            .get(&(&symbol.owner, &symbol.name))
            .copied()
            .filter(|_| is_removed);
        let is_defined_in_own_file = own_file
            .and_then(|own_file| index.mention(name, own_file))
            .is_some_and(|mention| mention.defines);
        let is_still_defined = if is_removed {
            moved_to.is_some()
        } else {
            is_defined_in_own_file
        };
        let is_unique = definers[name] <= usize::from(is_still_defined);
        let search = Search {
            index,
            path,
            kind: FileKind::of(path),
            symbol,
            own_file,
            is_own_repo,
            is_unique,
            only_near: name_counts[name] > MAX_WITH_SAME_NAME,
        };
        let (code, prose) = search.run();
        Impact {
            changed,
            symbol,
            moved_to,
            is_unique,
            code,
            prose,
        }
    };
    symbols()
        .sorted_by_key(|(_, symbol)| symbol.alteration)
        .map(impact)
        .collect()
}

/// For each file, the other changed files whose symbols it probably uses.
pub fn dependencies(index: &Index, impacts: &[Impact]) -> HashMap<String, Vec<String>> {
    let mut pairs = HashSet::new();
    for impact in impacts {
        let users = impact
            .code
            .iter()
            .filter(|candidate| candidate.is_likely && !candidate.is_own_file);
        pairs.extend(users.map(|user| (user.file, impact.changed.file.path.as_str())));
    }
    pairs
        .into_iter()
        .sorted()
        .map(|(user, used)| (index.path(user).to_owned(), used.to_owned()))
        .into_group_map()
}

/// The search for one symbol.
struct Search<'a> {
    index: &'a Index,
    path: &'a str,
    kind: FileKind,
    symbol: &'a Symbol,
    own_file: Option<usize>,
    is_own_repo: bool,
    is_unique: bool,
    /// Whether to look only at the files that mention the symbol's module.
    only_near: bool,
}

impl<'a> Search<'a> {
    /// Returns the source files that may use the symbol, and the docs that mention it.
    fn run(&self) -> (Vec<Candidate>, Vec<usize>) {
        let is_prose = |mention: &&Mention| self.index.kind(mention.file) == FileKind::Prose;
        let (prose, code): (Vec<_>, Vec<_>) = self.mentions().into_iter().partition(is_prose);
        let mut code = code
            .into_iter()
            .filter_map(|mention| self.candidate(mention))
            .collect_vec();
        code.sort_by_key(|candidate| std::cmp::Reverse((candidate.is_likely, candidate.closeness)));
        (code, prose.iter().map(|mention| mention.file).collect())
    }

    fn mentions(&self) -> Vec<&'a Mention> {
        let name = &self.symbol.name;
        if !self.only_near && !self.symbol.is_local {
            return self.index.mentions(name).iter().collect();
        }
        let near = if self.symbol.is_local {
            &[]
        } else {
            self.index.mentions(module_name(self.path))
        };
        let files = near
            .iter()
            .take(MAX_NEAR_FILES)
            .map(|mention| mention.file)
            .chain(self.own_file)
            .unique();
        files
            .filter_map(|file| self.index.mention(name, file))
            .collect()
    }

    /// Scores a file that mentions the symbol. `None` if it is not worth reading.
    fn candidate(&self, mention: &Mention) -> Option<Candidate> {
        let file = mention.file;
        let symbol = self.symbol;
        let is_own_file = self.own_file == Some(file);
        let module = self.index.mention(module_name(self.path), file);
        let names_owner = symbol
            .owner
            .as_ref()
            .is_some_and(|owner| self.index.mention(owner, file).is_some());
        let is_neighbour =
            self.is_own_repo && folder_of(self.index.path(file)) == folder_of(self.path);
        // Inside a package, a file that is named after its class is used by that name, without an import.
        let is_class_file = module_name(self.path).starts_with(char::is_uppercase);
        let uses_module = module.is_some_and(|module| module.imports || is_class_file)
            || is_neighbour && self.kind.shares_folder();
        let signs = [
            (is_own_file, 3),
            (names_owner, 2),
            (uses_module, 1),
            (module.is_some(), 1),
            (is_neighbour, 1),
        ];
        let closeness = signs
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, weight)| weight)
            .sum();

        let links = self.kind.links_with(self.index.kind(file));
        let has_distinctive_name = is_distinctive(&symbol.name);
        let is_related = is_own_file || uses_module || names_owner;
        let is_shadowed = mention.defines && !is_own_file && !names_owner;
        let is_likely = match symbol.kind {
            Kind::Literal => true,
            _ if self.kind == FileKind::Data => has_distinctive_name && !is_shadowed,
            _ if !links || is_shadowed => false,
            Kind::Value if symbol.owner.is_some() && !has_distinctive_name => {
                is_own_file || names_owner
            }
            _ => {
                is_related
                    || self.is_unique
                        && (has_distinctive_name
                            || self.is_own_repo
                                && symbol.owner.is_none()
                                && symbol.kind != Kind::Value)
            }
        };
        // In Go, a type that implements an interface does not mention the interface.
        let may_implement = links
            && has_distinctive_name
            && symbol.owner.is_some()
            && symbol.alteration == Alteration::Signature;
        let is_worth_reading = (links || has_distinctive_name || is_likely)
            && (mention.uses || (names_owner || may_implement) && !is_own_file);
        is_worth_reading.then_some(Candidate {
            file,
            closeness,
            is_likely,
            is_own_file,
        })
    }
}
