//! Changes whose every line of logic stood.

use std::collections::HashSet;

use itertools::Itertools;

use super::{
    filters::{is_logic, is_small, product_files},
    history::{Commit, History, YEAR_SECONDS},
};
use crate::{change::FileChange, digest::digest, eval::EvalError, git::Oid};

/// A change with fewer new lines gives a reviewer little to be wrong about, and is taken only for want of others.
const SUBSTANTIAL_LINES: usize = 8;
const MAX_TRIED: usize = 1000;

/// Each with its main file. Lines must stand for a year or, in a history shorter than two, until its end.
pub fn survivors<'a>(
    history: &'a History,
    excluded: &HashSet<&Oid>,
    wanted: usize,
) -> Result<Vec<(&'a Commit, String)>, EvalError> {
    let times = history.commits.iter().map(|commit| commit.time);
    let Some((first, last)) = times.minmax().into_option() else {
        return Ok(Vec::new());
    };
    let trial = YEAR_SECONDS.min(last.saturating_sub(first) / 2);
    let old_enough =
        |commit: &&Commit| last.saturating_sub(commit.time) >= trial && commit.id != history.tip;
    let candidates = history
        .commits
        .iter()
        .filter(old_enough)
        .filter(|commit| !excluded.contains(&commit.id));

    let (mut substantial, mut slight) = (Vec::new(), Vec::new());
    // In the order of a digest: spread over the history, and the same each time.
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
            &mut slight
        };
        if found.len() < wanted && stood(history, commit, &files, trial)? {
            found.push((commit, main.path.clone()));
        }
    }
    Ok(substantial.into_iter().chain(slight).take(wanted).collect())
}

fn new_logic(file: &FileChange) -> usize {
    file.added().filter(is_logic).count()
}

fn stood(
    history: &History,
    commit: &Commit,
    files: &[&FileChange],
    trial: i64,
) -> Result<bool, EvalError> {
    let later = if trial < YEAR_SECONDS {
        Some(history.tip.clone())
    } else {
        history.tip_at(commit.time + trial)?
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
