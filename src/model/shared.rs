//! What all the requests of one review share.

use std::{collections::BTreeSet, sync::Mutex};

use tokio::sync::Semaphore;

use super::{ModelSettings, budget::Meter, lock::lock};

pub struct Shared {
    pub settings: ModelSettings,
    pub meter: Meter,
    pub slots: Semaphore,
    notes: Mutex<BTreeSet<String>>,
}

impl Shared {
    pub fn new(settings: &ModelSettings) -> Self {
        Self {
            settings: settings.clone(),
            meter: Meter::new(settings.budget),
            slots: Semaphore::new(settings.concurrency.clamp(1, Semaphore::MAX_PERMITS)),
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
