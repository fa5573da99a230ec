//! Orders the patches of a series, and combines them into one change.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use bstr::ByteSlice;
use itertools::Itertools;

use super::{
    compose::Edit,
    reader::{self, Entry},
};
use crate::change::{ChangeError, Content, FileChange, LineKind, MAX_PATCH_LINES, Status};

/// How long the search for the shortest hunks may take, for all files together.
const DIFF_TIME: Duration = Duration::from_secs(5);

/// Entries that change different files, and so can be applied together.
pub type Step<'a> = Vec<Entry<'a>>;

/// One or more patches.
pub struct Series<'a> {
    /// The steps, oldest first.
    pub steps: Vec<Step<'a>>,
}

/// The entries that change one file, oldest first, following its renames. It is never empty.
type History<'a> = Vec<&'a Entry<'a>>;

impl<'a> Series<'a> {
    /// Parses a cleaned patch, whose commits may be listed oldest first or newest first.
    pub fn read(patch: &'a [u8]) -> Result<Self, ChangeError> {
        if patch.find_iter("\n").count() > MAX_PATCH_LINES {
            return Err(ChangeError::TooLarge);
        }
        let entries = reader::read(patch)?;
        if entries.list.is_empty() && !patch.trim_ascii().is_empty() {
            return Err(ChangeError::NotAPatch(why_not_a_patch(patch)));
        }
        let mut steps = split(entries.list);
        if entries.is_log {
            steps.reverse();
        }
        if steps.len() > 1 && count_mismatches(steps.iter().rev()) < count_mismatches(steps.iter())
        {
            steps.reverse();
        }
        Ok(Self { steps })
    }

    /// Returns the combined change to each file.
    pub fn into_combined(self) -> Result<Vec<FileChange>, ChangeError> {
        if self.steps.len() <= 1 {
            let entries = self.steps.into_iter().flatten();
            return Ok(entries.map(|entry| entry.file).collect());
        }
        let deadline = Instant::now() + DIFF_TIME;
        let mut files = Vec::new();
        for history in histories(self.steps.iter())? {
            files.extend(combined_change(&history, deadline)?);
        }
        // If one file replaces another at the same path, the order must be rename, deletion, addition.
        files.sort_by_key(|file| (file.status == Status::Added, file.status == Status::Deleted));
        Ok(files)
    }
}

fn why_not_a_patch(text: &[u8]) -> &'static str {
    if text.contains_str("-\0-\0-\0") || text.contains_str("d\0i\0f\0f\0") {
        "it is saved as UTF-16 without a byte-order mark"
    } else if text.contains_str("\n***************") {
        "it is a context diff, not a unified one"
    } else if text.contains_str("diff --git ") || text.contains_str("@@ -") {
        "its lines are indented or prefixed, as in a quoted mail or `git log --graph`"
    } else {
        "it has no `diff --git` or `---` and `+++` lines"
    }
}

/// Groups entries into steps. A new step starts whenever a file appears again. An entry that is identical to the file's
/// previous one is dropped.
fn split(entries: Vec<Entry<'_>>) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut latest: HashMap<String, (usize, usize)> = HashMap::new();
    for entry in entries {
        let file = &entry.file;
        let earlier = latest
            .get(&file.path)
            .map(|&(step, at)| &steps[step][at].file);
        if earlier == Some(file) {
            continue;
        }
        // Different names that are not UTF-8 can look the same after decoding.
        let is_repeated = file
            .paths()
            .filter(|path| !path.contains(char::REPLACEMENT_CHARACTER))
            .filter_map(|path| latest.get(path))
            .any(|(step, _)| step + 1 == steps.len());
        if steps.is_empty() || is_repeated && !earlier.is_some_and(|it| changes_type(it, file)) {
            steps.push(Step::new());
        }
        let step = steps.len() - 1;
        latest.extend(
            file.paths()
                .map(|path| (path.to_owned(), (step, steps[step].len()))),
        );
        steps[step].push(entry);
    }
    steps
}

/// Returns whether two entries are one change of file type. Git shows a file that becomes a symlink or a submodule as a
/// deletion and an addition in the same commit.
fn changes_type(first: &FileChange, second: &FileChange) -> bool {
    let kind = |mode: &Option<String>| Some(mode.as_ref()?.get(..2)?.to_owned());
    (first.status, second.status) == (Status::Deleted, Status::Added)
        && kind(&first.old_mode) != kind(&second.new_mode)
}

