//! The settings file and its chain of `base:` files, made into one.

use serde::Deserialize;
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::{
    ConfigError, SETTINGS_FILE, Settings,
    error::Mistake,
    source::{Source, Text},
    values, yaml,
};

const MAX_BASES: usize = 5;

/// One settings file.
pub struct Layer {
    pub file: Text,
    pub references: References,
    /// The keys that it sets, with their checked values.
    values: Value,
}

/// The values that name something else, with their lines.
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
    fn parse(file: Text) -> Result<Self, ConfigError> {
        let settings: Settings = yaml::parse(&file, &file.content)?;
        let written: Value = yaml::parse(&file, &file.content)?;
        let references = yaml::parse(&file, &file.content)?;
        Ok(Self {
            values: only_written(json!(settings), &written),
            references,
            file,
        })
    }
}

/// The deepest base first, and the repository's file last.
pub fn layers(source: &mut Source<'_>) -> Result<Vec<Layer>, ConfigError> {
    let mut layers: Vec<Layer> = Vec::new();
    let mut next = source.read(SETTINGS_FILE)?;
    if next.is_none() && source.tree.entry(SETTINGS_FILE)?.is_some() {
        return Err(Mistake::new(
            SETTINGS_FILE,
            "it leads to no file in the repository",
            "make it a plain file",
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
                    .mistake(line, problem, "merge some of the files")
                    .into());
            }
            next = source.follow(&layer.file, line, &base.value)?;
            let is_next = |earlier: &Layer| {
                next.as_ref()
                    .is_some_and(|file| file.place == earlier.file.place)
            };
            if layers.iter().chain([&layer]).any(is_next) {
                return Err(layer
                    .file
                    .mistake(line, "`base:` goes round in a circle", "remove this line")
                    .into());
            }
        }
        layers.push(layer);
    }
    layers.reverse();
    Ok(layers)
}

/// Later files win, key by key. Only `rules` add up.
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
        .map_err(|error| Mistake::new(SETTINGS_FILE, error.to_string(), "simplify it").into())
}

/// A key with nothing after it, or with only empty items, sets nothing: `protected_paths:` over a commented-out list
/// must not disable them.
fn only_written(checked: Value, written: &Value) -> Value {
    let Value::Object(keys) = checked else {
        return checked;
    };
    let is_empty = |value: &Value| match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(Value::is_null),
        other => other.is_null(),
    };
    let is_set = |key: &str| written.get(key).filter(|value| !is_empty(value));
    keys.into_iter()
        .filter_map(|(key, value)| is_set(&key).map(|written| (key, only_written(value, written))))
        .collect()
}
