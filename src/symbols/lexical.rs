//! Guesses definitions and imports from the words on a line.
//!
//! This is used for languages without a grammar, and to choose which files to parse.

use super::{
    definition::{Definition, Kind},
    language::FileKind,
    outline::{Outline, signature},
};

const MAX_LINE_BYTES: usize = 400;
const MAX_BLOCK_LINES: usize = 300;

pub fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The words and names in a text that have three characters or more. Numbers are left out.
pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    words(text)
        .map(|(_, word)| word)
        .filter(|word| word.len() > 2 && !word.starts_with(|it: char| it.is_ascii_digit()))
}

/// Whether a name is unlikely to occur by chance, because it is made of several words.
pub fn is_distinctive(name: &str) -> bool {
    let inner = name.trim_matches(['_', '-', '/']);
    let is_camel_case = inner
        .as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    name.len() >= 6
        && (is_camel_case || inner.contains(['_', '-', '/', '.']) || name.starts_with(['/', '-']))
}

pub fn is_comment(line: &str) -> bool {
    ["//", "# ", "/*", "* ", "-- ", ";", "<!--"]
        .iter()
        .any(|start| line.trim_start().starts_with(start))
}

pub fn is_import(line: &str) -> bool {
    const STARTS: [&str; 9] = [
        "import ", "from ", "use ", "pub use ", "using ", "#include", "require", "include ",
        "source ",
    ];
    let line = line.trim();
    // Go lists its imports in a block, one bare string a line.
    let is_bare_path = line.ends_with('"')
        && line.contains('/')
        && line.split(' ').count() <= 2
        && !line.contains(':');
    STARTS.iter().any(|start| line.starts_with(start))
        || is_bare_path
        || [" from '", " from \"", "require(", "import("]
            .iter()
            .any(|part| line.contains(part))
}

fn introduced_by(keyword: &str) -> Option<Kind> {
    match keyword {
        "def" | "defp" | "defn" | "defun" | "defmacro" | "fn" | "fun" | "func" | "function"
        | "FUNCTION" | "sub" | "proc" | "procedure" | "PROCEDURE" | "subroutine" | "macro"
        | "macro_rules!" | "rpc" => Some(Kind::Function),
        "class" | "struct" | "enum" | "trait" | "interface" | "protocol" | "type" | "module"
        | "defmodule" | "object" | "record" | "message" | "service" | "contract" | "TABLE"
        | "VIEW" => Some(Kind::Type),
        "const" | "let" | "var" | "val" | "define" | "export" | "readonly" => Some(Kind::Value),
        _ => None,
    }
}

/// The kind of definition, if a line seems to define the word between `before` and `after`.
pub fn defines(before: &str, after: &str) -> Option<Kind> {
    if is_comment(before) || before.contains(['"', '\'', '=']) {
        return None;
    }
    let is_indented = before.starts_with([' ', '\t']);
    let lead = before.trim().trim_end_matches(" self.");
    let rest = after.trim();
    let previous = lead
        .rsplit([' ', '\t', '(', '#'])
        .next()
        .unwrap_or_default();
    if let Some(kind) = introduced_by(previous).filter(|_| !rest.starts_with('.')) {
        return (kind != Kind::Value || !is_indented).then_some(kind);
    }
    if before.is_empty()
        && ["=", ":=", "<-", "::"]
            .iter()
            .any(|sign| rest.starts_with(sign))
    {
        return Some(Kind::Value);
    }
    if !rest.starts_with('(') {
        return None;
    }
    let is_statement = lead.split(' ').any(|word| {
        matches!(
            word,
            "return"
                | "new"
                | "await"
                | "else"
                | "throw"
                | "yield"
                | "if"
                | "elif"
                | "in"
                | "not"
                | "and"
                | "or"
                | "raise"
                | "assert"
                | "with"
                | "go"
                | "defer"
                | "case"
                | "match"
                | "while"
                | "for"
        )
    });
    let follows_type =
        lead.ends_with(|last| is_word_char(last) || "*&>]".contains(last)) && !lead.ends_with("->");
    let is_function = match lead {
        "" => rest.ends_with('{') && !rest.contains("=>") && !rest.contains("function"),
        _ if lead.starts_with("func (") => lead.ends_with(')'),
        _ if lead.starts_with("function ") || lead.ends_with("::") && !is_indented => true,
        _ => follows_type && !is_statement && !lead.contains('('),
    };
    is_function.then_some(Kind::Function)
}

/// Whether the name is the key of a setting or the field of a schema.
fn is_key(name: &str, before: &str, after: &str) -> bool {
    is_distinctive(name)
        && !is_comment(before)
        && !before.contains([':', '='])
        && !before.ends_with('-')
        && after
            .trim_start_matches(['"', ' '])
            .starts_with([':', '=', '('])
}

/// Each word with the offset at which it starts.
pub fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = line.split_inclusive(|character| !is_word_char(character));
    let placed = pieces.scan(0, |at, piece| {
        Some((std::mem::replace(at, *at + piece.len()), piece))
    });
    placed
        .map(|(at, piece)| (at, piece.trim_end_matches(|last| !is_word_char(last))))
        .filter(|(_, word)| !word.is_empty())
}

pub fn outline(kind: FileKind, text: &str) -> Outline {
    let mut outline = Outline::default();
    if matches!(kind, FileKind::Prose | FileKind::Unsearched) {
        return outline;
    }
    let lines: Vec<&str> = text.lines().collect();
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.len() <= MAX_LINE_BYTES)
    {
        let Some((name, defined)) = definition_on(line, kind) else {
            continue;
        };
        let first = at as u32 + 1;
        let last = (at + block_length(&lines[at..])) as u32;
        if defined == Kind::Function {
            outline.functions.push(first..=last);
        }
        let header = if defined == Kind::Value {
            line.split(['=', ':']).next().unwrap_or(line)
        } else {
            line
        };
        outline.definitions.push(Definition {
            name: name.to_owned(),
            kind: defined,
            line: first,
            first_line: first,
            last_line: last,
            signature: signature(header),
            has_body: true,
            ..Definition::default()
        });
    }
    outline
}

fn definition_on(line: &str, file: FileKind) -> Option<(&str, Kind)> {
    let is_keyword = |word| {
        introduced_by(word).is_some() || matches!(word, "if" | "for" | "while" | "switch" | "catch")
    };
    words(line)
        .filter(|(_, word)| !is_keyword(word))
        .find_map(|(at, word)| {
            let before = &line[..at];
            let after = &line[at + word.len()..];
            let kind = match defines(before, after) {
                _ if file == FileKind::Data && is_key(word, before, after) => Some(Kind::Value),
                Some(Kind::Value) if file == FileKind::Data => None,
                kind => kind,
            };
            Some((word, kind?))
        })
}

/// The number of lines in a block: the first line, those indented under it, and a closing line if there is one.
fn block_length(lines: &[&str]) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = lines.first().map_or(0, |line| indent(line));
    let mut length = 1;
    for (at, line) in lines.iter().enumerate().take(MAX_BLOCK_LINES).skip(1) {
        match line.trim() {
            "" | "{" => {}
            _ if indent(line) > depth => length = at + 1,
            closing if closing.starts_with(['}', ')']) || closing == "end" => return at + 1,
            _ => break,
        }
    }
    length
}
