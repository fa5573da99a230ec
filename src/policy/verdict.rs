//! Which findings are shown, which of them block, and the verdict.

use std::{cmp::Reverse, mem};

use itertools::Itertools;

use super::is_own;
use crate::{
    config::Settings,
    record::{
        Action, Category, Dismissal, Finding, GapKind, Label, Outcome, Review, Severity,
        Verification, Withheld, WithheldReason,
    },
};

/// Applies the settings and the dismissals, and sets the verdict. Judging again changes nothing.
pub fn judge(review: &mut Review, settings: &Settings, dismissals: &[Dismissal], draft: bool) {
    filter(review, settings, dismissals);
    let mut room = settings.blocking.max.max(1);
    for finding in &mut review.findings {
        finding.blocking = room > 0 && would_block(finding, settings);
        room -= usize::from(finding.blocking);
    }
    review.complete = review.gaps.is_empty() && review.tally.count(Outcome::Missed) == 0;
    review.action = match if review.imported {
        lowered(review)
    } else {
        action(review, settings)
    } {
        Action::Approve if draft => Action::Comment,
        action => action,
    };
    let first_gap = review.gaps.first().map_or(GapKind::Failure, |gap| gap.kind);
    review.reason = (review.action == Action::Failure).then(|| first_gap.reason().to_owned());
}

fn would_block(finding: &Finding, settings: &Settings) -> bool {
    let categories = &settings.blocking.categories;
    finding.is_grave_issue()
        && matches!(
            finding.verification,
            Verification::Confirmed | Verification::Certain | Verification::Waived
        )
        && (categories.is_empty()
            || is_own(finding)
            || categories.iter().any(|category| finding.is_in(*category)))
}

/// The author cannot dismiss it alone: it blocks, or would once verified, or is a criterion of the work.
pub fn needs_a_second_person(finding: &Finding, settings: &Settings) -> bool {
    is_own(finding)
        || would_block(
            &Finding {
                verification: Verification::Confirmed,
                ..finding.clone()
            },
            settings,
        )
}

/// The others ask for a person's approval, and only that settles them.
pub fn may_be_dismissed(finding: &Finding) -> bool {
    !finding.is_in(Category::ProtectedPath) && !finding.is_in(Category::Exemption)
}

fn filter(review: &mut Review, settings: &Settings, dismissals: &[Dismissal]) {
    let (filtered, unfounded): (Vec<_>, Vec<_>) = mem::take(&mut review.withheld)
        .into_iter()
        .partition(|withheld| withheld.reason.is_filter());
    review.withheld = unfounded;
    let standing = mem::take(&mut review.findings)
        .into_iter()
        .chain(filtered.into_iter().map(|held| held.finding));
    // Among equals, one that already has a thread keeps its place under the comment level.
    let gravest_first = standing.sorted_by_cached_key(|finding| {
        let weight = (
            finding.severity,
            finding.unrepairable,
            finding.label,
            finding.carried,
        );
        (
            Reverse(weight),
            finding.file.clone(),
            finding.line,
            finding.id.clone(),
        )
    });
    let mut remarks = 0;
    for finding in gravest_first {
        let from_rules =
            finding.found_by.iter().any(|finder| finder == "policy") || !may_be_dismissed(&finding);
        let is_remark = finding.label != Label::Issue && !finding.withholds_approval();
        let reason =
            if may_be_dismissed(&finding) && dismissals.iter().any(|it| it.covers(&finding)) {
                WithheldReason::Dismissed
            } else if finding.severity < settings.severity_threshold && !from_rules {
                WithheldReason::BelowThreshold
            } else if is_remark && remarks >= settings.comment_level.cap() {
                WithheldReason::CommentLevel
            } else {
                remarks += usize::from(is_remark);
                review.findings.push(finding);
                continue;
            };
        review.withheld.push(Withheld {
            finding: Finding {
                blocking: false,
                ..finding
            },
            reason,
            detail: String::new(),
        });
    }
}

fn action(review: &Review, settings: &Settings) -> Action {
    let any = |holds: fn(&Finding) -> bool| review.findings.iter().any(holds);
    let hidden_by_threshold = |held: &Withheld| {
        held.reason == WithheldReason::BelowThreshold && would_block(&held.finding, settings)
    };
    // Findings that were not checked against this commit decide nothing about it.
    if !review.complete && (review.tally.total() == 0 || review.has_gap(GapKind::Stale)) {
        Action::Failure
    } else if any(is_beyond_repair) {
        Action::Reject
    } else if any(|finding| finding.blocking) {
        Action::RequestChanges
    } else if !review.complete {
        Action::Failure
    } else if any(Finding::withholds_approval)
        || review.tally.count(Outcome::Unread) > 0
        || review.withheld.iter().any(hidden_by_threshold)
    {
        Action::Comment
    } else {
        Action::Approve
    }
}

fn is_beyond_repair(finding: &Finding) -> bool {
    finding.blocking
        && finding.unrepairable
        && finding.severity == Severity::Critical
        && finding.verification == Verification::Confirmed
}

