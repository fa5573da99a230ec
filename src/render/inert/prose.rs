//! Escapes the active syntax in Markdown, and leaves code unchanged.
//!
//! That is safe only if every forge agrees with us on where the code is, and their parsers differ. So the output is
//! made unambiguous. Fences are rewritten, and a code span never crosses a line. Every other backtick becomes an
//! entity, and so does syntax that could consume a backtick (links, tables, maths).

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::{
    backticks::{MAX_BACKTICKS, fence, shorten_backticks},
    shorthand,
};
use crate::text::pattern;

const MAX_EMAIL_NAME: usize = 256;

/// Whether `**` is escaped or still makes text bold.
#[derive(Clone, Copy, PartialEq)]
pub enum Bold {
    Escaped,
    Kept,
}

pub fn escape(text: &str, bold: Bold) -> String {
    let escaper = Escaper::of(text, bold);
    let mut lines = text.trim().lines();
    let mut blocks = Vec::new();
    while let Some(line) = lines.next() {
        blocks.push(match Fence::opened_by(line) {
            Some(opened) => opened.rewrite(&mut lines),
            None => escaper.escape(line),
        });
    }
    blocks.join("\n")
}

pub fn escape_line(line: &str) -> String {
    Escaper::of(line, Bold::Escaped).escape(line)
}

/// Like [`escape_line`], for a line that shares its paragraph with other untrusted text.
pub fn escape_shared_line(line: &str) -> String {
    let escaper = Escaper {
        link_definition: true,
        maths: true,
        inline_diff: true,
        issue_address: shorthand::has_issue_address(line),
        bold: Bold::Escaped,
    };
    escaper.escape(line)
}

/// The opening line of a fenced code block.
struct Fence<'a> {
    indent: &'a str,
    marks: &'a str,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        static OPENING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^( *)(`{3,}|~{3,}) *([\w+#.-]*)[^`]*$"));
        let (_, [indent, marks, language]) = OPENING.captures(line)?.extract();
        // Forges render or apply blocks in these languages, instead of showing them as code.
        let active = [
            "suggestion",
            "mermaid",
            "plantuml",
            "kroki",
            "math",
            "geojson",
            "topojson",
            "stl",
            "glql",
        ];
        let is_active = active
            .iter()
            .any(|name| language.to_lowercase().starts_with(name));
        Some(Self {
            indent,
            marks,
            language: if is_active { "" } else { language },
        })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let line = line.trim();
        line.starts_with(self.marks) && line.bytes().all_equal()
    }

    /// Consumes the block's lines, and returns the block with a new fence.
    fn rewrite<'b>(&self, lines: impl Iterator<Item = &'b str>) -> String {
        let inside = lines.take_while(|line| !self.is_closed_by(line));
        let body = inside
            .map(|line| line.strip_prefix(self.indent).unwrap_or(line))
            .join("\n");
        fence(self.language, &shorten_backticks(&body))
    }
}

/// Escapes the lines of one text.
///
/// Some syntax is active only if a matching part appears elsewhere in the text. Each flag says whether that may be so.
/// If not, that syntax is left unchanged.
struct Escaper {
    link_definition: bool,
    maths: bool,
    inline_diff: bool,
    issue_address: bool,
    bold: Bold,
}

impl Escaper {
    fn of(text: &str, bold: Bold) -> Self {
        Self {
            link_definition: text.contains("]:"),
            maths: text.matches('$').nth(1).is_some(),
            inline_diff: ["+]", "-]", "+}", "-}"]
                .iter()
                .any(|end| text.contains(end)),
            issue_address: shorthand::has_issue_address(text),
            bold,
        }
    }

