//! Reading and writing the files that users name.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::variable;
use crate::{
    render::inert,
    save,
    store::{
        ledger::LedgerEntry,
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

/// `-` is standard input.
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

/// Replaces the file in one step.
pub fn write(path: &Path, text: &str) -> Result<(), FileError> {
    save::write(path, text).map_err(|source| unwritable(path, source))
}

/// In one write, so that lines from parallel jobs do not mix.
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
    let is_open_ended = last_byte(path).is_some_and(|byte| byte != b'\n');
    append(
        path,
        &format!("{}{lines}", if is_open_ended { "\n" } else { "" }),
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

/// The format that the name of an output file asks for.
pub fn format_of<Format: clap::ValueEnum>(output: Option<&Path>) -> Option<Format> {
    let extension = output?.extension()?.to_str()?;
    Format::from_str(
        if extension == "md" {
            "markdown"
        } else {
            extension
        },
        true,
    )
    .ok()
}

pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(inert::json(&serde_json::to_string_pretty(value)?) + "\n")
}

/// The files that a review leaves besides its result.
#[derive(clap::Args)]
pub struct Records {
    /// Add a line for each review, and for each update between reviews, to this JSONL file
    #[arg(long, env = "FS_REVIEW_LEDGER", value_name = "FILE")]
    ledger: Option<PathBuf>,
}

impl Records {
    pub fn keep(&self, review: Option<&Review>, entries: &[LedgerEntry]) -> super::Result<()> {
        let review = review.filter(|review| review.skipped.is_none());
        let for_fullsend = match review.zip(variable("FULLSEND_OUTPUT_DIR")) {
            Some((review, folder)) => write(
                &Path::new(&folder).join("agent-result.json"),
                &json(&result::strict(review))?,
            ),
            None => Ok(()),
        };
        if let Some(ledger) = &self.ledger {
            for entry in entries {
                append_lines(ledger, &(serde_json::to_string(entry)? + "\n"))?;
            }
        }
        Ok(for_fullsend?)
    }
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
