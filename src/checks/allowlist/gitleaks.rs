//! Reads `.gitleaks.toml` and `.gitleaksignore`.

use serde::Deserialize;

use super::entry::{Entry, Part};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub extend: Extend,
    allowlist: Option<List>,
    allowlists: Vec<List>,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Extend {
    /// Another configuration in the repository.
    pub path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    id: String,
    regex: Option<String>,
    allowlist: Option<List>,
    allowlists: Vec<List>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct List {
    condition: String,
    commits: Vec<String>,
    paths: Vec<String>,
    regexes: Vec<String>,
    #[serde(alias = "regextarget")]
    regex_target: String,
    #[serde(alias = "stopWords")]
    stopwords: Vec<String>,
    #[serde(alias = "targetrules")]
    target_rules: Vec<String>,
}

impl Config {
    pub fn entries(&self) -> Vec<Entry> {
        let global = self.allowlist.iter().chain(&self.allowlists).map(|list| {
            if list.target_rules.is_empty() {
                return list.entry();
            }
            let rules = list.target_rules.iter().map(|id| self.found_by(id));
            Entry::All(vec![Entry::Any(rules.collect()), list.entry()])
        });
        let of_rules = self.rules.iter().flat_map(|rule| {
            let lists = rule.allowlist.iter().chain(&rule.allowlists);
            lists.map(|list| Entry::All(vec![list.entry(), self.found_by(&rule.id)]))
        });
        global.chain(of_rules).collect()
    }

    /// Matches the secrets that the rule with this id finds.
    fn found_by(&self, id: &str) -> Entry {
        let own = self.rules.iter().find(|rule| rule.id == id);
        let regex = own.and_then(|rule| rule.regex.as_deref());
        let by_regex = regex.map(|regex| Entry::regex(Part::Assignment, regex));
        Entry::Any(
            by_regex
                .into_iter()
                .chain([Entry::GitleaksRule(id.to_owned())])
                .collect(),
        )
    }
}

impl List {
    fn entry(&self) -> Entry {
        let target = match self.regex_target.as_str() {
            "line" => Part::Line,
            "match" => Part::Assignment,
            _ => Part::Value,
        };
        let criteria = [
            any(&self.commits, |id| Entry::Commit(id.to_lowercase())),
            any(&self.paths, |path| Entry::regex(Part::Path, path)),
            any(&self.regexes, |regex| Entry::regex(target, regex)),
            any(&self.stopwords, |word| {
                Entry::ValueContains(word.to_lowercase())
            }),
        ];
        let criteria = criteria.into_iter().flatten().collect();
        match self.condition.to_uppercase().as_str() {
            "AND" | "&&" => Entry::All(criteria),
            _ => Entry::Any(criteria),
        }
    }
}

/// An entry that matches if any of the items does. `None` if there are no items.
fn any(items: &[String], entry: impl Fn(&str) -> Entry) -> Option<Entry> {
    let entries = items.iter().filter(|it| !it.is_empty()).map(|it| entry(it));
    (!items.is_empty()).then(|| Entry::Any(entries.collect()))
}

/// Reads fingerprints: `PATH:RULE:LINE`, with or without `COMMIT:` before it.
pub fn fingerprints(text: &str) -> Vec<Entry> {
    let entry = |line: &str| {
        let parts: Vec<&str> = line.trim().split(':').collect();
        let (commit, path, rule, number) = match parts[..] {
            [path, rule, number] => (None, path, rule, number),
            [commit, path, rule, number] => (Some(commit), path, rule, number),
            _ => return None,
        };
        let mut criteria = vec![
            Entry::Path(path.trim_start_matches("./").replace('\\', "/")),
            Entry::LineNumber(number.parse().ok()?),
            Entry::GitleaksRule(rule.to_owned()),
        ];
        criteria.extend(commit.map(|id| Entry::Commit(id.to_owned())));
        Some(Entry::All(criteria))
    };
    text.lines().filter_map(entry).collect()
}
