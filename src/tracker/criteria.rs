//! An issue's acceptance criteria.
//!
//! This reads lines, not Markdown's tree: people write a bold heading right under a list, or `•` for a bullet, and a
//! Markdown parser folds both into the text before them.

use std::sync::LazyLock;

use itertools::Itertools as _;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use super::jira_markup;
use crate::text::pattern;

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    let number =
        r"(?:\*\*)?(?:(?:[0-9]{1,3}(?:\.[0-9]{1,3})*|[a-z])[.)]|AC[ -]?[0-9]{1,3}[.:)])(?:\*\*)?";
    pattern(&format!(
        r"^(?:(?:[-*+•◦▪●–]|(?<number>{number}))(?:\s+|$)|<li>)?(?<box>(?:\[[ xX]?\]|[☐☑])(?:\s+|$))?"
    ))
});
static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?::[a-z_]+:|\P{L})*(?i:acceptance[\s-]+criteri(?:a|on)|definition[\s-]+of[\s-]+done)(?<rest>\P{L}.*)?$",
    )
});
static OTHER_TOPIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\P{L}*(?i:out[ -]of[ -]scope|not in scope|non[ -]?goals|notes?|nice[ -]to[ -]haves?|references|links|open questions)\P{L}*$",
    )
});
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</?(?:h[1-6]|b|strong|u|summary|details|ul|ol)>|\{color[^}]*\}"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));

/// Below every real heading: a line that is bold, or ends in a colon.
const LABEL: usize = 7;
const MAX_PARENT_BYTES: usize = 200;

#[derive(Debug)]
struct Line {
    kind: Kind,
    indent: usize,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Heading(usize),
    Item {
        numbered: bool,
        checkbox: bool,
    },
    /// A table's row, or the start of a scenario. It is an item only where there is no list.
    Entry,
    Text,
    Blank,
}

/// The items under the two headings. If there are none and `or_checklist` is set, every checklist item.
pub fn find(body: &str, or_checklist: bool) -> Vec<String> {
    let markdown = if jira_markup::is_jira(body) {
        jira_markup::to_markdown(body)
    } else {
        body.to_owned()
    };
    let lines = lines(&without_code_and_comments(&markdown));
    let (entries, items): (Vec<_>, Vec<_>) = under_titles(&lines)
        .into_iter()
        .partition(|line| line.kind == Kind::Entry);
    let mut criteria = texts(if items.is_empty() { &entries } else { &items });
    if criteria.is_empty() && or_checklist {
        criteria = texts(
            &lines
                .iter()
                .filter(|line| matches!(line.kind, Kind::Item { checkbox: true, .. }))
                .collect_vec(),
        );
    }
    criteria
}

fn without_code_and_comments(markdown: &str) -> String {
    let (mut visible, mut end) = (String::new(), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let kept = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) if &*kind == "[tasklist]" => {
                markdown[range.clone()]
                    .lines()
                    .filter(|line| !line.starts_with(['`', '#']))
                    .join("\n")
                    .into()
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => "\n".into(),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                COMMENT.replace_all(&markdown[range.clone()], "")
            }
            _ => continue,
        };
        if let Some(before) = markdown.get(end..range.start) {
            visible.extend([before, &kept]);
            end = range.end;
        }
    }
    visible + &markdown[end..]
}

