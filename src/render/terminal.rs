//! Findings on their source lines, as a compiler shows them. The styles are ANSI, for anstream to strip.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::{
    inert::{self, one_line},
    summary,
};
use crate::{
    change::Change,
    record::{Action, Criterion, Finding, NO_FILE, Review, Severity},
};

const CONTEXT_LINES: u32 = 2;
const SOURCE_CHARS: usize = 400;

pub fn terminal(review: &Review, change: Option<&Change>) -> String {
    let mut blocks = summary::by_gravity(&review.findings)
        .into_iter()
        .map(|it| diagnostic(it, change))
        .collect_vec();
    blocks.push(review.criteria.iter().map(criterion).join("\n"));
    blocks.push(
        [verdict(review)]
            .into_iter()
            .chain(account(review).iter().map(|line| indented(line)))
            .join("\n"),
    );
    blocks.iter().filter(|block| !block.is_empty()).join("\n\n") + "\n"
}

/// For the commit hook. A pull request's verdict and its account of files would be noise on every commit.
pub fn before_commit(review: &Review, change: &Change) -> String {
    let found = match review.findings.len() {
        0 => "no findings".to_owned(),
        number => summary::count(number, "finding"),
    };
    let unread = if summary::no_model_read(review) {
        " No model read this change."
    } else {
        ""
    };
    let gaps = review
        .gaps
        .iter()
        .map(|gap| format!("Incomplete: {}", gap.message));
    let remarks = gaps
        .chain(review.notes.iter().cloned())
        .chain(summary::spending(&review.usage));
    let ending = [format!("fs-review: {found}.{unread}")]
        .into_iter()
        .chain(remarks.map(|line| indented(&line)))
        .join("\n");
    let findings = summary::by_gravity(&review.findings)
        .into_iter()
        .map(|finding| diagnostic(finding, Some(change)));
    findings.chain([ending]).join("\n\n")
}

fn indented(text: &str) -> String {
    inert::terminal(text)
        .lines()
        .map(|line| format!("  {line}"))
        .join("\n")
}

fn diagnostic(finding: &Finding, change: Option<&Change>) -> String {
    let level = match finding.severity {
        _ if finding.blocking => Level::ERROR,
        Severity::Critical | Severity::High | Severity::Medium => Level::WARNING,
        Severity::Low | Severity::Info => Level::INFO,
    };
    let title = level
        .with_name(finding.severity.to_string())
        .primary_title(inert::terminal(finding.description.trim()));
    let mut group = Group::with_title(title.id(inert::word(&finding.category)));
    let quote = source(&finding.quote);
    let line = finding.line.filter(|_| !quote.trim().is_empty());
    if let Some(line) = line {
        group = group.element(excerpt(finding, &quote, line, change));
    } else if finding.file != NO_FILE {
        group = group.element(Origin::path(one_line(&finding.place())));
    }
    if let Some(remediation) = finding
        .remediation
        .as_deref()
        .filter(|text| !text.trim().is_empty())
    {
        group = group.element(Level::HELP.message(inert::terminal(remediation.trim())));
    }
    let id = (!finding.id.is_empty()).then(|| inert::word(&finding.id));
    let byline = id.into_iter().chain(summary::traits(finding)).join(", ");
    let mut groups =
        vec![group.elements((!byline.is_empty()).then(|| Level::NOTE.message(byline)))];
    if let (Some(line), Some(replacement)) = (line, finding.replacement.as_deref().map(source)) {
        let patched = Snippet::source(&quote)
            .line_start(line as usize)
            .patch(Patch::new(0..quote.len(), replacement));
        groups.push(
            Level::HELP
                .secondary_title("suggested change")
                .element(patched),
        );
    }
    Renderer::styled().render(&groups)
}

fn source(text: &str) -> String {
    inert::plain(text)
        .lines()
        .map(|line| inert::without_log_commands(&inert::clip(line, SOURCE_CHARS)))
        .join("\n")
}

/// The quote, between the lines that the diff shows around it.
fn excerpt(
    finding: &Finding,
    quote: &str,
    line: u32,
    change: Option<&Change>,
) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
    let file = change
        .and_then(|change| change.file(&finding.file))
        .filter(|_| !finding.removed);
    let text_at = |number: u32| {
        let line = file?
            .hunks
            .iter()
            .flat_map(|hunk| hunk.new_side())
            .find(|line| line.new == number)?;
        Some(source(&line.text))
    };
    let next = line.saturating_add(u32::try_from(quote.lines().count()).unwrap_or(u32::MAX));
    let above = (line.saturating_sub(CONTEXT_LINES)..line)
        .rev()
        .map_while(text_at)
        .collect_vec();
    let below = (next..next.saturating_add(CONTEXT_LINES))
        .map_while(text_at)
        .map(|text| format!("\n{text}"))
        .join("");
    let before = above.iter().rev().map(|text| format!("{text}\n")).join("");
    let start = before.len() + quote.len() - quote.trim_start().len();
    Snippet::source(format!("{before}{quote}{below}"))
        .path(one_line(&finding.file))
        .line_start(line as usize - above.len())
        .fold(false)
        .annotation(AnnotationKind::Primary.span(start..before.len() + quote.trim_end().len()))
}

fn criterion(criterion: &Criterion) -> String {
    let place = criterion
        .place
        .as_deref()
        .map(|place| format!(" ({place})"))
        .unwrap_or_default();
    let judgement = summary::judgement(criterion.judgement);
    one_line(&format!(
        "{judgement}: {} {}{place}",
        criterion.issue, criterion.text
    ))
}

fn verdict(review: &Review) -> String {
    let colour = match review.action {
        _ if review.skipped.is_some() => AnsiColor::Blue,
        Action::Approve => AnsiColor::Green,
        Action::Comment => AnsiColor::Yellow,
        Action::Failure | Action::RequestChanges | Action::Reject => AnsiColor::Red,
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let verdict = summary::verdict(review, false);
    format!(
        "{style}{}{style:#}: {}.",
        verdict.title,
        one_line(&verdict.why)
    )
}

fn account(review: &Review) -> Vec<String> {
    let mut lines = review
        .gaps
        .iter()
        .map(|gap| format!("Incomplete: {}", gap.message))
        .collect_vec();
    if review.skipped.is_none() && summary::no_model_read(review) {
        lines.push("No model read this change.".to_owned());
    }
    lines.extend(summary::agents(review));
    lines.extend(summary::files_read(review));
    lines.extend(summary::files_not_read(review, one_line, one_line));
    lines.extend(
        review
            .fixed
            .iter()
            .map(|finding| format!("Fixed: {}", one_line(&finding.place()))),
    );
    lines.extend(summary::withheld(review));
    lines.extend(summary::ci(review, one_line));
    lines.extend(
        review
            .context
            .problems
            .iter()
            .map(|it| format!("{}: {}", it.source, it.problem)),
    );
    lines.extend(review.notes.iter().cloned());
    lines.extend(summary::spending(&review.usage));
    lines
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;
    use crate::render::testing::{assert_no_commands, change, hostile_review, review};

    #[test]
    fn findings_are_shown_on_their_lines() {
        insta::assert_snapshot!(strip_str(&terminal(&review(), Some(&change()))).to_string());
    }

    #[test]
    fn only_our_own_colours_reach_the_terminal() {
        let (mut random, colour) = (
            fastrand::Rng::with_seed(5),
            regex::Regex::new("\x1b\\[[0-9;]*m").unwrap(),
        );
        for _ in 0..300 {
            assert_no_commands(
                &colour.replace_all(&terminal(&hostile_review(&mut random), None), ""),
            );
        }
    }
}
