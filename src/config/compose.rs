//! Reads the settings file and its chain of `base:` files, and merges them.

use serde::Deserialize;
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::{
    ConfigError, SETTINGS_FILE, Settings,
    error::FileError,
    source::{RuleFile, Source},
    values, yaml,
};

const MAX_BASES: usize = 5;

/// One settings file.
pub struct Layer {
    pub file: RuleFile,
    pub references: References,
    /// The keys that the file sets, with their validated values.
    values: Value,
}

/// The values that refer to files or agents, with line numbers for errors.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct References {
    base: Option<Spanned<String>>,
    #[serde(deserialize_with = "values::spanned_list")]
    pub agents: Vec<Spanned<String>>,
    #[serde(deserialize_with = "values::spanned_list")]
    pub skills: Vec<Spanned<String>>,
}

impl Layer {
    fn parse(file: RuleFile) -> Result<Self, ConfigError> {
        let settings: Settings = yaml::parse(&file, &file.content)?;
        let written: Value = yaml::parse(&file, &file.content)?;
        let references = yaml::parse(&file, &file.content)?;
        Ok(Self {
            values: keep_set_keys(json!(settings), &written),
            references,
            file,
        })
    }
}

/// Reads the settings files, from the deepest base to the repository's own file.
pub fn layers(source: &mut Source<'_>) -> Result<Vec<Layer>, ConfigError> {
    let mut layers: Vec<Layer> = Vec::new();
    let mut next = source.read(SETTINGS_FILE)?;
    if next.is_none() && source.tree.entry(SETTINGS_FILE)?.is_some() {
        return Err(FileError::new(
            SETTINGS_FILE,
            "it does not resolve to a file in the repository",
            "make it a regular file",
        )
        .into());
    }
    while let Some(file) = next.take() {
        let layer = Layer::parse(file)?;
        if let Some(base) = &layer.references.base {
            let line = base.referenced.line();
            if layers.len() == MAX_BASES {
                let problem = format!("`base:` goes more than {MAX_BASES} files deep");
                return Err(layer
                    .file
                    .error_at(line, problem, "merge some of the files")
                    .into());
            }
            next = source.follow(&layer.file, line, &base.value)?;
            let is_next = |earlier: &Layer| {
                next.as_ref()
                    .is_some_and(|file| file.location == earlier.file.location)
            };
            if layers.iter().chain([&layer]).any(is_next) {
                return Err(layer
                    .file
                    .error_at(line, "the `base:` files form a cycle", "remove this line")
                    .into());
            }
        }
        layers.push(layer);
    }
    layers.reverse();
    Ok(layers)
}

/// Merges the files key by key. A later value replaces an earlier one, except that `rules` are appended.
pub fn merge(layers: &[Layer]) -> Result<Settings, ConfigError> {
    let mut merged = json!({});
    for (key, value) in layers
        .iter()
        .filter_map(|layer| layer.values.as_object())
        .flatten()
    {
        match (&mut merged[key], value.clone()) {
            (Value::Object(section), Value::Object(keys)) => section.extend(keys),
            (Value::Array(rules), Value::Array(more)) if key == "rules" => rules.extend(more),
            (slot, value) => *slot = value,
        }
    }
    serde_json::from_value(merged)
        .map_err(|error| FileError::new(SETTINGS_FILE, error.to_string(), "simplify it").into())
}

/// Keeps only the keys that the file sets.
///
/// A key with no value, or with only empty items, is not set. Otherwise `protected_paths:` above a commented-out list
/// would turn protection off.
fn keep_set_keys(checked: Value, written: &Value) -> Value {
    let Value::Object(keys) = checked else {
        return checked;
    };
    let is_empty = |value: &Value| match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(Value::is_null),
        other => other.is_null(),
    };
    let is_set = |key: &str| written.get(key).filter(|value| !is_empty(value));
    keys.into_iter()
        .filter_map(|(key, value)| is_set(&key).map(|written| (key, keep_set_keys(value, written))))
        .collect()
}
