//! Checks the places that a summary names against the change. Pure.

use itertools::Itertools;

use crate::{
    change::Change,
    record::{ChangeSummary, KeyPlace},
};

pub const MAX_PLACES: usize = 3;

/// Drops each place whose file is not changed, and each line number that is not in the diff.
pub fn within_change(summary: ChangeSummary, change: &Change) -> ChangeSummary {
    let locate = |place: KeyPlace| {
        let file = change.file(&place.file)?;
        let mut lines = file.hunks.iter().flat_map(|hunk| hunk.new_side());
        let is_in_diff = |number: &u32| lines.any(|line| line.new == *number);
        Some(KeyPlace {
            line: place.line.filter(is_in_diff),
            ..place
        })
    };
    let places = summary.read_first.into_iter().filter_map(locate);
    ChangeSummary {
        read_first: places
            .unique_by(|place| (place.file.clone(), place.line))
            .take(MAX_PLACES)
            .collect(),
        ..summary
    }
}
