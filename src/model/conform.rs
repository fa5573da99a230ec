//! Converts the values in an answer to the types in its schema, where the conversion is unambiguous.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use super::loose_json;
use crate::text::pattern;

/// Repairs `value` as far as possible. Validation reports what is left.
pub fn conform(value: &mut Value, schema: &Value) {
    if let Some(converted) = convert(value, schema) {
        *value = converted;
    }
    let schema = non_null(schema);
    match value {
        Value::Array(items) if allows(schema, "array") => items
            .iter_mut()
            .for_each(|item| conform(item, &schema["items"])),
        Value::Object(fields) if allows(schema, "object") => conform_fields(fields, schema),
        _ => {}
    }
}

fn conform_fields(fields: &mut Map<String, Value>, schema: &Value) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let written = field_name(fields, name);
        let Some(mut field) = written.and_then(|written| fields.shift_remove(&written)) else {
            continue;
        };
        if name == "line" {
            field = first_line(&field).into();
        }
        if !field.is_null() || required(schema).contains(name.as_str()) {
            conform(&mut field, property);
            fields.insert(name.clone(), field);
        }
    }
}

/// Finds the key in `fields` that matches `property`, ignoring letter case and separators.
pub fn field_name(fields: &Map<String, Value>, property: &str) -> Option<String> {
    if fields.contains_key(property) {
        return Some(property.to_owned());
    }
    let wanted = letters(property);
    fields.keys().find(|name| letters(name) == wanted).cloned()
}

/// Returns whether `value` is an object with more than half of the required properties.
pub fn resembles(value: &Value, schema: &Value) -> bool {
    value.as_object().is_some_and(|fields| {
        let present = required(schema).filter(|name| field_name(fields, name).is_some());
        present.count() * 2 > required(schema).count()
    })
}

pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    let names = schema["required"].as_array().into_iter().flatten();
    names.filter_map(Value::as_str)
}

pub fn branches(node: &Value) -> Option<&Vec<Value>> {
    node["oneOf"].as_array().or(node["anyOf"].as_array())
}

/// Returns the first number in a value such as `"2-3"`, `"L12"` or `[2, 3]`.
///
/// A line number only selects among the occurrences of a quote, so a value without a number is treated as missing.
fn first_line(value: &Value) -> Option<Value> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+"));
    match value {
        Value::Number(number) if !number.is_f64() => Some(value.clone()),
        other => {
            let line: u64 = NUMBER.find(&other.to_string())?.as_str().parse().ok()?;
            Some(line.into())
        }
    }
}

/// Converts a value with the wrong type or spelling. Returns `None` if there is no conversion.
fn convert(value: &Value, schema: &Value) -> Option<Value> {
    let schema = non_null(schema);
    let is_list = allows(schema, "array");
    match value {
        Value::Null if is_list => Some(Value::Array(Vec::new())),
        Value::Object(_) if is_list && resembles(value, &schema["items"]) => {
            Some(vec![value.clone()].into())
        }
        Value::String(text) if is_list => list_in(text, schema),
        Value::String(text) => scalar_in(text.trim(), schema),
        Value::Number(number) if allows(schema, "string") => Some(number.to_string().into()),
        Value::Number(number) if allows(schema, "integer") && number.is_f64() => {
            serde_json::from_str(number.to_string().strip_suffix(".0")?).ok()
        }
        Value::Array(lines) if allows(schema, "string") => {
            let lines: Option<Vec<&str>> = lines.iter().map(Value::as_str).collect();
            Some(lines?.join("\n").into())
        }
        _ => None,
    }
}

/// Parses a list that was written as a string, either as JSON or as comma-separated names.
fn list_in(text: &str, schema: &Value) -> Option<Value> {
    match loose_json::whole(text) {
        Some(list @ Value::Array(_)) => Some(list),
        Some(item @ Value::Object(_)) => convert(&item, schema),
        _ if allows(&schema["items"], "string") && !text.contains(['[', '{']) => {
            let names = text.split(',').map(str::trim);
            Some(names.filter(|name| !name.is_empty()).collect())
        }
        _ => None,
    }
}

fn scalar_in(text: &str, schema: &Value) -> Option<Value> {
    if let Some(choice) = choice_in(text, schema) {
        return Some(choice.into());
    }
    if allows(schema, "object") {
        return loose_json::whole(text).filter(Value::is_object);
    }
    if allows(schema, "boolean") {
        return match letters(text).as_str() {
            "true" | "yes" => Some(true.into()),
            "false" | "no" => Some(false.into()),
            _ => None,
        };
    }
    let is_number = allows(schema, "integer") || allows(schema, "number");
    serde_json::from_str(text.trim_start_matches('#'))
        .ok()
        .filter(|parsed: &Value| is_number && parsed.is_number())
}

/// Finds the enum value with the same letters, or else the only one that starts with them (`nitpick` for `nit`).
fn choice_in<'a>(text: &str, schema: &'a Value) -> Option<&'a str> {
    const SHORTEST_START: usize = 3;
    let choices = std::iter::once(schema)
        .chain(branches(schema).into_iter().flatten())
        .flat_map(|node| {
            let listed = node["enum"].as_array().into_iter().flatten();
            listed.chain(node.get("const"))
        })
        .filter_map(Value::as_str)
        .collect_vec();
    let written = letters(text);
    let same = choices.iter().find(|choice| letters(choice) == written);
    let longer = choices
        .iter()
        .filter(|choice| written.len() >= SHORTEST_START && letters(choice).starts_with(&written));
    same.or(longer.exactly_one().ok()).copied()
}

/// Returns only the letters and digits, in lowercase.
fn letters(text: &str) -> String {
    text.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn allows(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|other| other == kind),
        only => only == kind,
    }
}

/// Returns the non-null branch of an optional value's schema.
fn non_null(schema: &Value) -> &Value {
    match branches(schema).map(Vec::as_slice) {
        Some([non_null, null]) if null["type"] == "null" => non_null,
        _ => schema,
    }
}
