//! Rewrites the JSON that models write as strict JSON. It never closes a string or a bracket that was left open.

use serde_json::Value;

/// Parses `text` if it is exactly one array or object, optionally in a code fence.
pub fn whole(text: &str) -> Option<Value> {
    let text = text.trim().trim_start_matches("```json");
    let text = text.trim_matches('`').trim();
    let (output, length) = to_strict_json(Some(text).filter(|text| text.starts_with(['[', '{']))?);
    serde_json::from_str(&output)
        .ok()
        .filter(|_| length == text.len())
}

/// Rewrites the array or object at the start of `text` as strict JSON. Also returns the number of bytes read.
///
/// Accepts trailing commas, `//` comments, unquoted keys, single quotes, Python's constants, and line breaks and stray
/// backslashes in strings.
pub fn to_strict_json(text: &str) -> (String, usize) {
    let mut output = String::new();
    let mut depth = 0_usize;
    let mut previous = ' ';
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let starts_value = matches!(previous, '{' | '[' | ',' | ':');
        let length = match character {
            '"' => push_string(rest, '"', &mut output),
            '\'' if starts_value => push_string(rest, '\'', &mut output),
            '/' if rest.starts_with("//") && previous != ':' => {
                rest = rest.trim_start_matches(|character| character != '\n');
                continue;
            }
            _ if character.is_ascii_alphabetic() && starts_value => push_word(rest, &mut output),
            _ => {
                if matches!(character, '}' | ']') {
                    depth = depth.saturating_sub(1);
                    if previous == ',' {
                        output.truncate(output.trim_end().len().saturating_sub(1));
                    }
                }
                depth += usize::from(matches!(character, '{' | '['));
                output.push(character);
                character.len_utf8()
            }
        };
        rest = &rest[length..];
        if !character.is_whitespace() {
            previous = character;
        }
        if depth == 0 {
            break;
        }
    }
    (output, text.len() - rest.len())
}

/// Copies the string that starts `text`, and returns how many bytes it took.
fn push_string(text: &str, quote: char, output: &mut String) -> usize {
    output.push('"');
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next() {
        match character {
            _ if character == quote => {
                output.push('"');
                return at + 1;
            }
            '\\' => {
                let is_code_point = text
                    .get(at + 2..at + 6)
                    .is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
                let is_escape = |(_, next): &(usize, char)| {
                    "\"'\\/bfnrt".contains(*next) || *next == 'u' && is_code_point
                };
                match characters.next_if(is_escape) {
                    Some((_, '\'')) => output.push('\''),
                    Some((_, escaped)) => output.extend(['\\', escaped]),
                    None => output.push_str("\\\\"),
                }
            }
            '"' | '\n' | '\r' | '\t' => output.extend(character.escape_default()),
            _ => output.push(character),
        }
    }
    text.len()
}

/// Copies the key or constant that starts `text`, and returns how many bytes it took.
fn push_word(text: &str, output: &mut String) -> usize {
    let rest = text.trim_start_matches(|character: char| {
        character.is_ascii_alphanumeric() || character == '_'
    });
    let word = &text[..text.len() - rest.len()];
    match word {
        _ if rest.trim_start().starts_with(':') => output.extend(["\"", word, "\""]),
        "True" => output.push_str("true"),
        "False" => output.push_str("false"),
        "None" => output.push_str("null"),
        _ => output.push_str(word),
    }
    word.len()
}
