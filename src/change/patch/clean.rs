//! Undoes the changes that terminals, shells and editors make to a saved patch. Git's own output is left unchanged.

use std::{borrow::Cow, sync::LazyLock};

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::text;

const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]*[mK]").expect("a valid pattern"));

/// Returns the patch with LF line endings, and without a byte-order mark or colour codes.
pub fn clean(patch: &[u8]) -> Cow<'_, [u8]> {
    let mut patch = Cow::Borrowed(patch);
    // Only a patch with a byte-order mark is decoded. Otherwise git needs the files' original bytes to apply it.
    if BYTE_ORDER_MARKS.iter().any(|mark| patch.starts_with(mark)) {
        patch = text::decode(&patch).into_owned().into_bytes().into();
    }
    if !patch.trim_ascii().contains(&b'\n') {
        patch = patch.replace("\r", "\n").into();
    }
    // A colour code that belongs to a file never starts a line, because `+`, `-` or a space comes first.
    if patch.contains_str("\n\x1b[") {
        patch = COLOUR.replace_all(&patch, b"").into_owned().into();
    }
    // If only some lines end in CRLF, those endings belong to a file and must stay.
    let is_crlf = |line: &[u8]| line.ends_with(b"\r\n") || !line.ends_with(b"\n");
    if patch.lines_with_terminator().all(is_crlf) {
        patch = patch.replace("\r\n", "\n").into();
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_own_colour_codes_and_line_endings_stay() {
        let patch = b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-\x1b[1m--- a\r\n+caf\xe9\rb\r\n";
        assert_eq!(*clean(patch), *patch);
    }
}
