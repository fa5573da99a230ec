//! Normalises paths that are written with backslashes, with `./`, or with brackets that are part of a name.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::text::pattern;

/// Turns the backslashes that separate folders into `/`, and keeps those that escape a character.
pub fn with_forward_slashes(path: &str) -> String {
    let escapes_opener = |closer: &str| path.contains('/') || path.contains(closer);
    let escapes_bracket = escapes_opener("\\]");
    let escapes_brace = escapes_opener("\\}");
    let escapes_parenthesis = escapes_opener("\\)");
    let is_escape = |rest: &str| match rest.chars().next() {
        Some(']' | '}' | ')' | ' ' | ',' | '!' | '?') => true,
        Some('[') => escapes_bracket,
        Some('{') => escapes_brace,
        Some('(') => escapes_parenthesis,
        _ => false,
    };
    path.char_indices()
        .map(|(at, character)| match character {
            '\\' if !is_escape(&path[at + 1..]) => '/',
            other => other,
        })
        .collect()
}

/// Removes a leading `/`, each `./` and repeated slashes. Keeps a trailing slash unless the result is empty.
pub fn from_root(path: &str) -> String {
    let names = path
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .join("/");
    if path.ends_with('/') && !names.is_empty() {
        names + "/"
    } else {
        names
    }
}

/// Returns each glob that a pattern may mean, starting with the standard glob interpretation.
///
/// Brackets and braces may be glob syntax, or part of a name such as `[locale]`.
pub fn interpretations(glob: &str) -> Vec<String> {
    static NAME_IN_BRACKETS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\[\[[\w.=-]+\]\]|\[(?<inside>[\w.=-]+)\])(?:\.|$)"));
    static BRACKETS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\\.|\[\[[^\[\]/]+\]\]|\[[^\[\]/]+\]"));
    static BRACES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\\.|\{\{[^{},/]+\}\}|\{[^{},/]+\}"));
    let with_names_escaped = glob
        .split('/')
        .map(|name| {
            NAME_IN_BRACKETS.replace(name, |found: &Captures| match found.name("inside") {
                Some(inside) if is_character_class(inside.as_str()) => found[0].to_owned(),
                _ => escape(&found[0]),
            })
        })
        .join("/");
    let escape_all = |groups: &Regex, glob: &str| {
        groups
            .replace_all(glob, |found: &Captures| match found[0].starts_with('\\') {
                true => found[0].to_owned(),
                false => escape(&found[0]),
            })
            .into_owned()
    };
    [with_names_escaped, escape_all(&BRACKETS, glob)]
        .into_iter()
        .flat_map(|glob| {
            let without_braces = escape_all(&BRACES, &glob);
            [glob, without_braces]
        })
        .unique()
        .collect()
}

/// Returns whether text in brackets looks like a character class: ranges such as `a-z`, and other characters in
/// ascending order.
fn is_character_class(inside: &str) -> bool {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| pattern("[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]"));
    let ranges_ascend = RANGE
        .find_iter(inside)
        .all(|range| range.as_str()[..1] < range.as_str()[2..]);
    let others = RANGE.replace_all(inside, "");
    ranges_ascend && others.chars().is_sorted_by(|one, next| one < next)
}

fn escape(name: &str) -> String {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\[\]{}]"));
    SYNTAX.replace_all(name, r"\$0").into_owned()
}
