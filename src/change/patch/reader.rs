//! Parses the entries of a patch from git, Subversion, Mercurial or `diff -u`. The patch may be inside a mail or a log.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::{
    no_hunks::{self, Tool},
    path,
};
use crate::{
    change::{ChangeError, Content, FileChange, Hunk, Line, LineKind, Status},
    digest::digest,
};

pub const FILE_MODE: &str = "100644";
const EXECUTABLE_MODE: &str = "100755";
const SUBMODULE_MODE: &str = "160000";
const PROPERTIES: &str = "Property changes on:";
/// What Subversion and `diff -N` write after the name of a side that does not exist.
const ABSENT_LABELS: [&str; 4] = ["(nonexistent)", "(revision 0)", "1970-01-01", "1969-12-31"];

/// One patch's change to one file.
#[derive(Default)]
pub struct Entry<'a> {
    pub file: FileChange,
    pub copied_from: Option<String>,
    /// The bytes of each of the file's hunks, from its `@@` line on.
    pub raw_hunks: Vec<&'a [u8]>,
    /// The bytes that follow `GIT binary patch`.
    pub binary: Option<&'a [u8]>,
}

/// The entries of a patch, in the order in which they are written.
pub struct Entries<'a> {
    pub list: Vec<Entry<'a>>,
    /// Whether they come from `git log` or `hg log`, which print the newest commit first by default.
    pub is_log: bool,
}

/// Parses every entry, and skips the text between them.
pub fn read(patch: &[u8]) -> Result<Entries<'_>, ChangeError> {
    let mut reader = Reader::new(patch);
    let has_git_header = patch.lines().any(|line| line.starts_with(b"diff --git "));
    let tool = if has_git_header {
        Tool::Git
    } else {
        Tool::Other
    };
    let mut is_log = false;
    let mut is_subversion = false;
    let mut is_quoted_printable = false;
    while let Some(line) = reader.next() {
        let starts_git_file = line.strip_prefix(b"diff --git ");
        let starts_plain_file = line.strip_prefix(b"--- ").filter(|_| reader.is_at("+++ "));
        if is_quoted_printable && starts_git_file.or(starts_plain_file).is_some() {
            return Err(ChangeError::EncodedMail("quoted-printable"));
        }
        if let Some(names) = starts_git_file {
            let entry = reader.git_file(names)?;
            reader.push(entry);
        } else if let Some(old) = starts_plain_file {
            let entry = reader.plain_file(old)?;
            reader.push(entry);
        } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
            return Err(reader.broken("this is the combined diff of a merge"));
        } else if line.starts_with(b"@@ -") {
            return Err(reader.broken("this hunk belongs to no file"));
        } else if let Some(name) = line.strip_prefix(b"Index: ")
            && reader.is_at("====")
        {
            is_subversion = true;
            reader.announce(no_hunks::svn_index(name));
        } else if let Some(file) = no_hunks::hg_header(line) {
            reader.announce(file);
        } else if let Some(name) = line.strip_prefix(PROPERTIES.as_bytes())
            && reader.is_at("____")
        {
            reader.properties(name);
        } else if let Some(file) = no_hunks::read(line, tool) {
            reader.push(file.into());
        } else if let Some(encoding) = mail_encoding(line) {
            if encoding.eq_ignore_ascii_case(b"base64") {
                return Err(ChangeError::EncodedMail("base64"));
            }
            is_quoted_printable = encoding.eq_ignore_ascii_case(b"quoted-printable");
        } else {
            is_quoted_printable &= !line.starts_with(b"From ");
            is_log |= is_log_header(line);
        }
    }
    reader.keep_announced();
    if is_subversion {
        drop_deletions_of_moved(&mut reader.entries);
    }
    Ok(Entries {
        list: reader.entries,
        is_log,
    })
}

/// Parses hunks that have no file header.
pub fn hunks(text: &[u8]) -> Result<Vec<Hunk>, ChangeError> {
    let mut entry = Entry::default();
    if !text.is_empty() {
        Reader::new(text).hunks(&mut entry)?;
    }
    Ok(entry.file.hunks)
}

