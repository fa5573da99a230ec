//! Converts CodeRabbit's keys to our settings. It adds a note wherever we would skip a file that CodeRabbit reviewed.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{
    imported::{Imported, Rule},
    minimatch::{self, Fit, Translation},
    note::{Note, Notes},
};
use crate::config::{Globs, Settings};

const FILTERS: &str = "reviews.path_filters";
const INSTRUCTIONS: &str = "reviews.path_instructions";
const USERNAMES: &str = "reviews.auto_review.ignore_usernames";
const SUMMARY: &str = "reviews.high_level_summary";
const LANGUAGE: &str = "language";

pub struct Conversion {
    pub imported: Imported,
    pub notes: Notes,
}

/// Converts a parsed file, or returns `None` if it is not a mapping. `files` are the repository's paths.
pub fn convert(document: Value, files: &[String]) -> Option<Conversion> {
    if !document.is_object() && !document.is_null() {
        return None;
    }
    let mut converter = Converter {
        document,
        files,
        opened: BTreeSet::new(),
        notes: Notes::new(),
    };
    let (includes, excludes) = converter.filters();
    let imported = Imported {
        ignore: converter.ignore(&excludes),
        paths: converter.paths(&includes),
        skip_authors: converter.skip_authors(),
        language: converter.language(),
        summary: converter.take(SUMMARY, Value::as_bool),
        rules: converter.rules(),
    };
    if !(imported.ignore.is_empty() && imported.paths.is_empty() && imported.rules.is_empty()) {
        converter.notes.insert(Note::LetterCase, Vec::new());
    }
    let notes = converter.finish();
    Some(Conversion { imported, notes })
}

struct Converter<'a> {
    /// The keys that have not been taken yet.
    document: Value,
    files: &'a [String],
    /// The sections from which a key was taken.
    opened: BTreeSet<&'static str>,
    notes: Notes,
}

