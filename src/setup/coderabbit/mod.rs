//! Imports the settings of a `.coderabbit.yaml`.

mod convert;
mod file;
mod imported;
mod minimatch;
mod note;
mod report;

use std::path::Path;

use self::{convert::Conversion, imported::Imported};
use crate::{
    config::{SETTINGS_FILE, Settings},
    git::Repo,
};

/// CodeRabbit reads the first of these that exists.
const NAMES: [&str; 2] = [".coderabbit.yaml", ".coderabbit.yml"];

pub struct Import {
    /// The text of a new settings file. `None` if the import failed.
    pub settings: Option<String>,
    /// What to tell the user.
    pub report: String,
}

/// Converts the CodeRabbit file at the top of the repository, if there is one.
pub fn import(root: &Path, repo: Option<&Repo>) -> Option<Import> {
    let name = NAMES.into_iter().find(|name| file::exists(root, name))?;
    Some(
        import_file(root, repo, name).unwrap_or_else(|cause| Import {
            settings: None,
            report: report::failure(name, &cause),
        }),
    )
}

fn import_file(root: &Path, repo: Option<&Repo>, name: &str) -> Result<Import, String> {
    let document = file::read(root, name)?;
    let existing: Option<Settings> = file::exists(root, SETTINGS_FILE)
        .then(|| file::read(root, SETTINGS_FILE).unwrap_or_default());
    let files = repo.and_then(committed_files).unwrap_or_default();

    let Conversion { imported, notes } = convert::convert(document, &files)
        .ok_or_else(|| format!("{name}: it holds no `key: value` settings"))?;
    let settings = imported.settings_file(name)?;
    let outcome = match existing {
        _ if imported == Imported::default() => report::nothing(name),
        Some(existing) => report::addition(name, &imported.missing_from(&existing).yaml()?),
        None => report::summary(name, &imported),
    };
    Ok(Import {
        settings: Some(settings),
        report: outcome + &report::notes(&notes),
    })
}

fn committed_files(repo: &Repo) -> Option<Vec<String>> {
    let files = repo.tree(&repo.resolve("HEAD").ok()?).files().ok()?;
    Some(files.iter().map(|file| file.path.clone()).collect())
}

/// Converts `bytes` as CodeRabbit's file, and as one of its patterns.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz(bytes: &[u8]) {
    let files = ["src/a.js".to_owned()];
    minimatch::translate(&crate::text::decode(bytes), &files);
    let document = crate::config::parse_file(NAMES[0], bytes).unwrap_or_default();
    if let Some(Conversion { imported, notes }) = convert::convert(document, &files) {
        let _ = imported.settings_file(NAMES[0]);
        report::notes(&notes);
    }
}
