//! Escapes the forges' shorthand: `#1`, `!1`, `~label`, `%milestone`, `:smile:` and the like.
//!
//! GitLab honours a backslash before its own signs. GitHub and Gitea look for references and emoji in the rendered
//! text, so only a code span or a zero-width space stops them.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::text::pattern;

/// Returns the escaped form of the shorthand that starts `rest`, and the number of bytes that it replaces.
pub fn escape<'a>(before: &str, rest: &'a str, in_url: bool) -> Option<(Cow<'a, str>, usize)> {
    let sign = rest.chars().next()?;
    let after = &rest[sign.len_utf8()..];
    let precedes_digit = after.starts_with(|next: char| next.is_ascii_digit());
    let with_backslash = || format!("\\{sign}");
    let with_gap = || format!("{sign}&#8203;");
    // Unlike a zero-width space, a code span can be copied and searched for.
    let as_code = |tail: &str| {
        let reference = &rest[..rest.len() - tail.len()];
        let ends_word = tail
            .trim_start_matches(['.', ',', ';', ':', '?', ')'])
            .chars()
            .next()
            .is_none_or(|next| next == ' ');
        (ends_word && !in_url).then(|| (format!("`{reference}`").into(), reference.len()))
    };
    let written = match sign {
        '#' | '!' if precedes_digit => {
            let tail = after.trim_start_matches(|next: char| next.is_ascii_digit());
            let starts_word = before.is_empty() || before.ends_with([' ', '(']);
            let code = as_code(tail).filter(|_| starts_word);
            return code.or_else(|| Some((with_gap().into(), 1)));
        }
        '@' if is_cross_repo_commit(before, rest) => {
            let tail = after.trim_start_matches(|next: char| next.is_ascii_hexdigit());
            return as_code(tail).or_else(|| Some((with_gap().into(), 1)));
        }
        '-' if precedes_digit && (before.ends_with("GH") || before.ends_with("gh")) => with_gap(),
        ':' if is_emoji(before, rest) => with_gap(),
        '$' | '&' if precedes_digit => with_backslash(),
        '%' if after.starts_with(|next: char| next.is_alphanumeric() || next == '"') => {
            with_backslash()
        }
        '~' if after.starts_with(|next: char| next != ' ') || before.ends_with('~') => {
            with_backslash()
        }
        _ => return None,
    };
    Some((written.into(), 1))
}

/// Returns whether `rest` starts a reference that is active although it is inside a URL.
///
/// Gitea can end the link at a bracket, a quote or emphasis.
pub fn is_active_in_link(before: &str, rest: &str) -> bool {
    static BREAK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:[(\['"*_~]|[(\[*][\w.-]+/[\w.-]+)$"#));
    rest.starts_with(['#', '!']) && BREAK.is_match(before)
}

/// Returns whether `rest` starts an emoji such as `:smile:`.
///
/// Directly after a word, only Gitea renders one, and only if no word or colon follows. Of the numbers, only `100` and
/// `1234` are emoji, so most places like `a.rs:12:` need no escape.
fn is_emoji(before: &str, rest: &str) -> bool {
    static ALONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^:[a-z0-9_+-]{1,60}:"));
    static AFTER_WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^:(?:100|1234|[0-9]{0,4}[a-z_+-][a-z0-9_+-]{0,60}):(?:[^[:alnum:]:]|$)")
    });
    if before.ends_with(|last: char| last.is_alphanumeric() || last == ':') {
        AFTER_WORD.is_match(rest)
    } else {
        ALONE.is_match(rest)
    }
}

/// Returns whether `rest` starts at the `@` of `owner/repo@hash`. Gitea links that even if the repository is unknown.
fn is_cross_repo_commit(before: &str, rest: &str) -> bool {
    static HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^@[0-9a-f]{7,64}(?-u:\b)"));
    static REPOSITORY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[\s(\[])[\w.-]+/[\w.-]+$"));
    HASH.is_match(rest) && REPOSITORY.is_match(before)
}

/// Returns whether the text contains the URL of an issue or a pull request.
pub fn has_issue_address(text: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"/(?:issues|pulls)/[0-9]"));
    ADDRESS.is_match(text)
}

/// Returns whether a keyword such as "fixes" comes before an issue's URL, or before code, which Gitea skips.
///
/// On Gitea, a comment with a keyword and a URL can close or reopen that issue at the merge.
pub fn may_act_on_issue(before: &str, after: &str) -> bool {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:(?:close|resolve)[sd]?|fix(?:e[sd])?|reopen(?:s|ed)?):?$")
    });
    let word = after.split(' ').next().unwrap_or_default();
    KEYWORD.is_match(before) && (word.contains('`') || has_issue_address(word))
}
