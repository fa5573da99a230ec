//! Shortens text, either for a prompt or to show a model's words to people.

use itertools::Itertools;

use crate::{
    redact::mask,
    text::{Limit, truncate},
};

const TRUNCATION_NOTE: &str = "\n[the rest did not fit]";

/// Truncates text for a prompt to `limit` bytes, including a note that says so.
pub fn clip(text: &str, limit: usize) -> String {
    match limit.checked_sub(TRUNCATION_NOTE.len()) {
        _ if text.len() <= limit => text.to_owned(),
        Some(max_bytes) => truncate(text, Limit::Bytes(max_bytes), TRUNCATION_NOTE).into_owned(),
        None => String::new(),
    }
}

/// Masks secrets in a model's text and truncates it. The limit counts characters, so that it suits any script.
pub fn display_text(text: &str, chars: usize) -> String {
    truncate(&mask(text.trim()), Limit::Chars(chars), "…").into_owned()
}

/// Like [`display_text`], but also joins the text into one line.
pub fn display_line(text: &str, chars: usize) -> String {
    display_text(&mask(text).split_whitespace().join(" "), chars)
}
