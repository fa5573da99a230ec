//! Finds the code that a model's claim quotes.
//!
//! Models often get the path, the line number or the whitespace slightly wrong, so the search tolerates all three.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    lines::{Span, normalise, split_margin},
    replacement,
    reviewed::{ReviewedCode, move_to_span},
};
use crate::{
    change::Change,
    findings::{Finding, NO_FILE, Source, Status, finding_id},
    record::{Category, Label, Verification},
    redact::mask,
    review::prompt::{answers::Claim, display_line, display_text},
};

/// The shortest quote that is searched for in other files. A shorter one could match by chance.
const DISTINCTIVE_BYTES: usize = 20;
const TITLE_CHARS: usize = 100;
const SCENARIO_CHARS: usize = 1000;

/// Where a quote was found.
pub struct Place {
    pub file: String,
    /// Whether it is in lines that the change removes.
    pub removed: bool,
    pub span: Span,
}

impl Place {
    /// Moves the finding to this location.
    pub fn apply_to(&self, finding: &mut Finding) {
        finding.file.clone_from(&self.file);
        finding.removed = self.removed;
        move_to_span(finding, &self.span);
    }
}

/// Converts an agent's claim to a finding at the code that it quotes.
///
/// If the quote is not found, the finding's status is `Unlocated`. `intent` is the title and the description, which a
/// claim about scope may quote instead of code.
pub fn ground(code: &ReviewedCode, intent: &str, claim: &Claim, agent: &str) -> Finding {
    let mut finding = unchecked_finding(claim, agent).with_claim();
    let quote = normalise(&claim.quote);
    if let Some(place) = locate(code, &claim.file, claim.line, &claim.quote) {
        place.apply_to(&mut finding);
        let proposed = claim.replacement.as_deref().filter(|_| !place.removed);
        finding.replacement = proposed
            .and_then(|text| replacement::fit(code, &place.file, &place.span, &claim.quote, text));
    } else if code
        .change
        .file(&claim.file)
        .is_some_and(|file| file.hunks.is_empty() && file.paths().contains(&&*quote))
    {
        // The file has no changed lines, as after a pure rename, so the claim quotes its path.
        finding.line = None;
        finding.quote.clear();
    } else if finding.is_in(Category::Scope)
        && !quote.is_empty()
        && normalise(intent).contains(&quote)
    {
        finding.line = None;
        finding.file = NO_FILE.to_owned();
    } else if let Some(place) = locate_with_omissions(code, claim) {
        place.apply_to(&mut finding);
    } else {
        let file = candidate_paths(&code.change, &claim.file)
            .into_iter()
            .find(|path| code.exists(path));
        finding.file = file.unwrap_or(finding.file);
        finding.status = Status::Unlocated;
        finding.id = finding_id([finding.file.as_str(), &finding.tracking.claim]);
        return finding;
    }
    finding.id = code.id_of(&finding);
    finding
}

/// Locates a quote that skips lines or contains `...`.
fn locate_with_omissions(code: &ReviewedCode, claim: &Claim) -> Option<Place> {
    let line = u32::try_from(claim.line).unwrap_or_default();
    let candidates = candidate_paths(&code.change, &claim.file)
        .into_iter()
        .cartesian_product(quote_variants(&claim.quote));
    candidates.into_iter().find_map(|(file, quote)| {
        let spans = code
            .lines(&file)
            .iter()
            .flat_map(|lines| lines.find_with_omissions(&quote))
            .collect();
        Some(Place {
            span: best_span(&code.change, &file, spans, line)?,
            file,
            removed: false,
        })
    })
}

/// Copies the claim's fields into a finding, with secrets masked. The location is not checked yet.
fn unchecked_finding(claim: &Claim, agent: &str) -> Finding {
    let clean = |text: &str| mask(text.trim()).into_owned();
    let remediation = Some(clean(&claim.remediation)).filter(|text| !text.is_empty());
    Finding {
        severity: claim.severity,
        label: claim.label,
        category: claim.category.clone(),
        file: clean(&claim.file),
        line: u32::try_from(claim.line).ok().filter(|line| *line > 0),
        quote: clean(&claim.quote),
        title: display_line(
            claim.title.trim_end().trim_end_matches(['.', '。']),
            TITLE_CHARS,
        ),
        description: clean(&claim.description),
        scenario: display_text(&claim.scenario, SCENARIO_CHARS),
        actionable: remediation.is_some() && claim.label != Label::Question,
        remediation,
        found_by: vec![Source::Agent(agent.to_owned())],
        verification: if claim.label == Label::Issue {
            Verification::Unverified
        } else {
            Verification::NotNeeded
        },
        unrepairable: claim.unrepairable,
        ..Finding::default()
    }
}

/// Finds a quote in the head, or else in the removed lines.
///
/// `line` is used only to choose among several matches. If `file` does not have the quote, it is looked for in the
/// added lines of the other changed files.
pub fn locate(code: &ReviewedCode, file: &str, line: i64, quote: &str) -> Option<Place> {
    let line = u32::try_from(line).unwrap_or_default();
    let variants = quote_variants(quote);
    let look_in = |path: &str| {
        variants
            .iter()
            .cartesian_product([false, true])
            .find_map(|(quote, removed)| {
                let span = best_span(&code.change, path, code.find(path, quote, removed), line)?;
                Some(Place {
                    file: path.to_owned(),
                    removed,
                    span,
                })
            })
    };
    candidate_paths(&code.change, file)
        .iter()
        .find_map(|path| look_in(path))
        .or_else(|| look_in(only_file_that_adds(code, quote)?))
}

/// Chooses among matches. It prefers one that includes `line`, then one with an added line, then the nearest.
fn best_span(change: &Change, path: &str, spans: Vec<Span>, line: u32) -> Option<Span> {
    let added: Vec<u32> = change
        .file(path)
        .iter()
        .flat_map(|file| file.added())
        .map(|line| line.new)
        .collect();
    let is_new = |span: &Span| {
        added
            .get(added.partition_point(|new| *new < span.line))
            .is_some_and(|new| span.contains_line(*new))
    };
    spans.into_iter().min_by_key(|span| {
        (
            Reverse((span.contains_line(line), is_new(span))),
            span.line.abs_diff(line),
        )
    })
}

/// Returns the texts to search for: the quote as written, then without code fences, line numbers and diff signs.
fn quote_variants(quote: &str) -> Vec<String> {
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

/// Returns the paths that a model may have meant by `file`, the most likely first.
///
/// It allows for a `:line` suffix, an `a/` or `b/` prefix, the old name of a renamed file and missing folders.
fn candidate_paths(change: &Change, file: &str) -> Vec<String> {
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

/// Returns the changed file whose added lines contain the quote, if there is exactly one.
fn only_file_that_adds<'a>(code: &'a ReviewedCode, quote: &str) -> Option<&'a str> {
    let quote = Some(normalise(quote)).filter(|quote| quote.len() >= DISTINCTIVE_BYTES)?;
    let files = code.change.files.iter().filter(|file| {
        normalise(&file.added().map(|line| line.text.as_str()).join("\n")).contains(&quote)
    });
    files.exactly_one().ok().map(|file| file.path.as_str())
}
