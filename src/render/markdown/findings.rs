//! Lists the open findings. The headings and the main line of each item keep fullsend's format.

use itertools::Itertools;

use crate::{
    findings::Finding,
    policy::Report,
    render::{
        audience::Audience,
        blocks::{LINE_BREAK, after, section},
        effect::Effect,
        finding_parts::{byline, lead, place, why},
        fit::{Detail, SizeLimits},
        inert,
        links::link,
        summary::{self, count},
        title::heading,
    },
};

pub fn findings(report: &Report, audience: Audience, limits: SizeLimits) -> Option<String> {
    let verdict = &report.verdict;
    let carried = verdict
        .shown
        .iter()
        .filter(|finding| finding.carried)
        .count();
    let fixed = report.review.fixed().count();
    let is_rereview = carried > 0 || fixed > 0;
    let mut blocks = Vec::new();
    if is_rereview && !verdict.shown.is_empty() {
        blocks.push(format!(
            "{} new, {carried} still open, {fixed} fixed.",
            verdict.shown.len() - carried
        ));
    }
    let mut listed = summary::by_severity(verdict);
    if listed.len() > limits.items {
        listed.sort_by_key(|finding| !verdict.blocks(finding));
        listed.truncate(limits.items);
        listed.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    }
    let left_out = verdict.shown.len() - listed.len();
    let mut blocking = 0;
    let also_blocking = listed
        .extract_if(.., |finding| {
            blocking += usize::from(verdict.blocks(finding));
            verdict.blocks(finding) && blocking > verdict.listed_first
        })
        .collect_vec();
    let items = |findings: &[&Finding]| {
        findings
            .iter()
            .map(|finding| {
                let age = if finding.carried { "still open" } else { "new" };
                let age = is_rereview.then(|| age.to_owned());
                let notes = links(finding, audience, limits).into_iter().chain(age);
                item(
                    finding,
                    Effect::of(finding, verdict),
                    byline(finding, notes),
                    limits,
                )
            })
            .join("\n\n")
    };
    for group in listed.chunk_by(|one, next| one.severity == next.severity) {
        blocks.push(format!("#### {:?}\n\n{}", group[0].severity, items(group)));
    }
    if !also_blocking.is_empty() {
        blocks.push(format!("#### Also blocking\n\n{}", items(&also_blocking)));
    }
    if left_out > 0 {
        blocks.push(format!(
            "No room here for {}. The result file lists them all.",
            count(left_out, "more finding")
        ));
    }
    section("Findings", &blocks.join("\n\n"))
}

fn links(finding: &Finding, audience: Audience, limits: SizeLimits) -> Vec<String> {
    let Some(pull) = audience.pull().filter(|_| limits.detail > Detail::Bare) else {
        return Vec::new();
    };
    let code = pull.links.code(finding).and_then(|url| link("Code", &url));
    let thread = pull.links.thread(finding);
    let thread = thread.and_then(|url| link("Thread", url));
    code.into_iter().chain(thread).collect()
}

/// Returns one finding as a list item.
fn item(finding: &Finding, effect: Effect, byline: String, limits: SizeLimits) -> String {
    let title = heading(finding).filter(|_| limits.detail > Detail::Bare);
    let lead = lead(effect, title.as_deref());
    let gap = if title.is_some() { LINE_BREAK } else { " · " };
    let main_text = main_text(finding, limits.chars);
    let why = why(finding).filter(|_| limits.detail == Detail::Full);
    let why = why.map(|why| format!("\n{why}")).unwrap_or_default();
    let text = format!("{lead}{gap}{main_text}{LINE_BREAK}{byline}{why}");
    let indent = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("  {line}")
        }
    };
    format!("- {}", text.lines().map(indent).join("\n").trim())
}

/// Returns the part of an item that is in fullsend's format: category, place, description and remediation.
fn main_text(finding: &Finding, chars: usize) -> String {
    let shorten = |text: &str| inert::clip(inert::plain(text).trim(), chars).into_owned();
    let remediation = finding.remediation.as_deref().map(shorten);
    let remediation = remediation
        .filter(|text| !text.is_empty())
        .map(|text| after("Remediation:", &text));
    let text = [shorten(&finding.description)]
        .into_iter()
        .chain(remediation)
        .join("\n");
    let category = format!("**[{}]**", inert::word(&finding.category));
    let lead = [category].into_iter().chain(place(finding)).join(" ");
    after(&format!("{lead} —"), &inert::markdown(&text))
}
