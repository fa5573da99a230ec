//! What someone probably meant.

use itertools::Itertools;
use serde_json::Value;

use super::Settings;
use crate::text;

/// Whether a key is about an endpoint, a key, a budget or a command to run.
pub fn is_the_operators(key: &str) -> bool {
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

pub fn for_value(value: &str, known: &[&str]) -> String {
    match text::nearest(&format!("{value:.100}").to_lowercase(), known, 0.8) {
        Some(best) => format!("did you mean `{best}`?"),
        None => format!(
            "use one of {}",
            known.iter().map(|name| format!("`{name}`")).join(", ")
        ),
    }
}

/// Also knows a key in the wrong section, and other reviewers' names for ours.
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

/// For a line that is not YAML, or whose value has the wrong type.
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
        return "this line holds a no-break space, as text from a web page does: type a plain one"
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
        _ => "check the indentation, and quote text that holds `: `; docs/settings.md and docs/agents.md have examples"
            .into(),
    }
}

fn defaults() -> Value {
    serde_json::json!(Settings::default())
}
