//! Decides which text from outside the repository a pull request's readers may see.
//!
//! A model can reword what it reads, so a call whose text is published is never shown private text.

use super::ReviewRequest;
use crate::{context::Intent, digest::digest, record::Criterion, tracker::LinkedIssue};

/// Whether everybody who can read the review may also read the trackers and the other repositories.
pub fn may_quote_other_sources(request: &ReviewRequest) -> bool {
    request.operator.quote_private || request.hosted.is_none_or(|(_, view)| !view.pull.public)
}

/// The intent, in which an issue is marked as private only if this review must keep it so.
pub fn intent(request: &ReviewRequest) -> Intent {
    let mut intent = request.target.intent_for(request.mode);
    for issue in &mut intent.issues {
        issue.private = is_withheld(request, issue);
    }
    intent
}

fn is_withheld(request: &ReviewRequest, issue: &LinkedIssue) -> bool {
    // The forge calls an issue private only if it has other readers than the pull request.
    let is_on_forge = issue.reference.starts_with('#');
    issue.private
        && !request.operator.quote_private
        && (is_on_forge || !may_quote_other_sources(request))
}

/// Names the criteria of private issues by their number alone.
pub fn hide_criteria(request: &ReviewRequest, criteria: &mut [Criterion]) {
    let issues = request.target.intent.issues.iter();
    for issue in issues.filter(|issue| is_withheld(request, issue)) {
        let own = criteria.iter_mut().filter(|it| it.issue == issue.reference);
        for (number, criterion) in (1..).zip(own) {
            criterion.digest = digest([&criterion.text]);
            criterion.text = format!("Criterion {number}");
            criterion.explanation.clear();
        }
    }
}
