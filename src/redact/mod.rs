//! Finds secrets, and masks them before text reaches a model, a forge or a log.
//!
//! Files go through [`mask_file`], and text that people write through [`mask_prose`]. Every model request and every
//! comment then goes through [`mask`] again. Only the value is masked, never the code around it, so that a change
//! cannot hide code from review.

mod credentials;
mod file_values;
mod hunks;
mod key_blocks;
mod literals;
mod pattern;
mod secret;
#[cfg(test)]
pub mod testing;
mod tokens;
mod values;

use std::{
    borrow::Cow,
    ops::Range,
    sync::{PoisonError, RwLock},
};

pub use hunks::mask_change;
pub use pattern::Pattern;
pub use secret::{Kind, Secret};

use crate::{
    git::{GitError, Tree},
    text::{Limit, truncate},
};

/// The text that replaces a secret.
pub const MASK: &str = "[masked-secret]";

/// Shorter keys are placeholders such as `none`, and masking those would garble code.
const MIN_REGISTERED_BYTES: usize = 8;

static REGISTERED: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Registers one of the operator's keys, so that `mask` masks it from now on.
pub fn register(secret: &str) {
    let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
    for line in secret.lines().map(str::trim) {
        let is_distinctive = line.len() >= MIN_REGISTERED_BYTES && !line.starts_with("-----");
        if is_distinctive && !registered.iter().any(|known| known == line) {
            registered.push(line.to_owned());
        }
    }
}

/// Finds the secrets that can be recognised without a file name, in order. They may overlap.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = tokens::find(text);
    secrets.extend(key_blocks::find(text));
    secrets.extend(credentials::find(text));
    secrets.sort_by_key(|secret| secret.span.start);
    secrets
}

/// Masks the secrets that `find` finds, and the registered keys. It keeps every line break, and is idempotent.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    // Masking one value can make the value next to it match a pattern.
    while let Some(masked) = mask_once(&text) {
        text = Cow::Owned(masked);
    }
    text
}

/// Masks `text`, and then cuts it to about `bytes`.
pub fn excerpt(text: &str, bytes: usize) -> String {
    truncate(&mask(text), Limit::Bytes(bytes), "…").into_owned()
}

/// Masks a file's text, or whole lines of it. Depending on the path, it masks more values than `mask` does.
pub fn mask_file<'a>(path: &str, text: &'a str) -> Cow<'a, str> {
    mask_with(text, file_values::find(path, text))
}

/// Masks a description, an issue or a comment. These are treated as settings, because people paste settings into them.
pub fn mask_prose(text: &str) -> Cow<'_, str> {
    mask_with(
        text,
        literals::in_settings(text, literals::Assignments::Shell),
    )
}

/// The masked text of a file in a tree.
pub fn read(tree: &Tree, path: &str) -> Result<Option<String>, GitError> {
    Ok(tree
        .text(path)?
        .map(|text| mask_file(path, &text).into_owned()))
}

fn mask_with(text: &str, mut spans: Vec<Range<usize>>) -> Cow<'_, str> {
    spans.retain(|span| text.get(span.clone()).is_some_and(|value| value != MASK));
    match replace_spans(text, spans) {
        Some(hidden) => mask(&hidden).into_owned().into(),
        None => mask(text),
    }
}

pub fn is_masked(text: &str) -> bool {
    text.contains(MASK)
}

fn mask_once(text: &str) -> Option<String> {
    let masks: Vec<_> = occurrences(text, MASK).collect();
    let overlaps_mask = |span: &Range<usize>| {
        let next = masks.get(masks.partition_point(|mask| mask.end <= span.start));
        next.is_some_and(|mask| mask.start < span.end)
    };
    let mut spans: Vec<_> = find(text).into_iter().map(|secret| secret.span).collect();
    for secret in REGISTERED
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
    {
        spans.extend(occurrences(text, secret));
    }
    spans.retain(|span| !overlaps_mask(span));
    replace_spans(text, spans)
}

/// Replaces each span with the mask. `None` if there are no spans.
fn replace_spans(text: &str, mut spans: Vec<Range<usize>>) -> Option<String> {
    spans.sort_by_key(|span| span.start);
    if spans.is_empty() {
        return None;
    }
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if let Some(between) = text.get(done..span.start) {
            masked.extend([between, MASK]);
        }
        done = done.max(span.end);
    }
    Some(masked + text.get(done..).unwrap_or_default())
}

fn occurrences<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(needle)
        .map(|(start, found)| start..start + found.len())
}

#[cfg(test)]
mod tests {
    use super::{testing::*, *};
    use crate::change::Change;

    #[test]
    fn only_the_value_is_masked() {
        let text = format!("é = login(\"{}\")\r\nrun()", github_token());
        assert_eq!(mask(&text), format!("é = login(\"{MASK}\")\r\nrun()"));
        assert!(is_masked(&mask(&text)) && !is_masked(&text));
        assert!(matches!(
            mask("let token = next_token();"),
            Cow::Borrowed(_)
        ));
    }

    #[test]
    fn registered_keys_are_masked_whatever_they_look_like() {
        register("plain words of the operator\n");
        register("none");
        register("masked-secret");
        assert_eq!(
            mask("none: plain words of the operator."),
            format!("none: {MASK}.")
        );
    }

    #[test]
    fn a_key_is_masked_wherever_a_hunk_cuts_it() {
        let key = private_key(12);
        let lines: Vec<_> = key.lines().collect();
        for edited in 0..lines.len() {
            let mut after = lines.clone();
            let other = random(64, 99);
            after.insert(edited, &other);
            let mut change = Change::of(
                &[("key.pem", &key)],
                &[("key.pem", &(after.join("\n") + "\n"))],
            );
            mask_change(&mut change);
            let shown = format!("{:?}", change.files);
            for line in after.iter().filter(|line| !line.starts_with("-----")) {
                assert!(!shown.contains(line), "line {edited}: {shown}");
            }
        }
    }

    #[test]
    fn masking_keeps_the_lines_and_is_idempotent() {
        let key = private_key(2);
        let token = github_token();
        let value = random(24, 3);
        let mut pieces = vec![
            "\n", "\r\n", "\"", "'", " ", "=", "é", "\\n", "password", "://u:", "@h", "Bearer ",
            MASK,
        ];
        pieces.extend(key.lines().chain([token.as_str(), &value]));
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..14))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let masked = mask(&text);
            assert_eq!(
                masked.matches('\n').count(),
                text.matches('\n').count(),
                "{text:?}"
            );
            assert_eq!(mask(&masked), masked, "{text:?}");
        }
    }
}
