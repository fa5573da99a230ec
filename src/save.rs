//! Replaces a file atomically, so that a failed or interrupted write leaves the previous content.

use std::{
    fs::{self, Metadata, OpenOptions, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use serde::Serialize;

/// The same limit as in Linux.
const MAX_LINKS: usize = 40;
/// The umask is applied to this.
const NEW_FILE_MODE: u32 = 0o666;

pub fn as_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    write(file, &(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes a file, and creates its folder if needed. A symlink stays, and its target is replaced. Pipes, devices and
/// open descriptors such as `/dev/stdout` are written to directly.
pub fn write(file: &Path, text: &str) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    fs::create_dir_all(folder_of(&file))?;
    let Some(target) = replaceable_target(&file)? else {
        let mut stream = OpenOptions::new().append(true).open(file)?;
        return stream.write_all(text.as_bytes());
    };
    // Opening it also keeps a read-only file from being replaced.
    let exists = match OpenOptions::new().write(true).open(&target) {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::NotFound => false,
        Err(error) => return Err(error),
    };
    match replace(&target, text.as_bytes()) {
        // The file is writable but its folder is not, or it is mounted into a container by itself.
        Err(error) if exists && forbids_replacing(&error) => fs::write(target, text),
        outcome => outcome,
    }
}

/// Follows symlinks to a regular file, or to the place for a new one. Returns `None` for anything else.
fn replaceable_target(file: &Path) -> io::Result<Option<PathBuf>> {
    let mut file = file.to_owned();
    for _ in 0..MAX_LINKS {
        let folder = folder_of(&file).canonicalize()?;
        // A descriptor can point to a regular file, but the process that opened it would not see a replacement.
        if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
        {
            return Ok(None);
        }
        match file.symlink_metadata() {
            Ok(found) if found.is_symlink() => file = folder.join(file.read_link()?),
            Ok(found) if !found.is_file() => return Ok(None),
            _ => return Ok(Some(file)),
        }
    }
    Ok(None)
}

/// Puts a new file in place of `file`, with the same mode and owner. If `file` is a symlink, the link itself is replaced.
pub fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let previous = file.symlink_metadata().ok().filter(Metadata::is_file);
    let permissions = previous
        .as_ref()
        .map_or(Permissions::from_mode(NEW_FILE_MODE), Metadata::permissions);
    let mut draft = tempfile::Builder::new()
        .permissions(permissions.clone())
        .tempfile_in(folder_of(file))?;
    if let Some(previous) = previous {
        // Only root may change the owner, and some file systems have no modes.
        let _ = fchown(&draft, Some(previous.uid()), Some(previous.gid()))
            .or_else(|_| fchown(&draft, None, Some(previous.gid())));
        let _ = draft.as_file().set_permissions(permissions);
    }
    draft.as_file_mut().write_all(content)?;
    draft.persist(file)?;
    Ok(())
}

fn forbids_replacing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
