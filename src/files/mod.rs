//! Classifies files by name and content, and converts them to the text that a review reads. It does no I/O.

mod class;
mod content;
mod credentials;
pub mod dependencies;
pub mod generated;
mod names;
pub mod notebook;
mod settings;
mod stored_lines;

use std::borrow::Cow;

pub use class::{Class, is_source_code, may_be_data, vendor_folders};
pub use content::{is_binary, is_executable, is_lfs_pointer, is_sql_dump, without_encoded_data};
pub use credentials::CredentialsFormat;
pub use names::{file_name, has_extension, is_among};
pub use settings::{is_manifest, is_script, is_settings, is_translation};
pub use stored_lines::StoredLines;

use crate::text::decode;

/// The text that a review reads for a file: decoded, and for a notebook only the cells. Line numbers stay the same.
pub fn text<'a>(path: &str, bytes: &'a [u8]) -> Cow<'a, str> {
    let text = decode(bytes);
    let is_notebook = Class::by_name(path) == Some(Class::Notebook);
    match is_notebook.then(|| notebook::cell_lines(&text)).flatten() {
        Some(lines) => notebook::as_text(&lines).into(),
        None => text,
    }
}
