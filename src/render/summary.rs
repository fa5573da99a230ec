//! Sentences that several output formats share. They are not escaped, because each format does that in its own way.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::{
    findings::Finding,
    policy::{Report, Verdict},
    record::{
        AgentStatus, ChangeSummary, CiResult, GapKind, Judgement, KeyPlace, Label, Mode, Outcome,
        Tally, Usage,
    },
    state::Review,
    store::result_v1::{self, WithheldReason},
    text,
};

/// The number of names that are shown from a longer list.
const NAMES_SHOWN: usize = 5;

pub const NO_MODEL_READ: &str = "No model read this change.";

/// Returns a number with its noun, such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns whether the review must warn that no model read the change.
pub fn no_model_read(review: &Review) -> bool {
    let read = files_read_count(&review.tally) > 0 || partly_read(review) > 0;
    let ran = review
        .agents
        .iter()
        .any(|agent| matches!(agent.status, AgentStatus::Ran | AgentStatus::Carried));
    let has_source =
        review.tally.total() > review.tally.count(Outcome::Skipped) && review.has_edits();
    let lacks_model =
        review.mode == Mode::Checks || review.gaps.iter().any(|gap| gap.kind == GapKind::NoModel);
    !ran && (lacks_model || (has_source && !read && review.triage.batches.is_empty()))
}

/// Counts the files that were read in full, in this review or an earlier one.
pub fn files_read_count(tally: &Tally) -> usize {
    tally
        .count(Outcome::Read)
        .saturating_add(tally.count(Outcome::Carried))
}

/// Counts the files that only some of their agents read.
fn partly_read(review: &Review) -> usize {
    let missed = review
        .coverage
        .iter()
        .filter(|file| file.outcome == Outcome::Missed);
    missed.filter(|file| !file.read_by.is_empty()).count()
}

/// Returns the shown findings, the most severe first. Within a severity, blocking findings come first.
pub fn by_severity(verdict: &Verdict) -> Vec<&Finding> {
    verdict
        .shown
        .iter()
        .sorted_by_key(|finding| Reverse((finding.severity, verdict.blocks(finding))))
        .collect()
}

/// Returns the tags that are shown with a finding, such as `question` or `unverified`.
pub fn tags(finding: &Finding) -> Vec<String> {
    let sources = finding
        .found_by
        .iter()
        .map(|source| super::inert::word(&source.to_string()));
    let tags = [
        (finding.label != Label::Issue).then(|| finding.label.to_string()),
        finding.is_unverified().then(|| "unverified".to_owned()),
        finding.removed.then(|| "on removed lines".to_owned()),
        (!finding.is_imported()).then(|| format!("found by {}", names(sources))),
    ];
    tags.into_iter().flatten().collect()
}

/// Lists the first few names, and counts the rest.
pub fn names(all: impl IntoIterator<Item = String>) -> String {
    let all = all.into_iter().collect_vec();
    some_of(all.len(), all)
}

/// Like [`names`], for a list of `total` names of which only some are given.
pub fn some_of(total: usize, names: impl IntoIterator<Item = String>) -> String {
    text::some_of(names, NAMES_SHOWN, total)
}

/// Says which agents ran, had nothing new to read, or failed.
pub fn agents(review: &Review) -> Option<String> {
    let with = |status| {
        let agents = review.agents.iter().filter(|agent| agent.status == status);
        agents
            .map(|agent| super::inert::word(&agent.id))
            .collect_vec()
    };
    let ran = with(AgentStatus::Ran);
    let carried = with(AgentStatus::Carried);
    let failed = with(AgentStatus::Failed);
    if ran.is_empty() && carried.is_empty() && failed.is_empty() {
        return None;
    }
    if ran.is_empty() && failed.is_empty() {
        return Some("The agents had nothing new to read since the last review.".to_owned());
    }
    let lead = format!(
        "{} of {} ran",
        ran.len(),
        count(review.agents.len(), "agent")
    );
    let parts = [
        Some(if ran.is_empty() {
            format!("{lead}.")
        } else {
            format!("{lead}: {}.", ran.join(", "))
        }),
        (!carried.is_empty()).then(|| format!("Nothing new to read for: {}.", carried.join(", "))),
        (!failed.is_empty()).then(|| format!("Did not finish: {}.", failed.join(", "))),
    ];
    Some(parts.into_iter().flatten().join(" "))
}

/// Says how many of the changed files were read.
pub fn files_read(review: &Review) -> Option<String> {
    let carried = review.tally.count(Outcome::Carried);
    let earlier = if carried > 0 {
        format!(", {carried} of them in an earlier review")
    } else {
        String::new()
    };
    let partly = match partly_read(review) {
        0 => String::new(),
        files => format!(" Only some agents read {}.", count(files, "file")),
    };
    let total = review.tally.total();
    (total > 0).then(|| {
        format!(
            "Read {} of {}{earlier}.{partly}",
            files_read_count(&review.tally),
            count(total, "changed file")
        )
    })
}

