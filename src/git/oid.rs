//! The id of a git object.

use std::{fmt, str::FromStr};

use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The full name of a git object: 40 or 64 hexadecimal digits.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct Oid(String);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a full commit id (40 or 64 hexadecimal digits)")]
pub struct NotAnOid(String);

impl Oid {
    /// The id of the empty tree, which exists in every repository.
    pub(super) fn empty_tree(sha256: bool) -> Self {
        const SHA1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
        const SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";
        Self(if sha256 { SHA256 } else { SHA1 }.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl FromStr for Oid {
    type Err = NotAnOid;

    fn from_str(text: &str) -> Result<Self, NotAnOid> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(NotAnOid(text.chars().take(80).collect()))
        }
    }
}

impl TryFrom<String> for Oid {
    type Error = NotAnOid;

    fn try_from(text: String) -> Result<Self, NotAnOid> {
        text.parse()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) fn parse_oid(text: &[u8]) -> Option<Oid> {
    text.to_str().ok()?.parse().ok()
}

/// Parses a text that has one id on each line. Other lines are skipped.
pub(super) fn oids(lines: &[u8]) -> impl Iterator<Item = Oid> {
    lines.lines().filter_map(parse_oid)
}
