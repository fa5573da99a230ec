//! The issues that a description links.

use std::{collections::HashMap, fmt, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

use crate::text::pattern;

/// In prose, these stand for the start of a list item and for something that is left out.
const ITEM: char = '\u{1e}';
const GAP: &str = "\u{fffc}";

static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:(?<closes>close[sd]?|fix(?:e[sd])?|resolve[sd]?)|refs?|part[ -]+of)\b(?: +issues?\b)?[ \t]*:?[ \t]*",
    )
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:https?://[^\s,;<>()\x1e\x{fffc}]+|(?:[A-Za-z0-9_./-]{0,255}#|[A-Za-z][A-Za-z0-9_]{0,31}-)[0-9]{1,18}(?-u:\b))",
    )
});
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[ \t]*(?:(?:\([^()#\n]*\)[ \t]*)?,\s*|[;/][ \t]*)?(?:(?i:and|&)\s+)?")
});
static HIDDEN_HTML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?is)<!--.*?(?:-->|\z)|<pre[ >].*?(?:</pre>|\z)|<code[ >].*?(?:</code>|\z)")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub target: Target,
    pub closes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// In the pull request's own repository.
    Number(u64),
    /// It looks like a tracker's key. So does `UTF-8`, so only listed projects count.
    Key {
        project: String,
        number: u64,
        url: Option<Url>,
    },
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "#{number}"),
            Self::Key {
                project, number, ..
            } => write!(out, "{project}-{number}"),
        }
    }
}

pub fn find(description: &str, project: &str, pull_url: &str) -> Vec<Link> {
    let prose = prose(description.trim_start_matches('\u{feff}'));
    let mut links = Vec::new();
    let mut rest = prose.as_str();
    while let Some(keyword) = KEYWORD.captures(rest) {
        let closes = keyword.name("closes").is_some();
        rest = &rest[keyword.get_match().end()..];
        let targets = take_references(&mut rest)
            .into_iter()
            .filter_map(|text| target(text, project, pull_url));
        links.extend(targets.map(|target| Link { target, closes }));
    }
    links
}

/// An issue that is linked twice closes if either link says so.
pub fn without_repeats(links: Vec<Link>) -> Vec<Link> {
    let mut kept: Vec<Link> = Vec::new();
    let mut places = HashMap::new();
    for link in links {
        let place = *places.entry(link.target.to_string()).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(earlier) => earlier.closes |= link.closes,
            None => kept.push(link),
        }
    }
    kept
}

/// The text that a reader sees, without code, and with each Markdown link as its address.
fn prose(markdown: &str) -> String {
    let mut prose = String::new();
    let (mut in_code, mut link) = (false, None);
    for event in Parser::new_ext(markdown, pulldown_cmark::Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => {
                in_code = false;
                prose.push_str(GAP);
            }
            // A `<` in plain text must not be taken for the start of a comment below.
            Event::Text(text) if !in_code => {
                prose.push_str(&text.replace('<', "‹").replace('\u{a0}', " "))
            }
            Event::Html(html) | Event::InlineHtml(html) => prose.push_str(&html),
            Event::Code(_) => prose.push_str(GAP),
            Event::Start(Tag::Item) => prose.push(ITEM),
            Event::Start(Tag::Link { dest_url, .. }) => link = Some((prose.len(), dest_url)),
            Event::End(TagEnd::Link) => {
                let says_it_all = |start: usize| {
                    KEYWORD
                        .find(&prose[start..])
                        .is_some_and(|word| word.start() == 0)
                };
                if let Some((start, address)) =
                    link.take().filter(|(start, _)| !says_it_all(*start))
                {
                    prose.replace_range(start.., &format!("{} ", address.replace('<', "")));
                }
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
            Event::End(TagEnd::List(_)) => prose.push_str(GAP),
            Event::SoftBreak | Event::HardBreak | Event::End(_) => prose.push('\n'),
            _ => {}
        }
    }
    HIDDEN_HTML.replace_all(&prose, " ").into_owned()
}

