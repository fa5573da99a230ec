//! One entry of an allowlist, in a form that covers every scanner's format.

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use sha1::{Digest as _, Sha1};
use sha2::Sha256;

use crate::{git::Oid, redact::Kind};

/// A secret and its location, to be matched against an allowlist.
pub struct Candidate<'a> {
    pub kind: Kind,
    pub value: &'a str,
    pub path: &'a str,
    pub line_number: u32,
    pub line: &'a str,
    /// The whole line for a secret that was detected by its variable's name. Otherwise the value.
    pub assignment: &'a str,
    pub commit: Option<&'a Oid>,
}

/// A condition under which a secret is allowed.
pub enum Entry {
    All(Vec<Entry>),
    Any(Vec<Entry>),
    Matches(Part, Regex),
    PathGlob(GlobMatcher),
    Path(String),
    LineNumber(u32),
    Commit(String),
    Value(String),
    /// The value contains this lower-case word, in any case.
    ValueContains(String),
    /// The value's SHA-1, as detect-secrets stores it.
    ValueSha1(String),
    /// The SHA-256 of the value and its type, as ggshield stores it.
    ValueSha256(String),
    /// The built-in gitleaks rule with this id would find the secret.
    GitleaksRule(String),
}

/// The part of a `Candidate` that a regex is matched against.
#[derive(Clone, Copy)]
pub enum Part {
    Path,
    Value,
    Assignment,
    Line,
}

impl Entry {
    /// An entry that matches a regex. It matches nothing if the pattern is invalid or unsupported, such as a lookahead.
    pub fn regex(part: Part, pattern: &str) -> Self {
        Regex::new(pattern).map_or(Self::Any(Vec::new()), |regex| Self::Matches(part, regex))
    }

    /// An entry that matches a glob against the path. It matches nothing if the pattern is invalid or too long.
    pub fn glob(pattern: &str) -> Self {
        const MAX_PATTERN_BYTES: usize = 500;
        let glob = Some(pattern)
            .filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES)
            .and_then(|pattern| {
                GlobBuilder::new(pattern)
                    .literal_separator(true)
                    .build()
                    .ok()
            });
        glob.map_or(Self::Any(Vec::new()), |glob| {
            Self::PathGlob(glob.compile_matcher())
        })
    }

    pub fn allows(&self, secret: &Candidate) -> bool {
        match self {
            Self::All(entries) => !entries.is_empty() && entries.iter().all(|it| it.allows(secret)),
            Self::Any(entries) => entries.iter().any(|it| it.allows(secret)),
            Self::Matches(part, regex) => regex.is_match(match part {
                Part::Path => secret.path,
                Part::Value => secret.value,
                Part::Assignment => secret.assignment,
                Part::Line => secret.line,
            }),
            Self::PathGlob(glob) => glob.is_match(secret.path),
            Self::Path(path) => secret.path == path,
            Self::LineNumber(number) => secret.line_number == *number,
            Self::Commit(id) => secret.commit.is_some_and(|commit| commit.as_str() == id),
            Self::Value(value) => secret.value == value,
            Self::ValueContains(word) => secret.value.to_lowercase().contains(word),
            Self::ValueSha1(hash) => hex::encode(Sha1::digest(secret.value)) == *hash,
            Self::ValueSha256(hash) => {
                hex::encode(Sha256::digest(format!("{},apikey", secret.value))) == *hash
            }
            Self::GitleaksRule(id) => is_found_by_rule(secret.kind, id),
        }
    }
}

/// Whether the gitleaks rule finds this kind of secret. A rule's id starts with the issuer, as in `github-pat`.
fn is_found_by_rule(kind: Kind, id: &str) -> bool {
    let issuer = match id.split('-').next().unwrap_or_default() {
        "gcp" => "google",
        "jwt" => "jsonwebtoken",
        issuer => issuer,
    };
    let is_named = |name: &str| {
        let name = name.replace(' ', "").to_lowercase();
        issuer.len() > 2 && name.contains(issuer)
    };
    match kind {
        Kind::Token(name) => is_named(name),
        Kind::PossibleToken(name) => is_named(name) || issuer == "generic",
        Kind::PrivateKey => issuer == "private",
        _ => matches!(issuer, "generic" | "curl"),
    }
}
