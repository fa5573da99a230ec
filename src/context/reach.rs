//! Which files may use a changed symbol, judged from the words that they hold, before any is parsed.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::changed::Changed;
use crate::symbols::{Alteration, FileKind, Index, Kind, Mention, Symbol, folder_of, is_distinctive, module_name};

/// When more files than this change one name, each is looked for only near its own module. Time stays linear so.
const MAX_NAMESAKES: usize = 8;
const MAX_NEAR_FILES: usize = 50;

pub struct Reach<'a> {
    pub changed: &'a Changed<'a>,
    pub symbol: &'a Symbol,
    /// Where the change defines a removed symbol anew.
    pub moved_to: Option<&'a str>,
    /// The closest first.
    pub code: Vec<Candidate>,
    pub prose: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub file: usize,
    /// How many signs there are that the file knows the symbol's module.
    pub closeness: u8,
    /// Whether the name, in this file, probably means this symbol.
    pub is_likely: bool,
    pub is_home: bool,
}

/// The words that `reaches` asks the index about.
pub fn words_for<'a>(changed: &'a Changed) -> impl Iterator<Item = &'a str> {
    let names = changed.symbols.iter().flat_map(|symbol| [Some(symbol.name.as_str()), symbol.owner.as_deref()]);
    names.flatten().chain(changed.file.paths().map(module_name))
}

/// The gravest symbols first. In another repository, `is_own_repo` is false and paths say nothing.
pub fn reaches<'a>(index: &Index, changed: &'a [Changed], is_own_repo: bool) -> Vec<Reach<'a>> {
    let symbols = || changed.iter().flat_map(|changed| changed.symbols.iter().map(move |symbol| (changed, symbol)));
    let namesakes = symbols().counts_by(|(_, symbol)| symbol.name.as_str());
    let added = symbols().filter(|(_, symbol)| symbol.alteration == Alteration::Added);
    let arrivals: HashMap<_, _> =
        added.map(|(to, symbol)| ((&symbol.owner, &symbol.name), to.file.path.as_str())).collect();
    let definers: HashMap<&str, usize> = namesakes
        .keys()
        .map(|name| (*name, index.mentions(name).iter().filter(|mention| mention.defines).count()))
        .collect();
    let reach = |(changed, symbol): (&'a Changed, &'a Symbol)| {
        let name = symbol.name.as_str();
        let home = index.file(&changed.file.path).filter(|_| is_own_repo);
        let moved_to =
            arrivals.get(&(&symbol.owner, &symbol.name)).copied().filter(|_| symbol.alteration == Alteration::Removed);
        let defined_at_home = home.and_then(|home| index.mention(name, home)).is_some_and(|mention| mention.defines);
        let is_unique = definers[name] <= usize::from(defined_at_home) + usize::from(moved_to.is_some());
        let search = Search {
            index,
            path: changed.file.old_path(),
            kind: FileKind::of(changed.file.old_path()),
            symbol,
            home,
            is_own_repo,
            is_unique,
        };
        let mentions = search.mentions(namesakes[name] > MAX_NAMESAKES);
        let (prose, code): (Vec<_>, Vec<_>) =
            mentions.into_iter().partition(|mention| index.kind(mention.file) == FileKind::Prose);
        let code = code.into_iter().filter_map(|mention| search.judge(mention));
        let code =
            code.sorted_by_key(|candidate| std::cmp::Reverse((candidate.is_likely, candidate.closeness))).collect();
        Reach { changed, symbol, moved_to, code, prose: prose.iter().map(|mention| mention.file).collect() }
    };
    symbols().sorted_by_key(|(_, symbol)| symbol.alteration).map(reach).collect()
}

/// For each file, the other changed files whose symbols it probably uses.
pub fn dependencies(index: &Index, reaches: &[Reach]) -> HashMap<String, Vec<String>> {
    let mut pairs = HashSet::new();
    for reach in reaches {
        let users = reach.code.iter().filter(|candidate| candidate.is_likely && !candidate.is_home);
        pairs.extend(users.map(|user| (user.file, reach.changed.file.path.as_str())));
    }
    pairs.into_iter().sorted().map(|(user, used)| (index.path(user).to_owned(), used.to_owned())).into_group_map()
}

struct Search<'a> {
    index: &'a Index,
    path: &'a str,
    kind: FileKind,
    symbol: &'a Symbol,
    home: Option<usize>,
    is_own_repo: bool,
    /// No other file seems to define the name.
    is_unique: bool,
}

impl<'a> Search<'a> {
    fn mentions(&self, only_near: bool) -> Vec<&'a Mention> {
        let name = &self.symbol.name;
        if !only_near && !self.symbol.is_local {
            return self.index.mentions(name).iter().collect();
        }
        let near = if self.symbol.is_local { &[] } else { self.index.mentions(module_name(self.path)) };
        let files = near.iter().take(MAX_NEAR_FILES).map(|mention| mention.file).chain(self.home).unique();
        files.filter_map(|file| self.index.mention(name, file)).collect()
    }

    fn judge(&self, mention: &Mention) -> Option<Candidate> {
        let (file, symbol) = (mention.file, self.symbol);
        let is_home = self.home == Some(file);
        let module = self.index.mention(module_name(self.path), file);
        let names_owner = symbol.owner.as_ref().is_some_and(|owner| self.index.mention(owner, file).is_some());
        let is_neighbour = self.is_own_repo && folder_of(self.index.path(file)) == folder_of(self.path);
        let knows_module = module.is_some_and(|module| module.imports) || is_neighbour && self.kind.shares_folder();
        let signs = [
            is_home,
            is_home,
            is_home,
            knows_module,
            names_owner,
            names_owner,
            module.is_some(),
            is_neighbour,
            !mention.defines,
        ];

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
                        && (is_telling || self.is_own_repo && symbol.owner.is_none() && symbol.kind != Kind::Value)
            }
        };
        let is_worth_reading = (links || is_telling || is_likely) && (mention.uses || names_owner && !is_home);
        is_worth_reading.then(|| Candidate {
            file,
            closeness: signs.into_iter().map(u8::from).sum(),
            is_likely,
            is_home,
        })
    }
}
