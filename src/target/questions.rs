//! Findings that ask a person to confirm something. They follow from the changed files, without a model.

use std::collections::HashMap;

use super::classify::Classifier;
use crate::{
    change::{Change, FileChange, Line, Status},
    files::{CredentialsFormat, dependencies, generated},
    findings::{Finding, Source},
    record::{Category, Label, Severity, Verification},
    redact,
    text::some_of,
};

const PATHS_NAMED: usize = 10;
const SOURCES_NAMED: usize = 10;

/// Returns one question about all files that the change marks as generated or vendored, since later reviews will skip
/// them.
///
/// A new file from a generator that the repository already uses is not included.
pub fn about_marks(classifier: &Classifier, mut files: Vec<&FileChange>) -> Option<Finding> {
    let mut in_use = HashMap::new();
    files.retain(|file| {
        let notice = classifier
            .gains_notice(file)
            .filter(|_| file.status == Status::Added);
        !notice.is_some_and(|notice| {
            let generator = generated::generator(&notice.text);
            *in_use
                .entry(generator)
                .or_insert_with(|| classifier.is_in_use(generator))
        })
    });
    let first = files.first()?;
    let cited = (classifier.gains_notice(first))
        .or_else(|| first.added().find(|it| !it.text.trim().is_empty()));
    let paths = files.iter().map(|file| format!("`{}`", file.path));
    let paths = some_of(paths, PATHS_NAMED, files.len());
    Some(Finding {
        category: Category::Exemption.to_string(),
        title: "The change marks files as generated or vendored".to_owned(),
        description: format!(
            "This change itself marks {paths} as generated or vendored. Once it is merged, reviews skip what is \
             so marked. Is that right?"
        ),
        remediation: Some(
            "Have a maintainer confirm that nobody edits this code by hand.".to_owned(),
        ),
        ..question("marked-generated", first, cited)
    })
}

/// Returns a question if the file makes a dependency come from a new source.
pub fn about_sources(change: &Change, file: &FileChange) -> Option<Finding> {
    if file.status == Status::Deleted || !dependencies::names_sources(&file.path) {
        return None;
    }
    let moves = match change.versions(file) {
        Some([old, new]) => {
            dependencies::moves(&file.path, (1..).zip(old.lines()), (1..).zip(new.lines()))
        }
        None => {
            let old = file.hunks.iter().flat_map(|hunk| hunk.old_side());
            let new = file.hunks.iter().flat_map(|hunk| hunk.new_side());
            let old = old.map(|line| (line.old, line.text.as_str()));
            dependencies::moves(
                &file.path,
                old,
                new.map(|line| (line.new, line.text.as_str())),
            )
        }
    };
    let line = moves.first()?.line;
    let sources = moves.iter().map(|it| format!("`{}`", it.to));
    let sources = some_of(sources, SOURCES_NAMED, moves.len());
    Some(Finding {
        category: Category::Security.to_string(),
        title: "A dependency comes from a new source".to_owned(),
        description: format!(
            "This change downloads a dependency from a new source: {sources}. Whoever controls it can run code \
             in the build. Is it trusted?"
        ),
        remediation: Some(
            "Have a maintainer confirm the source, or go back to the usual registry.".to_owned(),
        ),
        ..question(
            "dependency-source",
            file,
            file.added().find(|it| it.new == line),
        )
    })
}

/// Returns a question if the change writes a value into a credentials file, since agents never see those values.
pub fn about_credentials(file: &FileChange) -> Option<Finding> {
    CredentialsFormat::of(&file.path)?;
    let is_hidden = |line: &&Line| {
        !line.text.starts_with('#') && redact::is_masked(&redact::mask_file(&file.path, &line.text))
    };
    let line = file.added().find(is_hidden)?;
    Some(Finding {
        category: Category::Security.to_string(),
        title: "A credentials file is changed".to_owned(),
        description: String::from(
            "This change writes to a credentials file. Its values are hidden from the model, so they were \
             not reviewed. Should they be committed?"
        ),
        remediation: Some("Have a maintainer look at the values. If one is a real secret, revoke it and remove it.".to_owned()),
        ..question("credentials-file", file, Some(line))
    })
}

fn question(check: &str, file: &FileChange, line: Option<&Line>) -> Finding {
    Finding {
        severity: Severity::Medium,
        label: Label::Question,
        file: file.path.clone(),
        line: line.map(|line| line.new),
        quote: line.map(|line| line.text.clone()).unwrap_or_default(),
        found_by: vec![Source::Check(check.to_owned())],
        verification: Verification::Certain,
        ..Finding::default()
    }
}
