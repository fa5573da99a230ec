//! Shortens a finding's text to save space, and restores it from a longer copy.

use super::result_v1;
use crate::{
    digest::short_digest,
    findings::Finding,
    text::{Limit, truncate},
};

const ELLIPSIS: &str = "…";

/// How many bytes of each of a finding's texts are kept.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The limit on the scenario, and on the evidence.
    pub explanation: usize,
    pub title: usize,
    /// The limit on the description, and on the remediation.
    pub text: usize,
    /// The limit on the quote, and on the replacement.
    pub quote: usize,
}

impl Limits {
    pub const LARGEST: Self = Self {
        explanation: 4_500,
        title: 400,
        text: 2_000,
        quote: 8_000,
    };

    /// The limits to try, from the most text to the least.
    pub const STEPS: [Self; 5] = [
        Self::LARGEST,
        Self {
            explanation: 0,
            ..Self::LARGEST
        },
        Self::only(500, 500),
        Self::only(200, 200),
        Self::only(60, 0),
    ];

    /// Returns limits that keep no title, scenario or evidence.
    const fn only(text: usize, quote: usize) -> Self {
        Self {
            explanation: 0,
            title: 0,
            text,
            quote,
        }
    }
}

/// Shortens a finding to `limits`. A quote is never truncated. If it is too long, it is replaced by its digest, with
/// which it can be found in the code again.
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

/// Truncates `text` to about `bytes`. The limit allows for the ellipsis, so truncating twice changes nothing.
pub fn cut(text: &mut String, bytes: usize) {
    if text.len() > bytes + ELLIPSIS.len() {
        *text = truncate(text, Limit::Bytes(bytes), ELLIPSIS).into_owned();
    }
}

/// Restores a shortened finding's text from a copy that has more of it.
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
