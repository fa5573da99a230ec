//! Mends the slips in an answer that have only one reading. Nothing is ever completed or guessed: an answer that
//! breaks off must not pass for a short one.

use serde_json::{Value, json};

use crate::text::decode;

const THINKING: [(&str, &str); 6] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis", "<|channel|>final"),
];

/// The first complete JSON object that has a property of the schema, whatever surrounds it.
pub fn find_answer(text: &str, schema: &Value) -> Result<Value, String> {
    let text = decode(text.as_bytes());
    let text = without_thinking(text.trim());
    if let Some(list) = bare_list(text) {
        return Ok(sole_list(schema).map_or_else(|| list.clone(), |name| json!({ name: list })));
    }
    let (answer, rest) = first_object(text, schema)?;
    let has_items = |answer: &Value| {
        answer
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, field)| field.as_array().is_some_and(|all| !all.is_empty()))
    };
    if !has_items(&answer) && first_object(rest, schema).is_ok_and(|(second, _)| has_items(&second))
    {
        return Err("it holds two answers, and the first is empty".into());
    }
    Ok(answer)
}

/// Empty brackets before more text may be a check box, and must not pass for "nothing found".
fn bare_list(text: &str) -> Option<Value> {
    let text = text
        .trim_start_matches("```json")
        .trim_start_matches("```")
        .trim_start();
    let (tidied, length) = tidy(Some(text).filter(|text| text.starts_with('['))?);
    let list: Vec<Value> = serde_json::from_str(&tidied).ok()?;
    (!list.is_empty() || text[length..].trim().trim_matches('`').is_empty()).then(|| list.into())
}

/// With the text after it.
fn first_object<'a>(mut text: &'a str, schema: &Value) -> Result<(Value, &'a str), String> {
    let is_known = |name: &String| schema["properties"].get(name).is_some();
    let mut problem = "there is no JSON object in it";
    while let Some(start) = text.find('{') {
        let (candidate, length) = tidy(&text[start..]);
        text = &text[start + length..];
        match serde_json::from_str::<Value>(&candidate) {
            Ok(Value::Object(fields)) if fields.keys().any(is_known) => {
                return Ok((fields.into(), text));
            }
            Ok(_) => problem = "the JSON object has none of the schema's properties",
            // The real answer is broken. What follows, or lies inside it, is not a second one.
            Err(error) if candidate[1..].trim_start().starts_with('"') => {
                return Err(format!("broken JSON: {error}"));
            }
            Err(_) => {}
        }
    }
    Err(problem.into())
}

/// A draft in a model's thinking is not its answer.
fn without_thinking(text: &str) -> &str {
    if let Some((_, close)) = THINKING.iter().find(|(open, _)| text.starts_with(open)) {
        return text
            .split_once(close)
            .map_or("", |(_, answer)| answer.trim_start());
    }
    // Some templates open the block themselves. Inside a JSON string, none of these can follow its end.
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

/// The bracketed value that starts `text`, without trailing commas or raw line breaks in strings, and how many
/// bytes of `text` it took.
fn tidy(text: &str) -> (String, usize) {
    let (mut tidied, mut depth, mut in_string, mut escaped) =
        (String::new(), 0_usize, false, false);
    for (at, letter) in text.char_indices() {
        match letter {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            '\n' | '\r' | '\t' if in_string => {
                tidied.extend(letter.escape_default());
                continue;
            }
            '{' | '[' if !in_string => depth += 1,
            '}' | ']' if !in_string => {
                depth = depth.saturating_sub(1);
                let length = tidied
                    .trim_end()
                    .strip_suffix(',')
                    .map_or(tidied.len(), str::len);
                tidied.truncate(length);
            }
            _ => {}
        }
        tidied.push(letter);
        if depth == 0 {
            return (tidied, at + letter.len_utf8());
        }
    }
    (tidied, text.len())
}

/// The property that a bare list can only have meant.
fn sole_list(schema: &Value) -> Option<&str> {
    let [name] = schema["required"].as_array()?.as_slice() else {
        return None;
    };
    name.as_str()
        .filter(|name| schema["properties"][name]["type"] == "array")
}

/// Numbers and booleans in quotes, a choice in the wrong case, and null for a field that may be left out.
pub fn conform(value: &mut Value, schema: &Value) {
    match value {
        Value::String(text) => {
            if let Some(meant) = meant(text.trim(), schema) {
                *value = meant;
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| conform(item, &solid(schema)["items"])),
        Value::Object(fields) => {
            let schema = solid(schema);
            let is_required = |name: &str| {
                schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&name.into()))
            };
            fields.retain(|name, field| !field.is_null() || is_required(name));
            fields
                .iter_mut()
                .for_each(|(name, field)| conform(field, &schema["properties"][name]));
        }
        _ => {}
    }
}

/// The branch of an optional value that is not null.
fn solid(schema: &Value) -> &Value {
    match branches(schema).map(Vec::as_slice) {
        Some([solid, null]) if null["type"] == "null" => solid,
        _ => schema,
    }
}

fn meant(text: &str, schema: &Value) -> Option<Value> {
    let plain = |text: &str| text.to_lowercase().replace(['_', ' '], "-");
    let mut choices = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"));
    if let Some(choice) = choices.find(|choice| {
        choice
            .as_str()
            .is_some_and(|choice| plain(choice) == plain(text))
    }) {
        return Some(choice.clone());
    }
    if let Some(branches) = branches(schema) {
        return branches.iter().find_map(|branch| meant(text, branch));
    }
    let allows = |kind: &str| {
        schema["type"] == kind
            || schema["type"]
                .as_array()
                .is_some_and(|all| all.contains(&kind.into()))
    };
    if allows("string") {
        return None;
    }
    serde_json::from_str(text)
        .ok()
        .filter(|parsed| match parsed {
            Value::Number(_) => allows("integer") || allows("number"),
            Value::Bool(_) => allows("boolean"),
            _ => false,
        })
}

pub fn branches(node: &Value) -> Option<&Vec<Value>> {
    node["oneOf"].as_array().or(node["anyOf"].as_array())
}
