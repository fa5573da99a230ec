//! Shortens a finding's text to save room, and restores it from a fuller copy.

use super::result_v1;
use crate::{
    digest::short_digest,
    findings::Finding,
    text::{Limit, truncate},
};

const ELLIPSIS: &str = "…";

/// How many bytes of a finding are kept.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Of the scenario and of the evidence.
    pub explanation: usize,
    pub title: usize,
    pub text: usize,
    pub quote: usize,
}

impl Limits {
    pub const MOST: Self = Self {
        explanation: 4_500,
        title: 400,
        text: 2_000,
        quote: 8_000,
    };

    /// From the most text to the least.
    pub const STEPS: [Self; 5] = [
        Self::MOST,
        Self {
            explanation: 0,
            ..Self::MOST
        },
        Self::only(500, 500),
        Self::only(200, 200),
        Self::only(60, 0),
    ];

    /// Keeps no title, scenario or evidence.
    const fn only(text: usize, quote: usize) -> Self {
        Self {
            explanation: 0,
            title: 0,
            text,
            quote,
        }
    }
}

/// A quote is kept whole or replaced by its digest, by which it can be found in the code again.
pub fn shorten(finding: &mut result_v1::Finding, limits: Limits) {
    for (text, bytes) in [
        (&mut finding.title, limits.title),
        (&mut finding.scenario, limits.explanation),
        (&mut finding.evidence, limits.explanation),
    ] {
        match bytes {
            0 => text.clear(),
            _ => cut(text, bytes),
        }
    }
    cut(&mut finding.description, limits.text);
    finding.remediation.take_if(|_| limits.quote == 0);
    finding
        .remediation
        .iter_mut()
        .for_each(|text| cut(text, limits.text));
    finding
        .replacement
        .take_if(|text| text.len() > limits.quote);
    finding
        .code_digest
        .truncate(finding.code_digest.floor_char_boundary(8));
    if let Some(tracking) = finding
        .tracking
        .as_mut()
        .filter(|_| finding.quote.len() > limits.quote)
    {
        tracking.dropped_quote = Some((
            finding.quote.split('\n').count(),
            quote_digest(&finding.quote),
        ));
        finding.quote.clear();
    }
}

pub fn quote_digest(quote: &str) -> String {
    short_digest([quote])
}

/// Truncates `text`, unless the ellipsis would take the room saved. So a second cut changes nothing.
pub fn cut(text: &mut String, bytes: usize) {
    if text.len() > bytes + ELLIPSIS.len() {
        *text = truncate(text, Limit::Bytes(bytes), ELLIPSIS).into_owned();
    }
}

/// Gives a shortened finding the text of a copy that has more of it.
pub fn restore_text(finding: &mut Finding, copy: &Finding) {
    if finding
        .tracking
        .dropped_quote
        .take_if(|(_, digest)| *digest == quote_digest(&copy.quote))
        .is_some()
    {
        finding.quote.clone_from(&copy.quote);
    }
    if !copy
        .description
        .starts_with(finding.description.trim_end_matches(ELLIPSIS))
    {
        return;
    }
    finding.description.clone_from(&copy.description);
    finding.remediation.clone_from(&copy.remediation);
    finding.add_explanation(copy);
    if finding.replacement.is_none() && finding.quote == copy.quote && !finding.tracking.quote_gone
    {
        finding.replacement.clone_from(&copy.replacement);
    }
}
