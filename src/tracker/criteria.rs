//! Finds an issue's acceptance criteria.
//!
//! This reads lines, not the Markdown tree. People write a bold heading right under a list, or `•` for a bullet, and a
//! Markdown parser merges both into the text before them.

use std::sync::LazyLock;

use itertools::Itertools as _;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use super::{
    headings::{Headings, is_other_topic},
    jira_markup,
};
use crate::text::pattern;

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    let number =
        r"(?:\*\*)?(?:(?:[0-9]{1,3}(?:\.[0-9]{1,3})*|[a-z])[.)]|AC[ -]?[0-9]{1,3}[.:)])(?:\*\*)?";
    pattern(&format!(
        r"^(?:(?:[-*+•◦▪●–]|(?<number>{number}))(?:\s+|$)|<li>|・)?(?<box>(?:\[[ xX]?\]|[☐☑]|\([/x]\))(?:\s+|$))?"
    ))
});
/// The first word of a line in a scenario, which is often bold.
static SCENARIO_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[*_+]*(?:(?<start>Given|GIVEN)|When|WHEN|Then|THEN|And|AND|But|BUT)[*_+:]*\s")
});
static SCENARIO_TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[*_+]*Scenario(?-u:\b)"));
/// What a template or its user leaves in a section that was not filled in.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\P{L}*(?i:no response|n/?a|none(?: yet)?|not applicable|tb[acd]|to ?do|to be (?:defined|determined|discussed|added)|criteri(?:on|a))?\P{L}*$",
    )
});
/// A checkbox that a template makes the reporter tick. It is not a requirement for the change.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\P{L}*(?i:I(?: have|['’]ve)? (?:already )?(?:agree|acknowledge|understand|confirm(?:ed)?|searched|read|checked|verified|looked|tried|reviewed|included|provided)|I(?: am|['’]m) (?:willing|using|running)|I(?: would|['’]d) (?:like to (?:work|help|submit|contribute)|be willing))(?-u:\b)",
    )
});
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</?(?:h[1-6]|b|strong|u|summary|details|ul|ol)>|\{color[^}]*\}"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));

/// The heading level of a line that is bold or ends in a colon. It is below every Markdown heading.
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

#[derive(Debug, Default, PartialEq)]
pub struct Found {
    /// The items under the criteria headings.
    pub criteria: Vec<String>,
    /// The checklist items elsewhere.
    pub checklist: Vec<String>,
}

pub fn find(body: &str, headings: &Headings) -> Found {
    let markdown = if jira_markup::is_jira(body) {
        jira_markup::to_markdown(body)
    } else {
        body.to_owned()
    };
    let lines = lines(&without_code_and_comments(&markdown, headings), headings);
    let (sections, outside) = split_at_titles(&lines, headings);
    let boxes = outside.into_iter().filter(|line| {
        matches!(line.kind, Kind::Item { checkbox: true, .. }) && !DECLARATION.is_match(&line.text)
    });
    Found {
        criteria: sections
            .iter()
            .flat_map(|section| criteria_in(section))
            .unique()
            .collect(),
        checklist: texts(&boxes.collect_vec()),
    }
}

/// A section's list items, or else its table rows and scenarios, or else its lines.
fn criteria_in(section: &[&Line]) -> Vec<String> {
    let of_kind = |is_wanted: fn(Kind) -> bool| {
        let lines = section.iter().copied();
        texts(&lines.filter(|line| is_wanted(line.kind)).collect_vec())
    };
    let listed = of_kind(|kind| matches!(kind, Kind::Item { .. }));
    let entries = of_kind(|kind| kind == Kind::Entry);
    let mut sentences = of_kind(|kind| kind == Kind::Text);
    sentences.retain(|text| !text.ends_with(':'));
    [listed, entries, sentences]
        .into_iter()
        .find(|criteria| !criteria.is_empty())
        .unwrap_or_default()
}

fn without_code_and_comments(markdown: &str, headings: &Headings) -> String {
    // An issue form with `render` puts the answer in a code block, right under the field's name.
    let is_form_answer = |language: &str, start: usize| {
        let line_above = markdown[..start].trim_end().rsplit('\n').next();
        ["markdown", "md", "text", "gherkin"].contains(&language.to_lowercase().as_str())
            && line_above.is_some_and(|line| line.starts_with("### ") && headings.starts(line))
    };
    let mut visible = String::new();
    let mut end = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let kept = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind)))
                if &*kind == "[tasklist]" || is_form_answer(&kind, range.start) =>
            {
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

/// Classifies the lines. Joins each wrapped item into one line, and recognises underlined headings.
fn lines(text: &str, headings: &Headings) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for line in text.lines().map(|line| classify(line, headings)) {
        join_scenario_lines(&mut lines, &line);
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
            // A wrapped sentence.
            Some(last)
                if last.kind == Kind::Text
                    && line.kind == Kind::Text
                    && line.text.starts_with(char::is_lowercase) =>
            {
                last.text.extend([" ", &line.text]);
            }
            _ => lines.push(line),
        }
    }
    lines
}

