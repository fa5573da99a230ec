//! Notes that list the files which import a changed module.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    changed::ChangedFile,
    notes::{Note, Notes},
};
use crate::{
    change::Status,
    symbols::{FileKind, Index, module_name},
};

const MAX_SHOWN: usize = 8;

pub fn add_notes(index: &Index, changed: &[ChangedFile], notes: &mut Notes) {
    let mut lists: HashMap<(&str, FileKind), String> = HashMap::new();
    for file in changed
        .iter()
        .map(|changed| changed.file)
        .filter(|file| file.status != Status::Added)
    {
        let path = file.old_path();
        let module = module_name(path);
        let kind = FileKind::of(path);
        let list = lists
            .entry((module, kind))
            .or_insert_with(|| importers(index, module, kind));
        let title = match file.status {
            Status::Deleted => format!(
                "Files that still import a module named `{module}`, though {path} was deleted"
            ),
            Status::Renamed => format!(
                "Files that import a module named `{module}`; {path} is now {}",
                file.path
            ),
            _ => format!("Files that import a module named `{module}`"),
        };
        if !list.is_empty() {
            notes.add(Some(&file.path), Note::new("importers", &title, list));
        }
    }
}

fn importers(index: &Index, module: &str, kind: FileKind) -> String {
    let mentions = index
        .mentions(module)
        .iter()
        .filter(|mention| mention.imports && index.kind(mention.file).links_with(kind));
    let mut paths = mentions.map(|mention| index.path(mention.file));
    let shown = paths.by_ref().take(MAX_SHOWN).join("\n");
    match paths.count() {
        0 => shown,
        more => format!("{shown}\n[cut: {more} more]"),
    }
}
