//! Builds a change from git objects or from a patch.

use std::collections::{BTreeMap, btree_map::Entry};

use super::{Change, ChangeError, Content, FileChange, LineKind, MAX_PATCH_BYTES, Status, patch};
use crate::git::{MAX_FILE_BYTES, Oid, Repo};

const BINARY_EXTENSIONS: &str = "7z a aar aiff apk avi avif bin bmp br bz2 ckpt class dat db deb der dll dmg doc docx \
    dylib egg eot exe flac gif gguf gz heic icns ico iso jar jks jpeg jpg keystore lib lockb lz4 m4a mkv mo mov mp3 mp4 \
    node npy npz o obj odp ods odt ogg onnx otf p12 parquet pb pdf pfx pickle pkl png ppt pptx psd pt pyc rar rpm \
    safetensors so sqlite sqlite3 tar tgz tif tiff ttc ttf war wasm wav webm webp whl woff woff2 xls xlsx xz zip zst";

impl Change {
    /// What `head` changes from its merge base; with several bases, the union of what it changes from each.
    pub fn between(repo: &Repo, bases: &[Oid], head: &Oid) -> Result<Self, ChangeError> {
        let mut files = Vec::new();
        let mut room = MAX_PATCH_BYTES;
        for base in bases {
            let text = repo
                .diff_trees(base, head, room)?
                .ok_or(ChangeError::TooLarge)?;
            room -= text.len();
            files.extend(patch::parse(&text)?);
        }
        for file in files
            .iter_mut()
            .filter(|file| file.content == Content::Opaque)
        {
            look_inside(repo, file, &mut room)?;
        }
        Ok(Self {
            files: by_path(files),
            base: bases.first().map(|base| repo.tree(base)),
            head: Some(repo.tree(head)),
        })
    }

    /// A patch on its own, with no files around it.
    pub fn from_patch(text: &[u8]) -> Result<Self, ChangeError> {
        let mut files = patch::parse(text)?;
        for file in files
            .iter_mut()
            .filter(|file| file.content == Content::Opaque && has_binary_name(file))
        {
            file.content = Content::Binary;
        }
        Ok(Self {
            files: by_path(files),
            base: None,
            head: None,
        })
    }
}

/// Both names of a rename must say so, or source could be taken away unseen.
fn has_binary_name(file: &FileChange) -> bool {
    let mut extensions = file
        .paths()
        .map(|path| path.rsplit_once('.').map_or("", |(_, extension)| extension));
    extensions.all(|extension| {
        BINARY_EXTENSIONS
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(extension))
    })
}

/// One NUL in a comment makes git call a source file binary, so its word is not enough.
fn look_inside(repo: &Repo, file: &mut FileChange, room: &mut usize) -> Result<(), ChangeError> {
    let [old, new] = [&file.old_blob, &file.new_blob]
        .map(|blob| blob.as_deref().and_then(|id| id.parse::<Oid>().ok()));
    let mut contents = Vec::new();
    for blob in old.iter().chain(&new) {
        contents.push(repo.blob(blob, MAX_FILE_BYTES)?);
    }
    let latest = contents.last().and_then(Option::as_deref);
    if has_binary_name(file) && latest.is_none_or(|bytes| bytes.contains(&0)) {
        file.content = Content::Binary;
    } else if contents.contains(&None) {
        file.content = Content::TooLarge;
    } else if !latest.is_some_and(is_mostly_not_text) {
        let text = repo
            .diff_blobs(old.as_ref(), new.as_ref(), *room)?
            .ok_or(ChangeError::TooLarge)?;
        *room -= text.len();
        file.hunks = patch::parse(&text)?
            .into_iter()
            .flat_map(|compared| compared.hunks)
            .collect();
        file.content = Content::Text;
    }
    Ok(())
}

/// Such a file stays opaque: it would mean nothing to a model, and it is left to a person.
fn is_mostly_not_text(bytes: &[u8]) -> bool {
    let control = bytes
        .iter()
        .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        .count();
    control > 64 && control * 20 > bytes.len()
}

/// A path comes twice when its type changes, in a series of patches, and with several merge bases.
fn by_path(files: Vec<FileChange>) -> Vec<FileChange> {
    let mut unique = BTreeMap::new();
    for file in files {
        match unique.entry(file.path.clone()) {
            Entry::Vacant(slot) => drop(slot.insert(file)),
            Entry::Occupied(mut slot) => absorb(slot.get_mut(), file),
        }
    }
    unique.into_values().collect()
}

fn absorb(first: &mut FileChange, second: FileChange) {
    if (first.status, second.status) == (Status::Deleted, Status::Added) {
        (first.status, first.new_mode, first.new_blob) =
            (Status::Modified, second.new_mode, second.new_blob);
    }
    if first.content == Content::Text
        || second.content != Content::Binary && first.content == Content::Binary
    {
        first.content = second.content;
    }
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
    fn nothing_in_the_change_or_the_settings_hides_a_file() {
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
        let seen: Vec<_> = change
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
            seen,
            [
                (".gitattributes", Status::Added, Content::Text, 1),
                (".gitmodules", Status::Added, Content::Text, 4),
                ("becomes-link", Status::Modified, Content::Text, 2),
                ("huge.sql", Status::Added, Content::TooLarge, 0),
                ("latin1.py", Status::Added, Content::Text, 1),
                ("lib", Status::Added, Content::Submodule, 1),
                ("logo.png", Status::Added, Content::Binary, 0),
                ("new \"name\".py", Status::Renamed, Content::Text, 0),
                ("nul.py", Status::Added, Content::Text, 2),
                ("program", Status::Added, Content::Opaque, 0),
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
        let (repo, code) = (TestRepo::new(), "check(user)\n".repeat(20));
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
