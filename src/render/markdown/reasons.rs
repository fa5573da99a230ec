//! Explains the parts of a verdict that do not fit in the first line.

use itertools::Itertools;

use crate::{
    policy::{Conclusion, Reason, Report, Verdict},
    record::Outcome,
    render::{
        approval::{approval_note, approval_rule},
        audience::Audience,
        blocks::{LIST_ITEMS, line, list, paragraphs, section},
        fit::SizeLimits,
        headline,
        inert::{self, code},
        problem::{self, Problem, Remedy},
        summary::{self, count},
    },
};

/// Returns the paragraphs that follow the first line.
pub fn explanation(report: &Report, audience: Audience) -> String {
    let verdict = &report.verdict;
    let approval = match audience {
        Audience::Local => approval_note(verdict, code),
        Audience::Forge(_) => approval_rule(verdict, code),
    };
    let cleared = verdict
        .cleared_by
        .as_ref()
        .map(|_| format!("This was cleared: {}.", line(&headline::why(report))));
    let shared = verdict.shared_head.map(|other| {
        format!(
            "The status is not green, because #{} has the same head commit and its review has not passed.",
            other.number
        )
    });
    let blocks = [
        approval,
        cleared,
        shared,
        other_problems(verdict),
        invalid_settings(verdict),
    ];
    paragraphs(
        blocks
            .into_iter()
            .chain(verdict.reasons.iter().map(not_shown)),
    )
}

/// Returns the causes of an incomplete review that the first line does not give.
fn other_problems(verdict: &Verdict) -> Option<String> {
    let in_first_line = usize::from(verdict.conclusion == Conclusion::Incomplete);
    let problems = verdict.gaps().map(Problem::of);
    let problems = problems
        .unique_by(|it| it.cause.clone())
        .skip(in_first_line)
        .collect_vec();
    let first = problems.first()?;
    let not_the_change = first
        .not_the_change()
        .filter(|_| in_first_line == 0 && problems.len() == 1)
        .map(|text| format!(" {text}"));
    let causes = summary::names(problems.iter().map(|it| line(&it.cause)));
    Some(format!(
        "The review is also incomplete because {causes}.{}",
        not_the_change.unwrap_or_default()
    ))
}

/// Returns the error in the settings as a code block, as a terminal would show it.
fn invalid_settings(verdict: &Verdict) -> Option<String> {
    let gap = verdict
        .gaps()
        .find(|gap| Problem::of(gap).remedy == Remedy::FixSettings)?;
    let (_, mistake) = gap.message.split_once('\n')?;
    // Indent it, so that no line can be parsed as the start of the history.
    let lines = inert::plain(mistake)
        .lines()
        .map(|it| format!("  {it}"))
        .join("\n");
    Some(inert::code_block(&lines))
}

/// Returns a paragraph about findings that count against the change but are not listed.
fn not_shown(reason: &Reason) -> Option<String> {
    let (issues, why) = match reason {
        Reason::HiddenByThreshold(issues) => (issues, "below the severity threshold"),
        Reason::Unlocated(issues) => (issues, "that could not be located in the code"),
        Reason::Overflowed => {
            return Some("There were too many findings for this comment to keep, so some were lost. fs-review will not approve this pull request.".into());
        }
        _ => return None,
    };
    Some(format!(
        "Not shown: {} {why}. To read them, run `fs-review review --pr URL --format json` and see `withheld`.",
        count(*issues, "issue")
    ))
}

/// Returns the "Not checked" section: the files that were not read, and how to merge without a full review.
pub fn not_checked(report: &Report, audience: Audience) -> Option<String> {
    let Report {
        review, verdict, ..
    } = report;
    let is_incomplete = verdict.gaps().next().is_some();
    let warning = if review.tally.total() > 0 && summary::no_model_read(review) {
        Some(summary::NO_MODEL_READ.to_owned())
    } else {
        is_incomplete.then(|| "This change was not reviewed in full.".to_owned())
    };
    let causes = verdict
        .gaps()
        .map(|gap| problem::first_line(problem::message(gap)))
        .collect_vec();
    let reason = |text: &str| {
        if causes.contains(&problem::first_line(text)) {
            String::new()
        } else {
            inert::line(text, 120)
        }
    };
    let files = summary::files_not_read(review, &[Outcome::Missed, Outcome::Unread], code, reason);
    let may_override = verdict.conclusion == Conclusion::Incomplete
        && verdict.cleared_by.is_none()
        && !verdict.advisory;
    let how_to_override = audience.pull().filter(|_| may_override).map(|pull| {
        format!(
            "{} can comment `/fs-override REASON` to pass this commit without a full review.",
            pull.who_may_clear()
        )
    });
    section(
        "Not checked",
        &paragraphs([warning, Some(list(files)), how_to_override]),
    )
}

pub fn protected_paths(verdict: &Verdict, limits: SizeLimits) -> Option<String> {
    let paths = verdict.reasons.iter().find_map(|reason| match reason {
        Reason::ProtectedPaths(paths) => Some(paths),
        _ => None,
    })?;
    let listed = paths
        .iter()
        .take(limits.items.max(LIST_ITEMS))
        .map(|path| format!("\n> - {}", code(path)))
        .collect_vec();
    let more = (paths.len() > listed.len())
        .then(|| format!("\n> - and {} more", paths.len() - listed.len()));
    let step = match verdict.cleared_by {
        Some(_) => "a person has cleared this change",
        None if verdict.advisory => "a person should look at this change",
        None => "a person has to approve this change",
    };
    Some(format!(
        "> **Protected paths detected**: {step}.{}{}",
        listed.concat(),
        more.unwrap_or_default()
    ))
}
