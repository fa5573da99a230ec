//! The state shared by all requests of one review.

use std::{collections::BTreeSet, sync::Mutex};

use super::{ModelSettings, budget::Meter, lock::lock};

pub struct Shared {
    pub settings: ModelSettings,
    pub meter: Meter,
    notes: Mutex<BTreeSet<String>>,
}

impl Shared {
    pub fn new(settings: &ModelSettings) -> Self {
        Self {
            settings: settings.clone(),
            meter: Meter::new(settings.budget, settings.concurrency),
            notes: Mutex::default(),
        }
    }

    pub fn note(&self, note: String) {
        lock(&self.notes).insert(note);
    }

    pub fn notes(&self) -> BTreeSet<String> {
        lock(&self.notes).clone()
    }
}
