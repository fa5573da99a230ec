//! Says who must do what next, in the sentences that follow the verdict.

use super::{
    approval::{FormatName, approval_advice},
    audience::PullContext,
    disagree::may_be_argued,
    problem::{Problem, Remedy},
};
use crate::policy::{Conclusion, NoApproval, Reason, Report, RequiredApproval, Verdict, Waiting};

pub const TEAMMATE_MUST_APPROVE: &str =
    "A teammate with write permission must approve this commit.";
const NOTHING: &str = "Nothing more is needed for this review.";

/// Returns the sentences of the next step, the most important first.
pub fn next_step(report: &Report, pull: &PullContext, name: FormatName) -> Vec<String> {
    let verdict = &report.verdict;
    let step = match verdict.conclusion {
        _ if verdict.cleared_by.is_some() => when_green(verdict),
        Conclusion::Incomplete => return when_incomplete(verdict, pull),
        Conclusion::OutOfDate => when_out_of_date(verdict, pull),
        _ if verdict.advisory => "This review is advisory: the author decides what to do.".into(),
        Conclusion::Approved | Conclusion::Passed if verdict.shared_head.is_some() => when_green(verdict),
        Conclusion::Passed => return when_passed(report, pull, name),
        Conclusion::Approved if pull.approval_refused => {
            "fs-review is not permitted to approve here, so a person must give any approval that is required.".into()
        }
        Conclusion::Approved | Conclusion::NothingToReview | Conclusion::Skipped => {
            when_green(verdict)
        }
        Conclusion::NeedsPerson if verdict.reasons == [Reason::Draft] => {
            "The author must mark it as ready, or a teammate must approve this commit.".into()
        }
        Conclusion::NeedsPerson => {
            TEAMMATE_MUST_APPROVE.into()
        }
        Conclusion::ChangesRequested | Conclusion::Rejected => when_blocked(verdict, pull),
    };
    vec![step]
}

fn when_blocked(verdict: &Verdict, pull: &PullContext) -> String {
    let is_one = verdict.blocking.len() == 1;
    let fix = match verdict.conclusion {
        Conclusion::Rejected => "take another approach",
        _ if is_one => "push a fix",
        _ => "push fixes",
    };
    let which = if is_one { "the" } else { "a" };
    let mut blocking = verdict.shown.iter().filter(|it| verdict.blocks(it));
    if pull.author_may_ask() && blocking.any(may_be_argued) {
        format!("The author must {fix}, or say why {which} finding is wrong.")
    } else if pull.author_may_override() {
        format!("The author must {fix}, or dismiss {which} finding.")
    } else {
        format!("The author must {fix}, or ask a teammate to dismiss {which} finding.")
    }
}

fn when_green(verdict: &Verdict) -> String {
    let has_advice = !verdict.shown.is_empty() && verdict.cleared_by.is_none();
    match (verdict.shared_head, &verdict.required_approval) {
        (Some(other), _) => format!("#{} must pass or be closed first.", other.number),
        (_, Some(RequiredApproval::AwaitsPerson)) => TEAMMATE_MUST_APPROVE.into(),
        _ if has_advice => "The author decides what to fix.".into(),
        _ => NOTHING.into(),
    }
}

fn when_passed(report: &Report, pull: &PullContext, name: FormatName) -> Vec<String> {
    let verdict = &report.verdict;
    let mut rebuttals = report
        .review
        .findings
        .iter()
        .filter_map(|finding| finding.status.rebuttal());
    let is_authors = rebuttals.any(|it| !it.by_teammate && it.by == pull.author);
    let awaits_person = verdict.approved_by.is_none();
    let mut steps = vec![match &verdict.no_approval {
        Some(NoApproval::Rebuttal) if awaits_person && is_authors => {
            "The status is green, but a teammate must approve, because a finding was withdrawn on the author's own argument.".into()
        }
        _ => approval_advice(verdict, name)
            .unwrap_or("fs-review leaves the approval to a person.".into()),
    }];
    if awaits_person && verdict.no_approval == Some(NoApproval::UnknownRisk) {
        let who = pull.who_may_request();
        steps.push(format!("{who} can comment `/fs-review` to rate it again."));
    }
    steps
}

fn when_out_of_date(verdict: &Verdict, pull: &PullContext) -> String {
    let who = pull.who_may_request();
    match verdict.reasons.first() {
        Some(Reason::OutOfDate(_, Some(Waiting::Draft))) => {
            format!("{who} can mark the draft as ready, or comment `/fs-review`.")
        }
        Some(Reason::OutOfDate(_, Some(Waiting::Outsider))) => {
            "A maintainer must comment `/fs-review`.".into()
        }
        _ => format!("{who} can comment `/fs-review` if no review starts."),
    }
}

fn when_incomplete(verdict: &Verdict, pull: &PullContext) -> Vec<String> {
    let Some(problem) = verdict.gaps().next().map(Problem::of) else {
        return Vec::new();
    };
    let who = pull.who_may_request();
    let step = match problem.remedy {
        Remedy::Retry => format!("{who} can comment `/fs-review` to try again."),
        Remedy::RetryLater => format!("{who} can comment `/fs-review` to retry later."),
        Remedy::NewBudget => format!("{who} can comment `/fs-review` to go on."),
        Remedy::OneMoreReview => {
            "`/fs-review` by someone with write permission gets one more.".into()
        }
        Remedy::FixSetup => {
            "A maintainer must fix fs-review's setup, then comment `/fs-review`.".into()
        }
        Remedy::FixSettings => "A maintainer must fix them on the target branch.".into(),
        Remedy::SplitChange => {
            "The author must split the file, or ask a maintainer to ignore it.".into()
        }
    };
    let not_the_change = problem.not_the_change().map(str::to_owned);
    not_the_change.into_iter().chain([step]).collect()
}
