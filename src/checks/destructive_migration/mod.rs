//! Finds migrations that destroy data when they are applied.

mod arguments;
mod forms;
mod orm;
mod rollback;
mod routines;
mod spans;
mod sql;
mod sql_text;
mod step;
#[cfg(test)]
mod tests;
mod updates;

use std::collections::{HashMap, HashSet};

use self::{
    forms::{IN_MIGRATION, POSSIBLE},
    step::{Action, Step},
    updates::Updates,
};
use super::{
    Check, Form, Found, Hit, Input,
    file_kind::{FileKind, Language},
    source::{Side, Source, hunks_of},
};
use crate::{change::Status, git::Tree, record::Category, redact::Pattern};

pub const CHECK: Check = Check {
    category: Category::DestructiveMigration,
    may_match,
    find,
    reassess,
};

/// A squashed Django migration repeats steps that have already run.
static SQUASHED: Pattern = Pattern::new(&["replaces"], r"(?m)^\s*replaces = \[");

fn is_checked(kind: FileKind) -> bool {
    (kind.is_migration || kind.language == Language::Sql)
        && !(kind.is_rollback || kind.is_test || kind.is_sample || kind.is_third_party)
}

fn may_match(hunk: &Source) -> bool {
    is_checked(hunk.kind) && {
        let lower = hunk.text.to_ascii_lowercase();
        ["drop", "remove", "delete", "truncate"]
            .iter()
            .any(|verb| lower.contains(verb))
    }
}

/// The steps that run when the migration is applied, in order.
fn steps(source: &Source) -> Vec<Step> {
    let mut steps = sql::steps(source);
    if source.kind.language != Language::Sql {
        steps.extend(orm::steps(source));
    }
    let rollbacks = rollback::spans(source);
    steps.retain(|step| !rollbacks.contains(step.span.start));
    let updates = Updates::in_source(source, &rollbacks);
    for step in steps.iter_mut().filter(|step| updates.refills(step)) {
        step.mark_uncertain();
    }
    steps.sort_by_key(|step| step.span.start);
    steps
}

fn find(source: &Source) -> Vec<Hit> {
    let mut steps = steps(source);
    if source.kind.is_changelog {
        // The file's other migrations have already run, so the tables that they created hold data.
        steps.retain(|step| {
            matches!(step.action, Action::Destroy(_) | Action::MayDestroy(_))
                || source.side == Side::New && source.is_touched(source.rows_of(&step.span))
        });
    }
    let created = Created::by(&steps);
    // A hunk may be part of a rollback that starts above it.
    let is_whole = source.rows.first().is_some_and(|row| row.number == 1);
    let will_run =
        is_whole && source.kind.is_runnable_migration && !SQUASHED.is_match(source.code());
    let hit = |step: &Step| {
        let (what, is_known) = match &step.action {
            Action::Destroy(what) => (what, true),
            Action::MayDestroy(what) => (what, false),
            _ => return None,
        };
        let form = created.form_of(step, source.kind)?;
        let form = if will_run && is_known {
            form
        } else {
            &POSSIBLE
        };
        Some(
            Hit::new(form, step.span.clone())
                .with_subject(what)
                .with_name(step.name()),
        )
    };
    steps.iter().filter_map(hit).collect()
}

/// The names that a file's steps create or rename to, each with the offset of the first such step.
#[derive(Default)]
struct Created {
    /// The tables and columns that are created.
    names: HashMap<String, usize>,
    renamed: HashMap<String, usize>,
    views: HashMap<String, usize>,
    creates_table: bool,
}

impl Created {
    fn by(steps: &[Step]) -> Self {
        let mut created = Self::default();
        for step in steps {
            created.creates_table |= matches!(step.action, Action::Create) && step.column.is_none();
            let names = match step.action {
                _ if step.name().is_empty() => continue,
                Action::Create => &mut created.names,
                Action::RenameTo => &mut created.renamed,
                Action::CreateView => &mut created.views,
                Action::Destroy(_) | Action::MayDestroy(_) => continue,
            };
            names.entry(step.name()).or_insert(step.span.start);
        }
        created
    }

