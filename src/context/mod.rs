//! Gathers what agents see beside the diff: callers, definitions, guidance, earlier threads, dismissals and history.

mod callers;
mod changed;
mod definitions;
mod diff_text;
mod dismissals;
pub mod guidance;
mod history;
mod impact;
mod importers;
mod lookup;
mod notes;
mod read_files;
mod samples;
mod sources;
#[cfg(test)]
mod tests;
mod threads;

use std::collections::HashMap;

pub use callers::Caller;
pub use dismissals::PastDismissal;
pub use guidance::Guidance;
pub use notes::Note;
pub use sources::Sources;

use self::{changed::Versions, diff_text::Layout, guidance::Guides, notes::Notes};
use crate::{
    change::{Change, FileChange},
    git::GitError,
    record::{CiCheck, SourceProblem},
    symbols::Alteration,
    tracker::LinkedIssue,
};

/// What the author says that the change is for.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub title: String,
    pub description: String,
    pub issues: Vec<LinkedIssue>,
}

/// Everything that was looked up for a change.
#[derive(Default)]
pub struct Context {
    pub intent: Intent,
    pub ci: Vec<CiCheck>,
    /// The dismissals on all files, the latest pull request first.
    pub past_dismissals: Vec<PastDismissal>,
    /// The callers that the notes show.
    pub callers: Vec<Caller>,
    /// The symbols that the change removes, alters or adds.
    pub changed_names: Vec<String>,
    /// Whether the change removes a symbol or alters a signature.
    pub changes_interface: bool,
    pub problems: Vec<SourceProblem>,
    layout: Layout,
    guides: Guides,
    guidance_files: Vec<String>,
    notes: Notes,
    dependencies: HashMap<String, Vec<String>>,
}

impl Context {
    /// Gathers the context of a whole change. If a source fails, it is listed in `problems` and the others still run.
    pub fn gather(sources: Sources) -> Self {
        let mut context = Self::default();
        let mut guides = Ok(Guides::default());
        let mut history = Ok(Notes::default());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                guides = guidance::load(sources.rules_tree, sources.conventions, sources.change)
            });
            scope.spawn(|| history = history::notes(sources.change, sources.files));
            context.look_up_code(&sources);
        });
        context.guides = context.or_report("guidance", guides);
        context.guidance_files = context.guides.files_for(sources.files);
        context
            .problems
            .extend(context.guides.problems(sources.files));
        let history = context.or_report("history", history);
        context.notes.extend(history);
        context.notes.extend(threads::notes(&sources));
        context.notes.extend(samples::notes(sources.sampled));
        context
    }

    /// Gathers the context of one push. Guidance and history are left out, because the whole change's context has them.
    pub fn of_push(sources: Sources) -> Self {
        let mut context = Self::default();
        context.look_up_code(&sources);
        context.notes.extend(threads::notes(&sources));
        context.notes.extend(samples::notes(sources.sampled));
        context
    }

    /// A context that can only format the diff. Nothing is looked up.
    pub fn bare(change: &Change) -> Self {
        Self {
            layout: Layout::new(
                &change.files.iter().collect::<Vec<_>>(),
                Versions::default(),
            ),
            ..Self::default()
        }
    }

    /// The notes for a prompt that shows this `diff` of these files. They are masked, but their text is untrusted.
    pub fn notes_on(&self, files: &[&FileChange], diff: &str) -> Vec<Note> {
        self.notes.on(files, diff)
    }

    /// The dismissals of merged pull requests that relate to these files, the closest first.
    pub fn dismissals_on(&self, files: &[&FileChange]) -> Vec<&PastDismissal> {
        dismissals::related_to(&self.past_dismissals, files)
    }

    /// The guidance that applies to these files, the most general first.
    pub fn guidance_for(&self, files: &[&FileChange]) -> Vec<Guidance> {
        self.guides.applying_to(files)
    }

    /// Every path that was read as guidance, except the rules that apply to no changed file.
    pub fn guidance_files(&self) -> Vec<String> {
        self.guidance_files.clone()
    }

    /// The other changed files whose changed symbols this file uses.
    pub fn depends_on(&self, path: &str) -> Vec<&str> {
        self.dependencies
            .get(path)
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect()
    }

    /// A file's diff as an agent sees it. Each piece is one hunk, or several that overlap after widening.
    pub fn diff_text(&self, file: &FileChange) -> Vec<String> {
        self.layout.pieces(file)
    }

    fn look_up_code(&mut self, sources: &Sources) {
        let versions = self.or_report(
            "surroundings",
            Versions::read(sources.change, sources.files),
        );
        self.problems.extend(versions.problem());
        let mut changed = versions.compare(sources.files);
        self.problems.extend(changed::cap_symbols(&mut changed));
        let symbols = || changed.iter().flat_map(|changed| &changed.symbols);
        self.changed_names = symbols().map(|symbol| symbol.name.clone()).collect();
        self.changes_interface = symbols().any(|it| it.alteration <= Alteration::Signature);
        if let Some(head) = &sources.change.head {
            let found = self.or_report("callers", lookup::in_head(head, &changed));
            self.callers = found.callers;
            self.notes = found.notes;
            self.dependencies = found.dependencies;
            self.problems
                .extend(head.search_gap().map(|problem| SourceProblem {
                    source: "callers".to_owned(),
                    problem,
                }));
        }
        for (name, tree) in sources.other_repos {
            let notes = self.or_report(
                &format!("contracts in {name}"),
                lookup::in_other_repo(name, tree, &changed),
            );
            self.notes.extend(notes);
        }
        self.layout = Layout::new(sources.files, versions);
    }

    /// Returns the value, or records the error in `problems` and returns the default.
    fn or_report<T: Default>(&mut self, source: &str, result: Result<T, GitError>) -> T {
        result.unwrap_or_else(|error| {
            let problem = crate::redact::mask(&error.to_string()).into_owned();
            self.problems.push(SourceProblem {
                source: source.to_owned(),
                problem,
            });
            T::default()
        })
    }
}
