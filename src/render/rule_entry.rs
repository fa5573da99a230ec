//! A `rules:` entry for the settings, ready to paste.

use serde_json::json;

use super::inert;

/// The YAML for one rule. `path` is a file, or a folder with a final `/`. A rule without one is for every file.
pub fn rule_entry(path: Option<&str>, rule: &str) -> String {
    // A JSON string is also a YAML string, whatever it holds.
    let rule = json!(inert::flat(rule));
    match path.map(pattern_for) {
        Some(pattern) => format!("rules:\n  - paths: {}\n    rule: {rule}", json!([pattern])),
        None => format!("rules:\n  - rule: {rule}"),
    }
}

/// The pattern that matches this path alone.
fn pattern_for(path: &str) -> String {
    // Without a slash, a name would match in every folder.
    let top = if path.contains('/') { "" } else { "/" };
    format!("{top}{}", globset::escape(&inert::flat(path)))
}
