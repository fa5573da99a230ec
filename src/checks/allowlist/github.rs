//! Reads `.github/secret_scanning.yml`.

use serde::Deserialize;

use super::entry::Entry;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Config {
    paths_ignore: Vec<String>,
}

impl Config {
    pub fn entries(self) -> Vec<Entry> {
        self.paths_ignore
            .iter()
            .map(|path| Entry::glob(path))
            .collect()
    }
}
