//! Notes that quote the definitions which the change calls, or stops calling.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    changed::ChangedFile,
    diff_text::row,
    notes::{MAX_QUOTES_PER_FILE, Note, Notes, clipped},
    read_files::ReadFiles,
};
use crate::symbols::{Index, Source, folder_of, is_distinctive, is_import, module_name};

const MAX_LINES: u32 = 25;
const MAX_LINE_BYTES: usize = 200;
/// A name that is defined in more files than this is too ambiguous to look up.
const MAX_DEFINERS: usize = 20;

/// The definitions to look up for one changed file.
pub struct Wanted<'a> {
    changed: &'a ChangedFile<'a>,
    /// Each name, with the file that probably defines it.
    names: Vec<(&'a str, usize)>,
}

impl Wanted<'_> {
    pub fn files(&self) -> Vec<usize> {
        self.names.iter().map(|(_, file)| *file).collect()
    }
}

pub fn wanted<'a>(index: &Index, changed: &'a [ChangedFile]) -> Vec<Wanted<'a>> {
    let definers_of = |name| {
        index
            .mentions(name)
            .iter()
            .filter(|mention| mention.defines)
            .map(|mention| mention.file)
    };
    let names = changed.iter().flat_map(|changed| &changed.called).unique();
    let definers: HashMap<&str, Vec<usize>> = names
        .map(|name| (*name, definers_of(name).collect()))
        .collect();
    let want = |changed: &'a ChangedFile| {
        let source = changed.source?;
        let caller_file = index.file(&changed.file.path)?;
        let imports = source
            .text
            .lines()
            .filter(|line| is_import(line))
            .join("\n");
        let placed = changed.called.iter().filter_map(|name| {
            Some((
                *name,
                definer(index, source, &imports, caller_file, name, &definers[name])?,
            ))
        });
        let names = placed
            .sorted_by_key(|(name, file)| !is_distinctive(name) && *file != caller_file)
            .take(2 * MAX_QUOTES_PER_FILE)
            .collect();
        Some(Wanted { changed, names })
    };
    changed.iter().filter_map(want).collect()
}

/// Chooses the file whose definition of `name` the caller most likely uses. `None` if that is ambiguous.
fn definer(
    index: &Index,
    caller: &Source,
    imports: &str,
    caller_file: usize,
    name: &str,
    definers: &[usize],
) -> Option<usize> {
    if definers.binary_search(&caller_file).is_ok() {
        return Some(caller_file);
    }
    if definers.len() > MAX_DEFINERS {
        return None;
    }
    let linked = definers
        .iter()
        .copied()
        .filter(|file| index.kind(*file).links_with(caller.kind))
        .collect_vec();
    let is_known = |file: &usize| {
        let path = index.path(*file);
        let module = module_name(path);
        caller.kind.shares_folder() && folder_of(path) == folder_of(&caller.path)
            || module == name
            || !module.is_empty() && imports.contains(module)
    };
    let only = linked
        .iter()
        .copied()
        .exactly_one()
        .ok()
        .filter(|_| is_distinctive(name));
    only.or_else(|| linked.iter().copied().filter(is_known).exactly_one().ok())
}

pub fn add_notes(read_files: &ReadFiles, wanted: &[Wanted], notes: &mut Notes) {
    for Wanted { changed, names } in wanted {
        for (name, source) in names
            .iter()
            .filter_map(|(name, file)| Some((name, read_files.source(*file)?)))
        {
            if let Some(rows) = first_rows(source, name, changed) {
                let title = format!("`{name}`, as defined in {}", source.path);
                let note = Note::new("definitions", &title, &rows);
                notes.add(
                    Some(&changed.file.path),
                    note.about(name).quoting(&source.path),
                );
            }
        }
    }
}

/// The first lines of a definition. `None` if the change adds lines to it in this file, because the diff shows those.
fn first_rows(source: &Source, name: &str, changed: &ChangedFile) -> Option<String> {
    let named = source
        .outline()
        .definitions
        .iter()
        .filter(|definition| definition.name == name);
    let definition = named.min_by_key(|definition| !definition.has_body)?;
    let lines = definition.first_line..=definition.last_line;
    if source.path == changed.file.path
        && changed.added_lines.iter().any(|line| lines.contains(line))
    {
        return None;
    }
    let shown = |number| {
        Some(row(
            number,
            ' ',
            &clipped(source.line(number)?, MAX_LINE_BYTES),
        ))
    };
    let mut text: String = lines.take(MAX_LINES as usize).filter_map(shown).collect();
    if definition.last_line >= definition.first_line + MAX_LINES {
        text += &format!("[cut: it ends on line {}]", definition.last_line);
    }
    Some(text)
}
