//! Lines by which a patch tells of a change that it does not show. Passing over one would hide that change.

use bstr::ByteSlice;

use super::{Content, FileChange, patch_path};

/// A patch of git's has no notices of `diff -r`, but may have commit messages that read like one.
pub fn read(line: &[u8], is_gits: bool) -> Option<FileChange> {
    let line = &*line.to_str_lossy();
    let (path, content) = match submodule(line) {
        Some(path) => (path.to_owned(), Content::Submodule),
        None if is_gits => return None,
        None => (binary(line).or_else(|| on_one_side(line))?, Content::Opaque),
    };
    Some(FileChange {
        path,
        content,
        ..FileChange::default()
    })
}

/// `Submodule PATH OLD..NEW:`, which git writes under `diff.submodule=log`.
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

fn binary(line: &str) -> Option<String> {
    let (old, new) = line
        .strip_prefix("Binary files ")?
        .strip_suffix(" differ")?
        .split_once(" and ")?;
    patch_path::without_prefixes(
        patch_path::name(old.as_bytes()),
        patch_path::name(new.as_bytes()),
    )
}

fn on_one_side(line: &str) -> Option<String> {
    let (folder, name) = line.strip_prefix("Only in ")?.split_once(": ")?;
    let path = format!("{}/{name}", folder.trim_end_matches('/'));
    path.split_once('/')
        .map(|(_, below_the_side)| below_the_side.to_owned())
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
    fn a_change_that_is_only_told_of_is_kept(
        #[case] notice: &str,
        #[case] path: &str,
        #[case] content: Content,
    ) {
        let change = Change::from_patch(format!("{EDIT}{notice}\n").as_bytes()).unwrap();
        let files: Vec<_> = change
            .files
            .iter()
            .map(|file| (file.path.as_str(), file.content))
            .collect();
        assert_eq!(files, [(path, content), ("z.py", Content::Text)]);
    }

    #[test]
    fn a_commit_message_is_no_notice() {
        let mail = format!(
            "Only in tests: a fake\nSubmodule paths are 1..2 deep\n\ndiff --git a/z.py b/z.py\n{EDIT}"
        );
        assert_eq!(Change::from_patch(mail.as_bytes()).unwrap().files.len(), 1);
    }
}
