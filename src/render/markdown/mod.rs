//! Renders the review as Markdown, for a pull request. It never includes a cost or a duration.

mod agent_prompt;
mod closed;
mod criteria;
mod details;
mod findings;
mod imported;
mod reasons;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub(super) use self::{agent_prompt::agent_prompt, findings::findings};
use super::{
    audience::Audience,
    blocks::{line, list, paragraphs, section},
    disagree,
    fit::SizeLimits,
    headline::Headline,
    inert::{self, code},
    links::link,
    next_step::next_step,
    summary,
};
use crate::{
    findings::Finding,
    policy::{Conclusion, Report},
    record::KeyPlace,
    state::Review,
    store::result_v1,
};

const SUMMARY_CHARS: usize = 1200;
const KEY_PLACES: usize = 5;

/// Renders the whole review.
pub fn markdown(report: &Report, audience: Audience) -> String {
    markdown_within(report, audience, SizeLimits::UNLIMITED)
}

/// Returns the content of the result file, with the Markdown as its `body`.
pub fn result(report: &Report, audience: Audience) -> result_v1::Review {
    result_v1::Review::of_report(report, markdown(report, audience))
}

/// Renders the review, shortened to the limits.
pub(super) fn markdown_within(report: &Report, audience: Audience, limits: SizeLimits) -> String {
    let Report {
        review, verdict, ..
    } = report;
    let ways_to_disagree = audience
        .pull()
        .map(|pull| list(disagree::in_sticky(verdict, pull)));
    let body = paragraphs([
        looks_good(report),
        summary::change_summary(review).map(|it| {
            format!(
                "**Summary:** {}",
                inert::line(&it.text, SUMMARY_CHARS.min(limits.chars))
            )
        }),
        findings(report, audience, limits),
        ways_to_disagree.and_then(|ways| section("If you disagree", &ways)),
        criteria::criteria(&review.criteria, limits),
        reasons::not_checked(report, audience),
        Some(closed::closed(review, audience)),
        read_first(review, audience),
        footer(reasons::protected_paths(verdict, limits)),
        footer(labels(review)),
        footer(
            review
                .imported
                .and_then(|_| imported::quoted_text(review, limits)),
        ),
        footer(fix_agent(report, audience)),
        details::details(report, audience),
    ]);
    paragraphs([
        Some(first_line(report, audience)),
        Some(reasons::explanation(report, audience)),
        (!body.is_empty()).then(|| format!("## Review\n\n{body}")),
    ]) + "\n"
}

/// Returns the comment's heading, which names fs-review, gives the verdict, and says who must do what next.
///
/// The model that answers questions is also shown this line.
pub fn first_line(report: &Report, audience: Audience) -> String {
    let Headline { mut title, why } = Headline::of(report);
    let verdict = &report.verdict;
    let steps = match audience {
        Audience::Forge(pull) => {
            if pull.approval_refused && verdict.conclusion == Conclusion::Approved {
                title = "Passed";
            }
            next_step(report, pull, code)
        }
        Audience::Local => {
            Vec::from_iter(verdict.advisory.then(|| "This review is advisory.".into()))
        }
    };
    let why = line(why.trim_end_matches('.'));
    let verdict = format!("### fs-review · **{title}:** {why}.");
    [verdict].into_iter().chain(steps).join(" ")
}

/// Returns fullsend's "Looks good to me" for an approved change with no findings, also none that a person closed.
fn looks_good(report: &Report) -> Option<String> {
    let is_closed_by_person = |it: &Finding| it.status.is_closed_by_person();
    let is_clean = report.verdict.conclusion == Conclusion::Approved
        && report.verdict.shown.is_empty()
        && !report.review.findings.iter().any(is_closed_by_person);
    is_clean.then(|| "Looks good to me.".to_owned())
}

fn read_first(review: &Review, audience: Audience) -> Option<String> {
    let item = |place: &KeyPlace| {
        let name = code(&summary::key_place(place));
        let url = audience
            .pull()
            .and_then(|pull| pull.links.place(&place.file, place.line));
        let name = url.and_then(|url| link(&name, &url)).unwrap_or(name);
        match line(&place.why) {
            why if why.is_empty() => name,
            why => format!("{name} — {why}"),
        }
    };
    let places = summary::change_summary(review)?.read_first.iter();
    section(
        "For reviewers: read first",
        &list(places.take(KEY_PLACES).map(item)),
    )
}

fn footer(text: Option<String>) -> Option<String> {
    text.map(|text| format!("---\n\n{text}"))
}

fn labels(review: &Review) -> Option<String> {
    let labels = review
        .label_actions
        .as_ref()
        .filter(|labels| !labels.actions.is_empty())?;
    Some(format!("**Labels:** {}", line(&labels.reason)))
}

/// Offers fullsend's fix agent, where it is installed.
fn fix_agent(report: &Report, audience: Audience) -> Option<String> {
    let verdict = &report.verdict;
    let is_offered = audience.pull()?.has_fullsend
        && verdict.conclusion == Conclusion::ChangesRequested
        && verdict.cleared_by.is_none();
    is_offered.then(|| {
        "**Next steps:** push a fix, or have someone with write permission comment `/fs-fix` to start fullsend's fix agent. \
         `/fs-fix-stop` stops it."
            .to_owned()
    })
}
