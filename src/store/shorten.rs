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
    pub text: usize,
    pub quote: usize,
}

impl Limits {
    /// From the most text to the least.
    pub const STEPS: [Self; 4] = [
        Self {
            text: 2_000,
            quote: 8_000,
        },
        Self {
            text: 500,
            quote: 500,
        },
        Self {
            text: 200,
            quote: 200,
        },
        Self { text: 60, quote: 0 },
    ];
}

/// A quote is kept whole or replaced by its digest, by which it can be found in the code again.
pub fn shorten(finding: &mut result_v1::Finding, limits: Limits) {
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
    if finding.replacement.is_none() && finding.quote == copy.quote && !finding.tracking.quote_gone
    {
        finding.replacement.clone_from(&copy.replacement);
    }
}
