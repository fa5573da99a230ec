//! Finds clean changes: commits whose lines of logic were not edited later.

use std::collections::HashSet;

use itertools::Itertools;

use super::{
    filters::{is_logic, is_small, product_files},
    history::{Commit, History, YEAR_SECONDS},
};
use crate::{change::FileChange, digest::digest, eval::EvalError, git::Oid};

/// A change with fewer new lines rarely gets a false finding, so it is used only if there are too few larger ones.
const SUBSTANTIAL_LINES: usize = 8;
const MAX_TRIED: usize = 1000;

/// Returns up to `wanted` clean commits, each with its main file.
///
/// The lines must be unchanged a year later. In a history shorter than two years, they must be unchanged at its end.
pub fn find<'a>(
    history: &'a History,
    excluded: &HashSet<&Oid>,
    wanted: usize,
) -> Result<Vec<(&'a Commit, String)>, EvalError> {
    let times = history.commits.iter().map(|commit| commit.time);
    let Some((first, last)) = times.minmax().into_option() else {
        return Ok(Vec::new());
    };
    let period = YEAR_SECONDS.min(last.saturating_sub(first) / 2);
    let old_enough =
        |commit: &&Commit| last.saturating_sub(commit.time) >= period && commit.id != history.tip;
    let candidates = history
        .commits
        .iter()
        .filter(old_enough)
        .filter(|commit| !excluded.contains(&commit.id));

    let mut substantial = Vec::new();
    let mut small = Vec::new();
    // Sorting by digest spreads the choice over the history, and gives the same one each time.
    for commit in candidates
        .sorted_by_cached_key(|commit| digest([commit.id.as_str()]))
        .take(MAX_TRIED)
    {
        if substantial.len() >= wanted {
            break;
        }
        let change = history.change(commit)?;
        let files = product_files(&change)
            .filter(|file| new_logic(file) > 0)
            .collect_vec();
        let Some(main) = files
            .iter()
            .max_by_key(|file| new_logic(file))
            .filter(|_| is_small(&change))
        else {
            continue;
        };
        let is_substantial =
            files.iter().map(|file| new_logic(file)).sum::<usize>() >= SUBSTANTIAL_LINES;
        let found = if is_substantial {
            &mut substantial
        } else {
            &mut small
        };
        if found.len() < wanted && is_unchanged_after(history, commit, &files, period)? {
            found.push((commit, main.path.clone()));
        }
    }
    Ok(substantial.into_iter().chain(small).take(wanted).collect())
}

fn new_logic(file: &FileChange) -> usize {
    file.added().filter(is_logic).count()
}

/// Whether every line of logic that the commit added is still there after the period, which is in seconds.
fn is_unchanged_after(
    history: &History,
    commit: &Commit,
    files: &[&FileChange],
    period: i64,
) -> Result<bool, EvalError> {
    let later = if period < YEAR_SECONDS {
        Some(history.tip.clone())
    } else {
        history.tip_at(commit.time + period)?
    };
    let Some(later) = later else { return Ok(false) };
    for file in files {
        let origins = history.blame(&format!("{}..{later}", commit.parent), &file.path, &[])?;
        let kept: HashSet<u32> = origins
            .iter()
            .filter(|from| from.commit == commit.id)
            .map(|from| from.line)
            .collect();
        if !file
            .added()
            .filter(is_logic)
            .all(|line| kept.contains(&line.new))
        {
            return Ok(false);
        }
    }
    Ok(true)
}
