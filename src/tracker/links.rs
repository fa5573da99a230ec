//! The issues that a pull request links, in its description, its title or the name of its branch.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::LazyLock,
};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

use super::keywords::{self, Keywords, Meaning, Service};
use crate::{
    forge::{Dialect, IssueSyntax},
    text::pattern,
};

/// Placeholders in the result of `prose`: `ITEM` starts a list item, and `GAP` replaces code or ends a list.
const ITEM: char = '\u{1e}';
const GAP: &str = "\u{fffc}";

/// Matches a key and the characters next to it, so that `eng-1a` and the version `eng-1.2` can be rejected.
static BARE_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[A-Za-z0-9][A-Za-z0-9_]*-[1-9][A-Za-z0-9]*(?:\.[0-9])?"));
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

/// The parts of a pull request that can link an issue.
pub struct PullTexts<'a> {
    pub title: &'a str,
    pub description: &'a str,
    pub branch: &'a str,
    pub project: &'a str,
    pub url: &'a str,
    pub dialect: Dialect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub target: Target,
    pub closes: bool,
    /// The link is in the description. Text in a title or a branch name may look like a link by accident.
    pub is_in_description: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// An issue in the pull request's own repository.
    Number(u64),
    /// Text that looks like a tracker's key. `UTF-8` does too, so only listed projects count.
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

/// The links to the forge and to connected trackers, each once. `tracker_of` says which tracker has a key's project.
pub fn find(
    pull: &PullTexts,
    tracker_of: impl Fn(&str, Option<&Url>) -> Option<Service>,
) -> Vec<Link> {
    let forge = pull.forge();
    let locate = |target: Target| match &target {
        Target::Number(_) => Some((target, forge)),
        Target::Key {
            project,
            number,
            url,
        } => match tracker_of(project, url.as_ref()) {
            Some(tracker) => Some((target, tracker)),
            // GitLab reads `GL-12` as `#12`.
            None => (forge == Service::GitLab && project == "GL" && url.is_none())
                .then_some((Target::Number(*number), forge)),
        },
    };
    // The title and the branch of a revert repeat those of the change that it undoes.
    let (title, branch) = if pull.title.contains("Revert \"") {
        ("", "")
    } else {
        (pull.title, pull.branch)
    };
    let mut links = Vec::new();
    let mut unlinked = HashSet::new();
    for (text, is_in_description) in [(pull.description, true), (title, false)] {
        let prose = prose(text.trim_start_matches('\u{feff}'));
        for (keywords, reference) in after_keywords(&prose) {
            let Some((target, service)) = target(reference, pull).and_then(locate) else {
                continue;
            };
            let can_link =
                is_in_description || service != forge || pull.dialect.links_issues_in_title;
            match keywords.meaning(service, forge).filter(|_| can_link) {
                Some(Meaning::Unlinks) => unlinked.extend([target.to_string()]),
                Some(meaning) => links.push(Link {
                    target,
                    closes: meaning == Meaning::Closes,
                    is_in_description,
                }),
                None => {}
            }
        }
    }
    // A keyword decides whether the link closes the issue, so a bare key for the same issue is skipped.
    let linked_by_keyword: HashSet<String> =
        links.iter().map(|link| link.target.to_string()).collect();
    for word in [title, branch]
        .iter()
        .flat_map(|text| BARE_KEY.find_iter(text))
    {
        let found = key_candidates(word.as_str())
            .filter_map(|text| key(text, None))
            .find_map(locate)
            .filter(|(target, service)| {
                *service != forge && !linked_by_keyword.contains(&target.to_string())
            });
        links.extend(found.map(|(target, service)| Link {
            target,
            closes: service == Service::Linear,
            is_in_description: false,
        }));
    }
    links.retain(|link| link.is_in_description || !unlinked.contains(&link.target.to_string()));
    without_repeats(links)
}