/// Returns a line for each of the `outcomes` that has files. `name` formats a path, and `reason` the reason for it.
pub fn files_not_read(
    review: &Review,
    outcomes: &[Outcome],
    name: fn(&str) -> String,
    reason: impl Fn(&str) -> String,
) -> Vec<String> {
    let describe = |&outcome: &Outcome| {
        let what = match outcome {
            Outcome::Skipped => "skipped",
            Outcome::Missed if partly_read(review) > 0 => "not read by every agent",
            _ => "not read",
        };
        let total = review.tally.count(outcome);
        let files = review
            .coverage
            .iter()
            .filter(|file| file.outcome == outcome)
            .take(NAMES_SHOWN)
            .collect_vec();
        let shared = files
            .iter()
            .map(|file| file.reason.as_str())
            .all_equal_value()
            .ok();
        let in_brackets = |text: &str| match reason(text) {
            reason if reason.is_empty() => reason,
            reason => format!(" ({reason})"),
        };
        let entries = files.iter().map(|file| {
            name(&file.path) + &in_brackets(if shared.is_some() { "" } else { &file.reason })
        });
        let lead = format!(
            "{} {what}{}",
            count(total, "file"),
            in_brackets(shared.unwrap_or_default())
        );
        (total > 0).then(|| {
            if files.is_empty() {
                lead
            } else {
                format!("{lead}: {}", some_of(total, entries))
            }
        })
    };
    outcomes.iter().filter_map(describe).collect()
}

/// Counts the CI checks by result, and names those that failed or are running.
pub fn ci(review: &Review, name: fn(&str) -> String) -> Option<String> {
    let by_result = review
        .context
        .ci
        .iter()
        .sorted_by_key(|check| check.result)
        .chunk_by(|check| check.result);
    let mut parts = by_result
        .into_iter()
        .map(|(result, checks)| (result, checks.collect_vec()))
        .map(|(result, checks)| match result {
            CiResult::Failed | CiResult::Running => {
                format!(
                    "{} {result} ({})",
                    checks.len(),
                    some_of(checks.len(), checks.iter().map(|it| name(&it.name)))
                )
            }
            CiResult::Passed | CiResult::Skipped => format!("{} {result}", checks.len()),
        });
    (!review.context.ci.is_empty()).then(|| format!("CI: {}.", parts.join(", ")))
}

/// Returns the summary of the change, unless it is blank.
pub fn change_summary(review: &Review) -> Option<&ChangeSummary> {
    review
        .summary
        .as_ref()
        .filter(|it| !it.text.trim().is_empty())
}

/// Formats a place as `file:line`, or as only the file.
pub fn key_place(place: &KeyPlace) -> String {
    let line = place.line.map(|line| format!(":{line}"));
    format!("{}{}", place.file, line.unwrap_or_default())
}

/// Counts the withheld findings by reason.
pub fn withheld(report: &Report) -> Option<String> {
    let withheld = result_v1::withheld(report);
    let reasons = withheld
        .iter()
        .map(|withheld| withheld.reason)
        .sorted()
        .dedup_with_count();
    let reasons = reasons
        .map(|(number, reason)| format!("{number} {}", why_withheld(reason)))
        .join(", ");
    (!withheld.is_empty())
        .then(|| format!("{} withheld: {reasons}.", count(withheld.len(), "finding")))
}

pub fn why_withheld(reason: WithheldReason) -> &'static str {
    match reason {
        WithheldReason::Ungrounded => "citing no real code",
        WithheldReason::Rejected => "rejected by verification",
        WithheldReason::BelowThreshold => "below the severity threshold",
        WithheldReason::CommentLevel => "over the comment level",
        WithheldReason::Dismissed => "dismissed",
        WithheldReason::Exempt => "exempt",
    }
}

pub fn judgement(judgement: Judgement) -> &'static str {
    match judgement {
        Judgement::Met => "met",
        Judgement::Unmet => "unmet",
        Judgement::CannotTell => "could not be determined",
    }
}

/// Says what the review cost. This is never posted on a pull request.
pub fn spending(usage: &Usage) -> Option<String> {
    let tokens = usage.tokens;
    let cost = usage
        .cost_usd
        .map_or_else(|| "price unknown".to_owned(), |cost| format!("${cost:.4}"));
    (!usage.calls.is_empty()).then(|| {
        format!(
            "{}, {} tokens in ({} cached), {} out, {cost}, {:.1} s.",
            count(usage.calls.len(), "model call"),
            tokens.input_tokens,
            tokens.cached_tokens,
            tokens.output_tokens,
            usage.seconds
        )
    })
}
