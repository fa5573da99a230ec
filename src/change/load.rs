//! Builds a change from git objects or from a patch.

use std::collections::{BTreeMap, btree_map::Entry};

use super::{
    Change, ChangeError, Content, FileChange, LineKind, Status,
    contents::{self, SizeBudget},
    patch,
};
use crate::{
    files::{self, Class},
    git::{MAX_FILE_BYTES, Oid, Repo},
};

impl Change {
    /// Returns the change from the merge base to `head`. With several merge bases, it is the union of their changes.
    pub fn between(repo: &Repo, bases: &[Oid], head: &Oid) -> Result<Self, ChangeError> {
        let mut files = Vec::new();
        let mut budget = SizeBudget::FULL;
        for base in bases {
            files.extend(match diff(repo, base, head, MAX_FILE_BYTES, &mut budget) {
                // Most of the size may be data. So only list the files here, and diff them below, source first.
                Err(ChangeError::TooLarge) => diff(repo, base, head, 0, &mut budget)?,
                files => files?,
            });
        }
        files.sort_by_cached_key(|file| (!is_likely_source(file), undiffed_size(repo, file)));
        let mut is_within_limit = true;
        for file in &mut files {
            if file.content != Content::Opaque {
                contents::ignore_line_endings(Some(repo), file)?;
            } else if is_within_limit {
                contents::diff_from_blobs(repo, file, &mut budget)?;
                if file.content == Content::TooLarge && undiffed_size(repo, file) <= MAX_FILE_BYTES
                {
                    if is_likely_source(file) {
                        return Err(ChangeError::TooLarge);
                    }
                    is_within_limit = false;
                }
            } else {
                file.content = Content::TooLarge;
            }
            if is_notebook(file) {
                contents::read_cells(Some(repo), file)?;
            }
        }
        Ok(Self {
            files: merge_by_path(files),
            base: bases.first().map(|base| repo.tree(base)),
            head: Some(repo.tree(head)),
        })
    }

    /// Returns the change in a patch, without using a repository.
    pub fn from_patch(text: &[u8]) -> Result<Self, ChangeError> {
        let mut files = patch::parse(text)?;
        for file in &mut files {
            contents::ignore_line_endings(None, file)?;
            if is_notebook(file) && file.content == Content::Text {
                contents::read_cells(None, file)?;
            }
        }
        Ok(Self {
            files: merge_by_path(files),
            base: None,
            head: None,
        })
    }
}

/// Returns the changed files. Files larger than `max_file_bytes` have no hunks.
fn diff(
    repo: &Repo,
    base: &Oid,
    head: &Oid,
    max_file_bytes: u64,
    budget: &mut SizeBudget,
) -> Result<Vec<FileChange>, ChangeError> {
    let text = repo.diff_trees(base, head, max_file_bytes, budget.bytes)?;
    let files = patch::parse(&text.ok_or(ChangeError::TooLarge)?)?;
    for hunk in files.iter().flat_map(|file| &file.hunks) {
        budget.take(hunk).ok_or(ChangeError::TooLarge)?;
    }
    Ok(files)
}

fn is_likely_source(file: &FileChange) -> bool {
    let path = &file.path;
    matches!(Class::by_name(path), None | Some(Class::Source))
        && !files::may_be_data(path)
        && !path.ends_with(".sql")
        && files::vendor_folders(path).next().is_none()
}

fn is_notebook(file: &FileChange) -> bool {
    Class::by_name(&file.path) == Some(Class::Notebook)
}

/// Returns the size of the larger side of a file, or 0 if the file was already diffed as text.
fn undiffed_size(repo: &Repo, file: &FileChange) -> u64 {
    let blobs = [&file.old_blob, &file.new_blob].into_iter().flatten();
    let undiffed = blobs.filter(|_| file.content != Content::Text);
    let sizes = undiffed.filter_map(|blob| repo.object_size(&blob.parse().ok()?).ok());
    sizes.max().unwrap_or_default()
}

/// Sorts the files by path, and merges those with the same path.
///
/// A path appears twice if its file type changes, in a series of patches, and with several merge bases.
fn merge_by_path(files: Vec<FileChange>) -> Vec<FileChange> {
    let mut unique = BTreeMap::new();
    for file in files {
        match unique.entry(file.path.clone()) {
            Entry::Vacant(slot) => drop(slot.insert(file)),
            Entry::Occupied(mut slot) => merge_into(slot.get_mut(), file),
        }
    }
    unique.into_values().collect()
}

fn merge_into(first: &mut FileChange, second: FileChange) {
    if (first.status, second.status) == (Status::Deleted, Status::Added) {
        first.status = Status::Modified;
        first.new_mode = second.new_mode;
        first.new_blob = second.new_blob;
    }
    if first.content == Content::Text
        || second.content != Content::Binary && first.content == Content::Binary
    {
        first.content = second.content;
    }
    first.note = first.note.or(second.note);
    for hunk in second.hunks {
        if !first.hunks.contains(&hunk) {
            first.hunks.push(hunk);
        }
    }
    first.hunks.sort_by_key(|hunk| {
        hunk.lines
            .first()
            .map(|line| (line.new, line.kind != LineKind::Removed))
    });
}

