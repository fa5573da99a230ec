//! The parts of a finding that the sticky comment and its thread share, as Markdown.

use itertools::Itertools;

use super::{
    blocks::{after, folded},
    effect::Effect,
    inert::{self, code},
    summary,
    title::is_usable,
};
use crate::findings::{Finding, NO_FILE};

const WHY_CHARS: usize = 1500;

/// Returns the finding's bold first line: whether it blocks, and its title.
pub fn lead(effect: Effect, title: Option<&str>) -> String {
    match title {
        Some(title) => format!("**{effect}: {}**", inert::title(title)),
        None => format!("**{effect}**"),
    }
}

pub fn id(finding: &Finding) -> String {
    code(&inert::word(&finding.id))
}

pub fn place(finding: &Finding) -> Option<String> {
    (finding.file != NO_FILE).then(|| code(&finding.place()))
}

/// Returns the finding's last line: its id, the items in `more`, and its tags.
pub fn byline(finding: &Finding, more: impl IntoIterator<Item = String>) -> String {
    let id = (!finding.id.is_empty()).then(|| format!("ID {}", id(finding)));
    id.into_iter()
        .chain(more)
        .chain(summary::tags(finding))
        .join(" · ")
}

/// Returns the scenario and the evidence with their labels, as unescaped text.
pub fn reasons(finding: &Finding) -> impl Iterator<Item = (&'static str, &str)> {
    let reasons = [
        ("Scenario", finding.scenario.trim()),
        ("Evidence", finding.evidence.trim()),
    ];
    reasons
        .into_iter()
        .filter(|(_, text)| is_usable(text) && *text != finding.description.trim())
}

/// Returns the folded "Why" block with the scenario and the evidence.
pub fn why(finding: &Finding) -> Option<String> {
    let paragraph = |(label, text)| after(&format!("**{label}:**"), &inert::prose(text, WHY_CHARS));
    folded("Why", &reasons(finding).map(paragraph).join("\n\n"))
}