/// With each wrapped item on one line, and underlined headings known as such.
fn lines(text: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for line in text.lines().map(classify) {
        let is_rule = line.kind == Kind::Text
            && line.text.len() >= 3
            && line.text.chars().all(|mark| "=-*_".contains(mark));
        match lines.last_mut() {
            // The row above is the table's head.
            Some(last)
                if line.kind == Kind::Entry
                    && line.text.chars().all(|mark| "|:- ".contains(mark)) =>
            {
                last.kind = Kind::Blank;
            }
            Some(
                last @ Line {
                    kind: Kind::Item { .. },
                    ..
                },
            ) if line.kind == Kind::Entry && line.indent > last.indent => {
                last.text.extend([" ", &line.text]);
            }
            Some(last) if is_rule && matches!(last.kind, Kind::Text | Kind::Heading(LABEL)) => {
                last.kind = Kind::Heading(if line.text.starts_with('=') { 1 } else { 2 });
            }
            _ if is_rule => lines.push(Line {
                kind: Kind::Blank,
                ..line
            }),
            Some(
                last @ Line {
                    kind: Kind::Item { .. } | Kind::Entry,
                    ..
                },
            ) if line.kind == Kind::Text => {
                last.text.extend([" ", &line.text]);
            }
            _ => lines.push(line),
        }
    }
    lines
}

fn classify(line: &str) -> Line {
    let unquoted = line.trim_start_matches('>');
    let text = unquoted.trim();
    let indent = unquoted
        .chars()
        .take_while(|space| space.is_whitespace())
        .map(|space| if space == '\t' { 4 } else { 1 })
        .sum();
    let hashes = text.len() - text.trim_start_matches('#').len();
    let plain = DECORATION.replace_all(text, "");
    let is_bold =
        (text.starts_with(['*', '_']) && text.ends_with(['*', '_'])) || plain.len() < text.len();
    let (kind, text) = match ITEM.captures(text).filter(|marker| !marker[0].is_empty()) {
        _ if plain.trim().is_empty() => (Kind::Blank, ""),
        Some(marker) => {
            let kind = Kind::Item {
                numbered: marker.name("number").is_some(),
                checkbox: marker.name("box").is_some(),
            };
            (kind, text[marker[0].len()..].trim_end_matches("</li>"))
        }
        None if text.starts_with('|') || text.starts_with("Given ") => {
            (Kind::Entry, text.trim_matches('|'))
        }
        None if (1..LABEL).contains(&hashes) && !text[hashes..].starts_with(char::is_numeric) => {
            (Kind::Heading(hashes), plain.trim_start_matches('#'))
        }
        None if is_title(&plain) || (indent < 2 && (is_bold || text.ends_with(':'))) => {
            (Kind::Heading(LABEL), &*plain)
        }
        None => (Kind::Text, text),
    };
    Line {
        kind,
        indent,
        text: text.trim().to_owned(),
    }
}

/// The title and nothing more, but for decoration, a remark in brackets, or the other title.
fn is_title(text: &str) -> bool {
    TITLE.captures(text).is_some_and(|title| {
        let rest = title.name("rest").map_or("", |rest| rest.as_str());
        let words = rest.split(['(', ':']).next().unwrap_or_default();
        !words.contains(char::is_alphabetic) || TITLE.is_match(words)
    })
}

struct Section<'a> {
    title: &'a Line,
    has_items: bool,
    /// A label between the title and the first item, such as `**Backend**`. Others like it open further groups.
    first_group: Option<&'a Line>,
}

fn under_titles(lines: &[Line]) -> Vec<&Line> {
    let mut items = Vec::new();
    let mut open: Option<Section> = None;
    for line in lines {
        open.take_if(|section| section.ends_at(line));
        let titled = Some(Section {
            title: line,
            has_items: false,
            first_group: None,
        });
        match (line.kind, &mut open) {
            (Kind::Heading(_), None) if TITLE.is_match(&line.text) => open = titled,
            (
                Kind::Item {
                    checkbox: false, ..
                },
                None,
            ) if is_title(&line.text) => open = titled,
            (Kind::Heading(LABEL), Some(section)) if !section.has_items => {
                section.first_group = Some(line)
            }
            (Kind::Item { .. } | Kind::Entry, Some(section)) => {
                section.has_items = true;
                items.push(line);
            }
            _ => {}
        }
    }
    items
}

