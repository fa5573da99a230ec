//! What every folder does to plain text.

use std::{borrow::Cow, fmt::Display};

use itertools::Itertools;
use regex::Regex;

/// A file as an editor saved it: UTF-8, or what its byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Keep `(?i)` off large classes such as `[^\S\n]`: folding one takes longer than a whole commit hook.
#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and tests use each"
)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The first `shown` of `total` names, and how many more there are.
pub fn some_of(
    names: impl IntoIterator<Item = impl Display>,
    shown: usize,
    total: usize,
) -> String {
    let named = names.into_iter().take(shown).collect_vec();
    match total.saturating_sub(named.len()) {
        more if more > 0 && !named.is_empty() => {
            format!("{} and {more} more", named.iter().join(", "))
        }
        _ => named.iter().join(", "),
    }
}
