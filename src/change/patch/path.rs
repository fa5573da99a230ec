//! Parses and formats the file names in a patch.

use bstr::ByteSlice;

/// Parses the name after `---`, `+++`, `rename from` or `rename to`. Returns `None` for `/dev/null`.
pub fn name(field: &[u8]) -> Option<String> {
    // `diff -u` adds a tab and a timestamp. Git adds only a tab, after a name that contains spaces.
    let bytes = unquote(field).map_or_else(
        || field.split_str("\t").next().unwrap_or(field).to_vec(),
        |(name, _)| name,
    );
    (bytes != b"/dev/null").then(|| bytes.to_str_lossy().into_owned())
}

/// Parses the two names after `diff --git`.
///
/// Names with spaces make this ambiguous only if they differ, and in that case later header lines repeat them.
pub fn pair(field: &[u8]) -> (Option<String>, Option<String>) {
    if let Some((old, rest)) = unquote(field) {
        return (
            Some(old.to_str_lossy().into_owned()),
            name(rest.trim_ascii_start()),
        );
    }
    // Text copied from a terminal is padded with spaces. If a name really ends in a space, both copies of it do.
    let trimmed = field.trim_ascii_end();
    let field = if is_same_name_twice(trimmed) {
        trimmed
    } else {
        field
    };
    let middle = field.len() / 2;
    let split = field
        .find(" \"")
        .or((field.get(middle) == Some(&b' ')).then_some(middle))
        .or(field.find(" b/"));
    split.map_or((None, None), |space| {
        (name(&field[..space]), name(&field[space + 1..]))
    })
}

/// Returns whether both halves of `field` are the same name, apart from a one-letter prefix.
fn is_same_name_twice(field: &[u8]) -> bool {
    let (old, new) = field.split_at(field.len() / 2);
    new.starts_with(b" ") && old.get(1..) == new.get(2..)
}

/// Returns the file's path without `a/` and `b/`, or without any other top folders in which the names differ.
pub fn without_prefixes(old: Option<String>, new: Option<String>) -> Option<String> {
    let tail = |name: &str| name.split_once('/').map(|(_, tail)| tail.to_owned());
    match (old, new) {
        (Some(old), Some(new)) if old == new => Some(new),
        (Some(old), Some(new)) if tail(&old) == tail(&new) => tail(&new).or(Some(new)),
        (_, Some(new)) => Some(new.strip_prefix("b/").unwrap_or(&new).to_owned()),
        (Some(old), None) => Some(old.strip_prefix("a/").unwrap_or(&old).to_owned()),
        (None, None) => None,
    }
}

/// Formats a name as a C string literal, which git accepts for any name.
pub fn quote(name: &str) -> String {
    let escaped = name.bytes().map(|byte| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Parses a name that is written as a C string literal. Returns the name and the text after it.
fn unquote(field: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = field.strip_prefix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [b'"', tail @ ..] => return Some((name, tail)),
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                tail @ ..,
            ] => (
                (high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'),
                tail,
            ),
            [b'\\', letter, tail @ ..] => (
                b"abtnvfr"
                    .find_byte(*letter)
                    .map_or(*letter, |index| b"\x07\x08\t\n\x0b\x0c\r"[index]),
                tail,
            ),
            [byte, tail @ ..] => (*byte, tail),
            [] => return None,
        };
        name.push(byte);
        rest = tail;
    }
}
