//! Finds the symbols that a change to one file removes, renames, alters or adds.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{
    arity::Arity,
    definition::{Definition, Kind},
    lexical::{is_distinctive, is_word_char},
    source::Source,
};
use crate::change::{FileChange, Line, LineKind, Status};

const CONSTRUCTORS: [&str; 4] = ["__init__", "initialize", "constructor", "__construct"];
const MAX_LITERALS: usize = 20;

/// How a symbol changed. The variants are ordered from most to least likely to break a caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alteration {
    Removed,
    Signature,
    Body,
    Added,
}

/// A symbol that the change alters.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name that callers use. For a constructor it is the class's name.
    pub name: String,
    pub owner: Option<String>,
    pub kind: Kind,
    pub alteration: Alteration,
    pub renamed_to: Option<String>,
    pub is_local: bool,
    /// The arity of each overload before the change.
    old_arities: Vec<Arity>,
    new_arities: Vec<Arity>,
}

impl Symbol {
    /// Whether a call with this many arguments was valid before the change, and no longer is.
    pub fn breaks_call_with(&self, arguments: usize) -> bool {
        let fits = |arities: &[Arity]| arities.iter().any(|arity| arity.accepts(arguments));
        fits(&self.old_arities) && !self.new_arities.is_empty() && !fits(&self.new_arities)
    }

    /// Whether no old overload accepted this many arguments, so that such a call must be to another function.
    pub fn never_took(&self, arguments: usize) -> bool {
        !self.old_arities.is_empty()
            && !self
                .old_arities
                .iter()
                .any(|arity| arity.accepts(arguments))
    }

    fn of(
        definition: &Definition,
        alteration: Alteration,
        old: &[&Definition],
        new: &[&Definition],
    ) -> Self {
        let arities = |overloads: &[&Definition]| {
            overloads
                .iter()
                .filter_map(|overload| overload.arity)
                .collect()
        };
        let class = definition
            .owner
            .as_ref()
            .filter(|_| CONSTRUCTORS.contains(&definition.name.as_str()));
        let is_constructor = class.is_some() || definition.owner.as_ref() == Some(&definition.name);
        Self {
            name: class.unwrap_or(&definition.name).clone(),
            owner: definition.owner.clone().filter(|_| !is_constructor),
            kind: definition.kind,
            alteration: match alteration {
                Alteration::Removed if is_constructor => Alteration::Signature,
                other => other,
            },
            renamed_to: None,
            is_local: definition.is_local,
            old_arities: arities(old),
            new_arities: arities(new),
        }
    }
}

/// The owner and the name.
type Key<'a> = (Option<&'a str>, &'a str);
type Overloads<'a> = BTreeMap<Key<'a>, Vec<&'a Definition>>;

/// The symbols that the change to a file alters, each once, in the order of `Alteration`.
pub fn altered_symbols(
    file: &FileChange,
    old: Option<&Source>,
    new: Option<&Source>,
) -> Vec<Symbol> {
    if new.is_none() && file.status != Status::Deleted {
        return Vec::new();
    }
    let after = overloads(new);
    // Most edits are inside a function body. Then both sides have the same definitions, so the old one is not parsed.
    let before = if new.is_some_and(|new| stays_in_bodies(file, new)) {
        after.clone()
    } else {
        overloads(old)
    };
    let mut symbols = compare(&before, &after, &edited_definitions(file, new));
    if new.is_some_and(|new| !new.outline().is_exact) {
        // A guessed definition has no owner, so the old one with an owner would wrongly count as removed.
        let guessed: BTreeSet<&str> = after
            .keys()
            .filter(|(owner, _)| owner.is_none())
            .map(|(_, name)| *name)
            .collect();
        for symbol in symbols.iter_mut().filter(|symbol| {
            symbol.alteration == Alteration::Removed && guessed.contains(&*symbol.name)
        }) {
            symbol.alteration = Alteration::Body;
        }
    }
    symbols.extend(removed_literals(file, new));
    symbols.retain(|symbol| {
        symbol.name.len() > 1 && !(symbol.name.starts_with("__") && symbol.name.ends_with("__"))
    });
    symbols.sort_by_key(|symbol| (symbol.alteration, symbol.kind == Kind::Type));
    symbols
        .into_iter()
        .unique_by(|symbol| (symbol.owner.clone(), symbol.name.clone()))
        .collect()
}

fn compare(before: &Overloads, after: &Overloads, edited: &BTreeSet<Key>) -> Vec<Symbol> {
    let added: Vec<&Definition> = after
        .iter()
        .filter(|(key, _)| !before.contains_key(key))
        .map(|(_, overloads)| overloads[0])
        .collect();
    let by_shape = added
        .iter()
        .map(|definition| (shape(definition), &definition.name))
        .into_group_map();
    // A new field, variant or abstract method affects the code that builds, matches or implements the type.
    let members = added
        .iter()
        .filter(|member| member.kind == Kind::Value || !member.has_body);
    let extended_types: BTreeSet<&str> = members
        .filter_map(|member| member.owner.as_deref())
        .collect();

    let mut symbols = added
        .iter()
        .map(|definition| Symbol::of(definition, Alteration::Added, &[], &[]))
        .collect_vec();
    for (key, was) in before {
        let now = after.get(key).map_or(&[][..], Vec::as_slice);
        let signatures: BTreeSet<&str> = now
            .iter()
            .map(|overload| overload.signature.as_str())
            .collect();
        if now.is_empty() {
            let renamed_to = by_shape
                .get(&shape(was[0]))
                .filter(|names| names.len() == 1)
                .map(|names| names[0].clone());
            symbols.push(Symbol {
                renamed_to,
                ..Symbol::of(was[0], Alteration::Removed, was, now)
            });
        } else if let Some(lost) = was
            .iter()
            .find(|overload| !signatures.contains(overload.signature.as_str()))
        {
            symbols.push(Symbol::of(lost, Alteration::Signature, was, now));
        } else if edited.contains(key) || extended_types.contains(key.1) {
            symbols.push(Symbol::of(was[0], Alteration::Body, was, now));
        }
    }
    symbols
}

