//! Reads and writes the files that flags name.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use crate::{
    render::inert,
    save,
    store::{
        result::{self, MAX_RESULT_BYTES, ResultError},
        result_v1::Review,
    },
    text,
};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(
        "cannot read {what} {path}: {source}\nhelp: check the path, and that the step which writes it ran"
    )]
    Unreadable {
        what: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{what} {path} is larger than {} MiB\nhelp: check the path, or split the change", limit >> 20)]
    TooLarge {
        what: &'static str,
        path: PathBuf,
        limit: usize,
    },
    #[error("cannot write {path}: {source}\nhelp: name a file in a folder that you may write to")]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("cannot publish {path}: {source}")]
    BadResult { path: PathBuf, source: ResultError },
}

/// Reads a file of at most `limit` bytes. The path `-` is standard input.
pub fn read(what: &'static str, path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    let mut read_from =
        |source: &mut dyn Read| source.take(limit as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read_from(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read_from(&mut file))
    };
    match outcome {
        Err(source) => Err(FileError::Unreadable {
            what,
            path: path.into(),
            source,
        }),
        Ok(size) if size > limit => Err(FileError::TooLarge {
            what,
            path: path.into(),
            limit,
        }),
        Ok(_) => Ok(bytes),
    }
}

pub fn read_text(what: &'static str, path: &Path, limit: usize) -> Result<String, FileError> {
    Ok(text::decode(&read(what, path, limit)?).into_owned())
}

pub fn read_result(path: &Path) -> Result<Review, FileError> {
    result::parse(&read_text("the result", path, MAX_RESULT_BYTES)?).map_err(|source| {
        FileError::BadResult {
            path: path.into(),
            source,
        }
    })
}

/// Replaces a file atomically.
pub fn write(path: &Path, text: &str) -> Result<(), FileError> {
    save::write(path, text).map_err(|source| unwritable(path, source))
}

/// Appends text in one write, so that lines from parallel jobs do not mix.
pub fn append(path: &Path, text: &str) -> Result<(), FileError> {
    let open = |()| OpenOptions::new().append(true).create(true).open(path);
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(open)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|source| unwritable(path, source))
}

fn unwritable(path: &Path, source: io::Error) -> FileError {
    FileError::Unwritable {
        path: path.into(),
        source,
    }
}

/// Appends lines, starting on a new one: an editor may have saved the file without its last newline.
pub fn append_lines(path: &Path, lines: &str) -> Result<(), FileError> {
    let lacks_newline = last_byte(path).is_some_and(|byte| byte != b'\n');
    append(
        path,
        &format!("{}{lines}", if lacks_newline { "\n" } else { "" }),
    )
}

/// Reads the last byte of a regular file. A pipe or a device is not opened, since reading it may never end.
fn last_byte(path: &Path) -> Option<u8> {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let mut byte = [0];
    let file = File::open(path).ok()?;
    file.read_exact_at(&mut byte, size.checked_sub(1)?).ok()?;
    Some(byte[0])
}

/// Formats a value as indented JSON that is safe to print on a terminal.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(inert::json(&serde_json::to_string_pretty(value)?) + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_with_a_byte_order_mark_reads_like_one_without() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let clean = format!(
            r#"{{"version": 1, "action": "approve", "head_sha": "{}"}}"#,
            "a".repeat(40)
        );
        fs::write(&file, format!("\u{feff}{clean}\r\n")).unwrap();
        assert_eq!(
            read_result(file.path()).unwrap(),
            result::parse(&clean).unwrap()
        );
    }
}
