//! Which files may use a changed symbol, judged from the words that they hold, before any is parsed.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::changed::Changed;
use crate::symbols::{
    Alteration, FileKind, Index, Kind, Mention, Symbol, folder_of, is_distinctive, module_name,
};

/// When more files than this change one name, each is looked for only near its own module. Time stays linear so.
const MAX_NAMESAKES: usize = 8;
const MAX_NEAR_FILES: usize = 50;

pub struct Reach<'a> {
    pub changed: &'a Changed<'a>,
    pub symbol: &'a Symbol,
    /// Where the change defines a removed symbol anew.
    pub moved_to: Option<&'a str>,
    /// No other file seems to define the name.
    pub is_unique: bool,
    /// The closest first.
    pub code: Vec<Candidate>,
    pub prose: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub file: usize,
    /// How strong the signs are that the file knows the symbol's module.
    pub closeness: u8,
    /// Whether the name, in this file, probably means this symbol.
    pub is_likely: bool,
    pub is_home: bool,
}

/// The words that `reaches` asks the index about.
pub fn words_for<'a>(changed: &'a Changed) -> impl Iterator<Item = &'a str> {
    let names = changed
        .symbols
        .iter()
        .flat_map(|symbol| [Some(symbol.name.as_str()), symbol.owner.as_deref()]);
    names.flatten().chain(changed.file.paths().map(module_name))
}

/// The gravest symbols first. In another repository, `is_own_repo` is false and paths say nothing.
pub fn reaches<'a>(index: &Index, changed: &'a [Changed], is_own_repo: bool) -> Vec<Reach<'a>> {
    let symbols = || {
        changed
            .iter()
            .flat_map(|changed| changed.symbols.iter().map(move |symbol| (changed, symbol)))
    };
    let namesakes = symbols().counts_by(|(_, symbol)| symbol.name.as_str());
    let count_definers = |name| {
        index
            .mentions(name)
            .iter()
            .filter(|mention| mention.defines)
            .count()
    };
    let definers: HashMap<&str, usize> = namesakes
        .keys()
        .map(|name| (*name, count_definers(name)))
        .collect();
    let added = symbols().filter(|(_, symbol)| symbol.alteration == Alteration::Added);
    let arrivals: HashMap<_, _> = added
        .map(|(to, symbol)| ((&symbol.owner, &symbol.name), to.file.path.as_str()))
        .collect();

    let reach = |(changed, symbol): (&'a Changed, &'a Symbol)| {
        let (name, path) = (symbol.name.as_str(), changed.file.old_path());
        let home = index.file(&changed.file.path).filter(|_| is_own_repo);
        let is_removed = symbol.alteration == Alteration::Removed;
        let moved_to = arrivals
            .get(&(&symbol.owner, &symbol.name))
            .copied()
            .filter(|_| is_removed);
        let defined_at_home = home
            .and_then(|home| index.mention(name, home))
            .is_some_and(|mention| mention.defines);
        let is_unique = definers[name]
            <= usize::from(if is_removed {
                moved_to.is_some()
            } else {
                defined_at_home
            });
        let search = Search {
            index,
            path,
            kind: FileKind::of(path),
            symbol,
            home,
            is_own_repo,
            is_unique,
        };
        let (code, prose) = search.run(namesakes[name] > MAX_NAMESAKES);
        Reach {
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
        .map(reach)
        .collect()
}

/// For each file, the other changed files whose symbols it probably uses.
pub fn dependencies(index: &Index, reaches: &[Reach]) -> HashMap<String, Vec<String>> {
    let mut pairs = HashSet::new();
    for reach in reaches {
        let users = reach
            .code
            .iter()
            .filter(|candidate| candidate.is_likely && !candidate.is_home);
        pairs.extend(users.map(|user| (user.file, reach.changed.file.path.as_str())));
    }
    pairs
        .into_iter()
        .sorted()
        .map(|(user, used)| (index.path(user).to_owned(), used.to_owned()))
        .into_group_map()
}

struct Search<'a> {
    index: &'a Index,
    path: &'a str,
    kind: FileKind,
    symbol: &'a Symbol,
    home: Option<usize>,
    is_own_repo: bool,
    is_unique: bool,
}

impl<'a> Search<'a> {
    fn run(&self, only_near: bool) -> (Vec<Candidate>, Vec<usize>) {
        let is_prose = |mention: &&Mention| self.index.kind(mention.file) == FileKind::Prose;
        let (prose, code): (Vec<_>, Vec<_>) =
            self.mentions(only_near).into_iter().partition(is_prose);
        let mut code = code
            .into_iter()
            .filter_map(|mention| self.judge(mention))
            .collect_vec();
        code.sort_by_key(|candidate| std::cmp::Reverse((candidate.is_likely, candidate.closeness)));
        (code, prose.iter().map(|mention| mention.file).collect())
    }

    fn mentions(&self, only_near: bool) -> Vec<&'a Mention> {
        let name = &self.symbol.name;
        if !only_near && !self.symbol.is_local {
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
            .chain(self.home)
            .unique();
        files
            .filter_map(|file| self.index.mention(name, file))
            .collect()
    }

    fn judge(&self, mention: &Mention) -> Option<Candidate> {
        let (file, symbol) = (mention.file, self.symbol);
        let is_home = self.home == Some(file);
        let module = self.index.mention(module_name(self.path), file);
        let names_owner = symbol
            .owner
            .as_ref()
            .is_some_and(|owner| self.index.mention(owner, file).is_some());
        let is_neighbour =
            self.is_own_repo && folder_of(self.index.path(file)) == folder_of(self.path);
        // A file that is named after its class is known by that name, with no import inside a package.
        let is_class_file = module_name(self.path).starts_with(char::is_uppercase);
        let knows_module = module.is_some_and(|module| module.imports || is_class_file)
            || is_neighbour && self.kind.shares_folder();
        let signs = [
            (is_home, 3),
            (names_owner, 2),
            (knows_module, 1),
            (module.is_some(), 1),
            (is_neighbour, 1),
        ];
        let closeness = signs
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, weight)| weight)
            .sum();

        let links = self.kind.links_with(self.index.kind(file));
        let is_telling = is_distinctive(&symbol.name);
        let is_related = is_home || knows_module || names_owner;
        let is_shadowed = mention.defines && !is_home && !names_owner;
        let is_likely = match symbol.kind {
            Kind::Literal => true,
            _ if self.kind == FileKind::Data => is_telling && !is_shadowed,
            _ if !links || is_shadowed => false,
            Kind::Value if symbol.owner.is_some() && !is_telling => is_home || names_owner,
            _ => {
                is_related
                    || self.is_unique
                        && (is_telling
                            || self.is_own_repo
                                && symbol.owner.is_none()
                                && symbol.kind != Kind::Value)
            }
        };
        // In Go, what implements an interface does not name it.
        let may_implement = links
            && is_telling
            && symbol.owner.is_some()
            && symbol.alteration == Alteration::Signature;
        let is_worth_reading = (links || is_telling || is_likely)
            && (mention.uses || (names_owner || may_implement) && !is_home);
        is_worth_reading.then_some(Candidate {
            file,
            closeness,
            is_likely,
            is_home,
        })
    }
}
