//! Fits the guidance that applies into one prompt.

use itertools::Itertools;
use serde::Serialize;

use crate::context::notes::clipped;

pub const MAX_FILE_BYTES: usize = 24_000;
pub const BUDGET_BYTES: usize = 48_000;
/// A file is left out if there is no room for this much of it.
const MIN_FILE_BYTES: usize = 400;

/// One guidance file as a prompt shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Guidance {
    pub path: String,
    /// A sentence that says which files it applies to.
    pub scope: String,
    pub text: String,
}

#[derive(Default)]
pub struct Fitted {
    pub shown: Vec<Guidance>,
    /// The paths of the files that were cut or left out.
    pub shortened: Vec<String>,
}

impl Guidance {
    fn heading_bytes(&self) -> usize {
        self.path.len() + self.scope.len()
    }
}

/// Cuts the longest of `required` until all fit. Each of `optional` is shown only if there is room left for it.
pub fn fit(required: Vec<Guidance>, optional: Vec<Guidance>) -> Fitted {
    let mut room = BUDGET_BYTES;
    let (kept, mut left_out): (Vec<_>, Vec<_>) = required.into_iter().partition(|it| {
        take(
            &mut room,
            it.heading_bytes() + it.text.len().min(MIN_FILE_BYTES),
        )
    });
    let headings: usize = kept.iter().map(Guidance::heading_bytes).sum();
    let mut room = BUDGET_BYTES - headings;
    let limit = fair_share(kept.iter().map(|it| it.text.len()), room);
    room = room.saturating_sub(kept.iter().map(|it| it.text.len().min(limit)).sum());

    let mut fitted = Fitted::default();
    for guidance in kept {
        fitted.add(guidance, limit);
    }
    for guidance in optional {
        let bytes = guidance.heading_bytes() + guidance.text.len().min(MAX_FILE_BYTES);
        if take(&mut room, bytes) {
            fitted.add(guidance, MAX_FILE_BYTES);
        } else {
            left_out.push(guidance);
        }
    }
    if !left_out.is_empty() {
        fitted.shown.push(Guidance {
            path: "More guidance".to_owned(),
            scope: format!("[cut: {} more not shown]", left_out.len()),
            text: String::new(),
        });
    }
    let left_out = left_out.into_iter().map(|it| it.path);
    fitted.shortened.extend(left_out);
    fitted
}

impl Fitted {
    fn add(&mut self, mut guidance: Guidance, limit: usize) {
        if guidance.text.len() > limit {
            guidance.text = clipped(&guidance.text, limit);
            self.shortened.push(guidance.path.clone());
        }
        self.shown.push(guidance);
    }
}

/// Subtracts `bytes` from `room` if they fit, and returns whether they did.
fn take(room: &mut usize, bytes: usize) -> bool {
    let fits = bytes <= *room;
    if fits {
        *room -= bytes;
    }
    fits
}

/// The largest limit per text at which all texts fit. Only long texts are cut, so they cannot displace short ones.
fn fair_share(lengths: impl ExactSizeIterator<Item = usize>, mut room: usize) -> usize {
    let count = lengths.len();
    for (taken, length) in lengths.sorted().enumerate() {
        let share = room / (count - taken);
        if length > share {
            return share.min(MAX_FILE_BYTES);
        }
        room -= length;
    }
    MAX_FILE_BYTES
}
