//! Ranks the uses of changed symbols, and chooses those to show.

use std::{cmp::Reverse, collections::HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::{
    changed::ChangedFile,
    impact::{Candidate, Impact},
    notes::{Note, Notes},
    read_files::ReadFiles,
};
use crate::symbols::{Alteration, FileKind, Kind, Role, Source, Use, is_distinctive, is_import};

const MAX_CALLERS: usize = 300;
const MAX_PER_SYMBOL: usize = 50;
const MAX_DOUBTFUL_PER_SYMBOL: usize = 25;
const MAX_PER_EDITED_BODY: usize = 4;
/// Uses that are doubtful, or of an edited body, fill the list only up to this, plus one for each changed file.
const USUAL_CALLERS: usize = 35;
/// A removed or altered symbol shows at least this many uses, even if all are doubtful.
const MIN_PER_SYMBOL: usize = 5;

/// A line that uses a changed symbol.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Caller {
    pub symbol: String,
    pub file: String,
    pub line: u32,
    pub defined_in: String,
    pub looks_broken: bool,
    pub text: String,
}

/// Why a use matters. The most important sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    /// The symbol was removed, or the call no longer fits its signature.
    Broken,
    /// The symbol was moved or altered, and the use may still work.
    Affected,
    /// The name may refer to another symbol here.
    Doubtful,
    /// Only the symbol's body changed.
    BodyEdited,
}

struct Site<'a> {
    source: &'a Source,
    line: u32,
    concern: Concern,
}

/// The files to parse for uses of a symbol, as positions in the index.
pub fn files_to_read(impact: &Impact) -> Vec<usize> {
    let count = match impact.symbol.alteration {
        Alteration::Removed | Alteration::Signature => MAX_PER_SYMBOL,
        Alteration::Body => MAX_PER_EDITED_BODY,
        Alteration::Added => 0,
    };
    plausible(impact)
        .take(count)
        .map(|candidate| candidate.file)
        .collect()
}

fn plausible<'a>(impact: &'a Impact) -> impl Iterator<Item = &'a Candidate> {
    let alteration = impact.symbol.alteration;
    impact.code.iter().filter(move |candidate| {
        alteration <= Alteration::Signature || alteration == Alteration::Body && candidate.is_likely
    })
}

/// Adds a note for each symbol, and returns the callers that the notes show. `repo` names another repository.
pub fn choose(
    read_files: &ReadFiles,
    impacts: &[Impact],
    changed: &[ChangedFile],
    repo: Option<&str>,
    notes: &mut Notes,
) -> Vec<Caller> {
    let added = changed
        .iter()
        .map(|changed| (changed.file.path.as_str(), changed.added_lines.as_slice()))
        .collect();
    let sites: Vec<Vec<Site>> = impacts
        .iter()
        .map(|impact| sites_of(impact, read_files, &added))
        .collect();
    let quotas = quotas(&sites, USUAL_CALLERS + changed.len());
    let mut callers = Vec::new();
    let mut unshown: Vec<&Impact> = Vec::new();
    for ((impact, sites), quota) in impacts.iter().zip(&sites).zip(quotas) {
        let unread = plausible(impact)
            .filter(|candidate| read_files.source(candidate.file).is_none())
            .count();
        let shown: Vec<Caller> = sites[..quota]
            .iter()
            .map(|site| caller(impact, site))
            .collect();
        if !shown.is_empty() {
            let text = list(&shown, sites.len() - quota, unread);
            let note = Note::new(note_source(repo), &title(impact, repo), &text);
            notes.add(
                Some(&impact.changed.file.path),
                note.about(&impact.symbol.name),
            );
        } else if sites.len() + unread > 0 {
            unshown.push(impact);
        }
        callers.extend(shown);
    }
    note_unshown(&unshown, repo, notes);
    callers.sort_by_key(|caller| !caller.looks_broken);
    callers
}

