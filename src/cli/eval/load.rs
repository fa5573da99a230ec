//! Reads the files that `eval` is given.

use std::path::Path;

use crate::cli::{Error, Result, files};

const MAX_FILE_BYTES: usize = 64 << 20;

/// Reads a file, and calls `parse` with its name and its text.
pub fn load<T, E: Into<Error>>(
    what: &'static str,
    file: &Path,
    parse: impl Fn(&str, &str) -> std::result::Result<T, E>,
) -> Result<T> {
    let text = files::read_text(what, file, MAX_FILE_BYTES)?;
    parse(&file.display().to_string(), &text).map_err(Into::into)
}