impl Converter<'_> {
    fn note(&mut self, note: Note, subject: impl Into<String>) {
        self.notes.entry(note).or_default().push(subject.into());
    }

    /// Removes a key and reads its value. Adds a note if `read` rejects the value.
    fn take<T>(&mut self, key: &'static str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let pointer = format!("/{}", key.replace('.', "/"));
        let value = self.document.pointer_mut(&pointer)?.take();
        self.opened
            .extend(key.match_indices('.').map(|(dot, _)| &key[..dot]));
        if value.is_null() {
            return None;
        }
        let result = read(&value);
        if result.is_none() {
            self.note(Note::Malformed, key);
        }
        result
    }

    fn take_list(&mut self, key: &'static str) -> Vec<Value> {
        self.take(key, |value| value.as_array().cloned())
            .unwrap_or_default()
    }

    /// Returns the include patterns, and the exclude patterns without their `!`.
    fn filters(&mut self) -> (Vec<String>, Vec<String>) {
        let mut includes = Vec::new();
        let mut excludes = Vec::new();
        for (number, item) in (1..).zip(self.take_list(FILTERS)) {
            match item.as_str().filter(|filter| !filter.is_empty()) {
                Some(filter) => match filter.strip_prefix('!') {
                    Some(pattern) => excludes.push(pattern.to_owned()),
                    None => includes.push(filter.to_owned()),
                },
                None => self.note(Note::EmptyFilter, format!("item {number}")),
            }
        }
        (includes, excludes)
    }

    fn ignore(&mut self, excludes: &[String]) -> Vec<String> {
        let mut ignore = Vec::new();
        for pattern in excludes {
            let filter = format!("!{pattern}");
            match minimatch::translate(pattern, self.files) {
                _ if matches_all(pattern) => self.note(Note::ExcludesAll, filter),
                None => self.note(Note::UnsupportedFilter, filter),
                Some(ours) if ours.fit == Fit::Wider => self.note(Note::WiderExclusion, filter),
                Some(ours) => ignore.extend(self.accept(&filter, ours)),
            }
        }
        ignore.into_iter().unique().collect()
    }

    /// Converts the includes to `paths`. It keeps all of them or none, because a shorter list would skip more pull requests.
    fn paths(&mut self, includes: &[String]) -> Vec<String> {
        let translations: Option<Vec<Translation>> = includes
            .iter()
            .map(|pattern| minimatch::translate(pattern, self.files))
            .map(|ours| ours.filter(|ours| !misses_by_case(&ours.patterns, self.files)))
            .collect();
        let limits_nothing = includes.iter().any(|pattern| matches_all(pattern))
            || includes.iter().all(|it| may_be_default_exclusion(it));
        let (note, translations) = match translations {
            _ if limits_nothing => (Note::IncludesCancelDefaults, Vec::new()),
            None => (Note::IncludesWouldSkipMore, Vec::new()),
            Some(translations) => (Note::IncludesSelectPullRequests, translations),
        };
        for pattern in includes.iter().filter(|pattern| !matches_all(pattern)) {
            self.note(note.clone(), pattern);
        }
        includes
            .iter()
            .zip(translations)
            .flat_map(|(pattern, ours)| self.accept(pattern, ours))
            .unique()
            .collect()
    }

    fn rules(&mut self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for (number, item) in (1..).zip(self.take_list(INSTRUCTIONS)) {
            let text = item["instructions"].as_str().map(str::trim);
            let text = text.filter(|text| !text.is_empty());
            let Some((path, text)) = item["path"].as_str().zip(text) else {
                self.note(Note::Malformed, format!("{INSTRUCTIONS} item {number}"));
                continue;
            };
            for key in set_keys(&item).filter(|key| !["path", "instructions"].contains(key)) {
                self.note(Note::OtherKeys(INSTRUCTIONS.into()), key);
            }
            if text.contains(char::REPLACEMENT_CHARACTER) {
                self.note(Note::LostCharacters, path);
            }
            match minimatch::translate(path, self.files) {
                Some(ours) => rules.push(Rule {
                    paths: self.accept(path, ours),
                    rule: text.to_owned(),
                }),
                None => self.note(Note::UnsupportedRule, path),
            }
        }
        rules
    }

    /// Returns the patterns of a translation, and adds notes for any surprising differences.
    fn accept(&mut self, original: &str, ours: Translation) -> Vec<String> {
        if ours.fit == Fit::Wider {
            self.note(Note::WiderPattern, original);
        }
        let is_top_wildcard = |it: &String| it.starts_with("/*") && !it[1..].contains('/');
        if ours.patterns.iter().any(is_top_wildcard) {
            self.note(Note::OnlyAtTop, original);
        }
        ours.patterns
    }

    fn skip_authors(&mut self) -> Vec<String> {
        let read = |value: &Value| serde_json::from_value::<Vec<String>>(value.clone()).ok();
        let logins = self.take(USERNAMES, read).unwrap_or_default();
        for login in &logins {
            if !login.ends_with("[bot]") && !logins.contains(&format!("{login}[bot]")) {
                self.note(Note::LoginMatchesBot, login);
            }
        }
        logins
    }

    fn language(&mut self) -> Option<String> {
        self.take(LANGUAGE, |value| match value {
            // YAML reads Norwegian's code as false.
            Value::Bool(false) => Some("no".into()),
            _ => {
                let settings = serde_json::from_value::<Settings>(json!({ "language": value }));
                settings.ok()?.language
            }
        })
    }

    /// Adds the keys that were not taken to the notes. A section from which nothing was taken is named as a whole.
    fn finish(mut self) -> Notes {
        let document = self.document.take();
        let mut sections = vec![(String::new(), &document)];
        while let Some((section, keys)) = sections.pop() {
            for key in set_keys(keys) {
                let name = match section.as_str() {
                    "" => key.to_owned(),
                    _ => format!("{section}.{key}"),
                };
                if self.opened.contains(name.as_str()) && keys[key].is_object() {
                    sections.push((name, &keys[key]));
                } else {
                    self.note(Note::OtherKeys(section.clone()), key);
                }
            }
        }
        self.notes
    }
}

fn set_keys(section: &Value) -> impl Iterator<Item = &str> {
    (section.as_object().into_iter())
        .flat_map(Map::iter)
        .filter(|(_, value)| !value.is_null())
        .map(|(key, _)| key.as_str())
}

fn matches_all(pattern: &str) -> bool {
    matches!(pattern, "**" | "**/*" | "**/**")
}

/// Whether a pattern has the form of CodeRabbit's default exclusions, such as `**/dist/**` and `**/*.svg`.
///
/// An include that equals one of them only cancels that exclusion. CodeRabbit's list changes, so we do not keep a copy.
fn may_be_default_exclusion(pattern: &str) -> bool {
    pattern.starts_with("**/") && !pattern.contains('{')
}

/// Whether a file matches only when letter case is ignored, as CodeRabbit does.
fn misses_by_case(patterns: &[String], files: &[String]) -> bool {
    let exact = Globs::new(patterns).unwrap_or_default();
    let folded = Globs::new(patterns.iter().map(|it| it.to_lowercase())).unwrap_or_default();
    files
        .iter()
        .any(|file| !exact.is_match(file) && folded.is_match(&file.to_lowercase()))
}