    fn escape(&self, line: &str) -> String {
        static LIST_MARKS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*(?:(?:[-+*]|\d+[.)])\s+)*"));
        let block_start = LIST_MARKS.find(line).map_or(0, |marks| marks.end());
        let is_rule = line
            .chars()
            .all(|character| character.is_whitespace() || "-=:|*_".contains(character));
        let spans = Spans::of(line);
        let last_address = line.rfind("://").unwrap_or_default();
        let mut escaped = String::new();
        let mut at = 0;
        let mut in_url = false;
        let mut in_link = false;
        while let Some(character) = line[at..].chars().next() {
            let (before, rest) = line.split_at(at);
            let in_word = !character.is_ascii_whitespace();
            in_url = (in_url && in_word) || rest.starts_with("://") || rest.starts_with("www.");
            in_link = (in_link && in_word && character != '<') || starts_link(before, rest);
            let one = &rest[..character.len_utf8()];
            let (written, read): (Cow<str>, usize) = match character {
                '`' => spans
                    .starting_at(at)
                    .filter(|_| !in_url && !is_in_email(before, rest))
                    .map_or(("&#96;".into(), 1), |span| (span.into(), span.len())),
                '-' | '=' | '*' | '_' if is_rule => {
                    (format!("&#{};", u32::from(character)).into(), 1)
                }
                ':' if at < last_address && is_stray_scheme(before, rest) => ("&#58;".into(), 1),
                // Gitea looks for mentions and references with the two sides of a hard line break joined.
                ' ' if rest == "  " && at > block_start => (" &#8203;  ".into(), 2),
                '@' if !in_link && ends_address(before) => ("@&#8203;".into(), 1),
                '*' | '_' if !in_link => self.emphasis(character, before, rest),
                _ => {
                    let block = (at == block_start)
                        .then(|| self.block_escape(rest))
                        .flatten();
                    match block.or_else(|| self.inline_escape(before, rest)) {
                        Some(escape) => (escape.into(), 1),
                        None if in_link && !shorthand::is_active_in_link(before, rest) => {
                            (one.into(), one.len())
                        }
                        None => shorthand::escape(before, rest, in_url)
                            .unwrap_or((one.into(), one.len())),
                    }
                }
            };
            escaped.push_str(&written);
            at += read;
        }
        escaped
    }

    /// Returns the run of `mark` that starts `rest`, escaped if it could start or end emphasis, and its length.
    fn emphasis<'a>(&self, mark: char, before: &str, rest: &'a str) -> (Cow<'a, str>, usize) {
        let after = rest.trim_start_matches(mark);
        let run = &rest[..rest.len() - after.len()];
        let neighbours = [before.chars().next_back(), after.chars().next()];
        let is_alone = neighbours.iter().all(|it| it.is_none_or(|it| it == ' '));
        let is_in_word = neighbours
            .iter()
            .all(|it| it.is_some_and(char::is_alphanumeric));
        if is_alone || mark == '_' && is_in_word || self.bold == Bold::Kept && run == "**" {
            (run.into(), run.len())
        } else {
            (format!("\\{mark}").repeat(run.len()).into(), run.len())
        }
    }

    /// Returns the escape for the first character of a block, if it needs one.
    ///
    /// A heading could be mistaken for one of ours. A quote or a definition changes how the next lines are parsed.
    fn block_escape(&self, rest: &str) -> Option<&'static str> {
        let is_heading = || {
            rest.trim_start_matches('#')
                .chars()
                .next()
                .is_none_or(char::is_whitespace)
        };
        let is_widget = || {
            ["[ ]", "[x]", "[X]", "[~]", "[TOC]", "[!"]
                .iter()
                .any(|start| rest.starts_with(start))
        };
        match rest.chars().next()? {
            // An entity is not enough for `[[`, so `inline_escape` handles it.
            '[' if rest.starts_with("[[") => None,
            '#' if is_heading() => Some("&#35;"),
            '>' => Some("&gt;"),
            '[' if self.link_definition || is_widget() => Some("&#91;"),
            ':' if rest[1..].starts_with([' ', '\t']) => Some("&#58;"),
            _ => None,
        }
    }

    /// Returns the escape for the character that starts `rest`, if it needs one.
    fn inline_escape(&self, before: &str, rest: &str) -> Option<&'static str> {
        static ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^&#?[[:alnum:]]+;"));
        let mut characters = rest.chars();
        let character = characters.next()?;
        let after = characters.as_str();
        match character {
            '<' if opens_tag(after) => Some("&lt;"),
            '&' if ENTITY.is_match(rest) => Some("&amp;"),
            // An entity for the @ itself would still notify: a zero-width space has to follow it.
            '@' if is_mention(before, after) => Some("@&#8203;"),
            '\\' if !after.starts_with(|next: char| next.is_alphanumeric() || next == ' ') => {
                Some("&#92;")
            }
            // Gitea makes a link or an image of `[[name]]` in the rendered text.
            '[' if after.starts_with('[') => Some("&#91;&#8203;"),
            '[' if before.ends_with('!') || after.starts_with('^') => Some("&#91;"),
            // GitLab looks for these in the rendered text, where an entity has become the character again.
            '[' if self.inline_diff && after.starts_with(['+', '-']) => Some("&#91;&#8203;"),
            '{' if self.inline_diff && after.starts_with(['+', '-']) => Some("{&#8203;"),
            ' ' if self.issue_address && shorthand::may_act_on_issue(before, after) => {
                Some("&#8203; ")
            }
            '(' if before.ends_with(']') => Some("&#40;"),
            '~' if after.starts_with("~~") => Some("&#126;"),
            // GitHub also looks for maths in the rendered text, but only after a space.
            '$' if self.maths => Some("&#8203;\\$"),
            _ => None,
        }
    }
}