/// Prepares `lines` for a scenario's next line. Before its first line, drops its title. Before a later line, drops the
/// blank lines since the previous one.
fn join_scenario_lines(lines: &mut Vec<Line>, next: &Line) {
    if !SCENARIO_WORD.is_match(&next.text) {
        return;
    }
    let Some(at) = lines.iter().rposition(|line| line.kind != Kind::Blank) else {
        return;
    };
    let last = &mut lines[at];
    match (last.kind, next.kind) {
        (Kind::Text | Kind::Heading(LABEL), Kind::Entry) if SCENARIO_TITLE.is_match(&last.text) => {
            last.kind = Kind::Blank;
        }
        (Kind::Entry, Kind::Text) if SCENARIO_WORD.is_match(&last.text) => lines.truncate(at + 1),
        _ => {}
    }
}

fn classify(line: &str, headings: &Headings) -> Line {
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
    let scenario_word = SCENARIO_WORD.captures(text);
    let starts_scenario = scenario_word
        .as_ref()
        .is_some_and(|word| word.name("start").is_some());
    // Jira's `(/)` is a tick, before an item or as the decoration of a heading.
    let is_decorated_title = text.starts_with('(') && headings.is_whole(text);
    let marker = ITEM
        .captures(text)
        .filter(|marker| !marker[0].is_empty() && !is_decorated_title);
    let (kind, text) = match marker {
        _ if plain.trim().is_empty() => (Kind::Blank, ""),
        Some(marker) => {
            let kind = Kind::Item {
                numbered: marker.name("number").is_some(),
                checkbox: marker.name("box").is_some(),
            };
            (kind, text[marker[0].len()..].trim_end_matches("</li>"))
        }
        None if text.starts_with('|') || starts_scenario => (Kind::Entry, text.trim_matches('|')),
        None if (1..LABEL).contains(&hashes) && !text[hashes..].starts_with(char::is_numeric) => {
            (Kind::Heading(hashes), plain.trim_start_matches('#'))
        }
        None if text == "_No response_" => (Kind::Text, text),
        // A step that starts and ends with a bold word is not a label.
        None if scenario_word.is_some_and(|word| word[0].trim_end().ends_with(['*', '_'])) => {
            (Kind::Text, text)
        }
        None if headings.is_whole(&plain)
            || (indent < 2 && (is_bold || text.ends_with([':', '：']))) =>
        {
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

struct Section<'a> {
    title: &'a Line,
    lines: Vec<&'a Line>,
    has_items: bool,
    /// A label between the title and the first item, such as `**Backend**`. Others like it open further groups.
    first_group: Option<&'a Line>,
}

/// Splits the lines into those under each title, which may be criteria, and the others.
fn split_at_titles<'a>(
    lines: &'a [Line],
    headings: &Headings,
) -> (Vec<Vec<&'a Line>>, Vec<&'a Line>) {
    let mut sections = Vec::new();
    let mut others = Vec::new();
    let mut open: Option<Section> = None;
    for line in lines {
        let ended = open.take_if(|section| section.ends_at(line));
        sections.extend(ended.map(|section| section.lines));
        let titled = Some(Section {
            title: line,
            lines: Vec::new(),
            has_items: false,
            first_group: None,
        });
        match (line.kind, &mut open) {
            (Kind::Heading(_), None) if headings.starts(&line.text) => open = titled,
            (
                Kind::Item {
                    checkbox: false, ..
                },
                None,
            ) if headings.is_whole(&line.text) => open = titled,
            (Kind::Heading(LABEL), Some(section)) if !section.has_items => {
                section.first_group = Some(line)
            }
            (Kind::Item { .. } | Kind::Entry, Some(section)) => {
                section.has_items = true;
                section.lines.push(line);
            }
            (Kind::Text, Some(section))
                if section.first_group.is_none()
                    && matches!(section.title.kind, Kind::Heading(_)) =>
            {
                section.has_items |= PLACEHOLDER.is_match(&line.text);
                section.lines.push(line);
            }
            _ => others.push(line),
        }
    }
    sections.extend(open.map(|section| section.lines));
    (sections, others)
}

impl Section<'_> {
    fn ends_at(&self, line: &Line) -> bool {
        let is_bold = |label: &Line| label.text.starts_with(['*', '_']);
        let opens_group = || {
            self.first_group
                .is_some_and(|first| is_bold(first) == is_bold(line))
        };
        match (self.title.kind, line.kind) {
            (_, Kind::Heading(_)) if is_other_topic(&line.text) => true,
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

/// The text of each item. An item that ends in a colon and has nested items is put before each of them instead.
fn texts(items: &[&Line]) -> Vec<String> {
    let mut criteria = Vec::new();
    let mut parents: Vec<&Line> = Vec::new();
    for (index, item) in items
        .iter()
        .enumerate()
        .filter(|(_, item)| !PLACEHOLDER.is_match(&item.text))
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

    fn find(body: &str, or_checklist: bool) -> Vec<String> {
        let found = super::find(body, &Headings::new(&[]));
        if or_checklist && found.criteria.is_empty() {
            found.checklist
        } else {
            found.criteria
        }
    }

    #[rstest]
    #[case("## Critères d’acceptation\n- one\n- two\n## Notes de test\n- no")]
    #[case("**CRITÈRES D'ACCEPTATION :**\n- [ ] one\n- [ ] two")]
    #[case("受け入れ条件：\n・one\n・two")]
    #[case("### :dart: Done when (all of them)\n1. one\n2. two")]
    #[case("Done when\n- one\n\n## Acceptance criteria\n- two")]
    fn a_repository_adds_its_own_headings(#[case] body: &str) {
        let own = [
            "Critères d'acceptation",
            "受け入れ条件",
            "## Done when:",
            "#",
        ];
        let headings = Headings::new(&own.map(String::from));
        assert_eq!(super::find(body, &headings).criteria, ["one", "two"]);
    }

    #[rstest]
    #[case("### Acceptance criteria\n\n_No response_\n\n### Steps\n\n1. no")]
    #[case("**Acceptance criteria**\n_No response_\n\n**Design**\n- no")]
    #[case("**Acceptance criteria**\n<!-- - one -->\n\n**Steps to reproduce**\n1. no")]
    #[case("## Acceptance criteria\n- [ ] Criterion 1\n- [ ] ...\n- TBD\n- [ ]")]
    #[case("## Acceptance criteria\n_List what must be true._\n\nN/A")]
    #[case("### Terms\n- [x] I agree to the Code of Conduct\n- [X] I've searched the issues")]
    fn a_template_that_was_not_filled_in_has_no_criteria(#[case] body: &str) {
        assert_eq!(super::find(body, &Headings::new(&[])), Found::default());
    }

    #[rstest]
    #[case("### Acceptance criteria\n\nIt is late\nIt is\nrefused\n\n### Version\n\n1.2 beta")]
    #[case(
        "### Acceptance criteria\n\n```markdown\n- It is late\n- It is refused\n```\n\n### Logs"
    )]
    #[case("**Acceptance criteria**\nIt is late\n\nIt is refused\n\n**Design**\nUse a queue")]
    fn criteria_from_an_issue_form_need_no_list(#[case] body: &str) {
        assert_eq!(find(body, false), ["It is late", "It is refused"]);
    }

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
    #[case("(/) *Acceptance criteria*\n(/) one\n(x) two\n\nh3. Design\nno")]
    #[case("h3. Acceptance criteria\n* (/) one\n* (x) two")]
    #[case("h3. Acceptance criteria\n||Criterion||\n|one|\n|two|")]
    #[case("h3. Acceptance criteria\none\nh3. Definition of done\nAll of these.\n* two")]
    fn criteria_are_found_in_jira_markup(#[case] body: &str) {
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

    #[rstest]
    fn a_scenario_may_be_bold_titled_and_spread_over_paragraphs(
        #[values("h3. Acceptance criteria", "*Acceptance criteria*")] heading: &str,
        #[values("\n", "\n\n")] gap: &str,
    ) {
        let first = ["*Given* a refund", "*When:* it is *late*", "*Then* refuse"];
        let second = ["GIVEN none", "THEN wait"];
        let body = format!(
            "{heading}\n*Scenario 1*{gap}{}\n\nScenario 2: none{gap}{}",
            first.join(gap),
            second.join(gap)
        );
        assert_eq!(
            find(&jira_markup::to_markdown(&body), false),
            [first.join(" "), second.join(" ")]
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