/// The uses of a symbol that are worth showing, the most important first.
fn sites_of<'a>(
    impact: &Impact,
    read_files: &ReadFiles<'a>,
    added: &HashMap<&str, &[u32]>,
) -> Vec<Site<'a>> {
    let mut sites = Vec::new();
    for candidate in plausible(impact) {
        let Some(source) = read_files.source(candidate.file) else {
            continue;
        };
        let added = added.get(source.path.as_str()).copied().unwrap_or_default();
        for (rank, found) in read_files
            .uses(candidate.file, &impact.symbol.name)
            .iter()
            .enumerate()
        {
            let Some(concern) = concern(impact, candidate, found, source) else {
                continue;
            };
            // An added line is in the diff already, and was written with the change in mind.
            if concern == Concern::Broken || added.binary_search(&found.line).is_err() {
                // Take ten uses from each file at a time, so that one file cannot fill the list.
                let order = (
                    concern,
                    found.role > Role::Reference,
                    rank / 10,
                    found.role,
                    Reverse(candidate.closeness),
                );
                sites.push((
                    order,
                    Site {
                        source,
                        line: found.line,
                        concern,
                    },
                ));
            }
        }
    }
    sites
        .into_iter()
        .sorted_by_key(|(order, _)| *order)
        .map(|(_, site)| site)
        .collect()
}

/// Classifies a use. `None` if it is not worth showing.
fn concern(
    impact: &Impact,
    candidate: &Candidate,
    found: &Use,
    source: &Source,
) -> Option<Concern> {
    let symbol = impact.symbol;
    let is_likely = candidate.is_likely && fits(impact, found, source);
    let is_removed = symbol.alteration == Alteration::Removed;
    let is_named_in_text =
        symbol.kind == Kind::Literal || FileKind::of(&impact.changed.file.path) == FileKind::Data;
    let has_distinctive_name = is_distinctive(&symbol.name);
    let has_distinctive_form = has_distinctive_name
        || found.role == Role::Call
        || symbol.kind != Kind::Value && found.is_member;
    // Types are unknown here, so `x.write()` may call a method of any class.
    let is_ambiguous = !impact.is_unique && symbol.owner.is_some() && !has_distinctive_name;
    match found.role {
        Role::Comment => None,
        _ if symbol.alteration == Alteration::Body => {
            (is_likely && found.role <= Role::Reference).then_some(Concern::BodyEdited)
        }
        _ if is_named_in_text => Some(Concern::Doubtful).filter(|_| !candidate.is_own_file),
        // Mocks, reflection and templates name code in strings.
        Role::Text => (is_removed && has_distinctive_name).then_some(Concern::Doubtful),
        // An override, or a prototype.
        Role::Definition => (!candidate.is_own_file
            && (candidate.is_likely || has_distinctive_name && symbol.owner.is_some()))
        .then_some(Concern::Doubtful),
        _ if !is_likely => {
            (candidate.is_likely || has_distinctive_form).then_some(Concern::Doubtful)
        }
        _ if is_ambiguous && is_removed => Some(Concern::Affected),
        _ if is_removed && impact.moved_to.is_none() => Some(Concern::Broken),
        _ if found
            .arguments
            .is_some_and(|count| symbol.breaks_call_with(count)) =>
        {
            Some(Concern::Broken)
        }
        _ => Some(Concern::Affected),
    }
}

/// Whether the syntax of a use fits this symbol, for example in its number of arguments.
fn fits(impact: &Impact, found: &Use, source: &Source) -> bool {
    let symbol = impact.symbol;
    if impact.is_unique && is_distinctive(&symbol.name) {
        return true;
    }
    let is_imported = || source.raw_line(found.line).is_some_and(is_import);
    match symbol.kind {
        Kind::Function if found.role == Role::Call => !found
            .arguments
            .is_some_and(|count| symbol.never_took(count)),
        Kind::Function => found.is_member || is_distinctive(&symbol.name) || is_imported(),
        Kind::Value => {
            symbol.owner.is_none() || found.is_member || symbol.name.starts_with(char::is_uppercase)
        }
        Kind::Type | Kind::Literal => true,
    }
}

