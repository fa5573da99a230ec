//! The wording that the text and the HTML page share. It is plain text, which each format must escape.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::{
    activity::{OnPull, PullId},
    agents::AgentStats,
    noise::Noise,
    rules::SuggestedRule,
    summary::Stats,
};
use crate::{
    render::{count, inert},
    store::FindingRecord,
    text::some_of,
};

const NAMES_SHOWN: usize = 5;
pub const RULES_HEADING: &str = "Rules that repeated dismissals suggest, for .fs-review.yaml";
pub const AGENT_COLUMNS: [&str; 10] = [
    "Agent",
    "Model",
    "Prompt",
    "Reviews",
    "Valid",
    "Invalid",
    "Dismissed",
    "Withdrawn",
    "Efficiency",
    "",
];

/// A caption and its value.
pub type Figure = (&'static str, String);

/// Findings or overrides under a heading.
#[derive(Serialize)]
pub struct List {
    pub heading: &'static str,
    pub items: Vec<Item>,
}

#[derive(Serialize)]
pub struct Item {
    pub pull: String,
    /// The finding's place and title, or the overridden commit.
    pub what: String,
    /// Who decided, and why. Empty for a fixed finding.
    pub why: String,
}

pub fn title(stats: &Stats) -> String {
    let period = stats
        .days
        .map(|days| format!(" in the last {}", count(days as usize, "day")));
    count(stats.reviews, "review") + &period.unwrap_or_default()
}

/// How many findings were fixed, dismissed, withdrawn or are still open.
pub fn finding_figures(stats: &Stats) -> Vec<Figure> {
    let found = &stats.findings;
    let counts = [
        ("Findings fixed", found.fixed),
        ("Findings dismissed", found.dismissed),
        ("Findings withdrawn", found.withdrawn),
        ("Findings open", found.open),
    ];
    let shown = counts.into_iter().filter(|_| found.total > 0);
    shown
        .map(|(caption, number)| (caption, share(number, found.total)))
        .collect()
}

/// What the reviews cost, and how long authors waited.
pub fn cost_figures(stats: &Stats) -> Vec<Figure> {
    let mut figures = Vec::new();
    if let Some(cost) = &stats.cost {
        let replies = Some(cost.replies_usd).filter(|usd| *usd > 0.0);
        let total = cost.median_usd.or(replies).map(|_| cost.total_usd);
        figures.extend(total.map(|usd| ("Cost", format!("${usd:.2}"))));
        figures.extend(replies.map(|usd| ("Of that, replies", format!("${usd:.2}"))));
        figures.extend(
            cost.median_usd
                .map(|usd| ("Median cost", format!("${usd:.3}"))),
        );
    }
    if let Some(wait) = &stats.push_to_status {
        let duration = humantime::format_duration(Duration::from_secs(wait.p90_seconds));
        figures.push(("Push to status, 90th percentile", duration.to_string()));
    }
    figures
}

/// What the figures leave out.
pub fn caveats(stats: &Stats) -> Vec<String> {
    let cost = stats.cost.as_ref();
    let unpriced = cost.map_or(0, |cost| cost.unpriced);
    let unpriced_replies = cost.map_or(0, |cost| cost.unpriced_replies);
    let wait = stats.push_to_status.as_ref();
    let untimed = wait.map_or(0, |wait| stats.reviews - wait.reviews);
    let unread = stats.left_out.len();
    let caveats = [
        ("Costs leave out", unpriced, "review", "with no known price"),
        (
            "Costs leave out the replies of",
            unpriced_replies,
            "job",
            "with no known price",
        ),
        (
            "Push to status leaves out",
            untimed,
            "review",
            "with no time of push",
        ),
        (
            "Every figure leaves out",
            unread,
            "record",
            "that could not be read",
        ),
    ];
    caveats
        .into_iter()
        .filter(|(_, number, ..)| *number > 0)
        .map(|(start, number, noun, end)| format!("{start} {} {end}.", count(number, noun)))
        .collect()
}

pub fn overrides(stats: &Stats) -> List {
    let items = stats.overrides.iter().map(|OnPull { pull, record }| Item {
        pull: pull_name(stats, pull),
        what: record
            .head_sha
            .as_ref()
            .map_or_else(String::new, |head| format!("commit {}", head.short())),
        why: format!("{}: {}", record.by, record.reason),
    });
    List {
        heading: "Overridden",
        items: items.collect(),
    }
}

/// The dismissed, the withdrawn and the fixed findings.
pub fn closed_findings(stats: &Stats) -> [List; 3] {
    let list = |heading, findings: &[OnPull<FindingRecord>], why: fn(&FindingRecord) -> String| {
        let items = findings.iter().map(|OnPull { pull, record }| Item {
            pull: pull_name(stats, pull),
            what: describe(record),
            why: why(record),
        });
        List {
            heading,
            items: items.collect(),
        }
    };
    [
        list("Dismissed", &stats.dismissed, why_dismissed),
        list("Withdrawn", &stats.withdrawn, why_withdrawn),
        list("Fixed", &stats.fixed, |_| String::new()),
    ]
}

fn describe(finding: &FindingRecord) -> String {
    let FindingRecord {
        file,
        title,
        category,
        ..
    } = finding;
    match finding.line {
        _ if file.is_empty() => format!("finding {}", finding.id),
        Some(line) => format!("{file}:{line} ({category}) {title}"),
        None => format!("{file} ({category}) {title}"),
    }
}

fn why_dismissed(finding: &FindingRecord) -> String {
    match (finding.by.as_str(), finding.reason.as_str()) {
        ("", _) => String::new(),
        (by, "") => format!("{by} gave no reason"),
        (by, reason) => format!("{by}: {reason}"),
    }
}

fn why_withdrawn(finding: &FindingRecord) -> String {
    match finding.by.as_str() {
        "" => format!("Verification: {}", finding.reason),
        by => format!("{by} argued, and verification agreed: {}", finding.reason),
    }
}

/// The noisiest agents, categories and paths, each list with its label.
pub fn noisiest(stats: &Stats) -> [(&'static str, &[Noise]); 3] {
    let noisiest = &stats.noisiest;
    [
        ("agent", &noisiest.agents),
        ("category", &noisiest.categories),
        ("path", &noisiest.paths),
    ]
}

/// The suggested rules as one `rules:` section. A comment above each says where it comes from.
pub fn rules_yaml(stats: &Stats, rules: &[SuggestedRule]) -> String {
    let entry = |rule: &SuggestedRule| {
        let pulls = rule.pulls.iter().map(|pull| pull_name(stats, pull));
        let origin = format!(
            "{} by {} in {}",
            count(rule.dismissals, "dismissal"),
            some_of(&rule.by, NAMES_SHOWN, rule.by.len()),
            some_of(pulls, NAMES_SHOWN, rule.pulls.len())
        );
        // JSON's escapes keep the entry valid YAML, which those for a terminal would not.
        let entry = inert::json(rule.yaml.trim_start_matches("rules:\n"));
        format!("  # {}\n{entry}", inert::one_line(&origin))
    };
    format!("rules:\n{}", rules.iter().map(entry).join("\n"))
}

fn pull_name(stats: &Stats, pull: &PullId) -> String {
    let repo = pull.repo.as_deref().filter(|_| stats.spans_repos);
    match pull.pr_number {
        Some(number) => format!("{}#{number}", repo.unwrap_or_default()),
        None => "local".to_owned(),
    }
}

pub fn share(part: usize, whole: usize) -> String {
    format!(
        "{part} of {whole} ({})",
        percent(part as f64 / whole.max(1) as f64)
    )
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn agent_cells(row: &AgentStats) -> [String; 10] {
    let remarks = [
        row.flagged.then_some("flagged: under 50%"),
        (!row.current).then_some("earlier"),
    ];
    [
        inert::one_line(&row.agent),
        inert::one_line(&row.model),
        inert::one_line(&row.prompt_version)
            .chars()
            .take(8)
            .collect(),
        row.reviews.to_string(),
        row.valid.to_string(),
        row.invalid.to_string(),
        row.dismissed.to_string(),
        row.withdrawn.to_string(),
        row.efficiency.map_or_else(|| "-".to_owned(), percent),
        remarks.into_iter().flatten().join(", "),
    ]
}
