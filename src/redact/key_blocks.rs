//! Finds private keys in PEM, OpenSSH and PGP armor: whole, in part, or inside string literals.

use std::ops::Range;

use bstr::ByteSlice;

use super::{Kind, Pattern, Secret};

static ARMOR: Pattern = Pattern::new(
    &["-----BEGIN ", "-----END "],
    r"-----(BEGIN|END) ([A-Z0-9 ]+)-----",
);

/// The widths at which tools wrap a key.
const LINE_WIDTHS: [usize; 3] = [64, 70, 76];
const MIN_BODY_RUN: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Private,
    Public,
}

pub fn find(text: &str) -> Vec<Secret> {
    let text = text.as_bytes();
    let mut secrets = Vec::new();
    let mut start = 0;
    let mut opened = None;
    for armor in ARMOR.captures(text) {
        let block = if armor[2].contains_str("PRIVATE KEY") {
            Block::Private
        } else {
            Block::Public
        };
        let begins = &armor[1] == b"BEGIN";
        secrets.extend(between_armor(
            text,
            start..armor.get_match().start(),
            opened,
            (!begins).then_some(block),
        ));
        start = armor.get_match().end();
        opened = begins.then_some(block);
    }
    secrets.extend(between_armor(text, start..text.len(), opened, None));
    secrets
}

/// Finds key material in the text between two armor lines. `opened` is a `BEGIN` before it, and `closed` an `END` after
/// it.
fn between_armor(
    text: &[u8],
    span: Range<usize>,
    opened: Option<Block>,
    closed: Option<Block>,
) -> Vec<Secret> {
    let part = &text[span.clone()];
    let (kind, found) = match opened.or(closed) {
        Some(Block::Private) => (Kind::PrivateKey, key_body(part, closed.is_some())),
        Some(Block::Public) => return Vec::new(),
        None => (Kind::Precaution, wrapped_lines(part)),
    };
    found
        .into_iter()
        .map(|run| Secret {
            span: span.start + run.start..span.start + run.end,
            kind,
        })
        .collect()
}

/// Finds a key's body: the long base64 runs, and the short last one. Other text between the armor lines stays readable.
fn key_body(text: &[u8], is_closed: bool) -> Vec<Range<usize>> {
    let runs: Vec<_> = base64_runs(text).collect();
    let mut body = Vec::new();
    let mut follows_body = true;
    for (index, run) in runs.iter().enumerate() {
        let bytes = &text[run.clone()];
        let is_long = bytes.len() >= MIN_BODY_RUN && looks_encoded(bytes);
        let ends_key = is_closed && index + 1 == runs.len() && !body.is_empty();
        let is_tail = follows_body
            && bytes.len().is_multiple_of(4)
            && (ends_key || bytes.ends_with(b"=") || looks_encoded(bytes));
        if is_long || is_tail && (is_closed || !body.is_empty()) {
            body.push(run.clone());
        }
        follows_body = is_long;
    }
    body
}

/// Finds what may be the middle of a key whose armor is not in the text: full lines of wrapped base64, and the line
/// after.
fn wrapped_lines(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut follows_full = false;
    for line in text.lines_with_terminator() {
        let mut runs = base64_runs(line);
        let only = runs
            .next()
            .filter(|run| follows_full || run.len() >= LINE_WIDTHS[0])
            .filter(|_| runs.next().is_none());
        let bytes = only.clone().map_or(&[][..], |run| &line[run]);
        let is_full = LINE_WIDTHS.contains(&bytes.len()) && looks_encoded(bytes);
        if is_full
            || follows_full
                && bytes.len().is_multiple_of(4)
                && (bytes.ends_with(b"=") || looks_encoded(bytes))
        {
            found.extend(only.map(|run| start + run.start..start + run.end));
        }
        start += line.len();
        follows_full = is_full;
    }
    found
}

/// The runs of base64 characters. They exclude the letter of an escape such as `\n`, and a `+` that joins two strings.
fn base64_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    text.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte))
        .filter_map(move |run| {
            let is_escape =
                text[..next].ends_with(b"\\") && matches!(run.first(), Some(b'n' | b'r'));
            let span = next + usize::from(is_escape)..next + run.len();
            next += run.len() + 1;
            text[span.clone()]
                .iter()
                .any(u8::is_ascii_alphanumeric)
                .then_some(span)
        })
}

/// Whether a run looks like base64. Names and paths have few capitals, and hexadecimal has only one case.
fn looks_encoded(run: &[u8]) -> bool {
    let count = |test: fn(&u8) -> bool| run.iter().filter(|byte| test(byte)).count();
    let capitals = count(u8::is_ascii_uppercase);
    capitals > 0
        && count(u8::is_ascii_lowercase) > 0
        && (capitals + count(u8::is_ascii_digit)) * 10 >= run.len() * 3
}

#[cfg(test)]
mod tests {
    use crate::redact::{MASK, mask, testing::*};

    #[test]
    fn a_key_is_masked_however_it_is_written() {
        let key = private_key(2);
        let hidden = [
            &armor("BEGIN", "PRIVATE KEY"),
            MASK,
            MASK,
            MASK,
            &armor("END", "PRIVATE KEY"),
            "",
        ];
        for separator in ["\n", "\r\n", "\\n", "\\n\" +\n  \"", " "] {
            assert_eq!(mask(&key.replace('\n', separator)), hidden.join(separator));
        }
    }

    #[test]
    fn certificates_and_code_between_armor_lines_are_not_masked() {
        let code = format!(
            "# {}\nos.system(command)\n# {}",
            armor("BEGIN", "PRIVATE KEY"),
            armor("END", "PRIVATE KEY")
        );
        let certificate = private_key(2).replace("PRIVATE KEY", "CERTIFICATE");
        for text in [code, certificate, hex::encode(random(32, 1))] {
            assert_eq!(mask(&text), text);
        }
    }
}
