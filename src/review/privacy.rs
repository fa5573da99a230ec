//! Keeps a private tracker's words off a public pull request.

use itertools::Itertools;

use crate::{
    digest::digest,
    findings::{Finding, Status},
    state::{DiscardReason, Review},
    tracker::LinkedIssue,
};

/// Shorter lines are too likely to be in the code as well.
const SHORTEST_QUOTE: usize = 16;

/// Criteria are named by number, and sentences that a model copied are taken out. It cannot catch a paraphrase.
pub fn unquote(review: &mut Review, issues: &[LinkedIssue]) {
    for issue in issues.iter().filter(|issue| issue.private) {
        let criteria = review
            .criteria
            .iter_mut()
            .filter(|criterion| criterion.issue == issue.reference);
        for (index, criterion) in criteria.enumerate() {
            criterion.digest = digest([&criterion.text]);
            criterion.text = format!("Criterion {}", index + 1);
            criterion.explanation.clear();
        }
        for passage in passages(issue) {
            let stand_in = format!("(text of {})", issue.reference);
            let take_out = |text: &mut String| *text = text.replace(passage, &stand_in);
            for discarded in &mut review.discarded {
                if let DiscardReason::Rejected(why) = &mut discarded.reason {
                    take_out(why);
                }
                take_out(&mut discarded.claim.quote);
            }
            for finding in &mut review.findings {
                match &mut finding.status {
                    Status::Withdrawn(why) => take_out(why),
                    // This quote need not be code.
                    Status::Unlocated => take_out(&mut finding.quote),
                    _ => {}
                }
            }
            let discarded = review
                .discarded
                .iter_mut()
                .map(|discarded| &mut discarded.claim);
            for Finding {
                description,
                remediation,
                replacement,
                ..
            } in review.findings.iter_mut().chain(discarded)
            {
                remediation
                    .iter_mut()
                    .chain([description])
                    .for_each(take_out);
                replacement.take_if(|code| code.contains(passage));
            }
            (review.agents.iter_mut().map(|agent| &mut agent.why))
                .chain(
                    review
                        .label_actions
                        .iter_mut()
                        .map(|labels| &mut labels.reason),
                )
                .chain(
                    review
                        .criteria
                        .iter_mut()
                        .map(|criterion| &mut criterion.explanation),
                )
                .chain(&mut review.triage.claims)
                .for_each(take_out);
        }
    }
}

/// Each line, and then each of its sentences.
fn passages(issue: &LinkedIssue) -> impl Iterator<Item = &str> {
    let lines = issue
        .criteria
        .iter()
        .map(String::as_str)
        .chain(issue.body.lines())
        .chain([issue.title.as_str()]);
    (lines.flat_map(|line| [line].into_iter().chain(line.split(". "))))
        .map(|passage| passage.trim_matches(|letter: char| !letter.is_alphanumeric()))
        .filter(|passage| passage.len() >= SHORTEST_QUOTE)
        .dedup()
}
