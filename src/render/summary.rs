//! The sentences that every format shares. They are plain text, which each format makes inert in its own way.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::{
    record::{
        Action, AgentStatus, Category, CiResult, Finding, GapKind, Judgement, Label, Mode, Outcome,
        Review, Usage, Verification, Withheld, WithheldReason,
    },
    text,
};

/// How many names stand for a longer list.
pub const NAMES_SHOWN: usize = 5;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub struct Verdict {
    pub title: &'static str,
    pub why: String,
}

pub fn verdict(review: &Review, advisory: bool) -> Verdict {
    let (title, why) = match (&review.skipped, review.action) {
        (Some(reason), _) => ("Skipped", reason.trim_end_matches('.').to_owned()),
        (None, Action::Reject) => ("Rejected", "the approach cannot be repaired".to_owned()),
        (None, Action::RequestChanges) => (
            if advisory {
                "Would request changes"
            } else {
                "Changes requested"
            },
            why_blocked(review),
        ),
        (None, Action::Failure) => ("Review incomplete", why_incomplete(review).to_owned()),
        _ if review.has_nothing_to_review() => {
            ("Nothing to review", "no source file changed".to_owned())
        }
        (None, Action::Comment) => ("Needs a person's review", why_manual(review)),
        (None, Action::Approve) => (
            if advisory {
                "Would approve"
            } else {
                "Approved"
            },
            why_approved(review),
        ),
    };
    Verdict {
        title: if advisory && title == "Rejected" {
            "Would reject"
        } else {
            title
        },
        why,
    }
}

pub fn no_model_read(review: &Review) -> bool {
    let read = review.tally.count(Outcome::Read) > 0 || review.tally.count(Outcome::Carried) > 0;
    let ran = review
        .agents
        .iter()
        .any(|agent| matches!(agent.status, AgentStatus::Ran | AgentStatus::Carried));
    let has_source = review.tally.total() > review.tally.count(Outcome::Skipped);
    let modelless =
        review.mode == Mode::Checks || review.gaps.iter().any(|gap| gap.kind == GapKind::NoModel);
    !ran && (modelless || (has_source && !read && review.triage.batches.is_empty()))
}

fn needs_person(finding: &Finding) -> bool {
    finding.is_in(Category::ProtectedPath) || finding.withholds_approval()
}

fn why_blocked(review: &Review) -> String {
    match review
        .findings
        .iter()
        .filter(|finding| finding.blocking)
        .count()
    {
        0 => count(review.findings.len(), "finding"),
        blocking => count(blocking, "blocking finding"),
    }
}

fn why_incomplete(review: &Review) -> &'static str {
    match review.gaps.first().map(|gap| gap.kind) {
        Some(GapKind::NoModel) => "no model is set up",
        Some(GapKind::Budget) => "a budget ran out",
        Some(GapKind::Time) => "time ran out",
        Some(GapKind::DailyLimit) => "past the daily review limit; `/fs-review` gets one more",
        Some(GapKind::Limit) => "part of the change is too large",
        Some(GapKind::Context) => "something it needs could not be fetched",
        Some(GapKind::NoOutput) => "the review left no result",
        Some(GapKind::Stale) => "the pull request changed meanwhile",
        Some(GapKind::Failure) | None => "a step failed",
    }
}

fn why_manual(review: &Review) -> String {
    let (protected, others): (Vec<_>, Vec<_>) = review
        .findings
        .iter()
        .filter(|finding| needs_person(finding))
        .partition(|it| it.is_in(Category::ProtectedPath));
    let untold = review
        .criteria
        .iter()
        .any(|it| it.binding && it.judgement == Judgement::CannotTell);
    let unread = review.tally.count(Outcome::Unread);
    let is_hidden = |held: &Withheld| {
        held.reason == WithheldReason::BelowThreshold
            && held.finding.label == Label::Issue
            && needs_person(&held.finding)
    };
    let reasons = [
        review
            .withheld
            .iter()
            .any(is_hidden)
            .then(|| "the severity threshold hides an issue".to_owned()),
        (!others.is_empty()).then(|| format!("{} to weigh", count(others.len(), "finding"))),
        (!protected.is_empty()).then(|| "a protected path changed".to_owned()),
        untold.then(|| "not every criterion could be judged".to_owned()),
        if no_model_read(review) {
            Some("only the built-in checks ran".to_owned())
        } else {
            (unread > 0).then(|| format!("{} not read", count(unread, "file")))
        },
    ];
    let reasons = reasons.into_iter().flatten().join(", ");
    if reasons.is_empty() {
        "nothing blocks, but this is no approval".to_owned()
    } else {
        reasons
    }
}

fn why_approved(review: &Review) -> String {
    match review.findings.len() {
        0 => "no findings".to_owned(),
        findings => format!("{}, none blocking", count(findings, "finding")),
    }
}

/// The gravest first, and otherwise in the review's order.
pub fn by_gravity(findings: &[Finding]) -> Vec<&Finding> {
    findings
        .iter()
        .sorted_by_key(|finding| Reverse((finding.severity, finding.blocking)))
        .collect()
}

/// What sets a finding apart, such as `blocking` or `unverified`.
pub fn traits(finding: &Finding) -> Vec<String> {
    let has_finder = !finding.found_by.is_empty();
    let unverified = has_finder
        && finding.label == Label::Issue
        && finding.verification == Verification::Unverified;
    let traits = [
        finding.blocking.then(|| "blocking".to_owned()),
        (finding.label != Label::Issue).then(|| finding.label.to_string()),
        unverified.then(|| "unverified".to_owned()),
        finding.removed.then(|| "on removed lines".to_owned()),
        has_finder.then(|| {
            format!(
                "found by {}",
                names(finding.found_by.iter().map(|id| super::inert::word(id)))
            )
        }),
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
        (!failed.is_empty()).then(|| format!("Failed: {}.", failed.join(", "))),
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
    let total = review.tally.total();
    (total > 0).then(|| {
        format!(
            "Read {} of {}{earlier}.",
            read.saturating_add(carried),
            count(total, "changed file")
        )
    })
}

/// A line for each way in which files went unread. `name` shows a path, and `reason` why.
pub fn files_not_read(
    review: &Review,
    name: fn(&str) -> String,
    reason: fn(&str) -> String,
) -> Vec<String> {
    let ways = [
        (Outcome::Missed, "missed"),
        (Outcome::Unread, "not read"),
        (Outcome::Skipped, "skipped"),
    ];
    let describe = |(outcome, way)| {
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
        let aside = |text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!(" ({})", reason(text))
            }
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
    ways.into_iter().filter_map(describe).collect()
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

pub fn withheld(review: &Review) -> Option<String> {
    let reasons = review
        .withheld
        .iter()
        .map(|withheld| withheld.reason)
        .sorted()
        .dedup_with_count();
    let reasons = reasons
        .map(|(number, reason)| format!("{number} {}", why_withheld(reason)))
        .join(", ");
    (!review.withheld.is_empty()).then(|| {
        format!(
            "{} withheld: {reasons}.",
            count(review.withheld.len(), "finding")
        )
    })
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
        Judgement::CannotTell => "cannot be told",
    }
}

/// Never for a pull request.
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
