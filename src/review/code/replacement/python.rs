//! Checks the Python rules that its tree-sitter grammar does not enforce: indentation, clause order and line ends.

use super::placing::indentation;

/// The keywords that can open a block.
const OPENERS: &str = "case class def elif else except finally for if match try while with";

/// An open block, and the first word of its latest statement.
struct Block<'a> {
    indent: &'a str,
    keyword: &'a str,
}

/// Returns whether the lines form valid statements and blocks. It does not look inside expressions.
pub fn has_valid_layout(text: &str) -> bool {
    let mut open = vec![Block {
        indent: "",
        keyword: "",
    }];
    let mut expects_block = false;
    let mut rest = text;
    while !rest.is_empty() {
        let indent = indentation(rest);
        let keyword = first_word(&rest[indent.len()..]);
        let (code, after) = logical_line(rest);
        rest = after;
        if code.is_empty() {
            continue;
        }
        if expects_block {
            let outer = open.last().map_or("", |block| block.indent);
            if indent == outer || !indent.starts_with(outer) {
                return false;
            }
            open.push(Block {
                indent,
                keyword: "",
            });
        }
        while let Some(closed) = open.pop_if(|block| block.indent.len() > indent.len()) {
            if !may_follow(closed.keyword, "") {
                return false;
            }
        }
        match open.last_mut() {
            Some(block)
                if block.indent == indent
                    && may_follow(block.keyword, keyword)
                    && is_complete(&code) =>
            {
                block.keyword = keyword;
            }
            _ => return false,
        }
        expects_block = code.ends_with(':');
        if expects_block && !OPENERS.split(' ').any(|opener| opener == keyword) {
            return false;
        }
    }
    !expects_block && open.iter().all(|block| may_follow(block.keyword, ""))
}

/// Returns the keyword or name that starts a statement. It skips `async`, and returns `@` for a decorator.
fn first_word(statement: &str) -> &str {
    let statement = statement.trim_start_matches("async ");
    let rest = statement.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
    match &statement[..statement.len() - rest.len()] {
        "" if statement.starts_with('@') => "@",
        word => word,
    }
}

/// Returns whether a statement that starts with `next` may follow one that starts with `previous`. An empty `next`
/// means the end of the block.
fn may_follow(previous: &str, next: &str) -> bool {
    match (previous, next) {
        ("try", _) => matches!(next, "except" | "finally"),
        ("@", _) => matches!(next, "@" | "def" | "class"),
        (_, "elif") => matches!(previous, "if" | "elif"),
        (_, "else") => matches!(previous, "if" | "elif" | "for" | "while" | "except"),
        (_, "except") => previous == "except",
        (_, "finally") => matches!(previous, "except" | "else"),
        _ => true,
    }
}

/// Returns whether a statement is complete: it does not end in an operator, and has none of Python 2's backticks.
fn is_complete(code: &str) -> bool {
    let is_star_import = code.ends_with("import*");
    let is_cut = code.ends_with([
        '=', '+', '-', '*', '/', '%', '&', '|', '^', '<', '>', '~', '@',
    ]);
    let lacks_attribute = code
        .strip_suffix('.')
        .is_some_and(|rest| !rest.ends_with(|last: char| last == '.' || last.is_ascii_digit()));
    (!is_cut || is_star_import) && !lacks_attribute && !code.contains('`')
}

/// Reads one statement with its continuation lines. Returns it without spaces, comments and the contents of strings,
/// and the text after it.
fn logical_line(mut text: &str) -> (String, &str) {
    let mut code = String::new();
    let mut depth = 0_usize;
    while let Some(character) = text.chars().next() {
        let rest = &text[character.len_utf8()..];
        text = match character {
            '\n' if depth == 0 => return (code, rest),
            '#' => rest.trim_start_matches(|character| character != '\n'),
            '\\' => rest.strip_prefix('\n').unwrap_or(rest),
            _ if character.is_whitespace() => rest,
            _ => {
                code.push(character);
                match character {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                after_string(text).unwrap_or(rest)
            }
        };
    }
    (code, text)
}

/// Returns the text after the string literal at the start of `text`, or `None` if there is no such literal.
fn after_string(text: &str) -> Option<&str> {
    let quote = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote))?;
    let mut characters = text[quote.len()..].chars();
    loop {
        if let Some(rest) = characters.as_str().strip_prefix(quote) {
            return Some(rest);
        }
        match characters.next() {
            Some('\\') => _ = characters.next(),
            Some(_) => {}
            None => return Some(""),
        }
    }
}
