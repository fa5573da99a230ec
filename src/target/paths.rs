//! Limits a partial review to the files and folders that the user named.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use crate::{
    change::{Change, FileChange},
    error::Misconfigured,
    record::{FileCoverage, Outcome},
};

/// Converts paths that are relative to `folder` into sorted paths that are relative to `root`. Returns an empty list,
/// which means all files, if one of them is the root.
pub fn resolve(
    root: &Path,
    folder: &Path,
    typed: &[PathBuf],
) -> Result<Vec<String>, Misconfigured> {
    let from_root = |typed: &PathBuf| {
        let full = without_links(&folder.join(typed));
        let inside = full.strip_prefix(root).map_err(|_| {
            Misconfigured(format!(
                "`{}` is outside the repository\nhelp: name files or folders in {}",
                typed.display(),
                root.display()
            ))
        })?;
        Ok(inside.to_string_lossy().into_owned())
    };
    let paths: Vec<String> = typed.iter().map(from_root).try_collect()?;
    if paths.iter().any(String::is_empty) {
        return Ok(Vec::new());
    }
    Ok(paths.into_iter().sorted().dedup().collect())
}

/// Returns whether `path` is one of the sorted `named` paths or is inside one. An empty list covers every path.
pub fn covers(named: &[String], path: &str) -> bool {
    let mut ancestors = Path::new(path).ancestors().filter_map(Path::to_str);
    named.is_empty()
        || ancestors.any(|it| named.binary_search_by(|own| own.as_str().cmp(it)).is_ok())
}

/// Removes the files outside the `named` paths from a change, and lists them as skipped in `left_out`.
pub(super) fn narrow(
    named: &[String],
    change: &mut Change,
    left_out: &mut Vec<FileCoverage>,
) -> Result<(), Misconfigured> {
    let exists = |named: &String| {
        let mut trees = change.head.iter().chain(&change.base);
        let mut paths = (change.files.iter().flat_map(FileChange::paths))
            .chain(left_out.iter().map(|file| file.path.as_str()));
        trees.any(|tree| matches!(tree.entry(named), Ok(Some(_))))
            || paths.any(|path| Path::new(path).starts_with(named))
    };
    if let Some(unknown) = named.iter().find(|named| !exists(named)) {
        return Err(Misconfigured(format!(
            "`{unknown}` is not among the files to review\n\
             help: check the spelling, and that git does not ignore it; name a revision with --base or --head, \
             and a pull request with --pr"
        )));
    }
    // An entry may be a whole folder, such as `src/new/`. It stays if it is a named path or contains one.
    let contains_named = |folder: &str| named.iter().any(|it| Path::new(it).starts_with(folder));
    left_out.retain(|file| covers(named, &file.path) || contains_named(&file.path));
    let others = change
        .files
        .extract_if(.., |file| !file.paths().any(|path| covers(named, path)));
    let skipped = |file| FileCoverage::not_read(&file, Outcome::Skipped, "outside the named paths");
    left_out.extend(others.map(skipped));
    Ok(())
}

/// Resolves `..` and the symlinks in a path's folders. The last component is not resolved, because the changed file may
/// itself be a symlink.
fn without_links(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        resolved = resolved.canonicalize().unwrap_or(resolved);
        match component {
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
    }
    resolved
}
