//! Builds the `help:` text for errors in settings and agent files.

use itertools::Itertools;
use serde_json::Value;

use super::Settings;
use crate::text;

/// Returns whether a key names something that only the operator sets: an endpoint, API key, budget or command.
pub fn is_operator_only(key: &str) -> bool {
    const WORDS: &[&str] = &[
        "url",
        "endpoint",
        "endpoints",
        "host",
        "proxy",
        "key",
        "apikey",
        "token",
        "tokens",
        "secret",
        "password",
        "budget",
        "budgets",
        "cost",
        "minutes",
        "reviews_per",
        "replies_per",
        "command",
        "remote",
        "provider",
        "providers",
        "api",
    ];
    let key = format!("_{}_", key.to_lowercase().replace('-', "_"));
    WORDS.iter().any(|word| key.contains(&format!("_{word}_"))) || key == "_baseurl_"
}

/// Returns help for an unknown value: the closest known value, or the list of all of them.
pub fn for_value(value: &str, known: &[&str]) -> String {
    match text::nearest(&format!("{value:.100}").to_lowercase(), known, 0.8) {
        Some(best) => format!("did you mean `{best}`?"),
        None => format!(
            "use one of {}",
            known.iter().map(|name| format!("`{name}`")).join(", ")
        ),
    }
}

/// Returns help for an unknown key. Recognises keys in the wrong section, and the names that other review tools use.
pub fn for_key(key: &str, known: &[&str]) -> String {
    let defaults = defaults();
    let sections = defaults
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, section)| section.get(key).is_some());
    let sections = sections.map(|(name, _)| format!("`{name}:`")).join(" or ");
    if let Some((section, inner)) = key.split_once('.')
        && defaults[section].get(inner).is_some()
    {
        return format!("write `{section}:` on a line of its own, and indent `{inner}:` below it");
    }
    match key {
        "exclude" | "excludes" | "exclude_paths" if known.contains(&"ignore") => {
            "did you mean `ignore`?".into()
        }
        "files" | "paths" | "globs" if known.contains(&"file_types") => {
            "did you mean `file_types`?".into()
        }
        "review" | "reviews" | "config" | "settings" => {
            "move the keys under it, such as `ignore`, to the top level".into()
        }
        "model" => {
            format!(
                "only the operator sets the main model, with FS_REVIEW_MODEL; here it goes under {sections}"
            )
        }
        _ if defaults.get(key).is_some() => {
            format!("`{key}` belongs at the top level of the settings file")
        }
        _ if !sections.is_empty() => format!("`{key}` belongs under {sections}"),
        _ => for_value(key, known),
    }
}

/// Returns help for a line that is invalid YAML, or whose value has the wrong type.
pub fn for_line(line: &str) -> String {
    if [": *", "- *", "[*", ", *"]
        .iter()
        .any(|start| line.contains(start))
    {
        return "put a pattern that starts with `*` in quotes".into();
    }
    if line.contains("[bot]") && !line.contains(['"', '\'']) {
        return "put a login with `[bot]` in quotes".into();
    }
    if line.contains('\\') && line.contains('"') {
        return "in double quotes a backslash is special: write `/` between folders".into();
    }
    let is_path_with_brackets = ["/[", "]/", "/{", "}/", "].", "[..."]
        .iter()
        .any(|part| line.contains(part));
    if is_path_with_brackets && !line.contains(['"', '\'']) {
        return "put a path with brackets or braces in quotes".into();
    }
    if line.contains('\u{a0}') {
        return "this line has a no-break space, perhaps copied from a web page: replace it with a normal space"
            .into();
    }
    if line.starts_with('\t') {
        return "indent with spaces, not tabs".into();
    }
    let key = line.split(':').next().unwrap_or_default().trim();
    let defaults = defaults();
    let sections = std::iter::once(&defaults).chain(
        defaults
            .as_object()
            .into_iter()
            .flat_map(|map| map.values()),
    );
    match sections.into_iter().find_map(|section| section.get(key)) {
        Some(Value::Array(_)) => format!("`{key}` takes a list, such as `{key}: [one, two]`, and is given once"),
        Some(_) if key == "labels" => "`labels` takes `true`, `false` or a list of patterns, and is given once".into(),
        Some(Value::Bool(_)) => format!("`{key}` takes `true` or `false`, and is given once"),
        Some(Value::Number(default)) => format!("`{key}` takes a number, such as `{key}: {default}`"),
        Some(Value::Object(keys)) => format!("`{key}` takes these keys, indented below it: {}", keys.keys().join(", ")),
        _ => "check the indentation, and quote text that contains `: `; docs/reference/settings.md and docs/guides/agents.md have examples"
            .into(),
    }
}

fn defaults() -> Value {
    serde_json::json!(Settings::default())
}
