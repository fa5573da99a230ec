//! Prepares a model's words for people: masked, and cut to a length. Lengths are in characters, to suit any script.

use itertools::Itertools;

use crate::{
    redact::mask,
    text::{Limit, truncate},
};

/// The text with secrets masked, and at most `chars` long.
pub fn shown_text(text: &str, chars: usize) -> String {
    truncate(&mask(text.trim()), Limit::Chars(chars), "…").into_owned()
}

/// Like [`shown_text`], on one line.
pub fn shown_line(text: &str, chars: usize) -> String {
    shown_text(&mask(text).split_whitespace().join(" "), chars)
}