impl PullTexts<'_> {
    /// The service whose keywords the forge uses.
    fn forge(&self) -> Service {
        match self.dialect.issue_syntax {
            IssueSyntax::GitHub => Service::GitHub,
            IssueSyntax::GitLab => Service::GitLab,
        }
    }

    /// Whether `name` is the pull request's project. On GitLab, the group can be left out.
    fn is_project(&self, name: &str) -> bool {
        let short = self.project.rsplit('/').next().unwrap_or_default();
        name.eq_ignore_ascii_case(self.project)
            || self.forge() == Service::GitLab && name.eq_ignore_ascii_case(short)
    }
}

/// The word, and what follows each underscore in it. An underscore is part of a key, or separates it from other words.
fn key_candidates(word: &str) -> impl Iterator<Item = &str> {
    let after_underscores = word.match_indices('_').map(|(at, _)| &word[at + 1..]);
    std::iter::once(word).chain(after_underscores)
}

/// Merges repeated links. The result closes the issue if any of them does.
fn without_repeats(links: Vec<Link>) -> Vec<Link> {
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

/// The visible text without code, with each Markdown link replaced by its address.
fn prose(markdown: &str) -> String {
    let mut prose = String::new();
    let mut in_code = false;
    let mut link = None;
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
                let text_has_keyword = |start: usize| {
                    keywords::split(&prose[start..]).is_some_and(|(before, _, after)| {
                        before.is_empty() && (after.is_empty() || REFERENCE.is_match(after))
                    })
                };
                if let Some((start, address)) =
                    link.take().filter(|(start, _)| !text_has_keyword(*start))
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

/// Each reference with the keyword before it: on its line, or above its list.
fn after_keywords(mut rest: &str) -> Vec<(&'static Keywords, &str)> {
    let mut found = Vec::new();
    while let Some((_, keywords, after)) = keywords::split(rest) {
        rest = after;
        let with_keywords = |reference| (keywords, reference);
        if !rest.trim_start().starts_with(ITEM) {
            found.extend(take_references(&mut rest).into_iter().map(with_keywords));
            continue;
        }
        while let Some(mut item) = rest
            .trim_start()
            .strip_prefix(ITEM)
            .filter(|item| REFERENCE.is_match(item))
        {
            found.extend(take_references(&mut item).into_iter().map(with_keywords));
            let (remark, after) = item.split_at(item.find(['\n', ITEM]).unwrap_or(item.len()));
            // A remark holds no list, so this goes only one level deep.
            found.extend(after_keywords(remark));
            rest = after;
        }
    }
    found
}

fn take_references<'a>(rest: &mut &'a str) -> Vec<&'a str> {
    let mut references = Vec::new();
    while let Some(reference) = REFERENCE.find(rest) {
        references.push(reference.as_str().trim_end_matches(['.', '!', ':']));
        *rest = &rest[reference.end()..];
        *rest = &rest[SEPARATOR.find(rest).map_or(0, |separator| separator.end())..];
    }
    references
}

fn target(reference: &str, pull: &PullTexts) -> Option<Target> {
    if reference.contains("://") {
        let url = Url::parse(reference).ok()?;
        return own_issue(&url, pull.url)
            .map(Target::Number)
            .or_else(|| key_in(url));
    }
    match reference.split_once('#') {
        Some((repo, number)) if repo.is_empty() || pull.is_project(repo) => {
            number.parse().ok().map(Target::Number)
        }
        Some(_) => None,
        None => key(reference, None),
    }
}

/// The issue number, if `url` is an issue in the same repository as `pull_url`, which is `REPO/pull/7` or
/// `REPO/-/merge_requests/7`.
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

