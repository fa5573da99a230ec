//! Reads unified diffs: git's, `diff -u`'s, and those inside a mail or a commit.

use std::iter::Peekable;

use bstr::ByteSlice;

use super::{
    ChangeError, Content, FileChange, Hunk, Line, LineKind, MAX_PATCH_LINES, Status, patch_notice,
    patch_path,
};
use crate::digest::digest;

const SUBMODULE_MODE: &str = "160000";

/// The files of a patch, in its order. Blank input is an empty change; anything else without a file is an error.
pub fn parse(patch: &[u8]) -> Result<Vec<FileChange>, ChangeError> {
    if patch.starts_with(b"\xff\xfe") || patch.starts_with(b"\xfe\xff") {
        return Err(ChangeError::Utf16);
    }
    if patch.find_iter("\n").count() > MAX_PATCH_LINES {
        return Err(ChangeError::TooLarge);
    }
    let patch = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch);
    let mut reader = Reader {
        lines: patch.lines_with_terminator().peekable(),
        number: 0,
    };
    let is_gits = patch.lines().any(|line| line.starts_with(b"diff --git "));
    let mut files = Vec::new();
    while let Some(line) = reader.next() {
        if let Some(names) = line.strip_prefix(b"diff --git ") {
            files.push(reader.git_file(names)?);
        } else if let Some(old) = line.strip_prefix(b"--- ")
            && let Some(new) = reader.take("+++ ")
        {
            files.push(reader.plain_file(old, new)?);
        } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
            return Err(reader.broken("this is the combined diff of a merge"));
        } else if line.starts_with(b"@@ -") {
            return Err(reader.broken("this hunk belongs to no file"));
        } else {
            files.extend(patch_notice::read(line, is_gits));
        }
    }
    if files.is_empty() && !patch.trim_ascii().is_empty() {
        Err(ChangeError::NotAPatch)
    } else {
        Ok(files)
    }
}

struct Reader<'a> {
    lines: Peekable<bstr::LinesWithTerminator<'a>>,
    number: usize,
}

