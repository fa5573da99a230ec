//! Renders a review for a terminal, with findings shown like compiler errors.
//!
//! anstream strips the ANSI styles where they are not wanted.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::{
    approval::approval_note,
    finding_parts::reasons,
    headline::Headline,
    inert::{self, one_line},
    suggested_change::suggested_change,
    summary,
    title::{heading, is_usable, title},
};
use crate::{
    change::Change,
    findings::{Finding, NO_FILE},
    policy::{Conclusion, Report},
    record::{Criterion, Outcome, Severity},
};

const CONTEXT_LINES: u32 = 2;
const SOURCE_CHARS: usize = 400;

pub fn terminal(report: &Report, change: Option<&Change>) -> String {
    let mut blocks = Vec::from_iter(change_summary(report));
    blocks.extend(diagnostics(report, change));
    blocks.push(report.review.criteria.iter().map(criterion).join("\n"));
    blocks.push(
        [verdict(report)]
            .into_iter()
            .chain(details(report).iter().map(|line| indented(line)))
            .join("\n"),
    );
    blocks.iter().filter(|block| !block.is_empty()).join("\n\n") + "\n"
}

/// Renders a review for the commit hook. It omits the verdict and the list of files, which would be noise there.
pub fn before_commit(report: &Report, change: &Change) -> String {
    let review = &report.review;
    let found = match report.verdict.shown.len() {
        0 => "no findings".to_owned(),
        number => summary::count(number, "finding"),
    };
    let unread = if summary::no_model_read(review) {
        format!(" {}", summary::NO_MODEL_READ)
    } else {
        String::new()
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
    diagnostics(report, Some(change))
        .into_iter()
        .chain([ending])
        .join("\n\n")
}

/// Renders a finding from an earlier review, with the URL of its comment.
pub fn listed_finding(finding: &Finding, blocking: bool, url: Option<&str>) -> String {
    let mut shown = Finding {
        carried: false,
        ..finding.clone()
    };
    let mut notes = Vec::from_iter(url.map(one_line));
    if std::mem::take(&mut shown.tracking.quote_gone) {
        shown.quote.clear();
        notes.push("Its code has changed since the review.".to_owned());
    }
    let notes = notes.iter().map(|note| indented(note));
    [diagnostic(&shown, blocking, None)]
        .into_iter()
        .chain(notes)
        .join("\n")
}

fn change_summary(report: &Report) -> Option<String> {
    let summary = summary::change_summary(&report.review)?;
    let places = summary.read_first.iter().map(|place| {
        let line = format!("Read first: {} {}", summary::key_place(place), place.why);
        format!("\n  {}", one_line(&line))
    });
    Some(format!(
        "Summary: {}{}",
        one_line(&summary.text),
        places.format("")
    ))
}

fn diagnostics(report: &Report, change: Option<&Change>) -> Vec<String> {
    let findings = summary::by_severity(&report.verdict).into_iter();
    findings
        .map(|finding| diagnostic(finding, report.verdict.blocks(finding), change))
        .collect()
}

/// Returns a finding's id, place and title, on one line.
pub fn name_of(finding: &Finding) -> String {
    one_line(&format!(
        "{} {} {}",
        finding.id,
        finding.place(),
        title(finding)
    ))
}

fn indented(text: &str) -> String {
    inert::terminal(text)
        .lines()
        .map(|line| format!("  {line}"))
        .join("\n")
}

fn diagnostic(finding: &Finding, blocking: bool, change: Option<&Change>) -> String {
    let level = match finding.severity {
        _ if blocking => Level::ERROR,
        Severity::Critical | Severity::High | Severity::Medium => Level::WARNING,
        Severity::Low | Severity::Info => Level::INFO,
    };
    let description = inert::terminal(finding.description.trim());
    // A title that was cut from the description would only repeat it.
    let heading = heading(finding).filter(|_| is_usable(&finding.title));
    let title = level
        .with_name(finding.severity.to_string())
        .primary_title(heading.as_deref().map_or(description.clone(), one_line));
    let mut group = Group::with_title(title.id(inert::word(&finding.category)));
    let quote = source(&finding.quote);
    let line = finding.line.filter(|_| !quote.trim().is_empty());
    if let Some(line) = line {
        group = group.element(excerpt(finding, &quote, line, change));
    } else if finding.file != NO_FILE {
        group = group.element(Origin::path(one_line(&finding.place())));
    }
    group = group.elements(heading.map(|_| Level::NOTE.with_name("problem").message(description)));
    for (label, text) in reasons(finding) {
        let level = Level::NOTE.with_name(label.to_lowercase());
        group = group.element(level.message(inert::terminal(text)));
    }
    if let Some(remediation) = finding
        .remediation
        .as_deref()
        .filter(|text| !text.trim().is_empty())
    {
        group = group.element(Level::HELP.message(inert::terminal(remediation.trim())));
    }
    let id = (!finding.id.is_empty()).then(|| format!("ID {}", inert::word(&finding.id)));
    let byline = id
        .into_iter()
        .chain(blocking.then(|| "blocking".to_owned()))
        .chain(finding.carried.then(|| "still open".to_owned()))
        .chain(summary::tags(finding))
        .join(", ");
    group = group.elements((!byline.is_empty()).then(|| Level::NOTE.message(byline)));
    let suggestion = line
        .zip(finding.replacement.as_deref())
        .and_then(|(line, replacement)| suggested_change(&finding.quote, replacement, line));
    [Renderer::styled().render(&[group])]
        .into_iter()
        .chain(suggestion)
        .join("\n")
}

fn source(text: &str) -> String {
    inert::plain(text)
        .lines()
        .map(|line| inert::escape_log_commands(&inert::clip(line, SOURCE_CHARS)))
        .join("\n")
}

/// Returns the quoted code, with the lines that the diff shows around it.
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

fn verdict(report: &Report) -> String {
    let colour = match report.verdict.conclusion {
        Conclusion::Skipped => AnsiColor::Blue,
        Conclusion::Approved | Conclusion::Passed | Conclusion::NothingToReview => AnsiColor::Green,
        Conclusion::NeedsPerson | Conclusion::OutOfDate => AnsiColor::Yellow,
        Conclusion::Incomplete | Conclusion::ChangesRequested | Conclusion::Rejected => {
            AnsiColor::Red
        }
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let headline = Headline::of(report);
    format!(
        "{style}{}{style:#}: {}.",
        headline.title,
        one_line(&headline.why)
    )
}

fn details(report: &Report) -> Vec<String> {
    let review = &report.review;
    let mut lines = Vec::from_iter(approval_note(&report.verdict, one_line));
    lines.extend(
        report
            .verdict
            .gaps()
            .map(|gap| format!("Incomplete: {}", gap.message)),
    );
    if summary::no_model_read(review) {
        lines.push(summary::NO_MODEL_READ.to_owned());
    }
    lines.extend(summary::agents(review));
    lines.extend(summary::files_read(review));
    let outcomes = [Outcome::Missed, Outcome::Unread, Outcome::Skipped];
    lines.extend(summary::files_not_read(
        review, &outcomes, one_line, one_line,
    ));
    lines.extend(
        review
            .fixed()
            .map(|finding| format!("Fixed: {}", name_of(finding))),
    );
    lines.extend(summary::withheld(report));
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
    use crate::render::testing::{
        assert_no_commands, change, explained_report, hostile_review, report, review,
    };

    #[test]
    fn findings_are_shown_on_their_lines() {
        insta::assert_snapshot!(
            strip_str(&terminal(&report(review()), Some(&change()))).to_string()
        );
    }

    #[test]
    fn a_summary_a_title_and_its_reasons_are_shown() {
        let text = terminal(&explained_report(), Some(&change()));
        insta::assert_snapshot!(strip_str(&text).to_string());
    }

    #[test]
    fn only_our_own_colours_reach_the_terminal() {
        let mut random = fastrand::Rng::with_seed(5);
        let colour = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
        for _ in 0..300 {
            assert_no_commands(
                &colour.replace_all(&terminal(&report(hostile_review(&mut random)), None), ""),
            );
        }
    }
}
