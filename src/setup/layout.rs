//! Where each forge keeps its CI files, and which forge a checkout belongs to.

use std::path::Path;

use crate::forge::address::Kind;

pub const PIPELINE_FILE: &str = ".gitlab-ci.yml";
const FORGEJO_WORKFLOWS: &str = ".forgejo/workflows";
const GITEA_WORKFLOWS: &str = ".gitea/workflows";
/// In the order in which Forgejo looks for them. Gitea skips the first.
pub const WORKFLOW_FOLDERS: [&str; 3] = [FORGEJO_WORKFLOWS, GITEA_WORKFLOWS, ".github/workflows"];

/// Tells the forge from the host of the remote `origin`, else from the CI files. `gitea` is the address of a known server.
pub fn guess_forge(root: &Path, origin: Option<&str>, gitea: Option<&str>) -> Kind {
    let host = origin.map(host_of).unwrap_or_default();
    let has = |path: &str| root.join(path).exists();
    let host_has = |words: &[&str]| words.iter().any(|word| host.contains(word));
    if gitea.map(host_of).as_ref() == Some(&host) || host_has(&["gitea", "forgejo", "codeberg"]) {
        Kind::Gitea
    } else if host_has(&["github"]) {
        Kind::GitHub
    } else if host_has(&["gitlab"]) || has(PIPELINE_FILE) {
        Kind::GitLab
    } else if has(FORGEJO_WORKFLOWS) || has(GITEA_WORKFLOWS) {
        Kind::Gitea
    } else {
        Kind::GitHub
    }
}

/// The host in a web or SSH address, in lower case.
fn host_of(address: &str) -> String {
    let rest = address.rsplit("://").next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    host.split(':').next().unwrap_or_default().to_lowercase()
}

/// The workflow's path on Gitea. It reads only the first of the folders that exists, so a new one would hide the others.
pub fn gitea_workflow_file(root: &Path) -> String {
    let existing = WORKFLOW_FOLDERS
        .into_iter()
        .find(|it| root.join(it).is_dir());
    format!("{}/fs-review.yml", existing.unwrap_or(GITEA_WORKFLOWS))
}
