//! The report as text. What needs a decision comes first, and long lists are cut.

use itertools::Itertools;

use super::{
    noise::Noise,
    summary::Stats,
    wording::{self, AGENT_COLUMNS, Figure, Item, List, RULES_HEADING},
};
use crate::render::{inert, table};

const ITEMS_SHOWN: usize = 10;
const RULES_SHOWN: usize = 5;
const NOISIEST_SHOWN: usize = 3;

pub fn text(stats: &Stats) -> String {
    let top = [wording::title(stats)]
        .into_iter()
        .chain(wording::finding_figures(stats).into_iter().map(figure))
        .join("\n");
    let [dismissed, withdrawn, fixed] = wording::closed_findings(stats);
    let sections = [
        top,
        list(&wording::overrides(stats)),
        rules(stats),
        noisiest(stats),
        list(&dismissed),
        list(&withdrawn),
        list(&fixed),
        reviews(stats),
        agents(stats),
    ];
    sections.iter().filter(|it| !it.is_empty()).join("\n\n")
}

fn figure((caption, value): Figure) -> String {
    format!("{caption}: {value}")
}

fn list(list: &List) -> String {
    if list.items.is_empty() {
        return String::new();
    }
    let item = |Item { pull, what, why }: &Item| {
        let first = format!("  {}", inert::one_line(&format!("{pull} {what}")));
        match inert::one_line(why).as_str() {
            "" => first,
            why => format!("{first}\n      {why}"),
        }
    };
    let items = list.items.iter().take(ITEMS_SHOWN).map(item).join("\n");
    let rest = rest(list.items.len(), ITEMS_SHOWN);
    format!("{}\n{items}{rest}", list.heading)
}

fn rules(stats: &Stats) -> String {
    let all = &stats.suggested_rules;
    if all.is_empty() {
        return String::new();
    }
    let yaml = wording::rules_yaml(stats, &all[..all.len().min(RULES_SHOWN)]);
    format!("{RULES_HEADING}\n{yaml}{}", rest(all.len(), RULES_SHOWN))
}

/// A last line for a list that was cut, or nothing.
fn rest(total: usize, shown: usize) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        more => format!("\n  # and {more} more, which --format html and json list"),
    }
}

fn noisiest(stats: &Stats) -> String {
    let row = |kind: &str, noise: &Noise| {
        [
            format!("  {kind}"),
            inert::one_line(&noise.name),
            wording::share(noise.total(), noise.raised),
        ]
    };
    let rows = wording::noisiest(stats)
        .into_iter()
        .flat_map(|(kind, all)| all.iter().take(NOISIEST_SHOWN).map(move |it| row(kind, it)))
        .collect_vec();
    if rows.is_empty() {
        return String::new();
    }
    table(["Noisiest", "", "Dismissed or withdrawn"], rows.into_iter())
}

fn reviews(stats: &Stats) -> String {
    let verdicts = stats
        .verdicts
        .iter()
        .map(|(action, number)| format!("{number} {action}"))
        .join(", ");
    let verdicts = (!verdicts.is_empty()).then_some(("Verdicts", verdicts));
    let figures = verdicts.into_iter().chain(wording::cost_figures(stats));
    figures
        .map(figure)
        .chain(wording::caveats(stats))
        .join("\n")
}

fn agents(stats: &Stats) -> String {
    if stats.agents.is_empty() {
        return String::new();
    }
    table(AGENT_COLUMNS, stats.agents.iter().map(wording::agent_cells))
}
