//! Asks a model for the summary, in one call of limited size.

use std::cmp::Reverse;

use itertools::Itertools;
use minijinja::context;

use super::places::{MAX_PLACES, within_change};
use crate::{
    model::{Ask, Priority},
    record::{ChangeSummary, KeyPlace, Stage},
    review::{
        code::split_margin,
        prompt::{
            Batch, Failure, Piece, Session,
            answers::{NamedPlace, Summary},
            clip, display_line, render, text_bytes,
        },
    },
};

const OUTLINE_BYTES: usize = 4500;
const DIFF_BYTES: usize = 8000;
const MAX_FILES: usize = 12;
const SUMMARY_CHARS: usize = 900;
const WHY_CHARS: usize = 150;

/// Returns a summary of the change, or `None` if the model's text is empty. The model sees the largest files.
pub async fn summarise(session: &Session<'_>) -> Result<Option<ChangeSummary>, Failure> {
    let limit = session.models.batch_chars() / 2;
    let largest = session
        .source
        .iter()
        .copied()
        .sorted_by_key(|file| Reverse(file.changed_lines()))
        .take(MAX_FILES)
        .collect_vec();
    let diff = shortened_diff(&session.pieces(&largest).await, limit.min(DIFF_BYTES));
    let outline = session
        .prompts
        .outline(&session.source, limit.min(OUTLINE_BYTES))?;
    let ask = Ask {
        stage: Stage::Summary,
        name: "summary",
        priority: Priority::Low,
        model: None,
        system: &render("summary.system.md", context! { most => MAX_PLACES })?,
        shared: &outline,
        task: &render("summary.task.md", context! { diff })?,
        tools: None,
    };
    let answer: Summary = session.ask(ask).await?;
    let place = |named: &NamedPlace| KeyPlace {
        file: named.file.trim().to_owned(),
        line: named.line.try_into().ok(),
        why: display_line(&named.why, WHY_CHARS),
    };
    let summary = ChangeSummary {
        text: display_line(&answer.summary, SUMMARY_CHARS),
        read_first: answer.read_first.iter().map(place).collect(),
    };
    Ok((!summary.text.is_empty()).then(|| within_change(summary, &session.code.change)))
}

/// Shortens the diff to `max_bytes`. Each file gets an equal share, and what a small file does not need goes to the
/// larger ones.
fn shortened_diff(pieces: &[Piece], mut max_bytes: usize) -> String {
    let files = pieces
        .chunk_by(|one, next| one.path == next.path)
        .sorted_by_key(|file| text_bytes(file))
        .collect_vec();
    let mut shown = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let text = shortened_file(file, max_bytes / (files.len() - index));
        max_bytes = max_bytes.saturating_sub(text.len());
        shown.push(text);
    }
    shown.iter().rev().join("\n\n")
}

/// Shortens one file's diff to `max_bytes`. Unchanged lines are dropped first.
fn shortened_file(pieces: &[Piece], max_bytes: usize) -> String {
    let batch = Batch {
        pieces: pieces.to_vec(),
        limit: max_bytes,
    };
    let whole = batch.text();
    if whole.len() <= max_bytes {
        return whole;
    }
    let is_kept = |row: &&str| row.starts_with(['#', '[']) || !split_margin(row).0.is_empty();
    clip(&whole.lines().filter(is_kept).join("\n"), max_bytes)
}
