//! Escapes what is active in Markdown, and leaves code alone.
//!
//! That is only safe if every forge agrees with us on where the code is, and their parsers differ. So instead of
//! asking one parser, this leaves no doubt: fences are written afresh, a code span never crosses a line, every other
//! backtick becomes an entity, and so does whatever could take a backtick for itself (links, tables, maths).

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::backticks::{MAX_BACKTICKS, fence, short_backticks};
use crate::text::pattern;

pub fn escape(text: &str) -> String {
    let hazards = Hazards::of(text);
    let mut lines = text.trim().lines();
    let mut blocks = Vec::new();
    while let Some(line) = lines.next() {
        blocks.push(match Fence::opened_by(line) {
            Some(opened) => opened.rewrite(&mut lines),
            None => hazards.escape(line),
        });
    }
    blocks.join("\n")
}

pub fn escape_line(line: &str) -> String {
    Hazards::of(line).escape(line)
}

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
        // Forges act on these instead of showing them.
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

    fn rewrite<'b>(&self, lines: impl Iterator<Item = &'b str>) -> String {
        let inside = lines.take_while(|line| !self.is_closed_by(line));
        let body = inside
            .map(|line| line.strip_prefix(self.indent).unwrap_or(line))
            .join("\n");
        fence(self.language, &short_backticks(&body))
    }
}

/// Syntax that is harmless, and left alone, unless its other half is somewhere in the text.
struct Hazards {
    link_definition: bool,
    maths: bool,
    bracketed_code: bool,
}

impl Hazards {
    fn of(text: &str) -> Self {
        let from_first_dollar = text
            .split_once('$')
            .and_then(|(_, rest)| rest.split_once('`'));
        Self {
            link_definition: text.contains("]:"),
            maths: from_first_dollar.is_some_and(|(_, rest)| rest.contains('$')),
            bracketed_code: text.contains('`'),
        }
    }

    fn escape(&self, line: &str) -> String {
        static LIST_MARKS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*(?:(?:[-+*]|\d+[.)])\s+)*"));
        let block_start = LIST_MARKS.find(line).map_or(0, |marks| marks.end());
        let is_rule = line
            .chars()
            .all(|character| character.is_whitespace() || "-=:|".contains(character));
        let spans = Spans::of(line);
        let (mut escaped, mut at, mut in_url) = (String::new(), 0, false);
        while let Some(character) = line[at..].chars().next() {
            let (before, rest) = line.split_at(at);
            in_url = (in_url && !character.is_ascii_whitespace())
                || rest.starts_with("://")
                || rest.starts_with("www.");
            let (written, read) = match character {
                '\\' if rest.starts_with("\\\\") => (&rest[..2], 2),
                '\\' if rest.starts_with("\\`") => ("&#96;", 2),
                '`' => spans
                    .starting_at(at)
                    .filter(|_| !in_url)
                    .map_or(("&#96;", 1), |span| (span, span.len())),
                '-' if is_rule => ("&#45;", 1),
                '=' if is_rule => ("&#61;", 1),
                _ => {
                    let escape = if at == block_start {
                        self.block_escape(rest)
                    } else {
                        None
                    };
                    let escape = escape.or_else(|| self.inline_escape(before, rest));
                    (
                        escape.unwrap_or(&rest[..character.len_utf8()]),
                        character.len_utf8(),
                    )
                }
            };
            escaped.push_str(written);
            at += read;
        }
        escaped
    }

    /// Headings could pass for the review's own, and a quote or a definition changes how the next lines are read.
    fn block_escape(&self, rest: &str) -> Option<&'static str> {
        let after_hashes = rest.trim_start_matches('#');
        match rest.chars().next()? {
            '#' if after_hashes.chars().next().is_none_or(char::is_whitespace) => Some("&#35;"),
            '>' => Some("&gt;"),
            '[' if self.link_definition => Some("&#91;"),
            _ => None,
        }
    }

    fn inline_escape(&self, before: &str, rest: &str) -> Option<&'static str> {
        static ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^&#?[[:alnum:]]+;"));
        let mut characters = rest.chars();
        let (character, after) = (characters.next()?, characters.as_str());
        match character {
            '<' if opens_tag(after) => Some("&lt;"),
            '&' if ENTITY.is_match(rest) => Some("&amp;"),
            // An entity for the @ itself would still notify: a zero-width space has to follow it.
            '@' if is_mention(before, after) => Some("@&#8203;"),
            '[' if before.ends_with('!')
                || (self.bracketed_code && after.starts_with(['^', '['])) =>
            {
                Some("&#91;")
            }
            '(' if before.ends_with(']') => Some("&#40;"),
            '~' if after.starts_with("~~") => Some("&#126;"),
            '$' if self.maths => Some("&#36;"),
            _ => None,
        }
    }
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

/// For each run of backticks in a line, the text up to the end of the next run of the same length.
struct Spans<'a>(HashMap<usize, &'a str>);

impl<'a> Spans<'a> {
    fn of(line: &'a str) -> Self {
        static RUN: LazyLock<Regex> = LazyLock::new(|| pattern("`+"));
        let (mut spans, mut last_of_length) = (HashMap::new(), HashMap::new());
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
