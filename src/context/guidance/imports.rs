//! Finds the files that a guidance file imports with `@path`.

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

/// The path of each `@path` that is not in a code block or code span.
pub fn imports_of(text: &str) -> Vec<String> {
    let mut imports = Vec::new();
    let mut in_code = false;
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(prose) if !in_code => {
                let named = prose
                    .split_whitespace()
                    .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
                let paths = named.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']));
                imports.extend(
                    paths
                        .filter(|path| !path.is_empty() && !path.starts_with(['/', '~']))
                        .map(str::to_owned),
                );
            }
            _ => {}
        }
    }
    imports.into_iter().unique().collect()
}

/// Resolves each `.` and `..` in a path.
pub fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(name),
        }
    }
    kept.join("/")
}
