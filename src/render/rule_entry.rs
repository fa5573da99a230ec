//! Builds a `rules:` entry that a person can paste into the settings.

use serde_json::json;

use super::inert;

/// Returns the YAML for one rule. `path` is a file, or a folder with a final `/`. With `None`, it applies everywhere.
pub fn rule_entry(path: Option<&str>, rule: &str) -> String {
    // Every JSON string is also a valid YAML string.
    let rule = json!(inert::flat(rule));
    match path.map(pattern_for) {
        Some(pattern) => format!("rules:\n  - paths: {}\n    rule: {rule}", json!([pattern])),
        None => format!("rules:\n  - rule: {rule}"),
    }
}

/// Returns a pattern that matches only this path.
fn pattern_for(path: &str) -> String {
    // Without a slash, a name would match in every folder. A leading `!` would be read as a negation.
    let needs_top = !path.contains('/') || path.starts_with('!');
    let top = if needs_top { "/" } else { "" };
    // In a pattern, a backslash separates folders.
    let name = globset::escape(&inert::flat(path)).replace('\\', "?");
    format!("{top}{name}")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        config::{self, Overrides, SETTINGS_FILE},
        git::testing::TestRepo,
    };

    #[rstest]
    #[case("src/page.py", "src/page.py", "lib/src/page.py")]
    #[case("src/", "src/deep/a.py", "lib/src/a.py")]
    #[case("Makefile", "Makefile", "lib/Makefile")]
    #[case("app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx")]
    #[case("app/[ab]/", "app/[ab]/page.tsx", "app/a/page.tsx")]
    #[case("app/[[...slug]]/", "app/[[...slug]]/a.ts", "app/s/a.ts")]
    #[case("api/{a,b}/*.ts", "api/{a,b}/*.ts", "api/a/x.ts")]
    #[case("!old/a \"b\".py", "!old/a \"b\".py", "old/a.py")]
    #[case(r"src/a\b.py", r"src/a\b.py", "src/a/b.py")]
    #[tokio::test]
    async fn an_entry_loads_as_settings_and_matches_its_path(
        #[case] path: &str,
        #[case] hit: &str,
        #[case] miss: &str,
    ) {
        let yaml = rule_entry(Some(path), "It is \"fine\": # see\nadvisory: true");
        let repo = TestRepo::new();
        let tree = repo.commit(&[(SETTINGS_FILE, &yaml)]);
        let loaded = config::load(Some(&tree), &Overrides::default(), None).await;
        let settings = loaded.unwrap().settings;
        let entry = &settings.rules[0];
        assert_eq!(entry.rule, "It is \"fine\": # see advisory: true");
        assert!(entry.paths.is_match_or_folder(hit), "{yaml}");
        assert!(!entry.paths.is_match_or_folder(miss), "{yaml}");
    }
}
