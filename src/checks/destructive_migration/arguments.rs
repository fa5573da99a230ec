//! Splits the arguments of a call, in code whose strings and comments are blank.

use std::ops::Range;

/// Splits the arguments that follow a function's name at `start`. Without parentheses they end with their line.
///
/// To keep the work linear, `code` should end where the next call starts.
pub fn arguments(code: &[u8], start: usize) -> Vec<Range<usize>> {
    let has_parentheses = code.get(start) == Some(&b'(');
    let first = start + usize::from(has_parentheses);
    let limit = code.len();
    let mut arguments = Vec::new();
    let mut from = first;
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut previous = b' ';
    for (at, byte) in (first..limit).zip(&code[first.min(limit)..]) {
        let ends_line = *byte == b'\n' && !has_parentheses && !is_quoted && previous != b',';
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            b',' => {
                arguments.push(from..at);
                from = at + 1;
            }
            _ if ends_line || b")]}".contains(byte) => {
                arguments.push(from..at);
                return arguments;
            }
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = *byte;
        }
    }
    arguments.push(from.min(limit)..limit);
    arguments
}