/// Counts the entries that do not start from the blob that the previous entry produced, with the steps in this order.
/// Returns `usize::MAX` if the entries contradict each other.
fn count_mismatches<'a>(steps: impl Iterator<Item = &'a Step<'a>>) -> usize {
    let Ok(histories) = histories(steps) else {
        return usize::MAX;
    };
    let mut mismatches = 0;
    for history in &histories {
        if has_all_hunks(history) && combined_edit(history).is_err() {
            return usize::MAX;
        }
        let files = history.iter().map(|entry| &entry.file);
        let pairs = files.filter(|file| has_blobs(file)).tuple_windows();
        mismatches += pairs
            .filter(|(before, after)| {
                !is_same_blob(before.new_blob.as_deref(), after.old_blob.as_deref())
            })
            .count();
    }
    mismatches
}

fn has_blobs(file: &FileChange) -> bool {
    file.old_blob.is_some() || file.new_blob.is_some()
}

/// Returns whether two blob ids are the same. Either may be abbreviated.
pub fn is_same_blob(one: Option<&str>, other: Option<&str>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.starts_with(other) || other.starts_with(one),
        _ => one == other,
    }
}

/// Groups the entries by file. Fails if one edits a file that was deleted, or adds a file that exists.
fn histories<'a>(
    steps: impl Iterator<Item = &'a Step<'a>>,
) -> Result<Vec<History<'a>>, ChangeError> {
    let mut histories: Vec<History> = Vec::new();
    let mut by_path: HashMap<&str, usize> = HashMap::new();
    let mut renamed_away: HashSet<&str> = HashSet::new();
    for entry in steps.flatten() {
        let file = &entry.file;
        let exists = |path: &str| match by_path.get(path) {
            Some(&at) => histories[at]
                .last()
                .map(|last| last.file.status != Status::Deleted),
            None => renamed_away.contains(path).then_some(false),
        };
        // An entry without hunks may not say whether it adds, changes or deletes its file.
        let has_unknown_status = file.status == Status::Modified && file.hunks.is_empty();
        let needs_old = file.status != Status::Added && !has_unknown_status;
        let takes_path = matches!(file.status, Status::Added | Status::Renamed);
        if needs_old && exists(file.old_path()) == Some(false)
            || takes_path && exists(&file.path) == Some(true)
        {
            return Err(ChangeError::NotASeries(file.path.clone()));
        }
        let at = by_path.remove(file.old_path()).unwrap_or_else(|| {
            histories.push(History::new());
            histories.len() - 1
        });
        histories[at].push(entry);
        by_path.insert(&file.path, at);
        renamed_away.extend(file.renamed_from.as_deref());
    }
    Ok(histories)
}

/// Returns whether the patch shows the changed lines of every entry.
fn has_all_hunks(history: &History) -> bool {
    history
        .iter()
        .all(|entry| entry.file.content != Content::Opaque)
}

/// Combines the edits of a history into one. Fails if they contradict each other.
fn combined_edit<'a>(history: &History<'a>) -> Result<Edit<'a>, ChangeError> {
    let first = history[0];
    let last = &history[history.len() - 1].file;
    let is_new = first.file.status == Status::Added && first.copied_from.is_none();
    let is_gone = last.status == Status::Deleted && first.copied_from.is_none();
    // Combine in pairs, so that a long series does not copy its first edits once for each later one.
    let edits = history.iter().map(|entry| Some(Edit::of(entry)));
    edits
        .tree_reduce(|first, second| first?.then(second?))
        .flatten()
        .filter(|edit| !is_new || edit.has_only(LineKind::Added))
        .filter(|edit| !is_gone || edit.has_only(LineKind::Removed))
        .ok_or_else(|| ChangeError::NotASeries(last.path.clone()))
}