#[cfg(test)]
mod tests {
    use std::slice;

    use super::*;
    use crate::git::testing::TestRepo;

    #[test]
    fn no_file_is_hidden_by_attributes_git_settings_or_its_contents() {
        let repo = TestRepo::new();
        let base = repo.commit(&[
            ("old name.py", "a\nb\nc\n"),
            ("run.sh", "x\n"),
            ("becomes-link", "x\n"),
        ]);
        repo.git(&["mv", "old name.py", "new \"name\".py"]);
        repo.git(&["rm", "-q", "becomes-link"]);
        repo.link("becomes-link", "/etc/passwd");
        repo.write("logo.png", b"\x89PNG\0\0");
        repo.write("program", [0; 200]);
        repo.write("latin1.py", b"caf\xe9\r\n");
        repo.write("huge.sql", "x".repeat(MAX_FILE_BYTES as usize + 1));
        repo.write(
            ".gitmodules",
            "[submodule \"lib\"]\npath = lib\nurl = x\nignore = all\n",
        );
        repo.commit(&[
            (".gitattributes", "* -diff\n"),
            ("nul.py", "# \0\nrun()\n"),
            ("script.png", "run()\n"),
        ]);
        repo.git(&["update-index", "--chmod=+x", "run.sh"]);
        repo.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},lib", base.id()),
        ]);
        repo.git(&["commit", "-qm", "More"]);
        for setting in [
            "diff.noprefix",
            "diff.suppressBlankEmpty",
            "diff.mnemonicPrefix",
        ] {
            repo.git(&["config", setting, "true"]);
        }

        let head = repo.repo.resolve("HEAD").unwrap();
        let change = Change::between(&repo.repo, slice::from_ref(base.id()), &head).unwrap();
        let actual: Vec<_> = change
            .files
            .iter()
            .map(|file| {
                (
                    file.path.as_str(),
                    file.status,
                    file.content,
                    file.changed_lines(),
                )
            })
            .collect();
        assert_eq!(
            actual,
            [
                (".gitattributes", Status::Added, Content::Text, 1),
                (".gitmodules", Status::Added, Content::Text, 4),
                ("becomes-link", Status::Modified, Content::Text, 2),
                ("huge.sql", Status::Added, Content::Text, 1),
                ("latin1.py", Status::Added, Content::Text, 1),
                ("lib", Status::Added, Content::Submodule, 1),
                ("logo.png", Status::Added, Content::Binary, 0),
                ("new \"name\".py", Status::Renamed, Content::Text, 0),
                ("nul.py", Status::Added, Content::Text, 2),
                ("program", Status::Added, Content::Binary, 0),
                ("run.sh", Status::Modified, Content::Text, 0),
                ("script.png", Status::Added, Content::Text, 1),
            ]
        );
    }

    #[test]
    fn several_merge_bases_give_the_union() {
        let repo = TestRepo::new();
        let first = repo.commit(&[("a", "1\n"), ("b", "2\n")]).id().clone();
        let second = repo.commit(&[("a", "2\n"), ("b", "1\n")]).id().clone();
        let head = repo.commit(&[("a", "2\n"), ("b", "2\n")]).id().clone();
        let change = Change::between(&repo.repo, &[first, second], &head).unwrap();
        assert_eq!(
            change
                .files
                .iter()
                .map(|file| file.path.as_str())
                .collect::<Vec<_>>(),
            ["a", "b"]
        );
    }

    #[test]
    fn the_digest_ignores_shifted_lines_but_not_indentation_or_line_endings() {
        let digest = |above: &str, line: &str| {
            let text = |line: &str| format!("{above}1\n2\n3\n{line}");
            Change::of(&[("a.py", &text("old\n"))], &[("a.py", &text(line))]).files[0].digest()
        };
        assert_eq!(digest("", "new\n"), digest("\n\n", "new\n"));
        assert_ne!(digest("", "new\n"), digest("", " new\n"));
        assert_ne!(digest("", "new\n"), digest("", "new\r\n"));
    }

    #[test]
    fn source_that_is_renamed_to_look_binary_is_still_source() {
        let repo = TestRepo::new();
        let code = "check(user)\n".repeat(20);
        let base = repo.commit(&[("auth.py", &code)]).id().clone();
        repo.git(&["mv", "auth.py", "auth.dat"]);
        let head = repo
            .commit(&[("auth.dat", &format!("{code}#\0\n"))])
            .id()
            .clone();
        let files = Change::between(&repo.repo, &[base], &head).unwrap().files;
        assert_eq!(
            (files[0].status, files[0].content),
            (Status::Renamed, Content::Text)
        );
    }
}
