//! Reads `.gitguardian.yaml`, in version 2 and in version 1.

use serde::Deserialize;

use super::entry::Entry;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    secret: Option<Box<Config>>,
    #[serde(
        alias = "ignored-paths",
        alias = "paths-ignore",
        alias = "paths_ignore"
    )]
    ignored_paths: Option<Vec<String>>,
    #[serde(
        alias = "ignored-matches",
        alias = "matches-ignore",
        alias = "matches_ignore"
    )]
    ignored_matches: Option<Vec<Ignored>>,
}

/// A secret or its hash.
#[derive(Deserialize)]
#[serde(untagged)]
enum Ignored {
    Named { r#match: String },
    Bare(String),
}

impl Config {
    pub fn entries(self) -> Vec<Entry> {
        let mut entries = self.secret.map_or(Vec::new(), |secret| secret.entries());
        for path in self.ignored_paths.into_iter().flatten() {
            let start = if path.starts_with('/') { "" } else { "**/" };
            let end = if path.ends_with('/') { "**" } else { "" };
            entries.push(Entry::glob(&format!(
                "{start}{}{end}",
                path.trim_start_matches('/')
            )));
        }
        for ignored in self.ignored_matches.into_iter().flatten() {
            let (Ignored::Named { r#match: text } | Ignored::Bare(text)) = ignored;
            entries.extend([Entry::Value(text.clone()), Entry::ValueSha256(text)]);
        }
        entries
    }
}