    /// The form to report for a destructive step. `None` if the step loses no data that existed before the file ran.
    fn form_of(&self, step: &Step, kind: FileKind) -> Option<&'static Form> {
        let name = step.name();
        let is_earlier = |name| self.names.get(name).is_some_and(|at| *at < step.span.start);
        if is_earlier(&name) || is_earlier(&step.table) || self.views.contains_key(&name) {
            return None;
        }
        let renamed = self.renamed.get(&name);
        let is_replaced = renamed.is_some_and(|at| *at > step.span.start);
        if step.column.is_some() {
            // A column's type is often changed by copying it to a new column, which then takes its name.
            return Some(if renamed.is_some() {
                &POSSIBLE
            } else {
                &IN_MIGRATION
            });
        }
        // A table is rebuilt by copying it to a new one, and renaming one of the two.
        if is_replaced || renamed.is_some() && self.creates_table {
            return None;
        }
        if self.names.contains_key(&name) {
            return kind.is_migration.then_some(&POSSIBLE);
        }
        let is_temporary = name
            .split(['_', '.'])
            .any(|word| matches!(word, "tmp" | "temp" | "temporary"));
        Some(if is_temporary {
            &POSSIBLE
        } else {
            &IN_MIGRATION
        })
    }
}

/// Checks hits against other migrations: those that the change adds, and those that define Django models.
fn reassess<'a>(input: &Input<'a>, mut found: Vec<Found<'a>>) -> Vec<Found<'a>> {
    if found.is_empty() {
        return found;
    }
    let created = created_by_change(input);
    let mut without_table = HashMap::new();
    found.retain_mut(|Found { file, source, hit }| {
        let folder = migrations_folder(&file.path);
        let table = hit.name.split(' ').next().unwrap_or_default();
        let is_new = [hit.name.as_str(), table].iter().any(|name| {
            let first = created.get(&(folder, (*name).to_owned()));
            first.is_some_and(|first| *first < file.path.as_str())
        });
        if is_new {
            hit.form = &POSSIBLE;
        }
        // `DeleteModel` or `RemoveField`. The span of an SQL step may end inside a character, so bytes are compared.
        let is_django = source.kind.language == Language::Python
            && matches!(source.text.as_bytes()[hit.span.clone()], [b'D' | b'R', ..]);
        let Some(head) = input.head.filter(|_| is_django) else {
            return true;
        };
        !without_table
            .entry(folder)
            .or_insert_with(|| models_without_table(head, folder))
            .contains(table)
    });
    found
}

/// For each folder and name, the first new migration that creates it.
fn created_by_change<'a>(input: &Input<'a>) -> HashMap<(&'a str, String), &'a str> {
    let mut created = HashMap::new();
    for file in input.files {
        if file.status != Status::Added || !is_checked(FileKind::of(&file.path)) {
            continue;
        }
        for source in hunks_of(file, Side::New) {
            for name in Created::by(&steps(&source)).names.into_keys() {
                created
                    .entry((migrations_folder(&file.path), name))
                    .or_insert(file.path.as_str());
            }
        }
    }
    created
}

/// The proxy models and unmanaged models that a folder of Django migrations creates.
fn models_without_table(head: &Tree, folder: &str) -> HashSet<String> {
    let mut models = HashSet::new();
    for name in head.list(folder).unwrap_or_default().keys() {
        let path = format!("{folder}/{name}");
        let text = head.text(&path).ok().flatten().unwrap_or_default();
        if text.contains("proxy") || text.contains("managed") {
            let created = Created::by(&steps(&Source::of_text(&path, &text)));
            models.extend(created.views.into_keys());
        }
    }
    models
}

/// The folder that holds this migration and the others. Some tools give each migration a numbered subfolder.
fn migrations_folder(path: &str) -> &str {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    match folder.rsplit_once('/') {
        Some((parent, name)) if name.starts_with(|letter: char| letter.is_ascii_digit()) => parent,
        _ => folder,
    }
}
