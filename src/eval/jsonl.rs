//! Reads and writes JSON Lines. Byte-order marks, CRLF and blank lines are accepted.

use serde::{Serialize, de::DeserializeOwned};

use super::EvalError;

/// Reads a value from each line.
///
/// Fails at the first line that cannot be parsed or that `check` rejects, because skipping it would change a figure.
pub fn read<T: DeserializeOwned>(
    file: &str,
    text: &str,
    mut check: impl FnMut(&T) -> Result<(), String>,
) -> Result<Vec<T>, EvalError> {
    // Files that were joined with `cat` have their byte-order marks in the middle.
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim())
        .zip(1..);
    let read_line = |(text, line)| {
        let value = serde_json::from_str(text).map_err(|error| problem(&error));
        value
            .and_then(|value| check(&value).map(|()| value))
            .map_err(|problem| EvalError::BadLine {
                file: file.to_owned(),
                line,
                problem,
            })
    };
    lines
        .filter(|(text, _)| !text.is_empty())
        .map(read_line)
        .collect()
}

fn problem(error: &serde_json::Error) -> String {
    error
        .to_string()
        .replace(" at line 1 column ", " at column ")
}

pub fn write<T: Serialize>(values: &[T]) -> serde_json::Result<String> {
    values
        .iter()
        .map(|value| Ok(serde_json::to_string(value)? + "\n"))
        .collect()
}

/// Fails unless `version` is the one that this program reads.
pub fn check_version(version: u32, known: u32) -> Result<(), String> {
    if version == known {
        Ok(())
    } else {
        Err(format!(
            "it has version {version}, and this fs-review reads {known}"
        ))
    }
}
