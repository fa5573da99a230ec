//! Decides which edits are related to a finding, so that a later review can tell whether it may have been fixed.

use itertools::Itertools;

use super::reviewed::ReviewedCode;
use crate::{
    change::FileChange,
    context::Context,
    digest::{digest, short_digest},
    findings::{Finding, NO_FILE},
    record::{Category, Verification},
    text::unticked,
};

/// Returns whether `path` is another file whose edits could affect the finding.
///
/// That is so if one of the two files uses the other, or if the finding names the file. A finding about scope,
/// documentation, test coverage or the whole pull request is related to every file.
pub fn is_related(context: &Context, finding: &Finding, path: &str) -> bool {
    let about_all = finding.file == NO_FILE
        || [
            Category::Documentation,
            Category::TestCoverage,
            Category::Scope,
        ]
        .into_iter()
        .any(|it| finding.is_in(it));
    let name = path.rsplit('/').next().unwrap_or(path);
    let named = finding
        .remediation
        .iter()
        .chain([&finding.description])
        .any(|text| text.contains(name));
    let uses = |user: &str, used: &str| context.depends_on(user).contains(&used);
    path != finding.file
        && (about_all || named || uses(&finding.file, path) || uses(path, &finding.file))
}

/// Returns a digest of the finding's file and of the edits to related files.
///
/// If a later review gets a different digest, the finding may have been fixed.
pub fn code_digest(code: &ReviewedCode, context: &Context, finding: &Finding) -> String {
    let change = &code.change;
    let is_related_file = |file: &&FileChange| is_related(context, finding, &file.path);
    let edit = change.file(&finding.file);
    let blob = change
        .head
        .as_ref()
        .and_then(|head| head.entry(&finding.file).ok()?)
        .filter(|_| finding.line.is_some());
    let own = blob
        .map(|entry| entry.id.as_str().to_owned())
        .or_else(|| edit.map(FileChange::digest));
    // A certain finding is never verified, and its check reads only its own file.
    let others = if finding.verification == Verification::Certain {
        &[][..]
    } else {
        &change.files
    };
    let related = others
        .iter()
        .filter(is_related_file)
        .map(FileChange::digest);
    let mut parts = own.into_iter().chain(related).collect_vec();
    if finding.is_in(Category::Scope) {
        let intent = &context.intent;
        parts.extend([intent.title.clone(), unticked(&intent.description)]);
        parts.extend(
            intent
                .issues
                .iter()
                .map(|issue| digest([&issue.title, &unticked(&issue.body)])),
        );
    }
    short_digest(parts)
}