/// The references after a keyword: on its line, or one to an item in a list below it.
fn take_references<'a>(rest: &mut &'a str) -> Vec<&'a str> {
    let mut references = Vec::new();
    if !rest.trim_start().starts_with(ITEM) {
        take_run(rest, &mut references);
        return references;
    }
    while let Some(mut item) = rest
        .trim_start()
        .strip_prefix(ITEM)
        .filter(|item| REFERENCE.is_match(item))
    {
        take_run(&mut item, &mut references);
        let (remark, after) = item.split_at(item.find(['\n', ITEM]).unwrap_or(item.len()));
        if KEYWORD.is_match(remark) {
            *rest = item;
            break;
        }
        *rest = after;
    }
    references
}

fn take_run<'a>(rest: &mut &'a str, references: &mut Vec<&'a str>) {
    while let Some(reference) = REFERENCE.find(rest) {
        references.push(reference.as_str().trim_end_matches(['.', '!', ':']));
        *rest = &rest[reference.end()..];
        *rest = &rest[SEPARATOR.find(rest).map_or(0, |separator| separator.end())..];
    }
}

fn target(reference: &str, project: &str, pull_url: &str) -> Option<Target> {
    if reference.contains("://") {
        let url = Url::parse(reference).ok()?;
        return own_issue(&url, pull_url)
            .map(Target::Number)
            .or_else(|| key_in(url));
    }
    match reference.split_once('#') {
        Some((repo, number)) if repo.is_empty() || repo.eq_ignore_ascii_case(project) => {
            number.parse().ok().map(Target::Number)
        }
        Some(_) => None,
        None => key(reference, None),
    }
}

/// The repository's pages lie beside the pull request's: `REPO/pull/7` or `REPO/-/merge_requests/7`.
fn own_issue(url: &Url, pull_url: &str) -> Option<u64> {
    fn split(url: &Url) -> Option<(String, &str, &str)> {
        let (rest, number) = url.path().trim_end_matches('/').rsplit_once('/')?;
        let (repo, kind) = rest.rsplit_once('/')?;
        Some((
            format!("{}{}", url.authority(), repo.trim_end_matches("/-")).to_lowercase(),
            kind,
            number,
        ))
    }
    let (repo, kind, number) = split(url)?;
    let is_ours = repo == split(&Url::parse(pull_url).ok()?)?.0;
    number
        .parse()
        .ok()
        .filter(|_| is_ours && ["issues", "work_items"].contains(&kind))
}

/// `…/issue/ENG-12/title` in Linear, and `…/browse/PROJ-4` in Jira.
fn key_in(url: Url) -> Option<Target> {
    let text = url
        .path_segments()?
        .skip_while(|segment| !["issue", "browse"].contains(segment))
        .nth(1)?
        .to_owned();
    key(&text, Some(url))
}

