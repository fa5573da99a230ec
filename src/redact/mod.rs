//! Finds secrets, and hides them before text reaches a model, a forge or a log.
//!
//! A file's text passes through [`mask_file`], what people write through [`mask_prose`], and every request to a model and
//! every comment through [`mask`] once more. Only the value is hidden, never the code around it: a change must not be able
//! to hide itself from review.

mod credentials;
mod file_values;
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

use itertools::Itertools;
pub use pattern::Pattern;
pub use secret::{Kind, Secret};

use crate::{
    change::{Change, FileChange, Hunk, LineKind},
    files,
    git::{GitError, Tree},
    text::{Limit, truncate},
};

/// What stands in the place of a secret.
pub const MASK: &str = "[masked-secret]";

/// Shorter keys are stand-ins such as `none`, and hiding those would garble code.
const MIN_REGISTERED_BYTES: usize = 8;

static REGISTERED: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// From now on `mask` also hides this key of the operator's.
pub fn register(secret: &str) {
    let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
    for line in secret.lines().map(str::trim) {
        let is_telling = line.len() >= MIN_REGISTERED_BYTES && !line.starts_with("-----");
        if is_telling && !registered.iter().any(|known| known == line) {
            registered.push(line.to_owned());
        }
    }
}

/// The secrets that `text` gives away by itself, in order. They may overlap.
pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = tokens::find(text);
    secrets.extend(key_blocks::find(text));
    secrets.extend(credentials::find(text));
    secrets.sort_by_key(|secret| secret.span.start);
    secrets
}

/// Keeps every line break, and changes nothing when applied again.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    // Hiding one value can change how its neighbour reads.
    while let Some(masked) = mask_once(&text) {
        text = Cow::Owned(masked);
    }
    text
}

/// Masks `text`, and then cuts it to about `bytes`.
pub fn excerpt(text: &str, bytes: usize) -> String {
    truncate(&mask(text), Limit::Bytes(bytes), "…").into_owned()
}

/// Masks a file's text, or whole lines of it. Its name says which further values are secrets.
pub fn mask_file<'a>(path: &str, text: &'a str) -> Cow<'a, str> {
    mask_with(text, file_values::find(path, text))
}

/// Masks a description, an issue or a comment, into which people paste their settings.
pub fn mask_prose(text: &str) -> Cow<'_, str> {
    mask_with(text, literals::in_settings(text, true))
}

/// The masked text of a file in a tree.
pub fn read(tree: &Tree, path: &str) -> Result<Option<String>, GitError> {
    Ok(tree
        .text(path)?
        .map(|text| mask_file(path, &text).into_owned()))
}

fn mask_with(text: &str, mut spans: Vec<Range<usize>>) -> Cow<'_, str> {
    spans.retain(|span| text.get(span.clone()).is_some_and(|value| value != MASK));
    match hide(text, spans) {
        Some(hidden) => mask(&hidden).into_owned().into(),
        None => mask(text),
    }
}

pub fn is_masked(text: &str) -> bool {
    text.contains(MASK)
}

pub fn mask_change(change: &mut Change) {
    let mut files = std::mem::take(&mut change.files);
    for file in &mut files {
        mask_as_whole_file(change, file);
        let paths = file.paths().map(str::to_owned).collect_vec();
        for path in &paths {
            file.hunks.iter_mut().for_each(|hunk| mask_hunk(path, hunk));
        }
        // Only their numbers are needed.
        for hunk in file.forge_hunks.iter_mut().flatten() {
            hunk.heading = String::new();
            hunk.lines
                .iter_mut()
                .for_each(|line| line.text = String::new());
        }
    }
    change.files = files;
}

/// In YAML, the key that makes a line a secret can be far above the hunk.
fn mask_as_whole_file(change: &Change, file: &mut FileChange) {
    let is_yaml = files::has_extension(&file.path, "yaml yml") && !file.hunks.is_empty();
    let Some(versions) = is_yaml.then(|| change.versions(file)).flatten() else {
        return;
    };
    let masked = versions.each_ref().map(|text| mask_file(&file.path, text));
    let [old, new] = masked.each_ref().map(|text| text.lines().collect_vec());
    for line in file.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
        let (lines, number) = match line.kind {
            LineKind::Removed => (&old, line.old),
            _ => (&new, line.new),
        };
        let masked = (number as usize)
            .checked_sub(1)
            .and_then(|at| lines.get(at));
        if let Some(masked) = masked.filter(|it| is_masked(it)) {
            line.text = (*masked).to_owned();
        }
    }
}

/// Each side is masked as one text, since a key is known by the lines around it.
fn mask_hunk(path: &str, hunk: &mut Hunk) {
    hunk.heading = mask_file(path, &hunk.heading).into_owned();
    let sides = [LineKind::Removed, LineKind::Added].map(|absent| {
        let text = hunk
            .lines
            .iter()
            .filter(|line| line.kind != absent)
            .map(|line| &line.text)
            .join("\n");
        (absent, text)
    });
    for (absent, text) in sides {
        let Cow::Owned(masked) = mask_file(path, &text) else {
            continue;
        };
        for (line, masked) in hunk
            .lines
            .iter_mut()
            .filter(|line| line.kind != absent)
            .zip(masked.split('\n'))
        {
            if is_masked(masked) {
                masked.clone_into(&mut line.text);
            }
        }
    }
}

fn mask_once(text: &str) -> Option<String> {
    let masks: Vec<_> = occurrences(text, MASK).collect();
    let is_hidden = |span: &Range<usize>| {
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
    spans.retain(|span| !is_hidden(span));
    hide(text, spans)
}

/// Puts the mask in the place of each span. `None` if there is none.
fn hide(text: &str, mut spans: Vec<Range<usize>>) -> Option<String> {
    spans.sort_by_key(|span| span.start);
    if spans.is_empty() {
        return None;
    }
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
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

    #[test]
    fn only_the_value_is_hidden() {
        let text = format!("é = login(\"{}\")\r\nrun()", github_token());
        assert_eq!(mask(&text), format!("é = login(\"{MASK}\")\r\nrun()"));
        assert!(is_masked(&mask(&text)) && !is_masked(&text));
        assert!(matches!(
            mask("let token = next_token();"),
            Cow::Borrowed(_)
        ));
    }

    #[test]
    fn the_operators_keys_are_hidden_whatever_they_look_like() {
        register("plain words of the operator\n");
        register("none");
        register("masked-secret");
        assert_eq!(
            mask("none: plain words of the operator."),
            format!("none: {MASK}.")
        );
    }

    #[test]
    fn a_key_is_hidden_wherever_a_hunk_cuts_it() {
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
        let (token, value) = (github_token(), random(24, 3));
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
