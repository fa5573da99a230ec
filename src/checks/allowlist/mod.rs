//! The allowlists that a repository keeps for other secret scanners. They are read from the base.

mod detect_secrets;
mod entry;
mod gitguardian;
mod github;
mod gitleaks;
pub mod markers;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

pub use entry::Candidate;
use entry::Entry;

use crate::{git::Tree, text::decode};

const GITLEAKS_CONFIGS: [&str; 3] = [".gitleaks.toml", "gitleaks.toml", ".github/.gitleaks.toml"];
/// Gitleaks reads a configuration and two that it extends.
const MAX_GITLEAKS_CHAIN: usize = 3;
const GITGUARDIAN_CONFIGS: [&str; 3] = [".gitguardian.yaml", ".gitguardian.yml", ".gitguardian"];

/// All allowlists of a repository. Their files are read only when the first secret is found.
pub struct Allowlist {
    base: Option<Tree>,
    entries: OnceCell<Entry>,
}

impl Allowlist {
    /// Uses the allowlists in `base`, which must be a tree that the change cannot edit.
    pub fn of(base: Option<&Tree>) -> Self {
        Self {
            base: base.cloned(),
            entries: OnceCell::new(),
        }
    }

    pub fn base(&self) -> Option<&Tree> {
        self.base.as_ref()
    }

    pub fn allows(&self, secret: &Candidate) -> bool {
        let load = || Entry::Any(self.base.iter().flat_map(entries_of).collect());
        self.entries.get_or_init(load).allows(secret)
    }
}

fn entries_of(base: &Tree) -> Vec<Entry> {
    let mut entries = Vec::new();
    for path in GITLEAKS_CONFIGS {
        let load = |path: &str| {
            read(base, path, |text| {
                toml::from_str::<gitleaks::Config>(text).ok()
            })
        };
        let chain = std::iter::successors(load(path), |config| {
            load(config.extend.path.as_deref()?.trim_start_matches("./"))
        });
        entries.extend(
            chain
                .take(MAX_GITLEAKS_CHAIN)
                .flat_map(|config| config.entries()),
        );
    }
    let mut others = vec![
        read(base, ".gitleaksignore", |text| {
            Some(gitleaks::fingerprints(text))
        }),
        read(base, ".secrets.baseline", |text| {
            serde_json::from_str(text)
                .map(detect_secrets::Baseline::entries)
                .ok()
        }),
        read(base, ".github/secret_scanning.yml", |text| {
            serde_saphyr::from_str(text)
                .map(github::Config::entries)
                .ok()
        }),
    ];
    others.extend(GITGUARDIAN_CONFIGS.map(|path| {
        read(base, path, |text| {
            serde_saphyr::from_str(text)
                .map(gitguardian::Config::entries)
                .ok()
        })
    }));
    entries.extend(others.into_iter().flatten().flatten());
    entries
}

/// Parses a file of the base, if it exists. The parser's error is not logged, because it may quote a secret.
fn read<T>(base: &Tree, path: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let parsed = parse(&decode(&base.read(path).ok()??));
    if parsed.is_none() {
        tracing::warn!(
            "cannot parse {path}, so its allowlist is ignored\nhelp: fix its syntax on the base branch"
        );
    }
    parsed
}

/// Parses `text` as each scanner's allowlist.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz_allowlists(text: &str) {
    gitleaks::fingerprints(text);
    let _ = toml::from_str(text).map(|config| gitleaks::Config::entries(&config));
    let _ = serde_json::from_str(text).map(detect_secrets::Baseline::entries);
    let _ = serde_saphyr::from_str(text).map(github::Config::entries);
    let _ = serde_saphyr::from_str(text).map(gitguardian::Config::entries);
}
