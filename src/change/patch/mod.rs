//! Reads a patch, or a series of patches, as one change.

mod apply;
mod clean;
mod compose;
mod no_hunks;
mod path;
mod reader;
mod series;

pub use apply::apply_or_revert;
use series::Series;

use super::{ChangeError, FileChange};

/// Returns the combined change of a patch or a series. Blank input is an empty change, and any other input without a
/// file is an error.
pub fn parse(patch: &[u8]) -> Result<Vec<FileChange>, ChangeError> {
    Series::read(&clean::clean(patch))?.into_combined()
}

/// Returns the file changes of each patch in a series, oldest first. Returns none if no file is changed twice.
pub fn series_entries(patch: &[u8]) -> Result<Vec<FileChange>, ChangeError> {
    let patch = clean::clean(patch);
    let steps = Series::read(&patch)?.steps;
    let is_series = steps.len() > 1;
    let entries = steps.into_iter().flatten().filter(|_| is_series);
    Ok(entries.map(|entry| entry.file).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{Line, LineKind};

    const EDIT: &str = "diff --git \"a/caf\\303\\251.rs\" \"b/caf\\303\\251.rs\"\nindex 1111111..2222222 100644\n\
        --- \"a/caf\\303\\251.rs\"\n+++ \"b/caf\\303\\251.rs\"\n@@ -4,3 +4,3 @@ fn main\n one\n \n-two\n\
        \\ No newline at end of file\n+three\n";

    fn outline(patch: &str) -> Vec<(String, LineKind, u32, u32, String)> {
        let files = parse(patch.as_bytes()).unwrap();
        let row = |file: &FileChange, line: &Line| {
            (
                file.path.clone(),
                line.kind,
                line.old,
                line.new,
                line.text.clone(),
            )
        };
        files
            .iter()
            .flat_map(|file| file.lines().map(|line| row(file, line)))
            .collect()
    }

    #[test]
    fn decodes_names_and_does_not_count_the_newline_marker() {
        let lines = outline(EDIT);
        assert_eq!(lines.len(), 4);
        assert_eq!(
            lines[3],
            ("café.rs".into(), LineKind::Added, 7, 6, "three".into())
        );
    }

    #[test]
    fn a_patch_saved_from_a_terminal_editor_or_mail_reads_like_the_original() {
        let variants = [
            EDIT.replace('\n', "\r\n"),
            EDIT.replace('\n', "\r"),
            EDIT.lines()
                .map(|line| format!("\x1b[1;32m{line}\x1b[m\r\n"))
                .collect(),
            EDIT.repeat(2),
            EDIT.replace("+three", "\x1b[32m+three\x1b[0m"),
            format!("\u{feff}{EDIT}"),
            format!("\n\n{EDIT}\n\n"),
            EDIT.trim_end().to_owned(),
            EDIT.replace("\n \n", "\n\n"),
            format!(
                "From: someone\nSubject: fix\n\n- a list\n---\n 1 file changed\n\n{EDIT}-- \n2.47.3\n"
            ),
        ];
        for variant in variants {
            assert_eq!(outline(&variant), outline(EDIT), "{variant:?}");
        }
    }

    #[test]
    fn reads_names_with_spaces_and_any_prefix() {
        for (header, path) in [
            (
                "diff --git a/x b/y z b/x b/y z\nold mode 100644\nnew mode 100755\n",
                "x b/y z",
            ),
            (
                "diff --git a/a.rs b/a.rs   \nold mode 100644\nnew mode 100755\n",
                "a.rs",
            ),
            (
                "diff --git a/a.rs  b/a.rs \nold mode 100644\nnew mode 100755\n",
                "a.rs ",
            ),
            (
                "diff --git i/src/a.rs w/src/a.rs\nold mode 100644\nnew mode 100755\n",
                "src/a.rs",
            ),
            (
                "diff --git b/a.rs b/a.rs\nold mode 100644\nnew mode 100755\n",
                "b/a.rs",
            ),
            (
                "--- old/a.rs\t2026-01-01\n+++ new/a.rs\t2026-01-02\n@@ -1 +1 @@\n-a\n+b\n",
                "a.rs",
            ),
        ] {
            assert_eq!(parse(header.as_bytes()).unwrap()[0].path, path);
        }
    }

    #[test]
    fn a_file_that_subversion_moved_is_one_rename() {
        let patch = "Index: a\n====\ndiff --git a/a b/a\ndeleted file mode 100644\n--- a/a\n+++ b/a\n@@ -1 +0,0 @@\n-x\n\
            Index: b\n====\ndiff --git a/a b/b\nrename from a\nrename to b\n";
        let files = parse(patch.as_bytes()).unwrap();
        assert_eq!(files.len(), 1);
        assert_eq!(files[0].paths().collect::<Vec<_>>(), ["b", "a"]);
    }

    #[test]
    fn a_damaged_patch_is_an_error_and_never_a_smaller_change() {
        for (patch, message) in [
            ("just some words", "not a patch"),
            (EDIT.strip_suffix("+three\n").unwrap(), "ends in the middle"),
            (&format!("{EDIT}+four\n"), "more lines than"),
            (&EDIT[..EDIT.find("---").unwrap()], "hunks are missing"),
            ("@@ -1 +1 @@\n-a\n+b\n", "belongs to no file"),
            (&format!("| {}", EDIT.replace('\n', "\n| ")), "indented"),
            (
                &EDIT.chars().flat_map(|it| [it, '\0']).collect::<String>(),
                "UTF-16",
            ),
            (
                "*** a.c\n--- b.c\n***************\n*** 1 ****\n! a\n",
                "context diff",
            ),
            (
                &format!("Content-Transfer-Encoding: quoted-printable\n\n{EDIT}"),
                "quoted-printable",
            ),
            (
                &format!("{EDIT}{}", EDIT.replace("three", "four")),
                "do not follow",
            ),
        ] {
            let error = parse(patch.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn the_hunks_of_any_edit_hold_exactly_that_edit() {
        let mut random = fastrand::Rng::with_seed(2);
        let pieces = [
            "a",
            "é",
            "",
            " ",
            "-- a/b",
            "++ b/b",
            "@@ -1 +1 @@",
            "\\ No newline",
            "diff --git a/b b/b",
            "- ",
        ];
        for _ in 0..1_000 {
            let [old, new] = [(); 2].map(|()| {
                (0..random.usize(1..12))
                    .map(|_| pieces[random.usize(..pieces.len())])
                    .collect::<Vec<_>>()
                    .join("\n")
                    + "."
            });
            let diff = similar::TextDiff::from_lines(&old, &new);
            let files = parse(
                diff.unified_diff()
                    .header("a/f", "b/f")
                    .to_string()
                    .as_bytes(),
            )
            .unwrap();
            assert_eq!(files.len(), usize::from(old != new));
            let lines = || files.iter().flat_map(FileChange::lines);
            for line in lines() {
                let at = |text: &str, number: u32| {
                    text.lines().nth(number as usize - 1).map(str::to_owned)
                };
                assert!(
                    line.kind == LineKind::Added || at(&old, line.old).as_ref() == Some(&line.text),
                    "{old:?}"
                );
                assert!(
                    line.kind == LineKind::Removed
                        || at(&new, line.new).as_ref() == Some(&line.text),
                    "{new:?}"
                );
            }
            let changed = diff
                .iter_all_changes()
                .filter(|change| change.tag() != similar::ChangeTag::Equal);
            assert_eq!(
                lines()
                    .filter(|line| line.kind != LineKind::Context)
                    .count(),
                changed.count()
            );
        }
    }

    #[test]
    fn every_accepted_patch_has_consecutive_line_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let mut bytes = EDIT.repeat(2).into_bytes();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.choice(*b"\n\r\\\"@+- 019,\xff").unwrap();
            }
            for hunk in parse(&bytes).iter().flatten().flat_map(|file| &file.hunks) {
                let numbers: Vec<u32> = hunk.new_side().map(|line| line.new).collect();
                assert!(
                    numbers
                        .windows(2)
                        .all(|pair| pair[0] >= 1 && pair[1] == pair[0] + 1)
                );
            }
        }
    }
}
