//! Keeps a private tracker's words off a public pull request.

use crate::{record::Review, tracker::LinkedIssue};

/// Shorter lines are too likely to be in the code as well.
const SHORTEST_QUOTE: usize = 16;

/// Criteria are named by number, and lines that a model copied are taken out. It cannot catch a paraphrase.
pub fn unquote(review: &mut Review, issues: &[LinkedIssue]) {
    for issue in issues.iter().filter(|issue| issue.private) {
        let criteria = review.criteria.iter_mut().filter(|criterion| criterion.issue == issue.reference);
        for (index, criterion) in criteria.enumerate() {
            criterion.text = format!("Criterion {}", index + 1);
            criterion.explanation.clear();
        }
        let lines = issue.criteria.iter().map(String::as_str).chain(issue.body.lines()).chain([issue.title.as_str()]);
        let lines = lines.map(|line| line.trim_matches(|letter: char| !letter.is_alphanumeric()));
        let withheld = review.withheld.iter_mut().map(|withheld| &mut withheld.finding);
        let findings = review.findings.iter_mut().chain(withheld);
        let mut texts: Vec<&mut String> = findings
            .flat_map(|finding| finding.remediation.iter_mut().chain([&mut finding.description]))
            .chain(review.agents.iter_mut().map(|agent| &mut agent.why))
            .chain(review.label_actions.iter_mut().map(|labels| &mut labels.reason))
            .chain(&mut review.triage.claims)
            .collect();
        for line in lines.filter(|line| line.len() >= SHORTEST_QUOTE) {
            texts.iter_mut().for_each(|text| **text = text.replace(line, &format!("(text of {})", issue.reference)));
        }
    }
}
