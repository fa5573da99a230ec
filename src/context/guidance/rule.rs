//! A guidance file whose front matter says when it applies.

use itertools::Itertools;

use super::{
    budget::Guidance,
    scope::{Scope, within},
};
use crate::{context::notes::clipped, text::some_of};

const FILES_NAMED: usize = 5;
const SCOPE_BYTES: usize = 600;

pub struct Rule {
    /// The real path, after symlinks are followed.
    pub path: String,
    /// It never applies outside this folder.
    pub folder: String,
    pub scope: Scope,
    /// Masked, and without the front matter.
    pub text: String,
}

impl Rule {
    pub fn applies_to(&self, path: &str) -> bool {
        match &self.scope {
            Scope::Matching(patterns) => patterns.is_match(&self.folder, path),
            Scope::All | Scope::Described(_) => within(&self.folder, path).is_some(),
        }
    }

    /// The rule as guidance for a prompt about these files. `None` if it applies to none of them.
    pub fn guidance_for(&self, paths: &[&str]) -> Option<Guidance> {
        let matching = paths.iter().filter(|it| self.applies_to(it)).collect_vec();
        if matching.is_empty() {
            return None;
        }
        let mut scope = self.scope_sentence();
        if let Scope::Matching(_) = self.scope {
            let names = some_of(&matching, FILES_NAMED, matching.len());
            scope = format!("{scope} In this diff: {names}.");
        }
        Some(Guidance {
            path: self.path.clone(),
            scope: clipped(&crate::redact::mask(&scope), SCOPE_BYTES),
            text: self.text.clone(),
        })
    }

    pub fn scope_sentence(&self) -> String {
        let files = files_in(&[&self.folder]);
        match &self.scope {
            Scope::All => format!("Applies to {files}."),
            Scope::Matching(patterns) => {
                let patterns = patterns.written.join("`, `");
                format!("Applies to {files} that matches `{patterns}`.")
            }
            Scope::Described(description) => {
                format!("Applies to {files}, but only where this is relevant: {description}")
            }
        }
    }

    /// Explains why it applies to none of these files, if a missing `**/` is the only reason.
    pub fn near_miss(&self, paths: &[&str]) -> Option<String> {
        let Scope::Matching(patterns) = &self.scope else {
            return None;
        };
        if paths.iter().any(|path| self.applies_to(path)) {
            return None;
        }
        paths.iter().find_map(|path| {
            let pattern = patterns.missing_only_by_depth(&self.folder, path)?;
            Some(format!(
                "{} does not apply to {path}: `{pattern}` matches no file in a subfolder; write `**/{pattern}` for that",
                self.path
            ))
        })
    }
}

/// Describes the files of these folders, as in "every file in web/". The root is "".
pub fn files_in(folders: &[&str]) -> String {
    if folders.contains(&"") {
        return "every file".to_owned();
    }
    let names = folders.iter().map(|folder| format!("{folder}/"));
    format!(
        "every file in {}",
        some_of(names, FILES_NAMED, folders.len())
    )
}
