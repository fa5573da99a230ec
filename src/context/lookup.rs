//! Looks up callers, definitions, importers and docs. They share one search of the tree and one reading of its results.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    callers::{self, Caller},
    changed::ChangedFile,
    definitions,
    impact::{self, Impact, Repository},
    importers,
    notes::{Note, Notes},
    read_files::ReadFiles,
};
use crate::{
    git::{GitError, Tree},
    symbols::{Alteration, Index, Source, is_distinctive},
};

const MAX_FILES_READ: usize = 600;
const DOCS_PER_SYMBOL: usize = 3;

#[derive(Default)]
pub struct Found {
    pub callers: Vec<Caller>,
    pub notes: Notes,
    pub dependencies: HashMap<String, Vec<String>>,
}

/// Looks up the changed symbols and the called names in the head of the change.
pub fn in_head(head: &Tree, changed: &[ChangedFile]) -> Result<Found, GitError> {
    let words = changed
        .iter()
        .flat_map(|changed| impact::words_for(changed).chain(changed.called.iter().copied()));
    let index = Index::build(head, words)?;
    let impacts = impact::impacts(&index, changed, Repository::Own);
    let wanted = definitions::wanted(&index, changed);

    let already_read: HashMap<&str, &Source> = changed
        .iter()
        .filter_map(|changed| changed.source)
        .map(|source| (&*source.path, source))
        .collect();
    let lists = impacts.iter().flat_map(|impact| {
        [
            callers::files_to_read(impact),
            docs_to_read(impact).to_vec(),
        ]
    });
    let files = round_robin(lists.chain(wanted.iter().map(definitions::Wanted::files)));
    let (held, missing): (Vec<usize>, Vec<usize>) =
        files.partition(|file| already_read.contains_key(index.path(*file)));
    let read = index.read(&missing[..missing.len().min(MAX_FILES_READ)])?;
    let read_files = ReadFiles::new(
        &index,
        held.iter()
            .map(|file| already_read[index.path(*file)])
            .chain(&read)
            .collect(),
    );

    let mut notes = Notes::default();
    let callers = callers::choose(&read_files, &impacts, changed, None, &mut notes);
    definitions::add_notes(&read_files, &wanted, &mut notes);
    importers::add_notes(&index, changed, &mut notes);
    add_docs(&read_files, &impacts, &mut notes);
    Ok(Found {
        callers,
        notes,
        dependencies: impact::dependencies(&index, &impacts),
    })
}

/// Looks in another repository for uses of removed symbols and changed signatures.
///
/// To save room in the prompt, only likely uses are shown.
pub fn in_other_repo(name: &str, tree: &Tree, changed: &[ChangedFile]) -> Result<Notes, GitError> {
    let breaks = |changed: &&ChangedFile| {
        changed
            .symbols
            .iter()
            .any(|symbol| symbol.alteration <= Alteration::Signature)
    };
    let index = Index::build(
        tree,
        changed.iter().filter(breaks).flat_map(impact::words_for),
    )?;
    let mut impacts = impact::impacts(&index, changed, Repository::Other);
    impacts.retain(|impact| impact.symbol.alteration <= Alteration::Signature);
    for impact in &mut impacts {
        impact.code.retain(|candidate| candidate.is_likely);
    }
    let files: Vec<usize> = round_robin(impacts.iter().map(callers::files_to_read))
        .take(MAX_FILES_READ)
        .collect();
    let read = index.read(&files)?;
    let mut notes = Notes::default();
    callers::choose(
        &ReadFiles::new(&index, read.iter().collect()),
        &impacts,
        &[],
        Some(name),
        &mut notes,
    );
    Ok(notes)
}

/// The first of every list, then the second of every list, and so on, without repeats.
fn round_robin(lists: impl Iterator<Item = Vec<usize>>) -> impl Iterator<Item = usize> {
    lists
        .flat_map(|list| list.into_iter().enumerate())
        .sorted_by_key(|(rank, _)| *rank)
        .map(|(_, file)| file)
        .unique()
}

/// The docs that mention a symbol. Its name must be distinctive, because a common word is rarely about the code.
fn docs_to_read<'a>(impact: &'a Impact) -> &'a [usize] {
    let is_wanted =
        impact.symbol.alteration != Alteration::Added && is_distinctive(&impact.symbol.name);
    if !is_wanted {
        return &[];
    }
    &impact.prose[..impact.prose.len().min(DOCS_PER_SYMBOL)]
}

fn add_docs(read_files: &ReadFiles, impacts: &[Impact], notes: &mut Notes) {
    for impact in impacts {
        let name = &impact.symbol.name;
        let rows = docs_to_read(impact)
            .iter()
            .filter_map(|file| Some((read_files.source(*file)?, read_files.uses(*file, name))));
        let mut rows = rows.flat_map(|(page, uses)| {
            uses.iter().take(2).map(move |found| {
                format!("{}:{}: {}", page.path, found.line, page.excerpt(found.line))
            })
        });
        let text = rows.join("\n");
        if !text.is_empty() {
            let note = Note::new("docs", &format!("Some docs that name `{name}`"), &text);
            notes.add(Some(&impact.changed.file.path), note.about(name));
        }
    }
}
