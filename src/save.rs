//! Replaces a file in one step, so that an interrupted run leaves no half of one.

use std::{fs, io, path::Path};

use serde::Serialize;

pub fn as_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&draft, serde_json::to_string_pretty(value)? + "\n")?;
    draft.persist(&file)?;
    Ok(())
}
