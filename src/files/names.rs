//! Looks up and tests file names.

use std::collections::HashMap;

/// Maps names to values, in any letter case. A pattern is a whole name, or `*` and an ending that starts with a dot.
pub struct Names<T> {
    whole: HashMap<&'static str, T>,
    endings: HashMap<&'static str, T>,
}

impl<T: Copy> Names<T> {
    /// Builds a table. Each row has its patterns in lower case, separated by whitespace.
    pub fn new(rows: &[(T, &'static str)]) -> Self {
        let mut whole = HashMap::new();
        let mut endings = HashMap::new();
        for (value, patterns) in rows {
            for pattern in patterns.split_whitespace() {
                match pattern.strip_prefix('*') {
                    Some(ending) => endings.insert(ending, *value),
                    None => whole.insert(pattern, *value),
                };
            }
        }
        Self { whole, endings }
    }

    /// The value for the whole name, else for its longest known ending.
    pub fn get(&self, path: &str) -> Option<T> {
        let name = file_name(path).to_ascii_lowercase();
        let by_ending = || {
            name.match_indices('.')
                .find_map(|(dot, _)| self.endings.get(&name[dot..]))
        };
        self.whole.get(name.as_str()).or_else(by_ending).copied()
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `word` is one of the whitespace-separated `words`, in any letter case.
pub fn is_among(word: &str, words: &str) -> bool {
    words
        .split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether a folder on the path has one of these names.
pub fn is_under(path: &str, folders: &str) -> bool {
    path.rsplit('/')
        .skip(1)
        .any(|folder| is_among(folder, folders))
}

/// Whether the file's name has one of these extensions.
pub fn has_extension(path: &str, extensions: &str) -> bool {
    file_name(path)
        .rsplit_once('.')
        .is_some_and(|(_, extension)| is_among(extension, extensions))
}

/// Whether one of the parts between the name's dots, dashes and underscores is among these words.
pub fn has_word(path: &str, words: &str) -> bool {
    file_name(path)
        .split(['.', '-', '_'])
        .any(|word| is_among(word, words))
}

/// Whether the name, without its extension, ends with a word such as `secrets`, or starts with one before a dot.
pub fn is_named_for_secrets(path: &str) -> bool {
    let name = file_name(path).trim_start_matches('.');
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    [stem.rsplit(['.', '-', '_']).next(), stem.split('.').next()]
        .into_iter()
        .flatten()
        .any(|word| is_among(word, "credentials creds passwords secrets"))
}
