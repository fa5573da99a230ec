//! Statistics as text and as a page.

use itertools::Itertools;
use serde_json::json;

use super::stats::{AgentStats, Stats};
use crate::render::{
    action_tone, count, inert,
    page::{Bar, Plot, Tone, page},
    table,
};

const DAYS_PLOTTED: usize = 31;
const COLUMNS: [&str; 8] = [
    "Agent",
    "Model",
    "Prompt",
    "Reviews",
    "Valid",
    "Invalid",
    "Efficiency",
    "",
];

pub fn text(stats: &Stats) -> String {
    let verdicts = stats
        .verdicts
        .iter()
        .map(|(action, number)| format!("{number} {action}"))
        .join(", ");
    let verdicts = (!verdicts.is_empty()).then_some(("Verdicts", verdicts));
    let figures = verdicts
        .into_iter()
        .chain(figures(stats))
        .map(|(caption, value)| format!("{caption}: {value}"));
    let summary = [title(stats)]
        .into_iter()
        .chain(figures)
        .chain(caveats(stats))
        .join("\n");
    if stats.agents.is_empty() {
        summary
    } else {
        format!(
            "{summary}\n\n{}",
            table(COLUMNS, stats.agents.iter().map(cells))
        )
    }
}

pub fn html(stats: &Stats) -> String {
    let verdict = |(action, number): (_, &usize)| {
        Bar::new(
            format!("{action}"),
            *number as f64,
            share(*number, stats.reviews),
        )
        .toned(action_tone(action))
    };
    let found = &stats.findings;
    let fates = [
        ("fixed", found.fixed, Tone::Good),
        ("dismissed", found.dismissed, Tone::Warn),
        ("open", found.open, Tone::Plain),
    ];
    let fates = fates.map(|(fate, number, tone)| {
        Bar::new(fate, number as f64, share(number, found.total)).toned(tone)
    });
    let days = stats.daily.iter().tail(DAYS_PLOTTED);
    let data = json!({
        "stats": stats,
        "title": title(stats),
        "figures": figures(stats),
        "caveats": caveats(stats),
        "verdicts": Plot::up_to(stats.reviews as f64, stats.verdicts.iter().map(|(action, n)| verdict((*action, n)))),
        "fates": Plot::up_to(found.total as f64, fates),
        "efficiency": Plot::up_to(1.0, stats.agents.iter().filter(|row| row.current).filter_map(efficiency)),
        "daily": Plot::fitted(days.map(|(day, number)| Bar::new(day.to_string(), *number as f64, number.to_string()))),
        "columns": COLUMNS,
        "rows": stats.agents.iter().map(cells).collect_vec(),
    });
    page(include_str!("stats.html"), data)
}

fn title(stats: &Stats) -> String {
    let period = stats
        .days
        .map(|days| format!(" in the last {}", count(days as usize, "day")));
    count(stats.reviews, "review") + &period.unwrap_or_default()
}

fn figures(stats: &Stats) -> Vec<(&'static str, String)> {
    let mut figures = Vec::new();
    if let Some((total, median)) = stats
        .cost
        .as_ref()
        .and_then(|cost| Some((cost.total_usd, cost.median_usd?)))
    {
        figures.extend([
            ("Cost", format!("${total:.2}")),
            ("Median cost", format!("${median:.3}")),
        ]);
    }
    if let Some(wait) = &stats.push_to_status {
        let duration = humantime::format_duration(std::time::Duration::from_secs(wait.p90_seconds));
        figures.push(("Push to status, 90th percentile", duration.to_string()));
    }
    let found = &stats.findings;
    if found.total > 0 {
        figures.push(("Findings fixed", share(found.fixed, found.total)));
        figures.push(("Findings dismissed", share(found.dismissed, found.total)));
    }
    figures
}

fn caveats(stats: &Stats) -> Vec<String> {
    let unpriced = stats
        .cost
        .as_ref()
        .map(|cost| cost.unpriced)
        .filter(|unpriced| *unpriced > 0);
    let untimed = stats
        .push_to_status
        .as_ref()
        .map(|wait| stats.reviews - wait.reviews)
        .filter(|untimed| *untimed > 0);
    let unread = Some(stats.left_out.len()).filter(|unread| *unread > 0);
    let caveats = [
        unpriced.map(|number| {
            format!(
                "Costs leave out {} with no known price.",
                count(number, "review")
            )
        }),
        untimed.map(|number| {
            format!(
                "Push to status leaves out {} with no time of push.",
                count(number, "review")
            )
        }),
        unread.map(|number| {
            format!(
                "Every figure leaves out {} that could not be read.",
                count(number, "record")
            )
        }),
    ];
    caveats.into_iter().flatten().collect()
}

fn share(part: usize, whole: usize) -> String {
    format!(
        "{part} of {whole} ({})",
        percent(part as f64 / whole.max(1) as f64)
    )
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn efficiency(row: &AgentStats) -> Option<Bar> {
    let bar = Bar::new(
        &row.agent,
        row.efficiency?,
        format!(
            "{} of {}",
            percent(row.efficiency?),
            row.valid + row.invalid
        ),
    );
    Some(bar.toned(if row.flagged { Tone::Bad } else { Tone::Plain }))
}

fn cells(row: &AgentStats) -> [String; 8] {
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
        row.efficiency.map_or_else(|| "-".to_owned(), percent),
        remarks.into_iter().flatten().join(", "),
    ]
}
