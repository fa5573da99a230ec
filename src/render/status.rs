//! The description of our commit status.

use super::{audience::PullContext, headline::Headline, inert, next_step::next_step};
use crate::{
    forge::StatusState,
    policy::{Clearance, NoApproval, Report},
};

/// The prefix of an advisory review's status description.
pub const ADVISORY: &str = "[advisory] ";
/// The status description from the begin phase until there is a verdict.
pub const REVIEWING: &str = "Reviewing";
/// GitHub's limit on the length of a description.
const STATUS_CHARS: usize = 140;

/// Returns whether a status description says that a review is in progress.
pub fn is_reviewing(description: &str) -> bool {
    description.strip_prefix(ADVISORY).unwrap_or(description) == REVIEWING
}

/// Returns the description of the commit status: the verdict, and as much of the next step as fits.
pub fn status_description(report: &Report, pull: &PullContext) -> String {
    let verdict = &report.verdict;
    let headline = Headline::of(report);
    let text = match (&verdict.shared_head, &verdict.cleared_by) {
        (Some(other), _) => format!(
            "#{} has the same head commit, and has not passed. When it has, or is closed, run this job again",
            other.number
        ),
        (_, Some(Clearance::Override { by, reason })) => format!("overridden by {by}: {reason}"),
        (_, Some(Clearance::Approval { by })) => format!("approved by {by} after a manual review"),
        _ => with_next_step(
            format!("{}: {}", headline.title.to_lowercase(), headline.why),
            report,
            pull,
        ),
    };
    let prefix = if verdict.advisory { ADVISORY } else { "" };
    // GitHub refuses a description with a character outside the Basic Multilingual Plane.
    let text =
        inert::one_line(&text).replace(|character: char| character.len_utf8() == 4, "\u{fffd}");
    inert::clip(&format!("{prefix}{text}"), STATUS_CHARS).into_owned()
}

/// Appends the sentences of the next step that fit, if someone has to act.
fn with_next_step(text: String, report: &Report, pull: &PullContext) -> String {
    let verdict = &report.verdict;
    if verdict.advisory {
        return text;
    }
    if verdict.no_approval == Some(NoApproval::Rebuttal) && verdict.approved_by.is_none() {
        return format!("{text}. A teammate must approve.");
    }
    if verdict.status() == StatusState::Success {
        return text;
    }
    let steps = next_step(report, pull, str::to_owned);
    // If not all sentences fit, drop the first ones. The last one has the action.
    let endings = (0..steps.len()).map(|skipped| steps[skipped..].join(" ").replace('`', ""));
    let longer = endings
        .map(|ending| format!("{text}. {ending}"))
        .find(|longer| longer.chars().count() <= STATUS_CHARS);
    longer.unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        policy::Facts,
        record::Outcome,
        render::testing::{covering, pull, report, report_with, review},
        store::result_v1::Review,
    };

    #[test]
    fn a_status_gives_the_verdict_and_its_reason() {
        let status = |review| status_description(&report(review), &pull());
        assert_eq!(
            status(review()),
            "changes requested: 1 blocking finding, and 1 for a person to judge. The author must push a fix, or say why the finding is wrong."
        );
        assert_eq!(
            status(Review {
                skipped: Some("a bot's change".into()),
                ..review()
            }),
            "skipped: a bot's change"
        );
        assert_eq!(
            status(covering(&[("a.lock", Outcome::Skipped, "")])),
            "nothing to review: no source file changed"
        );

        let cleared = |decision| {
            status_description(
                &report_with(
                    covering(&[("a", Outcome::Unread, "")]),
                    Facts {
                        decisions: vec![decision],
                        ..Facts::default()
                    },
                    Vec::new(),
                ),
                &PullContext::default(),
            )
        };
        assert_eq!(
            cleared(Clearance::Approval {
                by: "maintainer".into()
            }),
            "approved by maintainer after a manual review"
        );
        let long = cleared(Clearance::Override {
            by: "maintainer".into(),
            reason: "🔥\n".repeat(99),
        });
        assert!(
            long.starts_with("overridden by maintainer: \u{fffd} "),
            "{long}"
        );
        assert_eq!(long.chars().count(), STATUS_CHARS);
    }

    #[test]
    fn a_verdict_that_ends_in_reviewing_is_not_a_review_in_progress() {
        assert!(is_reviewing(REVIEWING));
        assert!(is_reviewing(&format!("{ADVISORY}{REVIEWING}")));
        assert!(!is_reviewing("overridden by lead: Done Reviewing"));
    }
}