/// How many sites to show for each symbol. Within a concern, they are given out round-robin.
fn quotas(sites: &[Vec<Site>], usual: usize) -> Vec<usize> {
    let ranked = sites.iter().enumerate().flat_map(|(symbol, sites)| {
        sites
            .iter()
            .take(MAX_PER_SYMBOL)
            .enumerate()
            .map(move |(rank, site)| (site.concern, rank, symbol))
    });
    let mut quotas = vec![0; sites.len()];
    let mut total = 0;
    for (concern, rank, symbol) in ranked.sorted() {
        let is_shown = match concern {
            Concern::Broken | Concern::Affected => true,
            Concern::Doubtful => {
                total < usual && rank < MAX_DOUBTFUL_PER_SYMBOL || rank < MIN_PER_SYMBOL
            }
            Concern::BodyEdited => total < usual && rank < MAX_PER_EDITED_BODY,
        };
        if is_shown && total < MAX_CALLERS {
            quotas[symbol] += 1;
            total += 1;
        }
    }
    quotas
}

fn caller(impact: &Impact, site: &Site) -> Caller {
    Caller {
        symbol: impact.symbol.name.clone(),
        file: site.source.path.clone(),
        line: site.line,
        defined_in: impact.changed.file.path.clone(),
        looks_broken: site.concern == Concern::Broken,
        text: site.source.excerpt(site.line),
    }
}

fn title(impact: &Impact, repo: Option<&str>) -> String {
    let symbol = impact.symbol;
    let path = &impact.changed.file.path;
    let what = match (symbol.alteration, impact.moved_to, &symbol.renamed_to) {
        (Alteration::Removed, Some(to), _) => format!("which moved from {path} to {to}"),
        (Alteration::Removed, _, Some(name)) => {
            format!("which was removed from {path}, perhaps renamed to `{name}`")
        }
        (Alteration::Removed, ..) => format!("which was removed from {path}"),
        (Alteration::Signature, ..) => format!("whose signature changed in {path}"),
        (Alteration::Body | Alteration::Added, ..) => format!("which was edited in {path}"),
    };
    let owner = symbol
        .owner
        .as_ref()
        .map(|owner| format!("{owner}."))
        .unwrap_or_default();
    let caveat = if impact.is_unique {
        ""
    } else {
        " (the name is not unique, so some may mean another)"
    };
    format!(
        "Uses{} of `{owner}{}`, {what}{caveat}",
        in_repo(repo),
        symbol.name
    )
}

fn note_source(repo: Option<&str>) -> &'static str {
    if repo.is_some() {
        "contracts"
    } else {
        "callers"
    }
}

fn in_repo(repo: Option<&str>) -> String {
    repo.map(|name| format!(" in the repository {name}"))
        .unwrap_or_default()
}

fn list(shown: &[Caller], more_uses: usize, more_files: usize) -> String {
    let row = |caller: &Caller| {
        let mark = if caller.looks_broken {
            " (looks broken)"
        } else {
            ""
        };
        format!("{}:{}{mark}: {}", caller.file, caller.line, caller.text)
    };
    let cut = [
        (more_uses, "more uses"),
        (more_files, "more files that hold the name"),
    ];
    let cut = cut
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .join(" and ");
    shown
        .iter()
        .map(row)
        .chain((!cut.is_empty()).then(|| format!("[cut: {cut}]")))
        .join("\n")
}

/// Adds notes that name the symbols whose uses were all cut. Otherwise an agent would assume that they are unused.
fn note_unshown(unshown: &[&Impact], repo: Option<&str>, notes: &mut Notes) {
    const MAX_NAMES: usize = 10;
    for (path, impacts) in unshown
        .iter()
        .into_group_map_by(|impact| &impact.changed.file.path)
    {
        let names = impacts
            .iter()
            .take(MAX_NAMES)
            .map(|impact| &impact.symbol.name)
            .join(", ");
        let more = if impacts.len() > MAX_NAMES {
            " and more"
        } else {
            ""
        };
        notes.add(
            Some(path),
            Note::new(
                note_source(repo),
                &format!("Other uses{} of {path}", in_repo(repo)),
                &format!("[cut: those of {names}{more}]"),
            ),
        );
    }
}
