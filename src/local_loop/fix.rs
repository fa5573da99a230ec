//! Applies the replacements that findings suggest to the files of the working tree.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use itertools::Itertools;
use similar::TextDiff;

pub use super::replacements::Skip;
use super::{OpenFinding, replacements::replace};
use crate::{git::MAX_FILE_BYTES, save};

/// The planned replacements in one file.
pub struct FileFix<'a> {
    file: PathBuf,
    name: &'a str,
    before: String,
    after: String,
    pub outcomes: Vec<(&'a OpenFinding, Result<(), Skip>)>,
}

/// Reads the findings' files and computes their new text. It writes nothing.
pub fn plan<'a>(root: &Path, findings: &[&'a OpenFinding]) -> Vec<FileFix<'a>> {
    let by_file = findings
        .iter()
        .copied()
        .into_group_map_by(|it| it.finding.file.as_str());
    let fix = |(name, findings): (&'a str, Vec<&'a OpenFinding>)| {
        let before = read(root, name);
        let (after, outcomes) = match &before {
            Ok(text) => replace(text, &findings),
            Err(why) => {
                let skip = |open: &&OpenFinding| match open.replacement {
                    Some(_) => Err(Skip::File(why.clone())),
                    None => Err(Skip::NoReplacement),
                };
                (String::new(), findings.iter().map(skip).collect())
            }
        };
        FileFix {
            file: root.join(name),
            name,
            before: before.unwrap_or_default(),
            after,
            outcomes: findings.into_iter().zip(outcomes).collect(),
        }
    };
    by_file
        .into_iter()
        .sorted_by_key(|(name, _)| *name)
        .map(fix)
        .collect()
}

/// Reads a file that a fix may overwrite. The path comes from a comment or a saved file and is not trusted, so each of
/// its components is checked.
fn read(root: &Path, name: &str) -> Result<String, String> {
    let unreadable = |error| format!("its file cannot be read: {error}");
    let mut path = root.to_owned();
    for component in Path::new(name).components() {
        match component {
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => path.push(name),
            _ => return Err("its file is outside the working tree".into()),
        }
        if path.is_symlink() {
            return Err("its path leads through a symlink".into());
        }
    }
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err("its file is too large, or not a regular file".into());
    }
    if metadata.permissions().readonly() {
        return Err("its file is read-only".into());
    }
    String::from_utf8(fs::read(&path).map_err(unreadable)?)
        .map_err(|_| "its file is not UTF-8".into())
}

impl FileFix<'_> {
    /// Returns the fix as a patch for `git apply`. It is empty if nothing changes.
    pub fn diff(&self) -> String {
        let header = |side| match format!("{side}/{}", self.name) {
            name if name.contains(['\t', '\n', '"', '\\']) => format!("{name:?}"),
            name => name,
        };
        // Git ends a line only at LF, so the text is not split at a lone CR.
        let [before, after] =
            [&self.before, &self.after].map(|text| text.split_inclusive('\n').collect_vec());
        TextDiff::configure()
            .newline_terminated(true)
            .diff_slices(&before, &after)
            .unified_diff()
            .header(&header("a"), &header("b"))
            .to_string()
    }

    /// Replaces the file atomically. If that fails, its findings are marked as skipped.
    pub fn write(&mut self) {
        if self.before == self.after {
            return;
        }
        if let Err(error) = save::replace(&self.file, self.after.as_bytes()) {
            for (_, outcome) in self.outcomes.iter_mut().filter(|(_, it)| it.is_ok()) {
                *outcome = Err(Skip::File(format!("its file cannot be written: {error}")));
            }
        }
    }
}