/// Another reviewer's verdict.
fn lowered(review: &Review) -> Action {
    let protected = |finding: &Finding| finding.is_in(Category::ProtectedPath);
    match review.action {
        _ if !review.complete => Action::Failure,
        Action::RequestChanges | Action::Reject
            if !review.withheld.is_empty() && review.findings.iter().all(protected) =>
        {
            Action::Comment
        }
        Action::Approve if review.findings.iter().any(protected) => Action::Comment,
        action => action,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        change::Status,
        record::{FileCoverage, Gap, Tally},
    };

    fn finding(label: Label, severity: Severity, verification: Verification) -> Finding {
        Finding {
            id: "1".into(),
            category: "logic-error".into(),
            label,
            severity,
            verification,
            ..Finding::default()
        }
    }

    fn bug(severity: Severity) -> Finding {
        finding(Label::Issue, severity, Verification::Confirmed)
    }

    fn review(findings: Vec<Finding>, outcome: Outcome) -> Review {
        let (path, read_by, reason) = Default::default();
        let file = FileCoverage {
            path,
            renamed_from: None,
            change: Status::Added,
            outcome,
            read_by,
            reason,
        };
        Review {
            findings,
            tally: Tally::of(&[file]),
            ..Review::default()
        }
    }

    fn judged(mut review: Review, settings: &Settings, dismissals: &[Dismissal]) -> Review {
        judge(&mut review, settings, dismissals, false);
        let once = review.clone();
        judge(&mut review, settings, dismissals, false);
        assert_eq!(review, once);
        review
    }

    #[rstest]
    #[case(vec![Finding { unrepairable: true, ..bug(Severity::Critical) }], Outcome::Missed, Action::Reject)]
    #[case(vec![Finding { unrepairable: true, ..bug(Severity::High) }], Outcome::Read, Action::RequestChanges)]
    #[case(vec![bug(Severity::Medium)], Outcome::Missed, Action::RequestChanges)]
    #[case(vec![], Outcome::Missed, Action::Failure)]
    #[case(vec![], Outcome::Unread, Action::Comment)]
    #[case(vec![finding(Label::Issue, Severity::High, Verification::Unverified)], Outcome::Read, Action::Comment)]
    #[case(vec![finding(Label::Question, Severity::Medium, Verification::NotNeeded)], Outcome::Read, Action::Comment)]
    #[case(vec![finding(Label::Suggestion, Severity::High, Verification::NotNeeded)], Outcome::Read, Action::Approve)]
    #[case(vec![bug(Severity::Low)], Outcome::Carried, Action::Approve)]
    fn the_first_rule_that_holds_wins(
        #[case] findings: Vec<Finding>,
        #[case] outcome: Outcome,
        #[case] action: Action,
    ) {
        assert_eq!(
            judged(review(findings, outcome), &Settings::default(), &[]).action,
            action
        );
    }

    #[test]
    fn the_threshold_never_turns_a_change_request_into_an_approval_or_hides_a_gap() {
        let settings = Settings {
            severity_threshold: Severity::Critical,
            ..Settings::default()
        };
        let mut blocked = review(vec![bug(Severity::High)], Outcome::Read);
        assert_eq!(
            judged(blocked.clone(), &settings, &[]).action,
            Action::Comment
        );
        blocked
            .gaps
            .push(Gap::new(GapKind::Failure, "An agent failed."));
        assert_eq!(judged(blocked, &settings, &[]).action, Action::Failure);
    }

    #[test]
    fn a_dismissal_does_not_cover_a_graver_finding() {
        let dismissals = [Dismissal {
            finding: bug(Severity::Medium),
            ..Dismissal::default()
        }];
        let action = |severity| {
            judged(
                review(vec![bug(severity)], Outcome::Read),
                &Settings::default(),
                &dismissals,
            )
            .action
        };
        assert_eq!(
            (action(Severity::Medium), action(Severity::High)),
            (Action::Approve, Action::RequestChanges)
        );
    }

    #[test]
    fn the_author_cannot_clear_a_finding_before_it_blocks() {
        let settings = Settings::default();
        assert!(needs_a_second_person(
            &finding(Label::Issue, Severity::High, Verification::Unverified),
            &settings
        ));

        let question = finding(Label::Question, Severity::Medium, Verification::NotNeeded);
        assert!(!needs_a_second_person(&question, &settings));
        let dismissals = [Dismissal {
            finding: question,
            ..Dismissal::default()
        }];
        let as_an_issue = review(vec![bug(Severity::Medium)], Outcome::Read);
        assert_eq!(
            judged(as_an_issue, &settings, &dismissals).action,
            Action::RequestChanges
        );
    }

    #[test]
    fn only_listed_categories_block_and_only_five_are_shown_as_blocking() {
        let mut settings = Settings::default();
        let many = review(vec![bug(Severity::High); 7], Outcome::Read);
        let shown = judged(many.clone(), &settings, &[]).findings;
        assert_eq!(
            (
                shown.len(),
                shown.iter().filter(|finding| finding.blocking).count()
            ),
            (7, 5)
        );
        settings.blocking.categories = vec![Category::Secret];
        assert_eq!(judged(many, &settings, &[]).action, Action::Comment);
    }
}