fn key(text: &str, url: Option<Url>) -> Option<Target> {
    let (project, number) = text.split_once('-')?;
    Some(Target::Key {
        project: project.to_uppercase(),
        number: number.parse().ok()?,
        url,
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools as _;
    use rstest::rstest;

    use super::*;

    /// A closing link ends in `!`.
    fn linked(description: &str) -> String {
        let links = without_repeats(find(
            description,
            "acme/shop",
            "https://forge.test/acme/shop/pull/7",
        ));
        links
            .iter()
            .map(|link| format!("{}{}", link.target, if link.closes { "!" } else { "" }))
            .join(" ")
    }

    #[rstest]
    #[case("Closes #1. FIXES: #2\r\nresolves #3", "#1! #2! #3!")]
    #[case("Refs #1, #2, and #3 & #4; part of #5", "#1 #2 #3 #4 #5")]
    #[case("Refs #1,\n#2\n#3 is another matter", "#1 #2")]
    #[case("Refs #1 and fixes #2. Closes #1", "#1! #2!")]
    #[case("**Closes:** #1\n\n- [x] _Fixes_ **#2**", "#1! #2!")]
    #[case("Closes:\n- #1 (the crash)\n- #2\n\nSee\n- #3", "#1! #2!")]
    #[case("## Fixes\n\n- #1\n\n- #2, part of #3", "#1! #2! #3")]
    #[case("- Fixes #1\n- #2 stays open", "#1!")]
    #[case("Fixes other/repo#1, Acme/Shop#2, #3", "#2! #3!")]
    #[case("Fixes https://forge.test/acme/shop/issues/1#issuecomment-5.", "#1!")]
    #[case(
        "Refs <https://forge.test/acme/shop/-/issues/1>, [it](https://forge.test/acme/shop/-/work_items/2)",
        "#1 #2"
    )]
    #[case(
        "Fixes eng-12, https://linear.app/acme/issue/ENG-13/title",
        "ENG-12! ENG-13!"
    )]
    #[case("<!-- say why -->Fixes #1\n\nFixes <!-- number --> #2", "#1! #2!")]
    #[case("Write `<!--` or \\<code> first.\n\nFixes #1", "#1!")]
    #[case(
        "Closes #1; #2 / #3 (the API), #4\n\nPart-of:\u{a0}#5",
        "#1! #2! #3! #4! #5"
    )]
    fn links_are_found(#[case] description: &str, #[case] expected: &str) {
        assert_eq!(linked(description), expected);
    }

    #[rstest]
    #[case("See #12, which prefixes #13")]
    #[case("Fixes #12abc")]
    #[case("`Fixes #1` and Fixes `#2` #3")]
    #[case(
        "```\nFixes #1\n```\n\n    Fixes #2\n\n<pre>\nFixes #3</pre>\n\nA <code>Fixes #4</code>"
    )]
    #[case("<!--\n\nFixes #1\n\n-->\nText <!-- Fixes #2 -->\n\n<!-- Fixes #3")]
    #[case(
        "Fixes https://forge.test/acme/shop-fork/issues/1, https://other.test/acme/shop/issues/2"
    )]
    #[case("Fixes https://forge.test/acme/shop/pull/1")]
    #[case(
        "Fixes [#1](https://forge.test/other/repo/issues/1), fixes <a href=\"https://other.test\">#2</a>"
    )]
    #[case("Fixes #99999999999999999999999")]
    fn these_are_not_links(#[case] description: &str) {
        assert_eq!(linked(description), "");
    }

    #[test]
    fn exactly_the_visible_links_are_found_however_they_are_written() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let (mut blocks, mut expected) = (Vec::new(), Vec::new());
            for number in 1..random.u64(2..8) {
                let keyword = random
                    .choice(["Closes", "fixes:", "RESOLVES", "Refs", "Part of"])
                    .unwrap();
                let prefix = random
                    .choice(["#", "acme/shop#", "https://forge.test/acme/shop/issues/"])
                    .unwrap();
                let shown = [
                    ("", ""),
                    ("Text é. ", "."),
                    ("> ", ""),
                    ("**", "**"),
                    ("(", ")"),
                ];
                let hidden = [("`", "`"), ("<!-- ", " -->"), ("~~~\n", "\n~~~")];
                let is_shown = random.bool();
                let (before, after) = random
                    .choice(if is_shown { &shown[..] } else { &hidden[..] })
                    .unwrap();
                blocks.push(format!("{before}{keyword} {prefix}{number}{after}"));
                let mark = if ["Refs", "Part of"].contains(&keyword) {
                    ""
                } else {
                    "!"
                };
                expected.extend(is_shown.then(|| format!("#{number}{mark}")));
            }
            let description = blocks.join("\n\n");
            assert_eq!(linked(&description), expected.join(" "), "{description}");
            assert_eq!(
                linked(&description.replace('\n', "\r\n")),
                expected.join(" "),
                "{description}"
            );
        }
    }

    #[test]
    fn nothing_is_linked_without_a_keyword_whatever_the_text() {
        let pieces = [
            "Fixes", " ", "#1", "\n", "- ", "[", "](", ")", "<", ">", "`", "é", "\u{1e}", "<!--",
            "https://", ",", "A-1", "!",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..30))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            assert!(
                linked(&text)
                    .split_whitespace()
                    .all(|link| link.ends_with('!')),
                "{text:?}"
            );
            assert_eq!(linked(&text.replace("Fixes", "Sees")), "", "{text:?}");
        }
    }
}
