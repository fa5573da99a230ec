//! Parses the lines that report a changed file without showing hunks, such as `Binary files A and B differ`. Skipping
//! such a line would hide the change.

use bstr::ByteSlice;

use super::path;
use crate::change::{Content, FileChange, Status};

/// The tool that wrote a patch.
#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Git,
    Other,
}

/// Returns the file that `line` reports as changed, if any.
///
/// In a patch from git, only submodule lines count. A line that looks like output of `diff -r` is then part of a commit
/// message.
pub fn read(line: &[u8], tool: Tool) -> Option<FileChange> {
    let line = &*line.to_str_lossy();
    let (path, content) = match submodule(line) {
        Some(path) => (path.to_owned(), Content::Submodule),
        None if tool == Tool::Git => return None,
        None => (
            binary(line)
                .or_else(|| only_in(line))
                .or_else(|| changed_type(line))?,
            Content::Opaque,
        ),
    };
    Some(FileChange {
        path,
        content,
        ..FileChange::default()
    })
}

/// Parses the name after Subversion's `Index:`. Subversion shows no hunks for a binary, empty or moved file.
pub fn svn_index(name: &[u8]) -> FileChange {
    let name = name.trim_ascii().to_str_lossy();
    let marked = |mark, status| Some((name.strip_suffix(mark)?, status));
    let (path, status) = marked(" (added)", Status::Added)
        .or_else(|| marked(" (deleted)", Status::Deleted))
        .unwrap_or((&name, Status::Modified));
    FileChange {
        status,
        ..not_shown(path)
    }
}

/// Parses Mercurial's header `diff -r ID [-r ID] PATH`.
pub fn hg_header(line: &[u8]) -> Option<FileChange> {
    fn after_revision(text: &[u8]) -> Option<&[u8]> {
        let (id, rest) = text.strip_prefix(b"-r ")?.split_once_str(" ")?;
        (id.len() >= 12 && id.iter().all(u8::is_ascii_hexdigit)).then_some(rest)
    }
    let rest = after_revision(line.strip_prefix(b"diff ")?)?;
    Some(not_shown(
        &after_revision(rest).unwrap_or(rest).to_str_lossy(),
    ))
}

fn not_shown(path: &str) -> FileChange {
    FileChange {
        path: path.to_owned(),
        content: Content::Opaque,
        ..FileChange::default()
    }
}

/// Returns the path in `Submodule PATH OLD..NEW:`, which git writes with `diff.submodule=log`.
fn submodule(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("Submodule ")?.trim_end_matches(':');
    let rest = rest
        .strip_suffix(')')
        .and_then(|rest| rest.rsplit_once(" ("))
        .map_or(rest, |(rest, _)| rest);
    let (path, range) = rest.rsplit_once(' ')?;
    let (old, new) = range.split_once("..")?;
    let is_commit = |id: &str| id.len() >= 4 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_commit(old) && is_commit(new.trim_start_matches('.'))).then_some(path)
}

/// Returns the path in `Binary files OLD and NEW differ` and similar lines.
fn binary(line: &str) -> Option<String> {
    if let Some(rest) = line.strip_prefix("Binary file ") {
        return rest.strip_suffix(" has changed").map(str::to_owned);
    }
    let (old, new) = ["Binary files ", "Files ", "Symbolic links "]
        .iter()
        .find_map(|start| line.strip_prefix(start))?
        .strip_suffix(" differ")?
        .split_once(" and ")?;
    common_name(old, new)
}

/// Returns the path in `File OLD is a directory while file NEW is a regular file`.
fn changed_type(line: &str) -> Option<String> {
    let (old, new) = line.strip_prefix("File ")?.split_once(" while file ")?;
    common_name(old.rsplit_once(" is a ")?.0, new.rsplit_once(" is a ")?.0)
}

fn common_name(old: &str, new: &str) -> Option<String> {
    path::without_prefixes(path::name(old.as_bytes()), path::name(new.as_bytes()))
}

/// Returns the path in `Only in FOLDER: NAME`, without the top folder, which is the side being compared.
fn only_in(line: &str) -> Option<String> {
    let (folder, name) = line.strip_prefix("Only in ")?.split_once(": ")?;
    let path = format!("{}/{name}", folder.trim_end_matches('/'));
    path.split_once('/').map(|(_, path)| path.to_owned())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::change::{Change, Content};

    const EDIT: &str = "--- old/z.py\n+++ new/z.py\n@@ -1 +1 @@\n-a\n+b\n";

    #[rstest]
    #[case(
        "Submodule lib/engine 1a2b3c4..5d6e7f8:\n  > Fix it",
        "lib/engine",
        Content::Submodule
    )]
    #[case(
        "Submodule my lib 0000000...5d6e7f8 (new submodule)",
        "my lib",
        Content::Submodule
    )]
    #[case(
        "Binary files old/bin/tool and new/bin/tool differ",
        "bin/tool",
        Content::Opaque
    )]
    #[case("Only in new/src: added.py", "src/added.py", Content::Opaque)]
    #[case("Binary file my tool has changed", "my tool", Content::Opaque)]
    #[case(
        "diff -r 6f724a9cc48a -r 37c98bcf7b40 empty.py",
        "empty.py",
        Content::Opaque
    )]
    #[case("Symbolic links old/link and new/link differ", "link", Content::Opaque)]
    #[case(
        "File old/a is a directory while file new/a is a regular file",
        "a",
        Content::Opaque
    )]
    fn a_change_without_hunks_is_kept(
        #[case] line: &str,
        #[case] path: &str,
        #[case] content: Content,
    ) {
        let change = Change::from_patch(format!("{EDIT}{line}\n").as_bytes()).unwrap();
        let files: Vec<_> = change
            .files
            .iter()
            .map(|file| (file.path.as_str(), file.content))
            .collect();
        assert_eq!(files, [(path, content), ("z.py", Content::Text)]);
    }

    #[test]
    fn a_commit_message_is_not_taken_for_a_changed_file() {
        let mail = format!(
            "Only in tests: a fake\nSubmodule paths are 1..2 deep\n\ndiff --git a/z.py b/z.py\n{EDIT}"
        );
        assert_eq!(Change::from_patch(mail.as_bytes()).unwrap().files.len(), 1);
    }
}