/// Returns the combined change of a history, or `None` if the file ends up unchanged.
fn combined_change(
    history: &History,
    deadline: Instant,
) -> Result<Option<FileChange>, ChangeError> {
    let files = || history.iter().map(|entry| &entry.file);
    let first = &history[0].file;
    let last = &history[history.len() - 1].file;
    if history.len() == 1 {
        return Ok(Some(first.clone()));
    }
    let hunks = if has_all_hunks(history) {
        reader::hunks(&combined_edit(history)?.to_hunks(deadline))?
    } else {
        Vec::new()
    };
    let (status, path) = match (first.status, last.status) {
        (Status::Added, Status::Deleted) => return Ok(None),
        (Status::Added, _) => (Status::Added, last.path.as_str()),
        (_, Status::Deleted) => (Status::Deleted, first.old_path()),
        _ if first.old_path() != last.path => (Status::Renamed, last.path.as_str()),
        _ => (Status::Modified, last.path.as_str()),
    };
    let with_modes = || files().filter(|file| file.old_mode.is_some() || file.new_mode.is_some());
    let with_blobs = || files().filter(|file| has_blobs(file));
    let content = [Content::Opaque, Content::Submodule]
        .into_iter()
        .find(|content| files().any(|file| file.content == *content));
    let file = FileChange {
        path: path.to_owned(),
        renamed_from: (status == Status::Renamed).then(|| first.old_path().to_owned()),
        status,
        old_mode: with_modes().next().and_then(|file| file.old_mode.clone()),
        new_mode: with_modes()
            .next_back()
            .and_then(|file| file.new_mode.clone()),
        old_blob: with_blobs().next().and_then(|file| file.old_blob.clone()),
        new_blob: with_blobs()
            .next_back()
            .and_then(|file| file.new_blob.clone()),
        content: content.unwrap_or_default(),
        hunks,
        ..FileChange::default()
    };
    let is_same_content = if has_blobs(&file) && file.content != Content::Text {
        is_same_blob(file.old_blob.as_deref(), file.new_blob.as_deref())
    } else {
        file.content == Content::Text && file.hunks.is_empty()
    };
    let is_unchanged =
        status == Status::Modified && is_same_content && file.old_mode == file.new_mode;
    Ok((!is_unchanged).then_some(file))
}

#[cfg(test)]
mod tests {
    use crate::change::{FileChange, LineKind, patch::parse};

    /// Applies the hunks, and checks the text and both numbers of every line.
    fn applied(old: &[String], file: &FileChange) -> Vec<String> {
        let mut new = Vec::new();
        let mut taken = 0;
        for line in file.lines() {
            new.extend_from_slice(&old[taken..line.old as usize - 1]);
            taken = line.old as usize - 1;
            assert_eq!(line.new as usize, new.len() + 1);
            if line.kind != LineKind::Added {
                assert_eq!(line.text, old[taken]);
                taken += 1;
            }
            new.extend((line.kind != LineKind::Removed).then(|| line.text.clone()));
        }
        new.extend_from_slice(&old[taken..]);
        new
    }

    #[test]
    fn any_series_of_edits_gives_its_net_change_in_either_order() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut versions = vec![(0..40).map(|it| format!("line {it}")).collect::<Vec<_>>()];
            let mut patches = Vec::new();
            for step in 0..random.usize(2..7) {
                let old = &versions[step];
                let mut new = old.clone();
                for _ in 0..random.usize(1..4) {
                    let at = random.usize(..new.len());
                    let added = (0..random.usize(..4))
                        .map(|_| random.u8(..9).to_string())
                        .collect::<Vec<_>>();
                    new.splice(at..at + random.usize(..2), added);
                }
                if random.u8(..5) == 0 {
                    new = versions[0].clone();
                }
                let [old, text] = [old, &new].map(|lines| lines.join("\n") + "\n");
                let hunks = similar::TextDiff::from_lines(&old, &text)
                    .unified_diff()
                    .to_string();
                let header = format!(
                    "diff --git a/f b/f\nindex a{step}..a{} 100644\n--- a/f\n+++ b/f\n",
                    step + 1
                );
                patches.extend((old != text).then(|| header + &hunks));
                versions.push(new);
            }
            let last = &versions[versions.len() - 1];
            let newest_first = patches
                .iter()
                .rev()
                .map(|patch| format!("commit abcdef0\n\n{patch}"));
            for series in [patches.concat(), newest_first.collect()] {
                let files = parse(series.as_bytes()).unwrap();
                match &files[..] {
                    [] => assert_eq!(&versions[0], last, "{series}"),
                    [file] => assert_eq!(&applied(&versions[0], file), last, "{series}"),
                    _ => panic!("{series}"),
                }
            }
        }
    }

    #[test]
    fn a_diff_that_is_split_at_its_hunks_keeps_its_line_numbers() {
        let header = "--- a/f\n+++ b/f\n";
        let first = "@@ -1,1 +1,3 @@\n a\n+b\n+c\n";
        let second = "@@ -20,1 +22,2 @@\n t\n+u\n";
        let lines = |patch: String| {
            parse(patch.as_bytes()).unwrap()[0]
                .lines()
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_eq!(
            lines([header, first, header, second].concat()),
            lines([header, first, second].concat())
        );
    }
}
