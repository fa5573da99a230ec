//! The sentences that every format shares. They are plain text, which each format makes inert in its own way.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::{
    findings::Finding,
    policy::{Report, Verdict},
    record::{
        AgentStatus, ChangeSummary, CiResult, GapKind, Judgement, KeyPlace, Label, Mode, Outcome,
        Usage,
    },
    state::Review,
    store::result_v1::{self, WithheldReason},
    text,
};

/// How many names stand for a longer list.
pub const NAMES_SHOWN: usize = 5;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn no_model_read(review: &Review) -> bool {
    let read = review.tally.count(Outcome::Read) > 0
        || review.tally.count(Outcome::Carried) > 0
        || partly_read(review) > 0;
    let ran = review
        .agents
        .iter()
        .any(|agent| matches!(agent.status, AgentStatus::Ran | AgentStatus::Carried));
    let has_source =
        review.tally.total() > review.tally.count(Outcome::Skipped) && review.has_edits();
    let modelless =
        review.mode == Mode::Checks || review.gaps.iter().any(|gap| gap.kind == GapKind::NoModel);
    !ran && (modelless || (has_source && !read && review.triage.batches.is_empty()))
}

/// How many files some of their agents read, and others did not.
fn partly_read(review: &Review) -> usize {
    let missed = review
        .coverage
        .iter()
        .filter(|file| file.outcome == Outcome::Missed);
    missed.filter(|file| !file.read_by.is_empty()).count()
}

/// The shown findings by severity, and among equals the blocking ones first.
pub fn by_severity(verdict: &Verdict) -> Vec<&Finding> {
    verdict
        .shown
        .iter()
        .sorted_by_key(|finding| Reverse((finding.severity, verdict.blocks(finding))))
        .collect()
}

/// What sets a finding apart, such as `question` or `unverified`.
pub fn traits(finding: &Finding) -> Vec<String> {
    let sources = finding
        .found_by
        .iter()
        .map(|source| super::inert::word(&source.to_string()));
    let traits = [
        (finding.label != Label::Issue).then(|| finding.label.to_string()),
        finding.is_unverified().then(|| "unverified".to_owned()),
        finding.removed.then(|| "on removed lines".to_owned()),
        (!finding.is_imported()).then(|| format!("found by {}", names(sources))),
    ];
    traits.into_iter().flatten().collect()
}

pub fn names(all: impl IntoIterator<Item = String>) -> String {
    let all = all.into_iter().collect_vec();
    some_of(all.len(), all)
}

/// The first few of `total` names.
pub fn some_of(total: usize, names: impl IntoIterator<Item = String>) -> String {
    text::some_of(names, NAMES_SHOWN, total)
}

pub fn agents(review: &Review) -> Option<String> {
    let with = |status| {
        let agents = review.agents.iter().filter(|agent| agent.status == status);
        agents
            .map(|agent| super::inert::word(&agent.id))
            .collect_vec()
    };
    let (ran, carried, failed) = (
        with(AgentStatus::Ran),
        with(AgentStatus::Carried),
        with(AgentStatus::Failed),
    );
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

pub fn files_read(review: &Review) -> Option<String> {
    let (read, carried) = (
        review.tally.count(Outcome::Read),
        review.tally.count(Outcome::Carried),
    );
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
            read.saturating_add(carried),
            count(total, "changed file")
        )
    })
}

/// A line for the files with each of the `outcomes`. `name` shows a path, and `reason` why it was not read.
pub fn files_not_read(
    review: &Review,
    outcomes: &[Outcome],
    name: fn(&str) -> String,
    reason: impl Fn(&str) -> String,
) -> Vec<String> {
    let describe = |&outcome: &Outcome| {
        let way = match outcome {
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
        let aside = |text: &str| match reason(text) {
            reason if reason.is_empty() => reason,
            reason => format!(" ({reason})"),
        };
        let entries = files.iter().map(|file| {
            name(&file.path) + &aside(if shared.is_some() { "" } else { &file.reason })
        });
        let lead = format!(
            "{} {way}{}",
            count(total, "file"),
            aside(shared.unwrap_or_default())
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

/// The summary of the change, unless it says nothing.
pub fn change_summary(review: &Review) -> Option<&ChangeSummary> {
    review
        .summary
        .as_ref()
        .filter(|it| !it.text.trim().is_empty())
}

/// `file:line`, or only the file.
pub fn key_place(place: &KeyPlace) -> String {
    let line = place.line.map(|line| format!(":{line}"));
    format!("{}{}", place.file, line.unwrap_or_default())
}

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

/// What the review cost. This is never posted on a pull request.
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
