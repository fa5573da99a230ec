//! A secret that was found in a text.

use std::ops::Range;

use itertools::Itertools;

/// A secret's place and kind. It never spans more than one line.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    pub span: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A token in a format that one issuer uses only for secrets. The text names it, as in "a GitHub token".
    Token(&'static str),
    /// A token in a known format that is sometimes public or harmless.
    PossibleToken(&'static str),
    /// A line of a private key.
    PrivateKey,
    /// A value that its name or its place marks as a password or a key.
    Credential,
    /// Masked to be safe, but never reported: a sample token, or what may be the middle of a key.
    Precaution,
}

/// Whether the value contains a word such as `example`, or has fewer than five different characters.
pub fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: &str = "example sample placeholder dummy fake your changeme change_me change-me replace redacted xxxx ...";
    let lower = String::from_utf8_lossy(value).to_ascii_lowercase();
    WORDS.split(' ').any(|word| lower.contains(word)) || value.iter().unique().nth(4).is_none()
}
