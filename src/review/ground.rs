//! Ties what a model says to real code: a quote is found, or the finding is withheld.

use std::{cmp::Reverse, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::{
    answers::Claim,
    code::{Code, put_at},
    replacement,
    sheet::{Span, normalise},
};
use crate::{
    change::Change,
    record::{Category, Finding, Label, NO_FILE, Verification},
    redact::mask,
    text::pattern,
};

/// A shorter quote under the wrong path could match another file by chance.
const DISTINCTIVE_CHARS: usize = 20;

/// A line number and a `+` or `-`, in either order, as a model may copy them from its prompt.
static MARGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:([+-]?)\s*[0-9]+\b(?:\s*[|:])?(?: {0,2}([+-]))?|([+-]))"));

pub struct Place {
    pub file: String,
    pub removed: bool,
    pub span: Span,
}

impl Place {
    pub fn give_to(&self, finding: &mut Finding) {
        finding.file.clone_from(&self.file);
        finding.removed = self.removed;
        put_at(finding, &self.span);
    }
}

/// The claim as a finding, which is an error if it cites nothing real. `intent` is what a scope finding may quote.
pub fn ground(
    code: &Code,
    intent: &str,
    claim: &Claim,
    agent: &str,
) -> Result<Finding, Box<Finding>> {
    let mut finding = as_claimed(claim, agent);
    let quote = normalise(&claim.quote);
    if let Some(place) = locate(code, &claim.file, claim.line, &claim.quote) {
        place.give_to(&mut finding);
        let proposed = claim.replacement.as_deref().filter(|_| !place.removed);
        finding.replacement =
            proposed.and_then(|text| replacement::fit(&place.span, &claim.quote, text));
    } else if code
        .change
        .file(&claim.file)
        .is_some_and(|file| file.hunks.is_empty() && file.paths().contains(&&*quote))
    {
        (finding.line, finding.quote) = (None, String::new());
    } else if finding.is_in(Category::Scope)
        && !quote.is_empty()
        && normalise(intent).contains(&quote)
    {
        (finding.line, finding.file) = (None, NO_FILE.to_owned());
    } else {
        return Err(Box::new(finding));
    }
    finding.id = code.id_of(&finding);
    Ok(finding)
}

fn as_claimed(claim: &Claim, agent: &str) -> Finding {
    let clean = |text: &str| mask(text.trim()).into_owned();
    let remediation = Some(clean(&claim.remediation)).filter(|text| !text.is_empty());
    Finding {
        severity: claim.severity,
        label: claim.label,
        category: claim.category.clone(),
        file: clean(&claim.file),
        line: u32::try_from(claim.line).ok().filter(|line| *line > 0),
        quote: clean(&claim.quote),
        description: clean(&claim.description),
        actionable: remediation.is_some() && claim.label != Label::Question,
        remediation,
        found_by: vec![agent.to_owned()],
        verification: if claim.label == Label::Issue {
            Verification::Unverified
        } else {
            Verification::NotNeeded
        },
        unrepairable: claim.unrepairable,
        ..Finding::default()
    }
}

/// Looks in the head, then in the removed lines. The line number only chooses among several matches.
pub fn locate(code: &Code, file: &str, line: i64, quote: &str) -> Option<Place> {
    let line = u32::try_from(line).unwrap_or_default();
    let readings = readings(quote);
    let look_in = |path: &str| {
        readings
            .iter()
            .cartesian_product([false, true])
            .find_map(|(quote, removed)| {
                let span = likeliest(&code.change, path, code.find(path, quote, removed), line)?;
                Some(Place {
                    file: path.to_owned(),
                    removed,
                    span,
                })
            })
    };
    paths_meant(&code.change, file)
        .iter()
        .find_map(|path| look_in(path))
        .or_else(|| look_in(only_adder(code, quote)?))
}

fn likeliest(change: &Change, path: &str, spans: Vec<Span>, line: u32) -> Option<Span> {
    let added: Vec<u32> = change
        .file(path)
        .iter()
        .flat_map(|file| file.added())
        .map(|line| line.new)
        .collect();
    let is_new = |span: &Span| {
        added
            .get(added.partition_point(|new| *new < span.line))
            .is_some_and(|new| span.holds(*new))
    };
    spans.into_iter().min_by_key(|span| {
        (
            Reverse((span.holds(line), is_new(span))),
            span.line.abs_diff(line),
        )
    })
}

/// The quote as written, then without what a model copies along with code.
fn readings(quote: &str) -> Vec<String> {
    let lines = || {
        quote
            .lines()
            .filter(|line| !line.trim_start().starts_with("```"))
    };
    let without_margins = |left_out: &str| {
        lines()
            .map(split_margin)
            .filter(|(sign, _)| *sign != left_out)
            .map(|(_, code)| code)
            .join("\n")
    };
    let unfenced = lines().join("\n").trim().trim_matches('`').to_owned();
    [
        quote.to_owned(),
        unfenced,
        without_margins("-"),
        without_margins("+"),
    ]
    .into_iter()
    .unique()
    .collect()
}

/// A line's `+` or `-`, if any, and its code.
pub fn split_margin(line: &str) -> (&str, &str) {
    let Some(margin) = MARGIN.captures(line) else {
        return ("", line);
    };
    let sign = margin
        .iter()
        .skip(1)
        .flatten()
        .map(|sign| sign.as_str())
        .find(|sign| !sign.is_empty());
    (sign.unwrap_or_default(), &line[margin.get_match().end()..])
}

fn paths_meant(change: &Change, file: &str) -> Vec<String> {
    let named = file.trim().trim_matches('`');
    let is_lines = |lines: &str| {
        lines
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    let named = named
        .rsplit_once(':')
        .filter(|(_, lines)| is_lines(lines))
        .map_or(named, |(path, _)| path);
    let tidy = named
        .split('/')
        .filter(|name| !matches!(*name, "" | "."))
        .join("/");
    let bare = tidy
        .strip_prefix("a/")
        .or_else(|| tidy.strip_prefix("b/"))
        .unwrap_or(&tidy);
    let ending = format!("/{bare}");
    let renamed = change
        .files
        .iter()
        .filter(|changed| changed.old_path() == bare);
    let shortened = change
        .files
        .iter()
        .filter(|changed| changed.path.ends_with(&ending))
        .exactly_one()
        .ok();
    let exact = change
        .file(file)
        .into_iter()
        .map(|changed| changed.path.as_str());
    let guessed = renamed
        .chain(shortened)
        .map(|changed| changed.path.as_str());
    exact
        .chain([tidy.as_str(), bare])
        .chain(guessed)
        .unique()
        .map(str::to_owned)
        .collect()
}

/// The one changed file whose added lines hold the quote.
fn only_adder<'a>(code: &'a Code, quote: &str) -> Option<&'a str> {
    let quote = Some(normalise(quote)).filter(|quote| quote.len() >= DISTINCTIVE_CHARS)?;
    let adders = code.change.files.iter().filter(|file| {
        normalise(&file.added().map(|line| line.text.as_str()).join("\n")).contains(&quote)
    });
    adders.exactly_one().ok().map(|file| file.path.as_str())
}
