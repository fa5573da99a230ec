//! Converts Jira's headings, lists, tables and code blocks to Markdown. Inline markup is readable, so it is kept.

use itertools::Itertools as _;

/// Whether text from another tracker looks as if it was pasted from Jira.
pub fn is_jira(text: &str) -> bool {
    text.lines().any(|line| heading(line).is_some())
        && !text.lines().any(|line| line.starts_with("```"))
}

pub fn to_markdown(text: &str) -> String {
    let mut closer: Option<&str> = None;
    let convert = |line: &str| match closer {
        Some(tag) => match line.split_once(tag) {
            Some((code, after)) => {
                closer = None;
                [code, "````", after]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .join("\n")
            }
            None => line.to_owned(),
        },
        None => match opens_code(line) {
            Some((tag, before, code)) => {
                closer = Some(tag);
                [&prose(before), "````", code]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .join("\n")
            }
            None => prose(line),
        },
    };
    text.lines().map(convert).join("\n")
}

/// If the line opens a code block that it does not close: the closing tag, and the text before and after the opening
/// tag.
fn opens_code(line: &str) -> Option<(&'static str, &str, &str)> {
    [("{code", "{code}"), ("{noformat", "{noformat}")]
        .into_iter()
        .find_map(|(opener, closer)| {
            let (before, rest) = line
                .split_once(opener)
                .filter(|(before, _)| !before.ends_with('{'))?;
            let (_, code) = rest
                .split_once('}')
                .filter(|_| rest.starts_with([':', '}']))?;
            (!code.contains(closer)).then_some((closer, before, code))
        })
}

fn prose(line: &str) -> String {
    let text = line.trim();
    if let Some((level, title)) = heading(text) {
        return format!("{} {title}", "#".repeat(level));
    }
    if let Some(options) = text.strip_prefix("{panel") {
        let title = options
            .split_once("title=")
            .and_then(|(_, title)| title.split(['|', '}']).next());
        let after = options.split_once('}').map_or("", |(_, after)| after);
        return format!(
            "{}{after}",
            title
                .map(|title| format!("### {title}\n"))
                .unwrap_or_default()
        );
    }
    // A table's head. A row whose first cell is a heading has single bars too.
    if text.starts_with("||") && !text.replace("||", "").contains('|') {
        return format!("{text}\n|-|");
    }
    match text.split_once([' ', '\u{a0}']) {
        Some((marks, item)) if marks.chars().all(|mark| "*#-".contains(mark)) => {
            format!("{}- {item}", "  ".repeat(marks.len().saturating_sub(1)))
        }
        _ => line.to_owned(),
    }
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let (level, title) = line.strip_prefix('h')?.split_once('.')?;
    Some((
        level.parse().ok().filter(|level| (1..=6).contains(level))?,
        title.trim(),
    ))
}
