//! Reports the progress of a review's model calls, and collects its notes.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use itertools::Itertools;

use crate::{
    model::{Ask, lock},
    record::Stage,
};

/// How many model calls have finished and started.
///
/// `total` grows during a review, because triage and the agents' claims decide how many more calls there are.
#[derive(Clone, Debug)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    /// What the latest call is for.
    pub doing: String,
}

/// Reports progress, and collects the notes that are shown with the review.
pub struct Log<'a> {
    progress: &'a (dyn Fn(Progress) + Sync),
    started: AtomicUsize,
    done: AtomicUsize,
    notes: Mutex<BTreeSet<String>>,
    /// The merged pull requests whose dismissals were in a prompt.
    dismissals_from: Mutex<BTreeSet<u64>>,
}

impl<'a> Log<'a> {
    pub fn new(progress: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self {
            progress,
            started: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
            notes: Mutex::default(),
            dismissals_from: Mutex::default(),
        }
    }

    /// Adds a note, unless the same one was added before.
    pub fn note(&self, note: String) {
        lock(&self.notes).insert(note);
    }

    /// Records that a prompt included the dismissals of these merged pull requests.
    pub fn note_dismissals_from(&self, pulls: Vec<u64>) {
        lock(&self.dismissals_from).extend(pulls);
    }

    /// Returns all notes.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = lock(&self.notes).iter().cloned().collect_vec();
        let pulls = lock(&self.dismissals_from);
        if !pulls.is_empty() {
            let plural = if pulls.len() == 1 { "" } else { "s" };
            notes.push(format!(
                "The model was shown what teammates dismissed in merged pull request{plural} {}.",
                pulls.iter().join(", ")
            ));
        }
        notes
    }

    pub fn call_started(&self, ask: &Ask) {
        self.count(&self.started, ask);
    }

    pub fn call_ended(&self, ask: &Ask) {
        self.count(&self.done, ask);
    }

    /// Adds one to the counter, and reports the progress.
    fn count(&self, counter: &AtomicUsize, ask: &Ask) {
        counter.fetch_add(1, Relaxed);
        let doing = match ask.stage {
            Stage::Agent => format!("reading: {}", ask.name),
            Stage::Verification => "verifying findings".to_owned(),
            stage => stage.to_string(),
        };
        (self.progress)(Progress {
            done: self.done.load(Relaxed),
            total: self.started.load(Relaxed),
            doing,
        });
    }
}
