//! Masks the secrets in a change's hunks.

use std::borrow::Cow;

use itertools::Itertools;

use super::{is_masked, mask_file};
use crate::{
    change::{Change, FileChange, Hunk, LineKind},
    files,
};

/// Masks the hunks of every file of a change.
pub fn mask_change(change: &mut Change) {
    let mut files = std::mem::take(&mut change.files);
    for file in &mut files {
        mask_as_whole_file(change, file);
        let paths = file.paths().map(str::to_owned).collect_vec();
        for path in &paths {
            file.hunks.iter_mut().for_each(|hunk| mask_hunk(path, hunk));
        }
        // Only the line numbers of these hunks are used later.
        for hunk in file.forge_hunks.iter_mut().flatten() {
            hunk.heading = String::new();
            hunk.lines
                .iter_mut()
                .for_each(|line| line.text = String::new());
        }
    }
    change.files = files;
}

/// Masks a YAML file's hunks using the whole file, because the key that makes a line secret can be far above the hunk.
fn mask_as_whole_file(change: &Change, file: &mut FileChange) {
    let is_yaml = files::has_extension(&file.path, "yaml yml") && !file.hunks.is_empty();
    let Some(versions) = is_yaml.then(|| change.versions(file)).flatten() else {
        return;
    };
    let masked = versions.each_ref().map(|text| mask_file(&file.path, text));
    let [old, new] = masked.each_ref().map(|text| text.lines().collect_vec());
    for line in file.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
        let (lines, number) = match line.kind {
            LineKind::Removed => (&old, line.old),
            _ => (&new, line.new),
        };
        let masked = (number as usize)
            .checked_sub(1)
            .and_then(|at| lines.get(at));
        if let Some(masked) = masked.filter(|it| is_masked(it)) {
            line.text = (*masked).to_owned();
        }
    }
}

/// Masks each side of a hunk as one text, because a private key's line is recognised by the lines around it.
fn mask_hunk(path: &str, hunk: &mut Hunk) {
    hunk.heading = mask_file(path, &hunk.heading).into_owned();
    let sides = [LineKind::Removed, LineKind::Added].map(|absent| {
        let text = hunk
            .lines
            .iter()
            .filter(|line| line.kind != absent)
            .map(|line| &line.text)
            .join("\n");
        (absent, text)
    });
    for (absent, text) in sides {
        let Cow::Owned(masked) = mask_file(path, &text) else {
            continue;
        };
        for (line, masked) in hunk
            .lines
            .iter_mut()
            .filter(|line| line.kind != absent)
            .zip(masked.split('\n'))
        {
            if is_masked(masked) {
                masked.clone_into(&mut line.text);
            }
        }
    }
}
