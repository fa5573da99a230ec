//! The report as an HTML page.

use itertools::Itertools;
use serde_json::json;

use super::{
    agents::AgentStats,
    noise::Noise,
    summary::Stats,
    wording::{self, AGENT_COLUMNS, RULES_HEADING, percent, share},
};
use crate::{
    record::Action,
    render::{
        action_tone,
        page::{Bar, Plot, Tone, page},
    },
};

const DAYS_PLOTTED: usize = 31;
const NOISIEST_PLOTTED: usize = 5;

pub fn html(stats: &Stats) -> String {
    let verdict = |(action, number): (&Action, &usize)| {
        let text = share(*number, stats.reviews);
        Bar::new(action.to_string(), *number as f64, text).toned(action_tone(*action))
    };
    let noisiest = wording::noisiest(stats)
        .into_iter()
        .flat_map(|(kind, all)| {
            let shown = all.iter().take(NOISIEST_PLOTTED);
            shown.map(move |it| noise(kind, it))
        });
    let rules = &stats.suggested_rules;
    let days = stats.daily.iter().tail(DAYS_PLOTTED);
    let data = json!({
        "title": wording::title(stats),
        "finding_figures": wording::finding_figures(stats),
        "cost_figures": wording::cost_figures(stats),
        "caveats": wording::caveats(stats),
        "overrides": wording::overrides(stats),
        "rules_heading": RULES_HEADING,
        "rules": (!rules.is_empty()).then(|| wording::rules_yaml(stats, rules)),
        "noisiest": Plot::up_to(1.0, noisiest),
        "closed": wording::closed_findings(stats),
        "verdicts": Plot::up_to(stats.reviews as f64, stats.verdicts.iter().map(verdict)),
        "efficiency": Plot::up_to(1.0, stats.agents.iter().filter(|row| row.current).filter_map(efficiency)),
        "daily": Plot::fitted(days.map(|(day, number)| Bar::new(day.to_string(), *number as f64, number.to_string()))),
        "columns": AGENT_COLUMNS,
        "agents": stats.agents,
        "rows": stats.agents.iter().map(wording::agent_cells).collect_vec(),
        "left_out": stats.left_out,
    });
    page(include_str!("page.html"), data)
}

fn noise(kind: &str, noise: &Noise) -> Bar {
    let length = noise.total() as f64 / noise.raised as f64;
    let text = share(noise.total(), noise.raised);
    Bar::new(format!("{kind}: {}", noise.name), length, text).toned(Tone::Warn)
}

fn efficiency(row: &AgentStats) -> Option<Bar> {
    let text = format!(
        "{} of {}",
        percent(row.efficiency?),
        row.valid + row.invalid
    );
    let bar = Bar::new(&row.agent, row.efficiency?, text);
    Some(bar.toned(if row.flagged { Tone::Bad } else { Tone::Plain }))
}
