//! Classifies a file by its content.

use std::{borrow::Cow, sync::LazyLock};

use bstr::ByteSlice;
use regex::Regex;

use crate::text::{decode, pattern};

/// The first bytes of executables: ELF, Windows, Mach-O in four forms, a Java class or a universal binary, WebAssembly,
/// a script.
const EXECUTABLE_SIGNATURES: [&[u8]; 9] = [
    b"\x7fELF",
    b"MZ",
    b"\xfe\xed\xfa\xce",
    b"\xfe\xed\xfa\xcf",
    b"\xce\xfa\xed\xfe",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"\0asm",
    b"#!",
];

/// Real UTF-16 rarely has this many printable ASCII bytes in a row, except in kana.
const ASCII_RUN_IN_UTF16: usize = 16;

/// Whether the bytes cannot be shown as text. One NUL in a comment does not make a file binary.
pub fn is_binary(bytes: &[u8]) -> bool {
    let text = decode(bytes);
    let control = text
        .bytes()
        .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        .count();
    // The second condition catches short UTF-16 without a byte-order mark.
    control > 64 && control * 20 > text.len()
        || control > 8 && control * 3 > text.len()
        || hides_ascii(bytes)
}

/// Whether ASCII follows a UTF-16 byte-order mark. Decoding would garble code that an interpreter still runs.
fn hides_ascii(bytes: &[u8]) -> bool {
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let is_ascii_text =
        |run: &[u8]| run.len() >= ASCII_RUN_IN_UTF16 && run.find_iter("0").count() * 4 < run.len();
    is_utf16
        && bytes
            .split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace())
            .any(is_ascii_text)
}

/// Whether a binary is a program or a library.
pub fn is_executable(bytes: &[u8]) -> bool {
    EXECUTABLE_SIGNATURES.iter().any(|it| bytes.starts_with(it))
}

/// Whether these lines are a Git LFS pointer and nothing else.
pub fn is_lfs_pointer<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    let is_field = |line: &str| {
        let value = ["oid sha256:", "size "]
            .iter()
            .find_map(|key| line.strip_prefix(key));
        value.is_some_and(|value| value.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    lines.next() == Some("version https://git-lfs.github.com/spec/v1") && lines.all(is_field)
}

/// Whether more than 90% of this SQL is rows of data.
pub fn is_sql_dump<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut all = 0;
    let mut rows = 0;
    for line in lines.map(str::trim) {
        let is_insert = line
            .get(..7)
            .is_some_and(|it| it.eq_ignore_ascii_case("INSERT "));
        all += line.len();
        if is_insert || line.starts_with('(') || line.contains('\t') {
            rows += line.len();
        }
    }
    rows * 10 > all * 9
}

/// Shortens each long run of base64, such as an embedded image, to its first 40 characters.
pub fn without_encoded_data(line: &str) -> Cow<'_, str> {
    static ENCODED: LazyLock<Regex> =
        LazyLock::new(|| pattern("([A-Za-z0-9+/]{40})[A-Za-z0-9+/]{200,}"));
    ENCODED.replace_all(line, "$1…")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> Vec<u8> {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }

    #[test]
    fn utf16_is_text_unless_it_hides_ascii() {
        let text = "-- これはさくじょするためのものです。删除旧的订单表\nDROP TABLE a;\n".repeat(9);
        assert!(!is_binary(&utf16(&text)));
        assert!(is_binary(
            &[&utf16(&text)[..], b"<?php system($_GET['c']); ?>"].concat()
        ));
    }
}
