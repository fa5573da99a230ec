//! A lenient parser for the front matter of rule files. A YAML parser would reject the common `globs: *.ts`.

use std::collections::HashMap;

use itertools::Itertools;

const QUOTES: [char; 2] = ['"', '\''];

/// The lines of each top-level key's value. Keys are in lower case.
pub struct FrontMatter<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> FrontMatter<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut fields: Vec<(String, Vec<&str>)> = Vec::new();
        let mut top_indent = None;
        for line in text.lines() {
            let content = line.trim();
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            let indent = line.len() - line.trim_start().len();
            match key_and_value(content) {
                Some((key, value)) if indent <= *top_indent.get_or_insert(indent) => {
                    fields.push((key.to_lowercase(), vec![value]));
                }
                _ => {
                    if let Some((_, lines)) = fields.last_mut() {
                        lines.push(content);
                    }
                }
            }
        }
        Self(fields.into_iter().collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(&key.to_lowercase())
    }

    /// The value on one line, without its quotes. Empty if it is not set.
    pub fn text(&self, key: &str) -> String {
        self.lines(key).join(" ").trim_matches(QUOTES).to_owned()
    }

    /// The items of a YAML list, or of a comma-separated text.
    pub fn list(&self, key: &str) -> Vec<String> {
        let joined = self
            .lines(key)
            .map(|line| line.strip_prefix("- ").unwrap_or(line))
            .join(",");
        let joined = joined.trim_matches(QUOTES);
        let items = joined
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .unwrap_or(joined);
        let mut open_braces = 0_usize;
        let is_separator = move |character| {
            match character {
                '{' => open_braces += 1,
                '}' => open_braces = open_braces.saturating_sub(1),
                _ => {}
            }
            character == ',' && open_braces == 0
        };
        items
            .split(is_separator)
            .map(|item| item.trim().trim_matches(QUOTES).trim().to_owned())
            .filter(|item| !item.is_empty())
            .collect()
    }

    /// The lines of a value, without comments, nulls and the `>` or `|` that starts a block.
    fn lines(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let lines = self.0.get(&key.to_lowercase()).into_iter().flatten();
        lines
            .map(|line| without_comment(line))
            .filter(|line| !matches!(*line, "" | "-" | "~" | "null"))
            .filter(|line| !matches!(line.trim_end_matches(['-', '+']), ">" | "|"))
    }
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(QUOTES);
    let is_name = key.starts_with(char::is_alphabetic)
        && key
            .chars()
            .all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'));
    is_name.then_some((key, value))
}

fn without_comment(line: &str) -> &str {
    let is_outside_quotes = |at: &usize| line[..*at].matches('"').count().is_multiple_of(2);
    let comment = line.find(" #").filter(is_outside_quotes);
    line[..comment.unwrap_or(line.len())].trim()
}
