//! Where each forge keeps its CI files, and which forge a checkout belongs to.

use std::path::Path;

use crate::forge::address::{HOST_NAMES, Kind, host_of};

pub const PIPELINE_FILE: &str = ".gitlab-ci.yml";
const FORGEJO_WORKFLOWS: &str = ".forgejo/workflows";
const GITEA_WORKFLOWS: &str = ".gitea/workflows";
/// In the order in which Forgejo looks for them. Gitea skips the first.
pub const WORKFLOW_FOLDERS: [&str; 3] = [FORGEJO_WORKFLOWS, GITEA_WORKFLOWS, ".github/workflows"];

/// Guesses the forge from the host of the remote `origin`, or else from the CI files. `gitea` is the URL of a known
/// Gitea server.
pub fn guess_forge(root: &Path, origin: Option<&str>, gitea: Option<&str>) -> Kind {
    let host = origin.map(host_of).unwrap_or_default();
    let has = |path: &str| root.join(path).exists();
    if gitea.map(host_of).as_ref() == Some(&host) {
        Kind::Gitea
    } else if let Some((_, kind)) = HOST_NAMES.iter().find(|(name, _)| host.contains(name)) {
        *kind
    } else if has(PIPELINE_FILE) {
        Kind::GitLab
    } else if has(FORGEJO_WORKFLOWS) || has(GITEA_WORKFLOWS) {
        Kind::Gitea
    } else {
        Kind::GitHub
    }
}

/// Returns the workflow's path on Gitea. Gitea reads only the first workflow folder that exists, so creating a new one
/// could disable the existing workflows.
pub fn gitea_workflow_file(root: &Path) -> String {
    let existing = WORKFLOW_FOLDERS
        .into_iter()
        .find(|it| root.join(it).is_dir());
    format!("{}/fs-review.yml", existing.unwrap_or(GITEA_WORKFLOWS))
}
