//! Checks that the JSON schema and the manual match the types, and generates the schema and the table of keys.

use std::{env, fs, path::Path, slice};

use serde_json::{Value, json};
use strum::IntoEnumIterator as _;

use super::*;
use crate::record::Category;

const SETTINGS_PATH: &str = "docs/reference/settings.md";
const SETTINGS_PAGE: &str = include_str!("../../../docs/reference/settings.md");
const AGENTS_GUIDE: &str = include_str!("../../../docs/guides/agents.md");
const AGENTS_PAGE: &str = include_str!("../../../docs/reference/agents.md");
const TABLE_START: &str = "<!-- Generated from src/config/ by `UPDATE_SCHEMAS=1 cargo test schema`. Do not edit the table. -->";
const TABLE_END: &str = "<!-- End of the generated table. -->";

fn schema() -> Value {
    json!(schemars::schema_for!(Settings))
}

/// Asserts that a generated file has the expected text. With `UPDATE_SCHEMAS` set, it writes the file first.
fn assert_current(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == expected,
        "{name} is stale: run `UPDATE_SCHEMAS=1 cargo test schema`"
    );
}

/// Follows the `$ref` of a schema node, if it has one.
fn resolve<'a>(schema: &'a Value, node: &'a Value) -> &'a Value {
    match node["$ref"].as_str() {
        Some(reference) => schema.pointer(reference.trim_start_matches('#')).unwrap(),
        None => node,
    }
}

/// Describes the values that a schema node allows. `null` is left out, because every key accepts it.
fn type_names(schema: &Value, node: &Value) -> Vec<String> {
    match node["$ref"].as_str() {
        Some("#/$defs/Patterns") => return vec!["list of [patterns](#patterns)".into()],
        Some("#/$defs/Mode") => return vec!["[mode](modes.md)".into()],
        _ => {}
    }
    let node = resolve(schema, node);
    if let Some(branches) = node["anyOf"].as_array().or(node["oneOf"].as_array()) {
        return branches
            .iter()
            .flat_map(|branch| type_names(schema, branch))
            .collect();
    }
    if let Some(choices) = node.get("enum").or(node.get("const")) {
        return strings(choices)
            .map(|choice| format!("`{choice}`"))
            .collect();
    }
    let name = |kind: &str| match kind {
        "array" => match node["items"]["$ref"].as_str() {
            Some("#/$defs/Category") => "list of [categories](#categories)".to_owned(),
            Some("#/$defs/PathRule") => "list of [rules](#rules)".to_owned(),
            Some(other) => panic!("add a name for a list of {other}"),
            None => "list of strings".to_owned(),
        },
        "integer" => format!("integer, {} or more", node["minimum"]),
        "number" => format!("number, {} to {}", node["minimum"], node["maximum"]),
        other => other.to_owned(),
    };
    strings(&node["type"])
        .filter(|kind| *kind != "null")
        .map(name)
        .collect()
}

/// Iterates over a JSON string or a list of strings.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let items = value
        .as_array()
        .map_or(slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

/// Returns a table row for each property of `object`. A section such as `gate` gives a row for each of its keys.
fn key_rows(schema: &Value, object: &Value, prefix: &str) -> String {
    let mut rows = String::new();
    for (name, property) in object["properties"].as_object().unwrap() {
        let key = format!("{prefix}{name}");
        let default = match property.get("default") {
            Some(Value::Object(_)) => {
                rows += &key_rows(schema, resolve(schema, property), &format!("{key}."));
                continue;
            }
            None => "required".to_owned(),
            Some(Value::Null) => "not set".to_owned(),
            // A long list is described under a heading that is named after the key.
            Some(Value::Array(items)) if items.len() > 1 => {
                format!("[see below](#{})", key.replace('_', "-"))
            }
            Some(Value::String(text)) => format!("`{text}`"),
            Some(other) => format!("`{other}`"),
        };
        let types = type_names(schema, property);
        let types = match types.split_last().unwrap() {
            (only, []) => only.clone(),
            (last, others) => format!("{} or {last}", others.join(", ")),
        };
        let description = property["description"]
            .as_str()
            .unwrap_or_else(|| panic!("the setting `{key}` needs a doc comment"))
            .replace('\n', " ");
        rows += &format!("| `{key}` | {types} | {default} | {description} |\n");

        let item = resolve(schema, &property["items"]);
        if item["properties"].is_object() {
            rows += &key_rows(schema, item, &format!("{key}[]."));
        }
    }
    rows
}

#[test]
fn the_settings_schema_is_current() {
    assert_current("schemas/settings.schema.json", &format!("{:#}\n", schema()));
}

#[test]
fn the_table_of_keys_matches_the_schema() {
    let (before, rest) = SETTINGS_PAGE.split_once(TABLE_START).unwrap();
    let (_, after) = rest.split_once(TABLE_END).unwrap();
    let schema = schema();
    let rows = key_rows(&schema, &schema, "");
    let table = format!("| Key | Type | Default | Description |\n|---|---|---|---|\n{rows}");
    assert_current(
        SETTINGS_PATH,
        &format!("{before}{TABLE_START}\n\n{table}\n{TABLE_END}{after}"),
    );
}

/// Returns the path (from its `title`) and the text of each YAML or Markdown code block.
fn examples(page: &str) -> Vec<(&str, &str)> {
    let blocks = page
        .split("```")
        .skip(1)
        .step_by(2)
        .filter(|block| block.starts_with("yaml") || block.starts_with("markdown"));
    blocks
        .map(|block| {
            (
                block.split('"').nth(1).unwrap(),
                block.split_once('\n').unwrap().1,
            )
        })
        .collect()
}

#[tokio::test]
async fn every_example_loads_and_fits_the_schema() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for examples in [SETTINGS_PAGE, AGENTS_GUIDE].map(examples) {
        assert!(examples.len() >= 3);
        // Several examples may have the same path, so each gets a turn at being written last.
        for (path, text) in &examples {
            let rules = rules(&[&examples[..], &[(*path, *text)]].concat()).await;
            assert!(
                rules
                    .warnings
                    .iter()
                    .all(|warning| warning.contains("shadows")),
                "{:?}",
                rules.warnings
            );
            assert!(
                !path.ends_with(".yaml")
                    || validator.is_valid(&serde_saphyr::from_str(text).unwrap()),
                "{text}"
            );
        }
    }
}

#[test]
fn every_category_default_path_and_agent_is_documented() {
    let categories = Category::iter().map(|category| category.to_string());
    for name in categories.chain(Settings::default().protected_paths) {
        assert!(
            SETTINGS_PAGE.contains(&format!("`{name}`")),
            "{SETTINGS_PATH} lacks `{name}`"
        );
    }
    for agent in Agent::builtins() {
        assert!(
            AGENTS_PAGE.contains(&format!("| `{}` |", agent.id)),
            "docs/reference/agents.md lacks `{}`",
            agent.id
        );
    }
}

#[tokio::test]
async fn every_key_of_an_agent_is_documented() {
    let error = error(&[(".fs-review/agents/docs.md", "---\nzzz: 1\n---")]).await;
    let keys = error.split_once("use one of ").unwrap().1.split(", ");
    for key in keys.map(|key| key.replace('-', "_")) {
        assert!(
            AGENTS_PAGE.contains(&format!("| {key} |")),
            "docs/reference/agents.md lacks {key}"
        );
    }
}
