//! Computes the edits to a change's source files since its last review.

use std::{collections::HashSet, slice};

use itertools::Itertools;

use super::{ReviewTarget, Selection, Treatment};
use crate::{
    change::{Change, FileChange},
    git::Remote,
    redact,
    state::Review,
};

/// The edits that were pushed since the last review.
pub struct Pushed {
    /// The change from the reviewed head to the current one. It has only source files, and its secrets are masked.
    pub change: Change,
    /// The source files of the change that was last reviewed. Their secrets are not masked.
    pub earlier: Vec<FileChange>,
}

impl ReviewTarget {
    /// Returns the edits since the `last` review. Returns `None` unless that review and these edits together cover all
    /// source files of the change.
    ///
    /// After a force-push, the earlier head is fetched from `remote`.
    pub fn pushed_since(&self, last: &Review, remote: Option<&Remote>) -> Option<Pushed> {
        let earlier = &last.revision.diff;
        let head = self.change.head.as_ref()?;
        let repo = head.repo();
        let old_head = earlier.files()?;
        let ([old_base], [_]) = (
            &earlier.merge_bases[..],
            &self.revision.diff.merge_bases[..],
        ) else {
            return None;
        };
        if let Some(remote) = remote {
            repo.obtain(remote, &[old_head, old_base, head.id()]).ok()?;
        }
        let before = Change::between(repo, slice::from_ref(old_base), old_head).ok()?;
        let selection = Selection::of(&before, &self.rules, self.rules_tree.as_ref());
        // The target branch's attributes may have changed since, which changes what counts as source.
        if selection.edits(&before) != last.edits {
            return None;
        }
        let edited = self.edited_since(&before, &selection)?;
        let all = Change::between(repo, slice::from_ref(old_head), head.id()).ok()?;
        let pushed_to = |file: &&FileChange| {
            let was_at = match before.file(&file.path) {
                Some(_) => &file.path,
                None => file.old_path(),
            };
            // Git may take a new file for a rename of another, and then show only a few of its lines.
            all.file(&file.path)
                .filter(|pushed| pushed.old_path() == was_at && !restores_base(pushed, file))
                .cloned()
        };
        let mut change = Change {
            files: edited.iter().map(pushed_to).collect::<Option<_>>()?,
            ..all
        };
        redact::mask_change(&mut change);
        Some(Pushed {
            change,
            earlier: selection.source(&before).into_iter().cloned().collect(),
        })
    }

    /// Returns the source files whose edit differs from that in `before`.
    ///
    /// Returns `None` if there are none, or if comparing the two heads would miss something: a file left the change,
    /// was not read before, or has another version in the base.
    fn edited_since(&self, before: &Change, selection: &Selection) -> Option<Vec<&FileChange>> {
        let is_still_source =
            |old: &&FileChange| self.selection.treatment(&old.path) == Treatment::Source;
        let is_edited = |file: &&FileChange| {
            selection.treatment(&file.path) != Treatment::Source
                || before.file(&file.path).map(FileChange::digest) != Some(file.digest())
        };
        let bases = [before.base.as_ref()?, self.change.base.as_ref()?];
        let builds_on_what_was_read = |file: &&FileChange| {
            let [old, new] = bases.map(|base| base.entry(file.old_path()).ok());
            let was_read = before.file(&file.path).is_none_or(|old| {
                old.old_path() == file.old_path()
                    && selection.treatment(&old.path) == Treatment::Source
            });
            was_read && old.is_some() && old == new
        };
        let source = self.selection.source(&self.change);
        let edited = source.into_iter().filter(is_edited).collect_vec();
        let is_covered = !edited.is_empty()
            && edited.iter().all(builds_on_what_was_read)
            && (selection.source(before).iter())
                .all(|old| self.change.file(&old.path).is_some() && is_still_source(old));
        is_covered.then_some(edited)
    }
}

/// Returns whether a push adds a line that the full change does not add. Such a line comes back from the base, but
/// agents would take it for new code.
fn restores_base(pushed: &FileChange, full_change: &FileChange) -> bool {
    // Git may match equal lines differently in the two diffs, so the text is compared as well as the number. The number
    // is needed because only `full_change` is masked at this point.
    let (numbers, texts): (HashSet<u32>, HashSet<&str>) = full_change
        .added()
        .map(|line| (line.new, line.text.trim()))
        .unzip();
    let mut code = pushed
        .added()
        .filter(|line| line.text.contains(char::is_alphanumeric));
    code.any(|line| !numbers.contains(&line.new) && !texts.contains(line.text.trim()))
}