/// The key in an issue's address: `…/issue/ENG-12/title` in Linear, or `…/browse/PROJ-4` in Jira.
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

    const GITHUB: &str = "https://forge.test/acme/shop/pull/7";
    const GITLAB: &str = "https://forge.test/acme/shop/-/merge_requests/7";

    fn linked(description: &str) -> String {
        linked_on(GITHUB, "", "", description)
    }

    /// Linear has the team `ENG`, and Jira the projects `PROJ` and `MY_PROJ`. A closing link ends in `!`.
    fn linked_on(url: &str, title: &str, branch: &str, description: &str) -> String {
        let pull = PullTexts {
            title,
            description,
            branch,
            project: "acme/shop",
            url,
            dialect: if url == GITLAB {
                Dialect::GITLAB
            } else {
                Dialect::GITHUB
            },
        };
        let links = find(&pull, |project, _| match project {
            "ENG" => Some(Service::Linear),
            "PROJ" | "MY_PROJ" => Some(Service::Jira),
            _ => None,
        });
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
    #[case(
        "Closes:\n- #1 (implements paging)\n- #2, refs #3\n- #4",
        "#1! #2! #3 #4!"
    )]
    #[case(
        "Fixes [Complete the form](https://forge.test/acme/shop/issues/1). [Fixes #2](https://other.test)",
        "#1! #2!"
    )]
    fn links_are_found(#[case] description: &str, #[case] expected: &str) {
        assert_eq!(linked(description), expected);
    }

    #[rstest]
    #[case(
        "Implements #1, closing: #2. Fixing issues #3 and #4",
        "",
        "#1! #2! #3! #4!"
    )]
    #[case("Closes GL-1, shop#2, other#3", "", "#1! #2!")]
    #[case("Resolving PROJ-1, ENG-2", "ENG-2!", "PROJ-1! ENG-2!")]
    #[case("Completes #1, PROJ-2, ENG-3", "ENG-3!", "ENG-3!")]
    #[case("Linear issue: ENG-1", "ENG-1!", "ENG-1!")]
    #[case(
        "Contributes to ENG-1, #2. Related to ENG-3",
        "ENG-1 ENG-3",
        "ENG-1 ENG-3"
    )]
    #[case("See ENG-1 and PROJ-2", "", "")]
    fn each_service_has_its_own_keywords(
        #[case] description: &str,
        #[case] on_github: &str,
        #[case] on_gitlab: &str,
    ) {
        assert_eq!(linked_on(GITHUB, "", "", description), on_github);
        assert_eq!(linked_on(GITLAB, "", "", description), on_gitlab);
    }

    #[rstest]
    #[case(
        "feat(ENG-1): PROJ-2",
        "ada/eng-3-paging",
        "Refs #4",
        "#4 ENG-1! PROJ-2 ENG-3!"
    )]
    #[case("", "fix_proj-1_PROJ-2/x_my_proj-3", "", "PROJ-1 PROJ-2 MY_PROJ-3")]
    #[case("Fixes PROJ-1, part of ENG-2", "eng-2", "", "PROJ-1! ENG-2")]
    #[case("ENG-1: paging", "eng-1", "Part of ENG-1", "ENG-1")]
    #[case("Fix ENG-1", "proj-2", "Ignore ENG-1, PROJ-2", "")]
    #[case("", "eng-1", "Fixes ENG-1. Skip ENG-1", "ENG-1!")]
    #[case("UTF-8, GL-1, #2, xENG-1, 2ENG-1", "eng-1.2/eng-1a/eng-0", "", "")]
    #[case("ENG-99999999999999999999999", "", "", "")]
    #[case("Revert \"Fix ENG-1\"", "revert-6-eng-1", "Refs #2", "#2")]
    fn a_title_and_a_branch_name_link_a_trackers_issues(
        #[values(GITHUB, GITLAB)] url: &str,
        #[case] title: &str,
        #[case] branch: &str,
        #[case] description: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(linked_on(url, title, branch, description), expected);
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
    fn hidden_foreign_or_malformed_references_are_not_links(#[case] description: &str) {
        assert_eq!(linked(description), "");
    }

    #[test]
    fn exactly_the_visible_links_are_found_however_they_are_written() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut blocks = Vec::new();
            let mut expected = Vec::new();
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