impl From<FileChange> for Entry<'_> {
    fn from(file: FileChange) -> Self {
        Self {
            file,
            ..Self::default()
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// The number of the last line that was read.
    number: usize,
    entries: Vec<Entry<'a>>,
    /// A file from a Subversion or Mercurial header. It becomes an entry without hunks if no hunks follow.
    announced: Option<FileChange>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            rest: text,
            number: 0,
            entries: Vec::new(),
            announced: None,
        }
    }

    fn peek(&self) -> Option<&'a [u8]> {
        self.rest.lines_with_terminator().next()
    }

    fn is_at(&self, prefix: &str) -> bool {
        self.rest.starts_with(prefix.as_bytes())
    }

    fn next_raw(&mut self) -> Option<&'a [u8]> {
        self.number += 1;
        let line = self.peek()?;
        self.rest = &self.rest[line.len()..];
        Some(line)
    }

    fn next(&mut self) -> Option<&'a [u8]> {
        self.next_raw().map(without_ending)
    }

    /// Returns the bytes that were read since `self.rest` was `start`.
    fn since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }

    /// If the next line starts with `prefix`, consumes it and returns the text after the prefix.
    fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        if !self.is_at(prefix) {
            return None;
        }
        self.next()?.get(prefix.len()..)
    }

    fn push(&mut self, entry: Entry<'a>) {
        self.announced = None;
        self.entries.push(entry);
    }

    fn announce(&mut self, file: FileChange) {
        self.keep_announced();
        self.announced = Some(file);
    }

    fn keep_announced(&mut self) {
        self.entries.extend(self.announced.take().map(Entry::from));
    }

    /// Parses Subversion's list of changed properties. `svn:executable` and `svn:externals` are recorded, because they
    /// change what a checkout can run and what it contains.
    fn properties(&mut self, name: &[u8]) {
        self.keep_announced();
        let name = name.trim_ascii().to_str_lossy();
        let path = if name.is_empty() { "." } else { &name };
        let mut entry = self
            .entries
            .pop_if(|last| last.file.path == path)
            .unwrap_or_default();
        let file = &mut entry.file;
        file.path = path.to_owned();
        while !self.is_at("Index: ") && !self.is_at("diff ") && !self.is_at(PROPERTIES) {
            let Some(line) = self.next() else { break };
            let (old, new) = match line {
                b"Added: svn:executable" => (FILE_MODE, EXECUTABLE_MODE),
                b"Deleted: svn:executable" => (EXECUTABLE_MODE, FILE_MODE),
                b"Added: svn:externals" | b"Modified: svn:externals" => {
                    file.content = Content::Submodule;
                    continue;
                }
                _ => continue,
            };
            file.old_mode = (file.status != Status::Added).then(|| old.to_owned());
            file.new_mode = (file.status != Status::Deleted).then(|| new.to_owned());
        }
        self.entries.push(entry);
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

    /// Parses an entry that starts with `---`. `old` is the rest of that line.
    fn plain_file(&mut self, old: &[u8]) -> Result<Entry<'a>, ChangeError> {
        let new = self.take("+++ ").unwrap_or_default();
        let old_name = path::name(old);
        let new_name = path::name(new);
        let mut entry = Entry::default();
        let has_names = (old_name.is_some(), new_name.is_some());
        entry.file.path = path::without_prefixes(old_name, new_name)
            .ok_or_else(|| self.broken("the file has no name"))?;
        self.hunks(&mut entry)?;
        let is_all = |kind| entry.file.lines().all(|line| line.kind == kind);
        let has_lines = !entry.file.hunks.is_empty();
        entry.file.status = match has_names {
            (false, _) => Status::Added,
            (_, false) => Status::Deleted,
            _ if has_lines && is_absent(old) && is_all(LineKind::Added) => Status::Added,
            _ if has_lines && is_absent(new) && is_all(LineKind::Removed) => Status::Deleted,
            _ => Status::Modified,
        };
        Ok(entry)
    }

    /// Parses an entry that starts with `diff --git`. `names` is the rest of that line.
    fn git_file(&mut self, names: &[u8]) -> Result<Entry<'a>, ChangeError> {
        let (old, new) = path::pair(names);
        let mut entry = Entry::default();
        entry.file.path = path::without_prefixes(old, new).unwrap_or_default();
        let header_start = self.number;
        while self.git_header_line(&mut entry) {}
        if entry.file.path.is_empty() {
            // `svn diff --git` gives the root folder no name.
            let announced = self.announced.take();
            entry.file.path = announced
                .ok_or_else(|| self.broken("the file has no name"))?
                .path;
        }
        if self.take("--- ").is_some() {
            self.take("+++ ")
                .ok_or_else(|| self.broken("a `+++` line must follow"))?;
            self.hunks(&mut entry)?;
        } else if self.number == header_start {
            return Err(self.broken("nothing follows the file's name"));
        } else if entry.file.status == Status::Modified
            && entry.file.content == Content::Text
            && entry.file.old_mode == entry.file.new_mode
        {
            return Err(self.broken("the file's hunks are missing"));
        }
        let file = &mut entry.file;
        if file
            .new_mode
            .as_ref()
            .or(file.old_mode.as_ref())
            .is_some_and(|mode| mode == SUBMODULE_MODE)
        {
            file.content = Content::Submodule;
        }
        Ok(entry)
    }

    /// Parses the next line into `entry` if it is one of git's extended header lines. Returns whether it was.
    fn git_header_line(&mut self, entry: &mut Entry<'a>) -> bool {
        let file = &mut entry.file;
        if let Some(mode) = self.take_text("old mode ") {
            file.old_mode = Some(mode);
        } else if let Some(mode) = self.take_text("new mode ") {
            file.new_mode = Some(mode);
        } else if let Some(mode) = self.take_text("new file mode ") {
            file.status = Status::Added;
            file.new_mode = Some(mode);
        } else if let Some(mode) = self.take_text("deleted file mode ") {
            file.status = Status::Deleted;
            file.old_mode = Some(mode);
        } else if let Some(name) = self.take("rename from ") {
            file.status = Status::Renamed;
            file.renamed_from = path::name(name);
        } else if let Some(name) = self.take("copy from ") {
            file.status = Status::Added;
            entry.copied_from = path::name(name);
        } else if let Some(name) = self.take("rename to ").or_else(|| self.take("copy to ")) {
            file.path = path::name(name).unwrap_or_default();
        } else if let Some(index) = self.take_text("index ") {
            read_index(&index, file);
        } else if self.take("Binary file").is_some() {
            file.content = Content::Opaque;
        } else if self.take("GIT binary patch").is_some() {
            file.content = Content::Opaque;
            entry.binary = Some(self.binary_data());
        } else {
            return self
                .take("similarity index ")
                .or_else(|| self.take("dissimilarity index "))
                .is_some();
        }
        true
    }

    /// Reads the blocks of a binary patch, each of which ends with an empty line.
    fn binary_data(&mut self) -> &'a [u8] {
        let start = self.rest;
        while self
            .take("literal ")
            .or_else(|| self.take("delta "))
            .is_some()
        {
            // The data has no spaces, so a line with a space is past its end.
            while self.peek().is_some_and(|line| !line.contains(&b' ')) {
                if self.next().is_none_or(<[u8]>::is_empty) {
                    break;
                }
            }
        }
        self.since(start)
    }

    fn hunks(&mut self, entry: &mut Entry<'a>) -> Result<(), ChangeError> {
        loop {
            while self.peek().is_some_and(|line| line.trim_ascii().is_empty()) {
                self.next();
            }
            let start = self.rest;
            let Some(header) = self.take_text("@@ -") else {
                break;
            };
            entry.file.hunks.push(self.hunk(&header)?);
            entry.raw_hunks.push(self.since(start));
        }
        if entry.raw_hunks.is_empty() && !self.is_at(PROPERTIES) {
            return Err(self.broken("the file's hunks are missing"));
        }
        // An extra `+` or `-` line would otherwise be skipped silently. `-- ` is allowed: it starts a mail's signature.
        let is_extra_line =
            |line: &[u8]| matches!(line, [b'+' | b'-', ..]) && !line.starts_with(b"--");
        if self.peek().is_some_and(is_extra_line) {
            self.next();
            return Err(self.broken("the hunk has more lines than its header says"));
        }
        Ok(())
    }

    fn hunk(&mut self, header: &str) -> Result<Hunk, ChangeError> {
        let (mut old, mut new, heading) =
            hunk_header(header).ok_or_else(|| self.broken("bad hunk header"))?;
        let mut lines = Vec::new();
        let mut raw_lines = Vec::new();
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
        // The heading is included so that the same edit in another function has another digest.
        let digest = digest(raw_lines.into_iter().chain([heading.as_bytes()]));
        Ok(Hunk {
            heading: heading.to_owned(),
            lines,
            digest,
        })
    }
}

