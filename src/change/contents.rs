//! Replaces git's hunks with ones that a review can use: for files that git treats as binary or too large, for
//! notebooks, and for changed line endings.

use std::mem;

use bstr::ByteSlice;

use super::{
    Change, Content, FileChange, Hunk, Line, MAX_PATCH_BYTES, MAX_PATCH_LINES, Status,
    compare::{self, CONTEXT, Numbered},
};
use crate::{
    files::{self, Class, notebook},
    git::{GitError, MAX_COMPARED_BYTES, MAX_FILE_BYTES, Oid, Repo},
    text::decode,
};

const MAX_COMPARED_LINES: usize = 2_000_000;
/// The limit on the hunks of one file that is too large for git to diff.
const MAX_EDIT_BYTES: usize = 16 << 20;
/// An edited notebook cell is shown with up to this many lines on each side of the edit.
const CELL_CONTEXT: usize = 30;

/// How many more bytes and lines the hunks of a change may have.
#[derive(Clone, Copy)]
pub struct SizeBudget {
    pub bytes: usize,
    lines: usize,
}

impl SizeBudget {
    pub const FULL: Self = Self {
        bytes: MAX_PATCH_BYTES,
        lines: MAX_PATCH_LINES,
    };

    /// Subtracts the hunk's size. Returns `None`, and subtracts nothing, if the hunk does not fit.
    pub fn take(&mut self, hunk: &Hunk) -> Option<()> {
        let bytes: usize = hunk.lines.iter().map(|line| line.text.len() + 2).sum();
        *self = Self {
            bytes: self.bytes.checked_sub(bytes)?,
            lines: self.lines.checked_sub(hunk.lines.len())?,
        };
        Some(())
    }
}

impl Change {
    /// Returns a changed file's full text before and after the change, or `None` if it cannot be read from a
    /// repository. The missing side of an added or deleted file is empty.
    pub fn versions(&self, file: &FileChange) -> Option<[String; 2]> {
        let repo = self.head.as_ref()?.repo();
        let text = |id: &Option<String>| {
            let bytes = blob(repo, id.as_deref(), MAX_COMPARED_BYTES).ok()??;
            Some(files::text(&file.path, &bytes).into_owned())
        };
        Some([text(&file.old_blob)?, text(&file.new_blob)?])
    }
}

/// Returns the contents of one side of a file, or `None` if they are larger than `limit`. A missing side is empty.
fn blob(repo: &Repo, id: Option<&str>, limit: u64) -> Result<Option<Vec<u8>>, GitError> {
    match id.and_then(|id| id.parse::<Oid>().ok()) {
        Some(id) => repo.blob(&id, limit),
        None => Ok(Some(Vec::new())),
    }
}

/// Reads a file for which git gave no hunks, sets its `content`, and computes its hunks if it is text.
///
/// Git gives no hunks for a file that is large, is UTF-16, or has even one NUL byte in a comment.
pub fn diff_from_blobs(
    repo: &Repo,
    file: &mut FileChange,
    budget: &mut SizeBudget,
) -> Result<(), GitError> {
    // Both paths of a rename must look binary. Otherwise a rename could remove source code without a review.
    let is_named_binary = file.paths().all(|path| {
        matches!(
            Class::by_name(path),
            Some(Class::Binary | Class::Executable)
        )
    });
    let limit = if is_named_binary {
        MAX_FILE_BYTES
    } else {
        MAX_COMPARED_BYTES
    };
    let latest = file.new_blob.as_deref().or(file.old_blob.as_deref());
    let latest = blob(repo, latest, limit)?;
    file.content = match latest {
        None if is_named_binary => Content::Binary,
        None => Content::TooLarge,
        Some(bytes) if is_named_binary && bytes.contains(&0) || files::is_binary(&bytes) => {
            match files::is_executable(&bytes) {
                true => Content::Executable,
                false => Content::Binary,
            }
        }
        Some(bytes) if file.status == Status::Deleted => compare_texts(file, &bytes, b"", budget),
        Some(bytes) => match blob(repo, file.old_blob.as_deref(), limit)? {
            Some(old) => compare_texts(file, &old, &bytes, budget),
            None => Content::TooLarge,
        },
    };
    Ok(())
}

