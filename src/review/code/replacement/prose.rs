//! Separates the code in a replacement from prose that a model writes around it or instead of it.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::{symbols::FileKind, text::pattern};

/// Returns the code inside the one fenced block or code span of `new`, or all of `new` if it has none.
///
/// Returns `None` if there are several blocks, or if a fence is not closed.
pub fn without_fence(path: &str, old: &str, new: &str) -> Option<String> {
    static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:`{3,}[^`]*|~{3}[\w+-]*)$"));
    let is_fence = |line: &&str| FENCE.is_match(line);
    if old.lines().any(|line| is_fence(&line)) {
        return Some(new.to_owned());
    }
    let lines = new.trim_matches('\n').lines().collect_vec();
    match lines.iter().positions(is_fence).collect_vec()[..] {
        [] => Some(without_backticks(path, old, new).to_owned()),
        [open, close] if open == 0 && close + 1 == lines.len() => {
            Some(lines[open + 1..close].join("\n"))
        }
        // A document may gain a code block.
        _ if is_document(path) => Some(new.to_owned()),
        [open, close] => Some(lines[open + 1..close].join("\n")),
        _ => None,
    }
}

fn without_backticks<'a>(path: &str, old: &str, new: &'a str) -> &'a str {
    let trimmed = new.trim();
    let inside = trimmed.trim_matches('`');
    let is_span = trimmed.starts_with('`') && trimmed.ends_with('`') && !inside.contains('`');
    let may_be_a_literal = old.trim_start().starts_with(['`', '"', '\'']) || inside.contains("${");
    if is_span && !may_be_a_literal && !is_document(path) {
        inside
    } else {
        new
    }
}

/// Returns whether `new` is a placeholder, advice in words, code with a part left out, or code with line numbers.
pub fn is_not_code(path: &str, old: &str, new: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[^[:alnum:]]*(?:n/?\.?a|none|null|nil|undefined|empty|tbd|todo|unchanged|same|not applicable|not needed|(?:no|none) (?:[a-z]+ )?(?:changes?|replacements?|fix|suggestions?|needed|required)(?-u:\b).*|see (?:the )?(?:above|below|description|remediation)(?-u:\b).*|(?:remove|delete)d?(?: (?:this|these|the|that|entire|whole|lines?|code|block|it))*)[\s.!)\]>*_/-]*$",
        )
    });
    static OMISSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(?:(?:\.{3}|…)\s*$|(?://|#|/\*|--|<!--|\{/\*)\s*(?:\(?(?:\.{3}|…)|(?i:(?:the )?rest of|existing code|remaining code|same as before)))",
        )
    });
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*[+-]?[0-9]+(?:\s|[|:])"));
    let is_new_kind = |kind: &dyn Fn(&str) -> bool| new.lines().any(kind) && !old.lines().any(kind);
    let has_line_numbers = !is_document(path)
        && new.lines().all(|line| NUMBERED.is_match(line))
        && !NUMBERED.is_match(old);
    let is_only_marks = new.trim().chars().all(|mark| "-–—?".contains(mark));
    let first_line = new.lines().next().unwrap_or_default();
    let is_advice = !is_document(path) && is_sentence(first_line) && !old.lines().any(has_words);
    PLACEHOLDER.is_match(&new.trim().to_lowercase())
        || is_only_marks
        || is_new_kind(&|line| OMISSION.is_match(line))
        || has_line_numbers
        || is_advice
}

fn is_sentence(line: &str) -> bool {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        let openers = "Add|Avoid|Call|Change|Check|Consider|Delete|Do|Don't|Drop|Ensure|Fix|Instead|It|Make|Move|Pass|\
            Please|Quote|Remove|Rename|Replace|Should|The|This|Try|Update|Use|Validate|Wrap|You";
        let advice = format!("(?:{openers}),? .*[^;{{(,]");
        let full_sentence = r"\p{Lu}\p{Ll}*,?(?: \S+)* \p{Ll}+ .*[^.]\.";
        let plain_advice = format!(r"(?:{})(?: [a-z]+){{2,}}\.?", openers.to_lowercase());
        pattern(&format!("^(?:{advice}|{full_sentence}|{plain_advice})$"))
    });
    SENTENCE.is_match(line.trim())
}

/// Returns whether a line is prose, as in a docstring or a template.
fn has_words(line: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:\p{L}+,? ){3}[^=;{}\[\]]*$"));
    is_sentence(line) || WORDS.is_match(line) && !line.ends_with(':')
}

/// Returns whether the file contains prose rather than code.
pub fn is_document(path: &str) -> bool {
    let is_build_file = ["requirements", "CMakeLists"]
        .iter()
        .any(|name| path.contains(name));
    FileKind::of(path) == FileKind::Prose && !(is_build_file && path.ends_with(".txt"))
}