/// Drops the deletion of each renamed file. `svn diff --git` shows a move as both a rename and a deletion.
fn drop_deletions_of_moved(entries: &mut Vec<Entry>) {
    let moved: HashSet<String> = entries
        .iter()
        .filter_map(|entry| entry.file.renamed_from.clone())
        .collect();
    entries
        .retain(|entry| entry.file.status != Status::Deleted || !moved.contains(&entry.file.path));
}

/// Returns whether the label on a `---` or `+++` line says that the file does not exist on that side.
fn is_absent(side: &[u8]) -> bool {
    side.split_once_str("\t")
        .is_some_and(|(_, label)| ABSENT_LABELS.iter().any(|it| label.contains_str(it)))
}

fn mail_encoding(line: &[u8]) -> Option<&[u8]> {
    let (name, value) = line.split_once_str(":")?;
    name.eq_ignore_ascii_case(b"Content-Transfer-Encoding")
        .then(|| value.trim_ascii())
}

fn is_log_header(line: &[u8]) -> bool {
    let id = line.strip_prefix(b"commit ").and_then(|rest| rest.get(..7));
    id.is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit)) || line.starts_with(b"changeset: ")
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.trim_end_with(|character| character == '\n' || character == '\r')
}

/// Parses the rest of an `index` line into `file`: `OLD..NEW`, followed by the mode if that is unchanged.
fn read_index(index: &str, file: &mut FileChange) {
    let (blobs, mode) = index
        .split_once(' ')
        .map_or((index, None), |(blobs, mode)| {
            (blobs, Some(mode.to_owned()))
        });
    if mode.is_some() {
        file.old_mode = mode.clone();
        file.new_mode = mode;
    }
    let present = |blob: &str| {
        blob.bytes()
            .any(|digit| digit != b'0')
            .then(|| blob.to_owned())
    };
    if let Some((old, new)) = blobs.split_once("..") {
        file.old_blob = present(old);
        file.new_blob = present(new);
    }
}

type Lines = std::ops::Range<u32>;

/// Parses `1,2 +3,4 @@ heading` into the old lines, the new lines and the heading.
fn hunk_header(header: &str) -> Option<(Lines, Lines, &str)> {
    let range = |text: &str| -> Option<Lines> {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start = start.parse::<u32>().ok().filter(|start| *start < 1 << 30)?;
        let count = count.parse::<u32>().ok()?;
        // The header of an empty range has the number of the line before it.
        let start = if count == 0 { start + 1 } else { start.max(1) };
        Some(start..start.checked_add(count)?)
    };
    let (ranges, heading) = header.split_once(" @@")?;
    let (old, new) = ranges.split_once(" +")?;
    Some((range(old)?, range(new)?, heading.trim()))
}
