//! Checks that every released flag, variable, input, setting and result field still exists.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use super::sources::{all_commands, choices, expect_current, read, read_yaml};

/// Collects the fields and the allowed values of a JSON schema, with their paths in a document.
fn fields(root: &Value, schema: &Value, place: &str, found: &mut BTreeSet<String>) {
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(&reference[1..]))
    {
        fields(root, target, place, found);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{place}.{name}"));
        fields(root, field, &format!("{place}.{name}"), found);
    }
    let words = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"));
    found.extend(
        words
            .filter_map(Value::as_str)
            .map(|word| format!("{place} = {word}")),
    );
    let alternatives = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    for inner in alternatives
        .chain(schema.get("items"))
        .chain(schema.get("additionalProperties"))
    {
        fields(root, inner, place, found);
    }
}

/// Returns every public name, in the format of `contract.txt`.
fn surface() -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (name, command) in all_commands() {
        for arg in command.get_arguments() {
            let flag = arg
                .get_long()
                .map_or_else(|| "ARGUMENT".to_owned(), |long| format!("--{long}"));
            found.extend(
                arg.get_env()
                    .map(|variable| format!("variable {}", variable.display())),
            );
            found.extend(
                choices(arg)
                    .iter()
                    .map(|choice| format!("command {name} {flag} {choice}")),
            );
            found.insert(format!("command {name} {flag}"));
        }
    }
    let action = read_yaml("action.yml");
    let component = read_yaml("gitlab-ci-component.yml");
    for (kind, names) in [
        ("action input", &action["inputs"]),
        ("action output", &action["outputs"]),
        ("component input", &component["spec"]["inputs"]),
    ] {
        found.extend(
            names
                .as_object()
                .unwrap()
                .keys()
                .map(|name| format!("{kind} {name}")),
        );
    }
    for document in ["review", "settings"] {
        let schema =
            serde_json::from_str(&read(&format!("schemas/{document}.schema.json"))).unwrap();
        fields(&schema, &schema, document, &mut found);
    }
    found
}

#[test]
fn every_released_flag_input_setting_and_result_field_is_still_there() {
    const RELEASED: &str = "tests/fixtures/contract.txt";
    let released = read(RELEASED);
    let surface = surface();
    let gone = released
        .lines()
        .filter(|line| !surface.contains(*line))
        .collect_vec();
    assert!(
        gone.is_empty(),
        "these names were released and must be restored: {gone:#?}"
    );
    expect_current(RELEASED, &(surface.iter().join("\n") + "\n"));
}
