//! Repairs the replacement code that a model proposes, so that it is safe to apply with one click, or drops it.

mod diff_form;
mod placing;
mod prose;
mod python;
mod syntax;
#[cfg(test)]
mod tests;

use itertools::Itertools;

use super::{
    lines::{Span, normalise},
    reviewed::ReviewedCode,
};
use crate::{
    files::StoredLines,
    redact::{is_masked, mask},
};

const MAX_BYTES: usize = 16_000;

/// The lines that are to be replaced.
struct Site<'a> {
    path: &'a str,
    span: &'a Span,
    /// The file's text before and after those lines. It is `None` for a patch without a repository.
    file: Option<(String, String)>,
}

/// Converts `proposed` to text that can replace the whole lines of `span`.
///
/// Returns `None` if the proposal is ambiguous, is not code, changes nothing or would break the file's syntax.
pub fn fit(
    code: &ReviewedCode,
    path: &str,
    span: &Span,
    quote: &str,
    proposed: &str,
) -> Option<String> {
    Site::of(code, path, span)?.fit(quote, proposed)
}

/// Returns whether a replacement from an earlier review is still safe to apply to `span`.
pub fn still_fits(code: &ReviewedCode, path: &str, span: &Span, replacement: &str) -> bool {
    Site::of(code, path, span).is_some_and(|site| site.accepts(replacement))
}

impl<'a> Site<'a> {
    fn of(code: &ReviewedCode, path: &'a str, span: &'a Span) -> Option<Self> {
        match &code.change.head {
            Some(head) => Self::in_file(path, span, &head.read(path).ok()??),
            None if code.change.file(path)?.forge_hunks.is_some() => None,
            None => Some(Self {
                path,
                span,
                file: None,
            }),
        }
    }

    /// Finds the lines in the file's `stored` bytes.
    ///
    /// Returns `None` if the file is not UTF-8, or if the model was shown different text, as for a notebook or a masked
    /// secret.
    fn in_file(path: &'a str, span: &'a Span, stored: &[u8]) -> Option<Self> {
        let text = str::from_utf8(stored).ok()?;
        let bytes = StoredLines::find(text, span.line, &span.text)?.bytes;
        let as_shown = |part: &str| part.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Some(Self {
            path,
            span,
            file: Some((as_shown(&text[..bytes.start]), as_shown(&text[bytes.end..]))),
        })
    }

    fn fit(&self, quote: &str, proposed: &str) -> Option<String> {
        if proposed.len() > MAX_BYTES {
            return None;
        }
        let old = &self.span.text;
        let proposed = proposed.lines().join("\n");
        let unfenced = prose::without_fence(self.path, old, &proposed)?;
        let (code, span, quote) = match diff_form::parse(old, &unfenced) {
            diff_form::Proposal::Code => (unfenced, self.span.clone(), quote),
            diff_form::Proposal::OnlyAdded(code) => (code, self.span.clone(), quote),
            diff_form::Proposal::Applied(code) => (code, whole_lines(self.span), old.as_str()),
            diff_form::Proposal::Unclear => return None,
        };
        let code = code.trim_matches('\n');
        if prose::is_not_code(self.path, old, code) {
            return None;
        }
        let neighbours = self
            .file
            .as_ref()
            .map(|(before, after)| (&**before, &**after));
        let candidates = placing::candidates(&span, quote, code, neighbours.unwrap_or_default());
        // If the most likely candidate changes nothing, the others would only change the indentation.
        if candidates.first()?.trim_end() == old.trim_end() {
            return None;
        }
        candidates
            .into_iter()
            .find(|new| self.accepts(new))
            .filter(|new| new.trim_end() != old.trim_end())
    }

    /// Returns whether `new` can replace the lines without losing text, adding a secret or breaking the syntax.
    fn accepts(&self, new: &str) -> bool {
        let old = &self.span.text;
        let is_lossy =
            |text: &str| is_masked(text) || text.contains(['\u{fffd}', '\u{feff}', '\r']);
        let has_secret = mask(new) != new;
        if normalise(new).is_empty() || is_lossy(old) || is_lossy(new) || has_secret {
            return false;
        }
        let parses = self.file.as_ref().and_then(|(before, after)| {
            let with = |lines: &str| [before, lines, after].concat();
            syntax::still_parses(self.path, &with(old), &with(new))
        });
        parses.unwrap_or_else(|| syntax::keeps_balance(self.path, old, new))
    }
}

fn whole_lines(span: &Span) -> Span {
    Span {
        before: String::new(),
        after: String::new(),
        ..span.clone()
    }
}

/// Like `fit`, for a file's `stored` bytes.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fit_in_file(
    path: &str,
    span: &Span,
    stored: &[u8],
    quote: &str,
    proposed: &str,
) -> Option<String> {
    Site::in_file(path, span, stored)?.fit(quote, proposed)
}