impl<'a> Reader<'a> {
    fn next_raw(&mut self) -> Option<&'a [u8]> {
        self.number += 1;
        self.lines.next()
    }

    fn next(&mut self) -> Option<&'a [u8]> {
        self.next_raw().map(without_ending)
    }

    /// The rest of the next line, if it starts with `prefix`.
    fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        self.lines
            .peek()
            .filter(|line| line.starts_with(prefix.as_bytes()))?;
        self.next()?.get(prefix.len()..)
    }

    fn take_text(&mut self, prefix: &str) -> Option<String> {
        self.take(prefix)
            .map(|rest| rest.trim_ascii().to_str_lossy().into_owned())
    }

    fn broken(&self, problem: &'static str) -> ChangeError {
        ChangeError::BrokenPatch {
            line: self.number,
            problem,
        }
    }

    fn plain_file(&mut self, old: &[u8], new: &[u8]) -> Result<FileChange, ChangeError> {
        let (old, new) = (patch_path::name(old), patch_path::name(new));
        let status = match (&old, &new) {
            (None, _) => Status::Added,
            (_, None) => Status::Deleted,
            _ => Status::Modified,
        };
        let path = patch_path::without_prefixes(old, new)
            .ok_or_else(|| self.broken("the file has no name"))?;
        Ok(FileChange {
            path,
            status,
            hunks: self.hunks()?,
            ..FileChange::default()
        })
    }

    fn git_file(&mut self, names: &[u8]) -> Result<FileChange, ChangeError> {
        let (old, new) = patch_path::pair(names);
        let path = patch_path::without_prefixes(old, new).unwrap_or_default();
        let mut file = FileChange {
            path,
            ..FileChange::default()
        };
        let header_start = self.number;
        while self.git_header_line(&mut file) {}
        if file.path.is_empty() {
            return Err(self.broken("the file has no name"));
        }
        if self.take("--- ").is_some() {
            self.take("+++ ")
                .ok_or_else(|| self.broken("a `+++` line must follow"))?;
            file.hunks = self.hunks()?;
        } else if self.number == header_start {
            return Err(self.broken("nothing follows the file's name"));
        } else if file.status == Status::Modified
            && file.content == Content::Text
            && file.old_mode == file.new_mode
        {
            return Err(self.broken("the file's hunks are missing"));
        }
        if file
            .new_mode
            .as_ref()
            .or(file.old_mode.as_ref())
            .is_some_and(|mode| mode == SUBMODULE_MODE)
        {
            file.content = Content::Submodule;
        }
        Ok(file)
    }

    fn git_header_line(&mut self, file: &mut FileChange) -> bool {
        if let Some(mode) = self.take_text("old mode ") {
            file.old_mode = Some(mode);
        } else if let Some(mode) = self.take_text("new mode ") {
            file.new_mode = Some(mode);
        } else if let Some(mode) = self.take_text("new file mode ") {
            (file.status, file.new_mode) = (Status::Added, Some(mode));
        } else if let Some(mode) = self.take_text("deleted file mode ") {
            (file.status, file.old_mode) = (Status::Deleted, Some(mode));
        } else if let Some(name) = self.take("rename from ") {
            (file.status, file.renamed_from) = (Status::Renamed, patch_path::name(name));
        } else if self.take("copy from ").is_some() {
            file.status = Status::Added;
        } else if let Some(name) = self.take("rename to ").or_else(|| self.take("copy to ")) {
            file.path = patch_path::name(name).unwrap_or_default();
        } else if let Some(index) = self.take_text("index ") {
            read_index(&index, file);
        } else if self
            .take("Binary files ")
            .or_else(|| self.take("GIT binary patch"))
            .is_some()
        {
            file.content = Content::Opaque;
        } else {
            return self
                .take("similarity index ")
                .or_else(|| self.take("dissimilarity index "))
                .is_some();
        }
        true
    }

    fn hunks(&mut self) -> Result<Vec<Hunk>, ChangeError> {
        let mut hunks = Vec::new();
        loop {
            while self
                .lines
                .peek()
                .is_some_and(|line| line.trim_ascii().is_empty())
            {
                self.next();
            }
            let Some(header) = self.take_text("@@ -") else {
                break;
            };
            hunks.push(self.hunk(&header)?);
        }
        if hunks.is_empty() {
            return Err(self.broken("the file's hunks are missing"));
        }
        // Such a line would be dropped in silence. `-- ` opens a mail's signature.
        let stray = |line: &[u8]| matches!(line, [b'+' | b'-', ..]) && !line.starts_with(b"--");
        if self.lines.peek().is_some_and(|line| stray(line)) {
            self.next();
            return Err(self.broken("the hunk has more lines than its header says"));
        }
        Ok(hunks)
    }

    fn hunk(&mut self, header: &str) -> Result<Hunk, ChangeError> {
        let (mut old, mut new, heading) =
            hunk_header(header).ok_or_else(|| self.broken("bad hunk header"))?;
        let (mut lines, mut raw_lines) = (Vec::new(), Vec::new());
        while !old.is_empty() || !new.is_empty() {
            let raw = self
                .next_raw()
                .ok_or_else(|| self.broken("it ends in the middle of a hunk"))?;
            raw_lines.push(raw);
            let (kind, text) = match without_ending(raw) {
                [b'\\', ..] => continue,
                [b'+', text @ ..] if !new.is_empty() => (LineKind::Added, text),
                [b'-', text @ ..] if !old.is_empty() => (LineKind::Removed, text),
                // Editors strip the space from an empty line of context.
                [b' ', text @ ..] | text @ [] if !old.is_empty() && !new.is_empty() => {
                    (LineKind::Context, text)
                }
                _ => return Err(self.broken("the hunk's lines do not match its header")),
            };
            lines.push(Line {
                kind,
                old: old.start,
                new: new.start,
                text: text.to_str_lossy().into_owned(),
            });
            old.start += u32::from(kind != LineKind::Added);
            new.start += u32::from(kind != LineKind::Removed);
        }
        raw_lines.extend(self.take("\\"));
        if lines.is_empty() {
            return Err(self.broken("the hunk is empty"));
        }
        lines.shrink_to_fit();
        // The heading tells the same edit in another function apart.
        let digest = digest(raw_lines.into_iter().chain([heading.as_bytes()]));
        Ok(Hunk {
            heading: heading.to_owned(),
            lines,
            digest,
        })
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.trim_end_with(|character| character == '\n' || character == '\r')
}

/// `OLD..NEW`, then the mode if it stays the same.
fn read_index(index: &str, file: &mut FileChange) {
    let (blobs, mode) = index
        .split_once(' ')
        .map_or((index, None), |(blobs, mode)| {
            (blobs, Some(mode.to_owned()))
        });
    if mode.is_some() {
        (file.old_mode, file.new_mode) = (mode.clone(), mode);
    }
    let present = |blob: &str| {
        blob.bytes()
            .any(|digit| digit != b'0')
            .then(|| blob.to_owned())
    };
    if let Some((old, new)) = blobs.split_once("..") {
        (file.old_blob, file.new_blob) = (present(old), present(new));
    }
}

type Lines = std::ops::Range<u32>;

/// `1,2 +3,4 @@ heading`
fn hunk_header(header: &str) -> Option<(Lines, Lines, &str)> {
    let range = |text: &str| -> Option<Lines> {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let (start, count) = (
            start.parse::<u32>().ok().filter(|start| *start < 1 << 30)?,
            count.parse::<u32>().ok()?,
        );
        // An empty side names the line before it.
        let start = if count == 0 { start + 1 } else { start.max(1) };
        Some(start..start.checked_add(count)?)
    };
    let (ranges, heading) = header.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    Some((range(old)?, range(new)?, heading.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_patch_as_people_save_it_reads_like_a_clean_one() {
        let variants = [
            EDIT.replace('\n', "\r\n"),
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
    fn a_damaged_patch_is_an_error_and_never_a_smaller_change() {
        for (patch, message) in [
            ("just some words", "not a patch"),
            (EDIT.strip_suffix("+three\n").unwrap(), "ends in the middle"),
            (&format!("{EDIT}+four\n"), "more lines than"),
            (&EDIT[..EDIT.find("---").unwrap()], "hunks are missing"),
            ("@@ -1 +1 @@\n-a\n+b\n", "belongs to no file"),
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
    fn whatever_is_accepted_has_lines_that_count_up() {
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