/// Returns whether a forge links the URL that starts `rest`. An escape inside it would become part of the URL.
fn starts_link(before: &str, rest: &str) -> bool {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^https?://[[:alnum:]][[:alnum:].-]{0,80}(?::[0-9]{1,5})?[/?#]"));
    (before.is_empty() || before.ends_with([' ', '(']))
        && rest.starts_with("http")
        && ADDRESS.is_match(rest)
}

/// Returns whether `rest` starts with the colon of a scheme that does not begin a web URL.
///
/// Gitea would read from there to the end of the line's next URL as one link, including backticks.
fn is_stray_scheme(before: &str, rest: &str) -> bool {
    static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^://[[:alnum:]]"));
    let is_web = before.ends_with("http") || before.ends_with("https");
    before.ends_with("ftp") || is_web && !HOST.is_match(rest)
}

/// Returns whether Gitea could read the backtick that starts `rest` as part of an email address.
fn is_in_email(before: &str, rest: &str) -> bool {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-./=?^_`{|}~".contains(it);
    static DOMAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^@[[:alnum:]-]+\."));
    // A longer name is not searched to its end, which would take quadratic time.
    let end = rest
        .chars()
        .take(MAX_EMAIL_NAME)
        .position(|it| !is_in_name(it));
    let has_domain = match end {
        Some(end) => DOMAIN.is_match(&rest[end..]),
        None => rest.len() > MAX_EMAIL_NAME,
    };
    before.ends_with(is_in_name) && has_domain
}

/// Returns whether `before` ends with an email address or a `www.` host. Gitea starts a new word after either.
fn ends_address(before: &str) -> bool {
    let rest = before.trim_end_matches(|it: char| !it.is_whitespace() && !"@/".contains(it));
    let host = &before[rest.len()..];
    host.contains("www.") || rest.ends_with('@') && host.contains('.')
}

fn opens_tag(after: &str) -> bool {
    let mut word = after
        .chars()
        .take_while(|character| !matches!(character, ' ' | '<'));
    after.starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next))
        || word.contains(&'@')
}

fn is_mention(before: &str, after: &str) -> bool {
    !before.ends_with(|last: char| last.is_ascii_alphanumeric())
        && after.starts_with(|next: char| !next.is_whitespace())
}

/// The possible code spans in a line, by their start. Each runs to the next run of backticks of the same length.
struct Spans<'a>(HashMap<usize, &'a str>);

impl<'a> Spans<'a> {
    fn of(line: &'a str) -> Self {
        static RUN: LazyLock<Regex> = LazyLock::new(|| pattern("`+"));
        let mut spans = HashMap::new();
        let mut last_of_length = HashMap::new();
        for run in RUN.find_iter(line).filter(|run| run.len() <= MAX_BACKTICKS) {
            if let Some(start) = last_of_length.insert(run.len(), run.start()) {
                spans.insert(start, &line[start..run.end()]);
            }
        }
        Self(spans)
    }

    fn starting_at(&self, at: usize) -> Option<&'a str> {
        self.0.get(&at).copied()
    }
}
