//! Checks that a file still parses after an edit.

use serde::de::IgnoredAny;

use super::{prose::is_document, python};
use crate::symbols::{FileKind, Language, syntax_tree};

/// Returns whether the edit keeps the file's syntax valid.
///
/// Returns `None` if that is unknown: there is no parser for the file, or both versions have errors.
pub fn still_parses(path: &str, before: &str, after: &str) -> Option<bool> {
    let extension = path.rsplit('.').next().unwrap_or(path).to_ascii_lowercase();
    let compare = |parses: fn(&str) -> bool| {
        let without_mark = |text: &str| parses(text.trim_start_matches('\u{feff}'));
        without_mark(after)
            .then_some(true)
            .or_else(|| without_mark(before).then_some(false))
    };
    match (FileKind::of(path), extension.as_str()) {
        (FileKind::Parsed(Language::Python), _)
            if compare(python::has_valid_layout) == Some(false) =>
        {
            Some(false)
        }
        (FileKind::Parsed(language), _) => by_grammar(language, before, after),
        (_, "json" | "jsonc" | "json5" | "ipynb") => compare(is_json).or_else(|| {
            // With comments, it is still a JavaScript expression.
            let [before, after] = [before, after].map(|text| format!("({text}\n)"));
            by_grammar(Language::JavaScript, &before, &after)
        }),
        (_, "yaml" | "yml") => compare(is_yaml),
        (_, "toml") => compare(|text| text.parse::<toml::Table>().is_ok()),
        _ => None,
    }
}

/// Returns whether the new lines leave as many brackets and double quotes open as the old ones. This is the fallback
/// for files without a parser.
pub fn keeps_balance(path: &str, old: &str, new: &str) -> bool {
    let balance = |text: &str| {
        let count = |character: char| text.matches(character).count().cast_signed();
        let quotes = count('"') - text.matches("\\\"").count().cast_signed();
        let brackets = [('(', ')'), ('[', ']'), ('{', '}')];
        (
            brackets.map(|(open, close)| count(open) - count(close)),
            quotes % 2,
        )
    };
    is_document(path) || balance(old) == balance(new)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn is_yaml(text: &str) -> bool {
    serde_saphyr::from_multiple::<IgnoredAny>(text).is_ok()
}

/// Compares the number of syntax errors before and after the edit.
///
/// A grammar may not cover all of a language, so a valid file can have errors. The edit must not add any.
fn by_grammar(language: Language, before: &str, after: &str) -> Option<bool> {
    let errors_before = errors(language, before)?;
    match errors(language, after) {
        Some(0) => Some(true),
        Some(count) if count <= errors_before => None,
        _ => Some(false),
    }
}

fn errors(language: Language, text: &str) -> Option<usize> {
    let tree = syntax_tree(language, text)?;
    let mut count = 0;
    let mut pending = Vec::from_iter(Some(tree.root_node()).filter(|root| root.has_error()));
    while let Some(node) = pending.pop() {
        let known = pending.len();
        pending.extend(
            node.children(&mut node.walk())
                .filter(|child| child.has_error()),
        );
        // A missing token can be hidden, so that no child shows it.
        count += usize::from(node.is_error() || pending.len() == known);
    }
    Some(count)
}