fn overloads(source: Option<&Source>) -> Overloads<'_> {
    let mut grouped = Overloads::new();
    for definition in source
        .iter()
        .flat_map(|source| &source.outline().definitions)
    {
        grouped
            .entry((definition.owner.as_deref(), &definition.name))
            .or_default()
            .push(definition);
    }
    grouped
}

/// A definition's owner and its signature without the name. Equal shapes suggest a rename.
fn shape(definition: &Definition) -> (Option<&str>, String) {
    (
        definition.owner.as_deref(),
        definition.signature.replace(&definition.name, ""),
    )
}

fn edits(file: &FileChange) -> impl Iterator<Item = &Line> {
    file.lines()
        .filter(|line| line.kind != LineKind::Context && !line.text.trim().is_empty())
}

/// For each line, the innermost definition around it that other files can name.
fn definitions_by_line(source: &Source) -> Vec<Option<&Definition>> {
    let mut by_line = Vec::new();
    for definition in source
        .outline()
        .definitions
        .iter()
        .filter(|definition| !definition.is_local)
    {
        let first = definition.first_line as usize;
        let last = definition.last_line as usize;
        by_line.resize(by_line.len().max(last + 1), None);
        by_line[first.min(last)..=last].fill(Some(definition));
    }
    by_line
}

/// The line of the new text that an edit belongs to. For a removed line, it is the line before the removal.
fn new_line_of(line: &Line) -> usize {
    (line.new as usize).saturating_sub(usize::from(line.kind == LineKind::Removed))
}

fn edited_definitions<'a>(file: &FileChange, new: Option<&'a Source>) -> BTreeSet<Key<'a>> {
    let by_line = new.map(definitions_by_line).unwrap_or_default();
    let edited = edits(file).filter_map(|line| *by_line.get(new_line_of(line))?);
    edited
        .filter(|edited| edited.kind != Kind::Type)
        .map(|edited| (edited.owner.as_deref(), &*edited.name))
        .collect()
}

/// Whether every edit is inside the body of a function.
fn stays_in_bodies(file: &FileChange, new: &Source) -> bool {
    let by_line = definitions_by_line(new);
    let indent = |text: &str| text.len() - text.trim_start().len();
    let is_in_body = |line: &Line| {
        let function = by_line
            .get(new_line_of(line))
            .copied()
            .flatten()
            .filter(|around| around.kind == Kind::Function)?;
        let header = new.raw_line(function.line)?;
        let is_whole_header = header.trim_end().ends_with([':', '{'])
            && header.matches('(').count() == header.matches(')').count();
        (is_whole_header
            && new_line_of(line) >= function.line as usize
            && indent(&line.text) > indent(header))
        .then_some(())
    };
    let has_inner_functions = new
        .outline()
        .definitions
        .iter()
        .any(|definition| definition.is_local);
    new.outline().is_exact
        && !has_inner_functions
        && edits(file).all(|line| is_in_body(line).is_some())
}

/// The routes, flags and names of environment variables that the change removes from the file.
fn removed_literals(file: &FileChange, new: Option<&Source>) -> Vec<Symbol> {
    let quoted = file
        .removed()
        .flat_map(|line| line.text.split(['"', '\'', '`']).skip(1).step_by(2));
    let keys = file
        .removed()
        .map(|line| line.text.trim())
        .filter(|key| key.starts_with('/') && key.ends_with(':'));
    let literals = quoted
        .chain(keys)
        .filter_map(interface_name_in)
        .unique()
        .take(MAX_LITERALS);
    let is_kept = |literal: &str| {
        let ends_there =
            |text: &str, at: usize| !text[at + literal.len()..].starts_with(is_word_char);
        new.is_some_and(|new| {
            new.text
                .match_indices(literal)
                .any(|(at, _)| ends_there(&new.text, at))
        })
    };
    let described = |name: &str| Definition {
        name: name.to_owned(),
        kind: Kind::Literal,
        ..Definition::default()
    };
    literals
        .filter(|literal| !is_kept(literal))
        .map(|name| Symbol::of(&described(name), Alteration::Removed, &[], &[]))
        .collect()
}

/// The route, flag or environment variable that a literal names. A route is cut before its first parameter.
fn interface_name_in(literal: &str) -> Option<&str> {
    let fixed = literal
        .split(['{', ':', '<', '?', '$'])
        .next()?
        .trim_end_matches('/');
    let is_plain = fixed
        .chars()
        .all(|character| is_word_char(character) || "/-.".contains(character));
    let is_variable = fixed
        .chars()
        .all(|character| character.is_ascii_uppercase() || character == '_');
    (is_plain
        && is_distinctive(fixed)
        && (is_variable || fixed.starts_with('/') || fixed.starts_with("--")))
    .then_some(fixed)
}
