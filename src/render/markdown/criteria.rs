//! The table of acceptance criteria.

use itertools::Itertools;

use crate::{
    record::{Criterion, Judgement},
    render::{
        blocks::{LINE_CHARS, section},
        fit::SizeLimits,
        inert::{self, cell, code},
        summary,
    },
};

pub fn criteria(criteria: &[Criterion], limits: SizeLimits) -> Option<String> {
    let chars = limits.chars.min(LINE_CHARS);
    let row = |criterion: &Criterion| {
        let judgement = summary::judgement(criterion.judgement);
        let result = match (criterion.binding, criterion.judgement) {
            (false, _) => format!("{judgement} (reported only)"),
            (true, Judgement::Met) => judgement.to_owned(),
            (true, _) => format!("**{judgement}**"),
        };
        let quote = criterion
            .quote
            .as_deref()
            .map(|quote| inert::clip(&inert::flat(quote), 80).into_owned());
        let code = [criterion.place.clone(), quote]
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .map(|it| code(&it));
        let evidence = code
            .chain([inert::line(&criterion.explanation, chars)])
            .join(" ");
        let cells = [
            inert::issue(&criterion.issue),
            inert::line(&criterion.text, chars),
            result,
            evidence,
        ];
        format!(
            "| {} |",
            cells.iter().map(|text| cell(text.trim())).join(" | ")
        )
    };
    let rows = criteria.iter().take(limits.items).map(row).join("\n");
    let left_out = criteria.len().saturating_sub(limits.items);
    let more = if left_out > 0 {
        format!("\n\nNo room here for {left_out} more.")
    } else {
        String::new()
    };
    let table =
        format!("| Issue | Criterion | Result | Evidence |\n|---|---|---|---|\n{rows}{more}");
    section("Acceptance criteria", &table).filter(|_| !criteria.is_empty())
}
