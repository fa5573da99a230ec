//! Applies a patch or a series to a tree, or reverts it if the tree already contains it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    clean::clean,
    path::quote,
    reader::{Entry, FILE_MODE},
    series::{Series, is_same_blob},
};
use crate::{
    change::{ChangeError, Content, LineKind, Status},
    git::{Direction, Oid, Tree},
};

/// The longest series that is applied, since each step runs git once. A longer one is read without the repository.
const MAX_STEPS: usize = 500;

/// The trees before and after a patch.
pub struct AppliedPatch {
    pub before: Oid,
    pub after: Oid,
    /// The paths that the patch lists as changed without including the change. They are the same in both trees.
    pub left_out: HashSet<String>,
}

/// Applies the patch to `tree`, or reverts it from `tree`. Returns `None` if neither works.
pub fn apply_or_revert(tree: &Tree, patch: &[u8]) -> Result<Option<AppliedPatch>, ChangeError> {
    let patch = clean(patch);
    let series = Series::read(&patch)?;
    let entries = || series.steps.iter().flatten();
    let left_out: HashSet<String> = entries()
        .filter(|entry| !can_apply(entry))
        .flat_map(|entry| entry.file.paths().map(str::to_owned))
        .collect();
    let is_kept = |entry: &&Entry| !entry.file.paths().any(|path| left_out.contains(path));
    let steps = series
        .steps
        .iter()
        .flat_map(|step| format_step(step.iter().filter(is_kept)))
        .filter(|step| !step.is_empty())
        .collect_vec();
    if steps.is_empty() || steps.len() > MAX_STEPS {
        return Ok(None);
    }
    let has_context = entries()
        .flat_map(|entry| entry.file.lines())
        .any(|line| line.kind == LineKind::Context);
    // A patch that only adds lines can apply twice, so the more likely direction is tried first.
    let directions = if is_applied(tree, entries())? {
        [Direction::Reverse, Direction::Forward]
    } else {
        [Direction::Forward, Direction::Reverse]
    };
    for direction in directions {
        let start = tree.id().clone();
        let Some(end) = tree
            .repo()
            .patched_tree(&start, &steps, direction, has_context)?
        else {
            continue;
        };
        let (before, after) = match direction {
            Direction::Forward => (start, end),
            Direction::Reverse => (end, start),
        };
        return Ok(Some(AppliedPatch {
            before,
            after,
            left_out,
        }));
    }
    Ok(None)
}

/// Returns whether `tree` seems to contain the patch: more of its files have the patch's new blob than its old one.
fn is_applied<'a>(
    tree: &Tree,
    entries: impl Iterator<Item = &'a Entry<'a>>,
) -> Result<bool, ChangeError> {
    let mut blobs = HashMap::new();
    for file in entries.map(|entry| &entry.file) {
        let ends = blobs
            .entry(&file.path)
            .or_insert((&file.old_blob, &file.new_blob));
        ends.1 = &file.new_blob;
    }
    let mut votes = 0;
    for (path, (old, new)) in blobs {
        let Some(present) = tree.entry(path)? else {
            continue;
        };
        let matches =
            |blob: &Option<String>| is_same_blob(blob.as_deref(), Some(present.id.as_str()));
        votes += i64::from(matches(new)) - i64::from(matches(old));
    }
    Ok(votes > 0)
}

/// Returns whether the entry contains enough for git to apply it.
fn can_apply(entry: &Entry) -> bool {
    let file = &entry.file;
    match file.content {
        _ if !file.hunks.is_empty() => true,
        Content::Text => file.status != Status::Modified || file.old_mode != file.new_mode,
        _ => entry.binary.is_some() && full_id(entry).is_some(),
    }
}

/// Returns one of the entry's blob ids, or `None` if it is abbreviated. Git needs full ids to apply binary data.
fn full_id(entry: &Entry) -> Option<Oid> {
    let file = &entry.file;
    file.new_blob
        .as_ref()
        .or(file.old_blob.as_ref())?
        .parse()
        .ok()
}

/// Formats a step as two patches, the second for paths that appear again.
///
/// Git cannot revert a patch that both deletes and adds a path, which is how a change of file type is written.
fn format_step<'a>(step: impl Iterator<Item = &'a Entry<'a>>) -> [Vec<u8>; 2] {
    let mut patches = [Vec::new(), Vec::new()];
    let mut seen = HashSet::new();
    for entry in step {
        let is_repeated = !seen.insert(&entry.file.path);
        patches[usize::from(is_repeated)].extend(format_entry(entry));
    }
    patches
}

/// Formats an entry with a git header, so that git uses the same path as we do, whichever tool wrote the patch.
fn format_entry(entry: &Entry) -> Vec<u8> {
    let file = &entry.file;
    let source = entry.copied_from.as_deref().unwrap_or(file.old_path());
    let old = quote(&format!("a/{source}"));
    let new = quote(&format!("b/{}", file.path));
    let old_mode = file.old_mode.as_deref().unwrap_or(FILE_MODE);
    let new_mode = file.new_mode.as_deref().unwrap_or(FILE_MODE);
    let mut header = vec![format!("diff --git {old} {new}")];
    let mut sides = [old.as_str(), new.as_str()];
    match file.status {
        Status::Added if entry.copied_from.is_none() => {
            header.push(format!("new file mode {new_mode}"));
            sides[0] = "/dev/null";
        }
        Status::Deleted => {
            header.push(format!("deleted file mode {old_mode}"));
            sides[1] = "/dev/null";
        }
        _ if old_mode != new_mode => {
            header.push(format!("old mode {old_mode}\nnew mode {new_mode}"))
        }
        _ => {}
    }
    if source != file.path {
        let verb = if entry.copied_from.is_some() {
            "copy"
        } else {
            "rename"
        };
        header.push(format!(
            "{verb} from {}\n{verb} to {}",
            quote(source),
            quote(&file.path)
        ));
    }
    let mut body = entry.raw_hunks.concat();
    if let Some((data, id)) = entry.binary.zip(full_id(entry)) {
        let absent = "0".repeat(id.as_str().len());
        let [old, new] =
            [&file.old_blob, &file.new_blob].map(|blob| blob.as_ref().unwrap_or(&absent));
        header.push(format!("index {old}..{new}\nGIT binary patch"));
        body = data.to_vec();
    } else if !body.is_empty() {
        header.push(format!("--- {}\n+++ {}", sides[0], sides[1]));
    }
    if !body.is_empty() && !body.ends_with(b"\n") {
        body.push(b'\n');
    }
    [header.join("\n").as_bytes(), b"\n", &body].concat()
}
