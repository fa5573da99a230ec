//! Decides which text from outside the repository may be shown on a pull request.
//!
//! A model can reword what it reads. So if a call's answer is published, that call is never shown private text.

use super::ReviewRequest;
use crate::{context::Intent, digest::digest, record::Criterion, tracker::LinkedIssue};

/// Returns whether the review may quote issue trackers and other repositories. On a public pull request, that needs the
/// operator's permission.
pub fn may_quote_other_sources(request: &ReviewRequest) -> bool {
    request.operator.quote_private || request.hosted.is_none_or(|(_, view)| !view.pull.public)
}

/// Returns the intent, with an issue marked as private only if this review must hide its text.
pub fn intent(request: &ReviewRequest) -> Intent {
    let mut intent = request.target.intent_for(request.mode);
    for issue in &mut intent.issues {
        issue.private = is_withheld(request, issue);
    }
    intent
}

/// Returns whether the issue's text must be kept out of the review.
fn is_withheld(request: &ReviewRequest, issue: &LinkedIssue) -> bool {
    // An issue on the forge is marked private only if some people who can see the pull request cannot see it.
    let is_on_forge = issue.reference.starts_with('#');
    issue.private
        && !request.operator.quote_private
        && (is_on_forge || !may_quote_other_sources(request))
}

/// Replaces the text of each criterion of a private issue with its number, and removes the explanation.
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
