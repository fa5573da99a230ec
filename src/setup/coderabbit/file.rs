//! Reads a YAML file of the working tree.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde::de::DeserializeOwned;

use crate::config::{self, ConfigError, MAX_RULE_BYTES};

/// Whether the path exists, even as a broken symlink.
pub fn exists(root: &Path, name: &str) -> bool {
    root.join(name).symlink_metadata().is_ok()
}

/// Parses a file within the limits of a settings file. An error names the file and the cause.
pub fn read<T: DeserializeOwned + Default>(root: &Path, name: &str) -> Result<T, String> {
    let bytes = bytes(root, name).map_err(|error| format!("{name}: {error}"))?;
    config::parse_file(name, &bytes).map_err(|error| match error {
        // Drop the `help:` line, which is about our own keys.
        ConfigError::Invalid(mistake) => mistake.cause(),
        other => other.to_string(),
    })
}

fn bytes(root: &Path, name: &str) -> io::Result<Vec<u8>> {
    let root = root.canonicalize()?;
    let path = root.join(name).canonicalize().ok();
    let path = path
        .filter(|path| path.starts_with(&root) && !path.starts_with(root.join(".git")))
        .ok_or_else(|| io::Error::other("it is a link that leads to no file in the repository"))?;
    if !path.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_RULE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
