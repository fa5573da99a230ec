//! Reads `.secrets.baseline`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::entry::{Entry, Part};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Baseline {
    results: BTreeMap<String, Vec<Known>>,
    filters_used: Vec<Filter>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Known {
    hashed_secret: String,
    /// The result of `detect-secrets audit`, if the entry was audited.
    is_secret: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    path: String,
    pattern: Vec<String>,
}

impl Baseline {
    pub fn entries(self) -> Vec<Entry> {
        let known = self.results.into_values().flatten();
        let hashes = known
            .filter(|known| known.is_secret != Some(true))
            .map(|known| Entry::ValueSha1(known.hashed_secret));
        let excluded = self.filters_used.iter().flat_map(|filter| {
            let part = match filter.path.rsplit('.').next() {
                Some("should_exclude_file") => Some(Part::Path),
                Some("should_exclude_line") => Some(Part::Line),
                Some("should_exclude_secret") => Some(Part::Value),
                _ => None,
            };
            filter
                .pattern
                .iter()
                .filter_map(move |regex| Some(Entry::regex(part?, regex)))
        });
        hashes.chain(excluded).collect()
    }
}
