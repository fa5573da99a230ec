//! A secret that was found in a text.

use std::ops::Range;

use itertools::Itertools;

/// Never longer than a line.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    pub span: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// In a format that only its issuer uses, and only for secrets. It holds what to call it.
    Token(&'static str),
    /// In a known format that is sometimes public or harmless.
    PossibleToken(&'static str),
    /// A line of a private key.
    PrivateKey,
    /// A value that its name or its place marks as a password or a key.
    Credential,
    /// Hidden to be safe, but no sign of a leak: a sample token, or what may be the middle of a key.
    Precaution,
}

/// Whether a value says that it is not the real one.
pub fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: &str = "example sample placeholder dummy fake your changeme change_me change-me replace redacted xxxx ...";
    let lower = String::from_utf8_lossy(value).to_ascii_lowercase();
    WORDS.split(' ').any(|word| lower.contains(word)) || value.iter().unique().nth(4).is_none()
}