impl Section<'_> {
    fn ends_at(&self, line: &Line) -> bool {
        let is_bold = |label: &Line| label.text.starts_with(['*', '_']);
        let opens_group = || {
            self.first_group
                .is_some_and(|first| is_bold(first) == is_bold(line))
        };
        match (self.title.kind, line.kind) {
            (_, Kind::Heading(_)) if OTHER_TOPIC.is_match(&line.text) => true,
            (Kind::Heading(LABEL) | Kind::Item { .. }, Kind::Heading(level)) => {
                level < LABEL || self.has_items && !opens_group()
            }
            (Kind::Heading(LABEL), Kind::Text) => self.has_items && line.indent < 2,
            (Kind::Heading(ours), Kind::Heading(level)) => level <= ours,
            (Kind::Item { .. }, Kind::Item { .. }) => {
                line.kind == self.title.kind && line.indent <= self.title.indent
            }
            _ => false,
        }
    }
}

/// An item that only introduces those nested in it, by ending in a colon, becomes the start of each.
fn texts(items: &[&Line]) -> Vec<String> {
    let mut criteria = Vec::new();
    let mut parents: Vec<&Line> = Vec::new();
    for (index, item) in items
        .iter()
        .enumerate()
        .filter(|(_, item)| !item.text.is_empty())
    {
        parents.retain(|parent| parent.indent < item.indent);
        let has_children = items
            .get(index + 1)
            .is_some_and(|next| next.indent > item.indent && !next.text.is_empty());
        let introduces = item.text.trim_end_matches(['*', '_']).ends_with(':');
        if has_children
            && introduces
            && parents
                .iter()
                .chain([item])
                .map(|line| line.text.len())
                .sum::<usize>()
                <= MAX_PARENT_BYTES
        {
            parents.push(item);
        } else {
            criteria.push(
                parents
                    .iter()
                    .chain([item])
                    .map(|line| &line.text)
                    .join(" "),
            );
        }
    }
    criteria.into_iter().unique().collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Acceptance criteria\n---\n- one\n- two\n\nLater\n---\n- no")]
    #[case("## ✅ Acceptance Criteria for v2\nAll of:\n- one\n### Errors\n- two\n## Design\n- no")]
    #[case(
        "## Acceptance criteria\n- one\n## Design\n- [ ] no\n## Definition of done\n- two\n- one"
    )]
    #[case("## Acceptance criteria\n- one\n- two\n\n**Out of scope**\n- no")]
    #[case("- no\n**Acceptance criteria:**\n• one\n• two\n**Design**\n- no")]
    #[case("Acceptance criteria (AC):\n[ ] one\n[x] two\n\nSome more thoughts.\n- no")]
    #[case("1. Background\n2. Acceptance criteria\n- one\n- two\n3. Design\n- no")]
    #[case("- Acceptance criteria:\n  - one\n  - two\n- Design\n  - no")]
    #[case("> ### Acceptance criteria\n> - one\n>   - two")]
    #[case("<details><summary>Acceptance criteria</summary>\n\n- one\n- two\n</details>")]
    #[case(
        "## Acceptance criteria\n<!--\n- no\n-->\n- one <!-- no -->\n```\n# no\n- no\n```\n- [ ]\n- two"
    )]
    #[case("h3. Acceptance criteria\n# one\n{code:sh}\n# no\n{code}\n## two\nh3. Design\n* no")]
    #[case(
        "**Acceptance criteria**\n\n**Backend**\n- one\n\n**Frontend**\n- two\n\n**Notes**\n- no"
    )]
    #[case("**Acceptance criteria**\nAll of:\n- one\n- two\n**Design**\n- no")]
    #[case("## Acceptance criteria\na. one\nAC2: two\n\n| no |\n|---|\n| no |")]
    #[case("## Acceptance criteria\n**1.** one\n☐ two")]
    #[case("## Acceptance criteria\n| Criterion |\n|:--|\n| one |\n| two |")]
    #[case("<h2>Acceptance criteria</h2>\n<ul>\n<li>one</li>\n<li>two</li>\n</ul>")]
    #[case("## Acceptance criteria\n```[tasklist]\n### Tasks\n- [ ] one\n- [ ] two\n```")]
    fn criteria_are_found_however_they_are_formatted(#[case] body: &str) {
        assert_eq!(find(body, false), ["one", "two"]);
    }

    #[rstest]
    #[case("*Acceptance Criteria:*\n # one\n # two")]
    #[case("{panel:title=Definition of Done|borderStyle=solid}\n* one\n** two\n{panel}")]
    #[case("{color:#ff0000}+Acceptance criteria+{color}\n- one\n- two")]
    fn jira_markup_needs_no_heading(#[case] body: &str) {
        assert_eq!(find(&jira_markup::to_markdown(body), false), ["one", "two"]);
    }

    #[test]
    fn wrapped_and_nested_items_keep_their_meaning() {
        let body = "## Acceptance criteria\n- A refund is refused when:\n  - it is late\n  - it exceeds\n    the charge\n- `<!--` is escaped";
        let expected = [
            "A refund is refused when: it is late",
            "A refund is refused when: it exceeds the charge",
            "`<!--` is escaped",
        ];
        assert_eq!(find(body, false), expected);
    }

    #[test]
    fn a_scenario_is_one_criterion() {
        let body = "## Acceptance criteria\n### Late\nGiven a late refund\nThen it is refused\n\nGiven none\nThen wait";
        assert_eq!(
            find(body, false),
            [
                "Given a late refund Then it is refused",
                "Given none Then wait"
            ]
        );
    }

    #[test]
    fn a_checklist_counts_only_for_the_gate_and_only_without_a_heading() {
        let body = "Acceptance criteria are still to come.\n- no\n- [ ] one\n1. [X] two\n- [x](https://example.test)";
        assert_eq!(find(body, true), ["one", "two"]);
        assert!(find(body, false).is_empty());
        assert_eq!(
            find(&format!("{body}\n\n## Definition of done\n- three"), true),
            ["three"]
        );
    }

    #[test]
    fn any_heading_with_any_marker_gives_exactly_its_items() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let styles = [
                ("## ", ""),
                ("**", "**"),
                ("__", ":__"),
                ("", ":"),
                ("### **", "**:"),
                ("h2. ", ""),
                ("", "\n==="),
            ];
            let (open, close) = random.choice(styles).unwrap();
            let title = random
                .choice([
                    "Acceptance criteria",
                    "ACCEPTANCE CRITERIA",
                    "Definition of Done",
                ])
                .unwrap();
            let marker = random
                .choice(["- ", "* ", "+ ", "1. ", "2) ", "- [ ] ", "  * [x] "])
                .unwrap();
            let gap = random.choice(["\n", "\n\n", "\r\n", "\r\n\r\n"]).unwrap();
            let expected = (0..random.usize(1..6))
                .map(|index| format!("Case {index} costs 5 €"))
                .collect_vec();
            let items = expected
                .iter()
                .map(|text| format!("{marker}{text}"))
                .join(gap);
            let body = format!(
                "- [ ] before\n\n{open}{title}{close}{gap}{items}\n\n{open}Design{close}{gap}- [ ] after"
            );
            assert_eq!(find(&body, random.bool()), expected, "{body}");
        }
    }

    #[test]
    fn no_text_gives_an_empty_or_broken_criterion() {
        let pieces = [
            "Acceptance criteria",
            "\n",
            "\n- ",
            "\n  ",
            "#",
            "[ ] ",
            "é",
            ":",
            "<!--",
            "-->",
            "```",
            "h2. ",
            "{code}",
            ">",
            "\t",
            "**",
            "1. ",
        ];
        let mut random = fastrand::Rng::with_seed(10);
        for _ in 0..2000 {
            let body: String = (0..random.usize(..30))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            assert!(
                find(&body, true)
                    .iter()
                    .all(|text| !text.trim().is_empty() && !text.contains('\n')),
                "{body:?}"
            );
        }
    }
}