/// Sets the hunks of `file` from its two versions. Returns `Content::TooLarge` if they exceed a limit.
fn compare_texts(
    file: &mut FileChange,
    old: &[u8],
    new: &[u8],
    budget: &mut SizeBudget,
) -> Content {
    if [old, new].iter().any(|bytes| bytes.contains(&0)) {
        file.forge_hunks = Some(Vec::new());
    }
    if [old, new]
        .iter()
        .any(|bytes| bytes.find_iter("\n").count() > MAX_COMPARED_LINES)
    {
        return Content::TooLarge;
    }
    let old = decode(old);
    let new = decode(new);
    if old.contains("\r\n") != new.contains("\r\n") && !old.is_empty() && !new.is_empty() {
        file.note = Some(line_endings_note(Some(new.as_bytes())));
    }
    let old: Vec<Numbered> = (1..).zip(old.lines()).collect();
    let new: Vec<Numbered> = (1..).zip(new.lines()).collect();
    let mut left = *budget;
    let floor = budget.bytes.saturating_sub(MAX_EDIT_BYTES);
    let hunks = compare::hunks(&old, &new, CONTEXT).map(|hunk| {
        left.take(&hunk)
            .filter(|()| left.bytes >= floor)
            .map(|()| hunk)
    });
    let Some(hunks) = hunks.collect() else {
        return Content::TooLarge;
    };
    file.hunks = hunks;
    *budget = left;
    Content::Text
}

/// Replaces the hunks of a notebook's JSON with hunks of its cells. An invalid notebook is left unchanged.
pub fn read_cells(repo: Option<&Repo>, file: &mut FileChange) -> Result<(), GitError> {
    let side = |lines: &mut dyn Iterator<Item = &Line>| {
        Some(
            lines
                .flat_map(|line| line.text.bytes().chain(*b"\n"))
                .collect(),
        )
    };
    let versions: [Option<Vec<u8>>; 2] = match (repo, file.status) {
        (Some(repo), _) => [
            blob(repo, file.old_blob.as_deref(), MAX_COMPARED_BYTES)?,
            blob(repo, file.new_blob.as_deref(), MAX_COMPARED_BYTES)?,
        ],
        (None, Status::Added | Status::Deleted) => {
            [side(&mut file.removed()), side(&mut file.added())]
        }
        (None, _) => {
            decode_json_lines(file);
            return Ok(());
        }
    };
    let [old, new] = versions.map(|bytes| match bytes? {
        bytes if bytes.is_empty() => Some(Vec::new()),
        bytes => notebook::cell_lines(&decode(&bytes)),
    });
    if let Some(new) = new {
        let old = old.unwrap_or_default();
        let hunks = compare::hunks(&numbered(&old), &numbered(&new), CELL_CONTEXT).collect();
        replace_hunks(file, hunks);
        file.content = Content::Text;
        file.note = Some("a notebook: `# %%` opens each cell, and outputs are left out");
    }
    Ok(())
}

/// Decodes the JSON strings in a notebook's hunks. This is for a patch without a repository, where there is no way to
/// distinguish cells from outputs.
fn decode_json_lines(file: &mut FileChange) {
    for line in file.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
        if let Some(code) = notebook::code_on(&line.text) {
            line.text = code;
        }
    }
    file.note = Some("parts of a notebook's JSON, with the lines of its cells unquoted");
}

fn numbered(lines: &[(u32, String)]) -> Vec<Numbered<'_>> {
    lines
        .iter()
        .map(|(number, text)| (*number, text.as_str()))
        .collect()
}

/// Removes the edits that only change a line's ending from the file's hunks.
pub fn ignore_line_endings(repo: Option<&Repo>, file: &mut FileChange) -> Result<(), GitError> {
    let edits: Vec<_> = file
        .hunks
        .iter()
        .map(compare::without_line_endings)
        .collect();
    if edits.iter().all(Option::is_none) {
        return Ok(());
    }
    let hunks = edits.into_iter().zip(&file.hunks);
    let hunks = hunks.flat_map(|(edits, hunk)| edits.unwrap_or_else(|| vec![hunk.clone()]));
    let hunks = hunks.collect();
    replace_hunks(file, hunks);
    let new = repo.map(|repo| blob(repo, file.new_blob.as_deref(), MAX_FILE_BYTES));
    file.note = Some(line_endings_note(new.transpose()?.flatten().as_deref()));
    Ok(())
}

fn line_endings_note(new: Option<&[u8]>) -> &'static str {
    match new.map(|bytes| bytes.contains_str("\r\n")) {
        Some(true) => "line endings changed to CRLF; lines with no other edit count as unchanged",
        Some(false) => "line endings changed to LF; lines with no other edit count as unchanged",
        None => "line endings changed; lines with no other edit count as unchanged",
    }
}

/// Sets the hunks that a review reads, and keeps the original ones as `forge_hunks`.
fn replace_hunks(file: &mut FileChange, hunks: Vec<Hunk>) {
    let forge_hunks = mem::replace(&mut file.hunks, hunks);
    file.forge_hunks.get_or_insert(forge_hunks);
}
