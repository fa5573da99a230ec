//! Extracts the JSON answer from a model's text.
//!
//! Missing parts are never filled in, so a truncated answer cannot be mistaken for a complete one.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    conform::{conform, field_name, required, resembles},
    loose_json::{self, to_strict_json},
};
use crate::text::decode;

const THINKING: [(&str, &str); 6] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis", "<|channel|>final"),
];

/// Returns the first complete answer in `text`, with its values converted to the schema's types.
pub fn find_answer(text: &str, schema: &Value) -> Result<Value, String> {
    let text = decode(text.as_bytes());
    let text = without_thinking(text.trim());
    // The whole answer may be a JSON string.
    let decoded: Option<String> = serde_json::from_str(text).ok();
    let text = decoded.as_deref().unwrap_or(text);
    let (answer, rest) = match bare_list(text) {
        Some(list) => (from_list(list, schema), ""),
        None => first_answer(text, schema)?,
    };
    let conformed = |mut answer: Value| {
        conform(&mut answer, schema);
        answer
    };
    let has_items = |answer: &Value| {
        answer
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, field)| field.as_array().is_some_and(|all| !all.is_empty()))
    };
    let answer = conformed(answer);
    if !has_items(&answer)
        && first_answer(rest, schema).is_ok_and(|(second, _)| has_items(&conformed(second)))
    {
        return Err("it holds two answers, and the first is empty".into());
    }
    Ok(answer)
}

/// Parses a list at the start of `text`. Empty brackets followed by text may be a checkbox, so they do not count as an
/// empty list.
fn bare_list(text: &str) -> Option<Vec<Value>> {
    let text = text
        .trim_start_matches("```json")
        .trim_start_matches("```")
        .trim_start();
    let (output, length) = to_strict_json(Some(text).filter(|text| text.starts_with('['))?);
    let list: Vec<Value> = serde_json::from_str(&output).ok()?;
    (!list.is_empty() || text[length..].trim().trim_matches('`').is_empty()).then_some(list)
}

/// Builds the answer from a bare list, which contains either the answer or its items.
fn from_list(list: Vec<Value>, schema: &Value) -> Value {
    match (list.as_slice(), sole_list(schema)) {
        ([only], _) if resembles(only, schema) => only.clone(),
        (_, Some(name)) => json!({ name: list }),
        (_, None) => list.into(),
    }
}

/// Returns the first answer and the text after it. If there is none, builds one from the separate items in the text.
fn first_answer<'a>(mut text: &'a str, schema: &Value) -> Result<(Value, &'a str), String> {
    let item_schema = sole_list(schema).map(|name| &schema["properties"][name]["items"]);
    let is_item = |value: &Value| item_schema.is_some_and(|schema| resembles(value, schema));
    let mut items = Vec::new();
    let mut problem = "there is no JSON object in it".to_owned();
    while let Some(brace) = text.find('{') {
        let has_quoted_key = text[brace + 1..].trim_start().starts_with(['"', '\'']);
        let start = text[..brace]
            .trim_end()
            .strip_suffix('[')
            .map_or(brace, str::len);
        let (candidate, length) = to_strict_json(&text[start..]);
        text = &text[start + length..];
        let value = match serde_json::from_str::<Value>(&candidate) {
            Ok(value) => unwrapped(value, schema, is_item),
            // The answer itself is invalid. Do not accept an object inside it or after it instead.
            Err(error) if has_quoted_key || !items.is_empty() => {
                return Err(format!("broken JSON: {error}"));
            }
            Err(_) => continue,
        };
        match value {
            Value::Array(list) if list.iter().any(is_item) => items.extend(list),
            _ if is_item(&value) && !resembles(&value, schema) => items.push(value),
            _ if has_a_property(&value, schema) => {
                let is_empty = sole_list(schema)
                    .is_some_and(|name| value[name].as_array().is_none_or(Vec::is_empty));
                if is_empty && !items.is_empty() {
                    return Err("it holds two answers, and the second is empty".into());
                }
                return Ok((value, text));
            }
            _ => {
                problem = format!(
                    "the JSON object has none of the schema's properties, such as `{}`",
                    required(schema).join("`, `")
                );
            }
        }
    }
    if items.is_empty() {
        return Err(problem);
    }
    Ok((from_list(items, schema), text))
}

/// Unwraps `{"result": ANSWER}` or `{"issues": ITEMS}`. Returns other values unchanged.
fn unwrapped(value: Value, schema: &Value, is_item: impl Fn(&Value) -> bool) -> Value {
    let inner = match &value {
        _ if resembles(&value, schema) || is_item(&value) => return value,
        Value::Array(list) if list.len() == 1 => list.clone(),
        Value::Object(fields) => fields.values().cloned().collect(),
        _ => return value,
    };
    let content = inner
        .into_iter()
        .map(|inner| inner.as_str().and_then(loose_json::whole).unwrap_or(inner))
        .filter(|inner| {
            resembles(inner, schema)
                || inner
                    .as_array()
                    .is_some_and(|list| list.iter().any(&is_item))
        });
    content.exactly_one().unwrap_or(value)
}

fn has_a_property(value: &Value, schema: &Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    value
        .as_object()
        .is_some_and(|fields| properties.any(|(name, _)| field_name(fields, name).is_some()))
}

/// Removes the thinking from a model's text, since a draft in it is not the answer.
pub(super) fn without_thinking(text: &str) -> &str {
    if let Some((_, close)) = THINKING.iter().find(|(open, _)| text.starts_with(open)) {
        return text
            .split_once(close)
            .map_or("", |(_, answer)| answer.trim_start());
    }
    // Some chat templates add the opening tag themselves. Check what follows a closing tag, to skip one inside a JSON
    // string.
    let is_outside = |rest: &&str| {
        let rest = rest.trim_start_matches(' ');
        rest.is_empty() || rest.starts_with(['\n', '\r']) || rest.starts_with("{\"")
    };
    let after = |close: &str| {
        text.match_indices(close)
            .map(|(at, _)| &text[at + close.len()..])
            .find(is_outside)
    };
    let answer = THINKING
        .iter()
        .find_map(|(_, close)| after(close))
        .filter(|_| !text.starts_with(['{', '[', '`']));
    answer.map_or(text, str::trim_start)
}

/// Returns the name of the schema's only required property, if it is a list.
fn sole_list(schema: &Value) -> Option<&str> {
    let [name] = schema["required"].as_array()?.as_slice() else {
        return None;
    };
    name.as_str()
        .filter(|name| schema["properties"][name]["type"] == "array")
}
