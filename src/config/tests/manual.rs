//! The schema and the manual stay true to the types.

use std::{env, fs, path::Path};

use itertools::Itertools as _;
use serde_json::json;
use strum::IntoEnumIterator as _;

use super::*;
use crate::record::Category;

const SETTINGS_PAGE: &str = include_str!("../../../docs/settings.md");
const AGENTS_PAGE: &str = include_str!("../../../docs/agents.md");

#[test]
fn the_settings_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas/settings.schema.json");
    let schema = format!("{:#}\n", json!(schemars::schema_for!(Settings)));
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == schema,
        "stale: run `UPDATE_SCHEMAS=1 cargo test schema`"
    );
}

/// Each YAML or Markdown block, with the path that its `title` gives.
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
    let validator = jsonschema::validator_for(&json!(schemars::schema_for!(Settings))).unwrap();
    for examples in [SETTINGS_PAGE, AGENTS_PAGE].map(examples) {
        assert!(examples.len() >= 3);
        // Each in turn is written last, over the page's other examples of the same file.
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
fn every_key_category_default_path_and_agent_is_documented() {
    let defaults = Settings::default();
    let mut names = Category::iter()
        .map(|category| category.to_string())
        .collect_vec();
    names.extend(defaults.protected_paths.clone());
    for (key, value) in json!(defaults).as_object().unwrap() {
        match value.as_object() {
            Some(section) => names.extend(section.keys().map(|inner| format!("{key}.{inner}"))),
            None => names.push(key.clone()),
        }
    }
    for name in names {
        assert!(
            SETTINGS_PAGE.contains(&format!("`{name}`")),
            "docs/settings.md lacks `{name}`"
        );
    }
    for agent in Agent::builtins() {
        assert!(
            AGENTS_PAGE.contains(&format!("| `{}` |", agent.id)),
            "docs/agents.md lacks `{}`",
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
            "docs/agents.md lacks {key}"
        );
    }
}
